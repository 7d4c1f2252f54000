//! The JSON that `--json` prints and the dashboard reads.

mod body;
mod search;

use std::collections::BTreeMap;
use std::ops::Add;
use std::time::SystemTime;

use busway_core::admin::{DeadLetter, EndpointStatus, RecurringMessage, RunningSaga, WaitingKey};
use busway_core::envelope::{Envelope, header};
use busway_core::roster::Serving;
use busway_core::store::Scheduled;
use jiff::Timestamp;
use serde::{Serialize, Serializer};

pub(crate) use body::{Body, indent};
pub(crate) use search::Search;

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
    /// Why the counts leave out what waits in the store.
    pub(crate) store_error: Option<String>,
    pub(crate) workers: Option<usize>,
    pub(crate) done_per_second: Option<f64>,
    pub(crate) failed_per_second: Option<f64>,
    /// The mean time that its latest messages took.
    pub(crate) mean_seconds: Option<f64>,
    /// Whether messages are ready, and no worker has announced that it takes them.
    pub(crate) unattended: bool,
}

impl From<EndpointStatus> for Endpoint {
    fn from(status: EndpointStatus) -> Self {
        let (depth, workers) = (status.depth.as_ref().ok(), status.workers.as_deref());
        let sum =
            |of: fn(&Serving) -> f64| workers.map(|all| all.iter().map(of).fold(0.0, Add::add));
        let attempts =
            sum(|it| it.done_per_second + it.failed_per_second).filter(|rate| *rate > 0.0);
        let busy =
            sum(|it| (it.done_per_second + it.failed_per_second) * it.mean_seconds.unwrap_or(0.0));
        Self {
            store_error: status.store_error.map(|error| error.to_string()),
            workers: workers.map(<[_]>::len),
            done_per_second: sum(|it| it.done_per_second),
            failed_per_second: sum(|it| it.failed_per_second),
            mean_seconds: busy.zip(attempts).map(|(busy, attempts)| busy / attempts),
            unattended: workers.is_some_and(<[_]>::is_empty)
                && depth.is_some_and(|it| it.ready > 0),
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
    /// Whether a saga is waiting for it.
    pub(crate) saga_timeout: bool,
    #[serde(flatten)]
    pub(crate) message: Message,
}

impl From<Scheduled> for Waiting {
    fn from(Scheduled { key, due, envelope, .. }: Scheduled) -> Self {
        let endpoint = envelope.headers.get(header::DESTINATION).map(Into::into);
        let saga_timeout = envelope.headers.get(header::SAGA_TIMEOUT).is_some();
        Self { key, due: due.into(), endpoint, saga_timeout, message: (&envelope).into() }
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

#[derive(Serialize)]
pub(crate) struct HeldKey {
    pub(crate) key: String,
    pub(crate) waiting: u64,
    pub(crate) paused: bool,
    pub(crate) reason: String,
}

impl From<WaitingKey> for HeldKey {
    fn from(WaitingKey { key, waiting, paused, reason, .. }: WaitingKey) -> Self {
        Self { key, waiting, paused, reason }
    }
}

#[derive(Serialize)]
pub(crate) struct Recurring {
    pub(crate) name: String,
    pub(crate) rule: String,
    pub(crate) next_tick: Option<Time>,
    #[serde(rename = "type")]
    pub(crate) message_type: Option<String>,
}

impl From<RecurringMessage> for Recurring {
    fn from(
        RecurringMessage { name, rule, next_tick, message_type, .. }: RecurringMessage,
    ) -> Self {
        Self { name, rule, next_tick: next_tick.map(Time::from), message_type }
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
