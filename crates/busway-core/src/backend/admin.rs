use std::time::{Duration, SystemTime};

use async_trait::async_trait;

use super::{BrokerError, Delivery, Receipt};
use crate::envelope::Envelope;

/// Inspecting a backend, and repairing what is stuck in it. No message passes through these calls
/// on its way to a handler.
///
/// A transport implements `Admin<str, QueueSpec>` for its queues, and a store `Admin<List, List>`
/// for its lists.
#[async_trait]
pub trait Admin<Queue: ?Sized + Sync, Listed>: Send + Sync {
    /// Every declared queue with its subscriptions, or every list that may hold messages.
    async fn queues(&self) -> Result<Vec<Listed>, BrokerError>;

    /// How many messages a queue holds. A list that was never used is empty, and the entries behind
    /// the first of their group count as ready.
    async fn depth(&self, queue: &Queue) -> Result<Depth, BrokerError>;

    /// Opens a queue's dead letters. A grouped list has none, and is never asked.
    async fn dead_letters(&self, queue: &Queue) -> Result<Box<dyn DeadLetterCursor>, BrokerError>;

    /// Shows what waits in a store's list, or the [first](Peek::first) ready messages of a queue, which
    /// have no key. It takes nothing, and waits for no transaction.
    async fn peek(&self, _queue: &Queue, _which: Peek<'_>) -> Result<Vec<Scheduled>, BrokerError> {
        Err(BrokerError::refused("this backend cannot show the messages that wait in it"))
    }

    /// Moves up to about `max` messages to a different list of the same kind, and returns how many.
    /// Zero means that none is left.
    ///
    /// Each keeps its key, its due time and its order in its group, and a dead letter stays one.
    /// Where both lists have a message under one key, the one in `to` stays and the other is
    /// dropped. If the move is interrupted, each message is in one list or both, never in neither.
    async fn move_messages(
        &self,
        _from: &Queue,
        _to: &Queue,
        _max: usize,
    ) -> Result<usize, BrokerError> {
        Err(BrokerError::refused("this backend cannot move messages"))
    }

    /// The names of the queues that an operator has paused.
    ///
    /// If `known` is given, it first waits until the answer may differ from that. The core puts no
    /// deadline on such a call.
    async fn paused(&self, known: Option<&[String]>) -> Result<Vec<String>, BrokerError> {
        if known.is_some() {
            std::future::pending().await
        }
        Ok(Vec::new())
    }

    /// Pauses or resumes a declared queue. Every process that waits in [`paused`](Self::paused)
    /// must hear of it at once.
    async fn set_paused(&self, _queue: &Queue, _paused: bool) -> Result<(), BrokerError> {
        Err(BrokerError::refused("this backend cannot pause a queue"))
    }

    /// What an operator should know about the server.
    async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        Ok(Vec::new())
    }
}

/// One pass over a dead-letter queue, oldest first.
///
/// It sees only the letters that were there when it was opened, so that a replay ends even if
/// its messages die again. Letters that are neither replayed nor removed stay, whether the
/// cursor is closed or dropped.
#[async_trait]
pub trait DeadLetterCursor: Send {
    /// Up to `max` further letters. None means the end.
    async fn next(&mut self, max: usize) -> Result<Vec<Delivery>, BrokerError>;

    /// Replays or removes letters of the latest page.
    async fn settle(&mut self, receipts: &[Receipt], remedy: Remedy) -> Result<(), BrokerError>;

    /// Ends the pass. Once this returns, another cursor sees every letter that is left.
    async fn close(&mut self) -> Result<(), BrokerError> {
        Ok(())
    }
}

/// What becomes of a dead letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// It is stored in its queue again before it is removed. The copy is due at once, has no
    /// redeliveries, and lacks the headers in
    /// [`CLEARED_BY_REPLAY`](crate::envelope::header::CLEARED_BY_REPLAY).
    Replay,
    /// It is deleted.
    Remove,
}

/// How many messages a queue or a list has, by state. `None` is a figure that the broker cannot give.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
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
    /// The two counts that every backend can give.
    pub fn new(ready: u64, dead: u64) -> Self {
        Self { ready, dead, ..Self::default() }
    }

    /// Adds the rest, for a backend that knows them.
    pub fn with_details(self, in_flight: u64, delayed: u64, oldest: Option<Duration>) -> Self {
        Self { in_flight: Some(in_flight), delayed: Some(delayed), oldest_ready: oldest, ..self }
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        let sum = |own: Option<u64>, other: Option<u64>| Some(own? + other.unwrap_or(0));
        Self {
            ready: self.ready + other.ready,
            in_flight: sum(self.in_flight, other.in_flight),
            delayed: sum(self.delayed, other.delayed),
            dead: self.dead + other.dead,
            oldest_ready: self.oldest_ready.max(other.oldest_ready),
        }
    }

    /// How many are ready, held or delayed, as far as is known.
    pub(crate) fn unfinished(&self) -> u64 {
        self.ready + self.in_flight.unwrap_or(0) + self.delayed.unwrap_or(0)
    }
}

/// Which messages [`Admin::peek`] is to give.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Peek<'a> {
    /// If set, only the message that has this key, or those of this group.
    pub key: Option<&'a str>,
    /// Asks for [groups](Self::groups) in place of messages.
    pub counts_groups: bool,
    /// The most to give.
    pub max: usize,
}

impl<'a> Peek<'a> {
    /// The `max` that are due soonest: of a queue's ready messages, or of a timed list's that still
    /// have their key.
    pub fn first(max: usize) -> Self {
        Self { key: None, counts_groups: false, max }
    }

    /// The message of a timed list that has this key.
    pub fn key(key: &'a str) -> Self {
        Self::group(key, 1)
    }

    /// Up to `max` messages from the front of a group. A first that is due or leased may be left out.
    pub fn group(name: &'a str, max: usize) -> Self {
        Self { key: Some(name), counts_groups: false, max }
    }

    /// The `max` largest of a grouped list's named groups whose names contain `text`, largest first.
    pub fn groups(text: &'a str, max: usize) -> Self {
        Self { key: Some(text), counts_groups: true, max }
    }
}

/// A message that waits in a store under a key, or a whole group of such messages.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scheduled {
    /// Its schedule key, or its group.
    pub key: String,
    /// When it falls due.
    pub due: SystemTime,
    /// The message.
    pub envelope: Envelope,
    /// How many messages this stands for.
    pub count: u64,
}

impl Scheduled {
    /// A message that waits under `key` until `due`.
    pub fn new(key: String, due: SystemTime, envelope: Envelope) -> Self {
        Self { key, due, envelope, count: 1 }
    }

    /// A message that has been ready in a queue since `due`.
    pub fn ready(due: SystemTime, envelope: Envelope) -> Self {
        Self::new(String::new(), due, envelope)
    }

    /// A group of `count` messages, with no time and an empty envelope.
    pub fn group(name: String, count: u64) -> Self {
        Self { count, ..Self::new(name, SystemTime::UNIX_EPOCH, Envelope::default()) }
    }
}

/// One thing that an operator should know about a broker or a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    /// A fact, such as the server's version.
    Fact(String),
    /// A setting that can lose messages, with its fix. A bus logs these when it connects.
    Risk(String),
}
