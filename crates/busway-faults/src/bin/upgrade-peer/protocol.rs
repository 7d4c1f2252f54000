//! What the tests and the service say to each other, as lines of JSON.

use std::ops::Range;
use std::time::{Duration, UNIX_EPOCH};

use busway::prelude::*;

pub(crate) const SETTINGS_VARIABLE: &str = "BUSWAY_PEER_SETTINGS";

/// A header of the application's own, which every message is sent with.
pub(crate) const TENANT: (&str, &str) = ("tenant", "Müller & Söhne");

/// The time of day in microseconds, which all the processes of a machine agree on.
pub(crate) fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) url: String,
    pub(crate) store: Option<String>,
    pub(crate) packing: bool,
    /// Whether it leaves work unfinished where a [`Script`] says so, for its successor to find.
    pub(crate) is_outgoing: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Command)]
#[message(name = "upgrade.job")]
pub(crate) struct Job {
    pub(crate) number: u64,
    pub(crate) script: Script,
    /// Which line or which saga it belongs to.
    pub(crate) key: Option<u64>,
    /// A first attempt before this time is early.
    pub(crate) not_before: Option<u64>,
    /// Text that must arrive as it was sent.
    pub(crate) text: String,
}

/// What a [`Job`]'s handler does. Of an event's two handlers, the first always succeeds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Script {
    Succeed,
    /// Fails its first attempt.
    Stumble,
    /// Fails for good.
    Doomed,
    /// Sends this job to its own endpoint.
    Forward(Box<Job>),
    /// Sets its saga's timeout to this job.
    SetTimeout(Duration, Box<Job>),
    /// Finishes its saga.
    Finish,
    /// Fails in an outgoing service, and asks for a retry after this long.
    LeaveRetrying(Duration),
    /// Fails for good in an outgoing service.
    LeaveDead,
    /// Never ends in an outgoing service.
    LeaveRunning,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Order {
    Start(Spec),
    /// Stops the worker of this endpoint, and waits for it.
    Stop(String),
    Send(Post),
    SendAll(String, Vec<Job>),
    /// Sends in a transaction, and commits once its bus is gone, so that nothing is relayed.
    /// It must be a service's only order.
    Commit(Vec<Post>),
    Publish(Job, Option<Duration>),
    /// Answers whether a message was waiting under this schedule key.
    Cancel(String),
    /// Answers with each schedule key and its job.
    ListScheduled,
    /// Answers with a [`Letter`] for each of an endpoint's dead letters.
    ListDead(String),
    /// Answers with the number of dead letters that it replayed.
    Replay(String),
    /// Answers with the number of an endpoint's entries that are not dead letters.
    Count(String),
    /// Answers with the names of the paused endpoints.
    ListPaused,
    SetPaused(String, bool),
}

/// An endpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) lease: Duration,
    /// The jobs that recur, each with its interval.
    pub(crate) recurring: Vec<(Job, Duration)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Plain,
    /// It has two handlers of one event.
    Subscriber,
    Idempotent,
    Ordered,
    Transactional,
    Saga,
}

/// A job, and the options that it is sent with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Post {
    pub(crate) to: String,
    pub(crate) job: Job,
    pub(crate) id: Option<String>,
    pub(crate) delay: Option<Duration>,
    pub(crate) idempotency_key: Option<String>,
    pub(crate) schedule_key: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Record {
    /// The result of the order that came with this ticket.
    Answer(u64, Result<serde_json::Value, String>),
    Run(Box<Run>),
    /// The job with this number has ended without a handler's success.
    Unhandled(u64, Unhandled),
}

/// One run of one handler.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub(crate) job: Job,
    pub(crate) endpoint: String,
    pub(crate) handler: String,
    pub(crate) id: String,
    pub(crate) idempotency_key: String,
    pub(crate) tenant: Option<String>,
    pub(crate) attempt: u32,
    /// The time before which this attempt is early, be it a delayed message's or a retry.
    pub(crate) due: Option<u64>,
    pub(crate) span: Range<u64>,
    pub(crate) succeeded: bool,
    /// The numbers of the jobs that its saga had committed before it.
    pub(crate) history: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Unhandled {
    Duplicate,
    Skipped,
    Dead,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Letter {
    pub(crate) job: Job,
    pub(crate) id: String,
    pub(crate) reason: String,
    pub(crate) error: String,
    pub(crate) attempts: u32,
    pub(crate) handler: Option<String>,
}
