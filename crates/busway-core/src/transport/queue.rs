use std::ops::Deref;

use compact_str::CompactString;

/// A queue and its subscriptions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueSpec {
    /// The endpoint's name.
    pub name: String,
    /// The wire names of the events to copy into the queue.
    pub subscribe: Vec<String>,
    /// The wire names of the events to stop copying into it.
    pub unsubscribe: Vec<String>,
    /// The URL of the store that its workers use, without a password. A broker that is no store
    /// itself may keep the latest that it is given, and list it with each queue, for tools to find.
    pub store: Option<String>,
}

impl QueueSpec {
    /// A queue, with no change to its subscriptions.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Also copies the events with these wire names into the queue.
    pub fn subscribing(mut self, events: impl IntoIterator<Item: Into<String>>) -> Self {
        self.subscribe.extend(events.into_iter().map(Into::into));
        self
    }

    /// Says where its workers' [store](Self::store) is.
    pub fn with_store(self, store: Option<String>) -> Self {
        Self { store, ..self }
    }

    /// Stops copying the events with these wire names into the queue.
    pub fn unsubscribing(mut self, events: impl IntoIterator<Item: Into<String>>) -> Self {
        self.unsubscribe.extend(events.into_iter().map(Into::into));
        self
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
