use super::RecordChange;
use crate::backend::{Due, Receipt};
use crate::envelope::Envelope;

/// Names a list of messages. Lists of different kinds may have the same name.
///
/// A message's body and headers come back exactly. Keys and groups are at most 255 bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum List {
    /// Each entry can be fetched once it is due. A dead successor becomes a dead letter of the list.
    ///
    /// An entry gives up its key no later than when it is first fetched, and no sooner than when it
    /// falls due. From then on nothing can cancel or replace it.
    Timed(String),
    /// Only the first entry of each group can be fetched.
    ///
    /// That entry keeps its place until it is `Done`, which like any outcome is ignored for a lost
    /// receipt. Its successors, never dead ones, take its place in order. Empty groups are removed.
    Grouped(String),
}

impl List {
    /// Its name.
    pub fn name(&self) -> &str {
        let (Self::Timed(name) | Self::Grouped(name)) = self;
        name
    }
}

/// A change to a [timed list](List::Timed).
#[derive(Clone, Debug)]
pub enum TimedChange {
    /// Adds an entry, in place of any that has its key.
    Add(TimedEntry),
    /// Removes the entry that has this key. If the answer is `Made`, it will never be fetched.
    Cancel(String),
}

impl TimedChange {
    /// The key that it adds or cancels under.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Add(entry) => entry.key.as_deref(),
            Self::Cancel(key) => Some(key),
        }
    }

    /// The entry that it adds.
    pub fn entry(&self) -> Option<&TimedEntry> {
        if let Self::Add(entry) = self { Some(entry) } else { None }
    }
}

/// A message for a [timed list](List::Timed).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TimedEntry {
    /// The key by which it can be cancelled or replaced.
    pub key: Option<String>,
    /// When it can first be fetched.
    pub due: Due,
    /// The message.
    pub envelope: Envelope,
    /// A write to a named record whose scope is the list's name. The write and the entry are made
    /// together or not at all, and the answer is the write's.
    pub guard: Option<Box<RecordChange>>,
}

impl TimedEntry {
    /// An entry with no guard.
    pub fn new(key: Option<String>, due: Due, envelope: Envelope) -> Self {
        Self { key, due, envelope, guard: None }
    }

    /// Adds the entry only if `write` is made.
    pub fn guarded_by(self, write: RecordChange) -> Self {
        Self { guard: Some(Box::new(write)), ..self }
    }
}

/// A message for a [grouped list](List::Grouped).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GroupedEntry {
    /// The group whose end it joins.
    pub group: String,
    /// The message.
    pub envelope: Envelope,
}

impl GroupedEntry {
    /// An entry for the end of `group`.
    pub fn new(group: String, envelope: Envelope) -> Self {
        Self { group, envelope }
    }
}

/// A change to one group of a [grouped list](List::Grouped). The answer is `Made` if it found what
/// it acts on, and otherwise `Absent`. A crash of the store may undo it.
#[derive(Clone, Debug)]
pub enum GroupChange {
    /// Takes entries from the front of a group, and makes each a group of its own, which has no
    /// name. They can then be fetched, in order, and so can the group's new first entry.
    Advance {
        /// The group.
        group: String,
        /// The receipt of its first entry, which stays leased. If that entry is not the first of
        /// this group, nothing changes.
        first: Receipt,
        /// How many entries to take besides the first.
        more: usize,
    },
    /// Makes the first entry of this group due now, if it is waiting out a delay.
    Wake(String),
    /// Deletes some of the entries that wait in this group. Repeated until the answer is `Absent`,
    /// it leaves at most a first entry that is due or leased.
    Clear(String),
}

impl GroupChange {
    /// The group that it changes.
    pub fn group(&self) -> &str {
        let (Self::Advance { group, .. } | Self::Wake(group) | Self::Clear(group)) = self;
        group
    }
}
