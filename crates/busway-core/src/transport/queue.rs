use std::ops::Deref;
use std::time::Duration;

use compact_str::CompactString;

/// Whether a bus may create what it needs in the broker and the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Setup {
    /// Create whatever is missing.
    #[default]
    Create,
    /// Change nothing, and fail with the name of whatever is missing.
    Verify,
}

/// A queue and its subscriptions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QueueSpec {
    /// The endpoint's name.
    pub name: String,
    /// The wire names of the events to copy into the queue.
    pub subscribe: Vec<String>,
    /// The wire names of the events to stop copying into it.
    pub unsubscribe: Vec<String>,
}

impl QueueSpec {
    /// A queue, with no change to its subscriptions.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// How many messages an endpoint has, by state. `None` is a figure that the broker cannot give.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Depth {
    /// Due, and waiting for a worker.
    pub ready: u64,
    /// Held by a worker.
    pub in_flight: Option<u64>,
    /// Not due yet. Retries that are waiting count here.
    pub delayed: Option<u64>,
    /// In the dead-letter queue.
    pub dead: u64,
    /// How long the oldest ready message has been due. Also `None` when none is ready.
    pub oldest_ready: Option<Duration>,
}

impl Depth {
    /// How many are ready, held or delayed, as far as is known.
    pub(crate) fn unfinished(&self) -> u64 {
        self.ready + self.in_flight.unwrap_or(0) + self.delayed.unwrap_or(0)
    }
}

/// A queue's name, which costs a message no allocation unless it is long.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct QueueName(CompactString);

impl From<&str> for QueueName {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl Deref for QueueName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}
