//! Jobs go to the endpoint under test, whose handlers send notes to a sink that records them.

use busway::prelude::*;
use busway::{Envelope, Message};

use super::Task;

pub(crate) const SUBJECT: &str = "subject";
pub(crate) const SINK: &str = "sink";

/// The name of an event's second handler.
pub(crate) const SECOND: &str = "second";

/// It is in the body of every job, and must never be in a log.
pub(crate) const SECRET: &str = "card-4111111111111111";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Body {
    pub(crate) job: u32,
    secret: String,
}

#[derive(Serialize, Deserialize, Command)]
#[message(name = "job.do", to = "subject")]
pub(crate) struct Do(pub(crate) Body);

#[derive(Serialize, Deserialize, Command)]
#[message(name = "job.ask", to = "subject", reply = u32)]
pub(crate) struct Ask(pub(crate) Body);

#[derive(Serialize, Deserialize, Event)]
#[message(name = "job.did")]
pub(crate) struct Did(pub(crate) Body);

/// Good traffic that is no job, and always succeeds.
#[derive(Serialize, Deserialize, Command)]
#[message(name = "ping", to = "subject")]
pub(crate) struct Ping;

/// What each call of a handler sends before it succeeds or fails.
#[derive(Clone, Debug, Serialize, Deserialize, Command)]
#[message(name = "sink.note", to = "sink")]
pub(crate) struct Note {
    /// The call's place in the record.
    pub(crate) call: usize,
    /// The calls that its saga had counted before it.
    pub(crate) saga: Vec<usize>,
}

/// A layer's own note. Ids count the messages of each type, so the handler's keep theirs when a
/// redeploy adds the layer.
#[derive(Serialize, Deserialize, Command)]
#[message(name = "sink.audit", to = "sink")]
pub(crate) struct Audit(pub(crate) Note);

/// A message that carries a job.
pub(crate) trait Carrier: Message {
    fn job(&self) -> u32;
    fn reply(&self) -> Self::Reply;
}

impl Carrier for Do {
    fn job(&self) -> u32 {
        self.0.job
    }

    fn reply(&self) {}
}

impl Carrier for Did {
    fn job(&self) -> u32 {
        self.0.job
    }

    fn reply(&self) {}
}

impl Carrier for Ask {
    fn job(&self) -> u32 {
        self.0.job
    }

    fn reply(&self) -> u32 {
        self.0.job
    }
}

impl Body {
    pub(crate) fn new(job: u32) -> Self {
        Self { job, secret: SECRET.to_owned() }
    }

    pub(crate) fn of(envelope: &Envelope) -> Option<Self> {
        serde_json::from_slice(&envelope.body).ok()
    }
}

impl Task {
    pub(crate) fn new(job: u32, handler: &str) -> Self {
        Self { job, second: handler == SECOND }
    }
}
