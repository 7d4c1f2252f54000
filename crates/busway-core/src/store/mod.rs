//! The seam between Busway and a store, which holds what a queue cannot.
//!
//! A store offers two primitives, and knows nothing of the features that are built on them:
//!
//! - **Records** have a key, a version, a text and an expiry. The core keeps idempotency marks,
//!   claims, the ticks of recurring messages, sagas and the use of limits in them.
//! - **Lists** hold messages, and are read like queues. The core keeps scheduled messages, the
//!   outbox, and the messages that wait for their key's order or limits in them.
//!
//! A store's methods may rely on what a transport's do. It reads times from its own clock, never
//! from the caller's. No text that it is given as a name, a key or a value holds a NUL.

mod capabilities;
mod list;
mod record;
mod scan;

use std::any::Any;
use std::fmt::Debug;

use async_trait::async_trait;

pub use crate::backend::*;
pub use capabilities::{Capabilities, Transactions};
pub use list::{GroupChange, GroupedEntry, List, TimedChange, TimedEntry};
pub use record::{Record, RecordChange, RecordKey, RecordName, Version, Write};
pub use scan::{Page, Scan, Scanned};

/// Records and lists. Connecting to a store creates nothing in it, and buses may share one.
#[async_trait]
pub trait Store: Admin<List, List> + Any + Debug {
    /// Creates, or looks for, whatever the store needs, and says what it can do. Many processes may
    /// call it at once.
    async fn prepare(&self, setup: Setup) -> Result<Capabilities, BrokerError>;

    /// Makes each change atomically, and gives one answer for each, in order.
    ///
    /// The changes may come from different callers, so one that is refused must not fail the
    /// others. Nor should they wait for a key that an open transaction holds: fail that change as
    /// `Unavailable`, and the core tries it again.
    ///
    /// A `transaction` is given only to a store that has [`Transactions`], and may be the
    /// application's own. The changes then take effect when it commits, and may fail as a whole, as
    /// they must if the connection is to another database. Until it ends, other transactions wait
    /// for each record that it has written, and each named one that it has read, even if absent.
    async fn apply(
        &self,
        changes: Changes<'_>,
        transaction: Option<&mut Connection>,
    ) -> Vec<Result<Answer, BrokerError>>;

    /// Gives one page of named records.
    async fn scan(&self, scan: &Scan<'_>) -> Result<Page, BrokerError>;

    /// Opens a list as a queue, for one worker.
    async fn receiver(
        &self,
        list: &List,
        options: ReceiverOptions,
    ) -> Result<Box<dyn Receiver>, BrokerError>;

    /// Begins a transaction for a handler, and makes these changes in it. There may be none. They
    /// are given here so that they can share the first round trip.
    async fn begin(
        &self,
        _first: &[RecordChange],
    ) -> Result<(Box<dyn Transaction>, Vec<Answer>), BrokerError> {
        Err(BrokerError::refused("this store has no transactions"))
    }
}

/// An open transaction. Dropping it, or a call on it, rolls it back, and leaves no connection
/// inside a transaction.
///
/// Of its errors, only [`Refused`](BrokerErrorKind::Refused) costs the message an attempt.
#[async_trait]
pub trait Transaction: Send {
    /// The connection that it runs on.
    fn connection(&mut self) -> &mut Connection;

    /// Commits. If an earlier statement failed, so that this would be a rollback, it is refused.
    async fn commit(self: Box<Self>) -> Result<(), BrokerError>;
}

/// A batch of changes to one of a store's primitives.
#[derive(Clone, Copy, Debug)]
pub enum Changes<'a> {
    /// Reads and writes of records, no two of which have the same key.
    Records(&'a [RecordChange]),
    /// Changes to the [timed list](List::Timed) of this name, no two of which have the same key.
    Timed(&'a str, &'a [TimedChange]),
    /// Entries for the ends of their groups in the [grouped list](List::Grouped) of this name.
    ///
    /// They join in order, so once one has failed, every later one fails too. An open transaction
    /// that has added some holds up nobody.
    Grouped(&'a str, &'a [GroupedEntry]),
    /// Changes to groups of the [grouped list](List::Grouped) of this name. They are never part of
    /// a transaction.
    Groups(&'a str, &'a [GroupChange]),
}

impl Changes<'_> {
    /// How many changes there are.
    pub fn count(&self) -> usize {
        match self {
            Self::Records(changes) => changes.len(),
            Self::Timed(_, changes) => changes.len(),
            Self::Grouped(_, entries) => entries.len(),
            Self::Groups(_, changes) => changes.len(),
        }
    }

    /// The answers to changes that succeeded or failed as a whole.
    pub fn each(
        &self,
        whole: Result<Vec<Answer>, BrokerError>,
    ) -> Vec<Result<Answer, BrokerError>> {
        match whole {
            Ok(answers) => answers.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error); self.count()],
        }
    }
}

/// What came of one change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The record was written, or the entry was added or cancelled.
    Made,
    /// This record was read, or it kept a write from being made.
    Found(Record),
    /// There was no record to read, or no entry to cancel.
    Absent,
}

impl Answer {
    /// The record, if one was found.
    pub fn found(self) -> Option<Record> {
        if let Self::Found(record) = self { Some(record) } else { None }
    }
}

/// Whether a change found what it acts on.
impl From<bool> for Answer {
    fn from(found: bool) -> Self {
        if found { Self::Made } else { Self::Absent }
    }
}

impl From<Option<Record>> for Answer {
    fn from(read: Option<Record>) -> Self {
        read.map_or(Self::Absent, Self::Found)
    }
}
