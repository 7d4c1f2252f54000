//! The JSON that `--json` prints and the dashboard reads.

mod body;

use std::collections::BTreeMap;
use std::time::SystemTime;

use busway_core::admin::RunningSaga;
use busway_core::admin::{DeadLetter, EndpointStatus};
use busway_core::envelope::{Envelope, header};
use busway_core::store::Scheduled;
use jiff::Timestamp;
use serde::{Serialize, Serializer};

pub(crate) use body::{Body, indent};

/// A figure that the broker cannot give is `None`.
#[derive(Clone, Serialize)]
pub(crate) struct Endpoint {
    pub(crate) name: String,
    /// It is told to pause, and no worker holds any of its messages.
    pub(crate) paused: bool,
    /// It is told to pause, and workers still hold some.
    pub(crate) pausing: bool,
    pub(crate) ready: Option<u64>,
    pub(crate) in_flight: Option<u64>,
    pub(crate) delayed: Option<u64>,
    pub(crate) dead: Option<u64>,
    pub(crate) oldest_ready_seconds: Option<f64>,
    pub(crate) subscriptions: Vec<String>,
    /// Why it could not be counted.
    pub(crate) error: Option<String>,
}

impl From<EndpointStatus> for Endpoint {
    fn from(status: EndpointStatus) -> Self {
        let depth = status.depth.as_ref().ok();
        Self {
            name: status.name,
            paused: status.paused && !status.pausing,
            pausing: status.pausing,
            ready: depth.map(|depth| depth.ready),
            in_flight: depth.and_then(|depth| depth.in_flight),
            delayed: depth.and_then(|depth| depth.delayed),
            dead: depth.map(|depth| depth.dead),
            oldest_ready_seconds: depth.and_then(|depth| match depth.ready {
                0 => Some(0.0),
                _ => depth.oldest_ready.map(|age| age.as_millis() as f64 / 1000.0),
            }),
            subscriptions: status.subscriptions,
            error: status.depth.err().map(|error| error.to_string()),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Message {
    pub(crate) id: Option<String>,
    #[serde(rename = "type")]
    pub(crate) message_type: Option<String>,
    pub(crate) headers: BTreeMap<String, String>,
    #[serde(flatten)]
    pub(crate) body: Body,
}

impl From<&Envelope> for Message {
    fn from(envelope: &Envelope) -> Self {
        let headers = envelope.headers.iter().map(|(name, value)| (name.into(), value.into()));
        Self {
            id: envelope.id().map(Into::into),
            message_type: envelope.message_type().map(Into::into),
            headers: headers.collect(),
            body: Body::new(&envelope.body),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Letter {
    pub(crate) reason: &'static str,
    pub(crate) error: String,
    pub(crate) attempts: u32,
    pub(crate) handler: Option<String>,
    pub(crate) dead_at: Option<Time>,
    #[serde(flatten)]
    pub(crate) message: Message,
}

impl From<&DeadLetter> for Letter {
    fn from(letter: &DeadLetter) -> Self {
        Self {
            reason: letter.reason().as_str(),
            error: letter.error().into(),
            attempts: letter.attempts(),
            handler: letter.handler().map(Into::into),
            dead_at: letter.dead_at().map(Time::from),
            message: letter.envelope().into(),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Waiting {
    pub(crate) key: String,
    pub(crate) due: Time,
    /// `None` for an event.
    pub(crate) endpoint: Option<String>,
    #[serde(flatten)]
    pub(crate) message: Message,
}

impl From<Scheduled> for Waiting {
    fn from(Scheduled { key, due, envelope, .. }: Scheduled) -> Self {
        let endpoint = envelope.headers.get(header::DESTINATION).map(Into::into);
        Self { key, due: due.into(), endpoint, message: (&envelope).into() }
    }
}

#[derive(Serialize)]
pub(crate) struct Saga {
    pub(crate) name: String,
    pub(crate) key: String,
    pub(crate) updated: Time,
    pub(crate) record: String,
}

impl From<RunningSaga> for Saga {
    fn from(RunningSaga { id, record, updated, .. }: RunningSaga) -> Self {
        Self { name: id.name, key: id.key, updated: updated.into(), record }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Time(pub(crate) Timestamp);

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Self(time.try_into().unwrap_or(Timestamp::MAX))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:.3}", self.0))
    }
}
