use std::time::Duration;

use uuid::Uuid;

/// Tells one state of a record from another. The writer chooses it, so it can also say something,
/// such as who holds a claim, or a count.
pub type Version = u128;

/// What a store keeps under one key. A record that has expired counts as absent, and the store
/// reclaims its space by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// The version that its writer gave it.
    pub version: Version,
    /// Any text without a NUL, which may be empty.
    pub value: String,
}

impl Record {
    /// A record of this version and value.
    pub fn new(version: Version, value: impl Into<String>) -> Self {
        Self { version, value: value.into() }
    }
}

/// Where a record is kept.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RecordKey {
    /// Under a hash, such as a UUID of version 5. Such a record has an empty value and is never
    /// scanned, so that a store can keep millions of them cheaply.
    Hash(Uuid),
    /// Under a name.
    Named(Box<RecordName>),
}

/// The name of a record, from its widest part to its narrowest.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct RecordName {
    /// What sort of record it is, in lowercase letters, digits and dashes. Busway's own kinds are
    /// `saga` and `ticks`.
    pub kind: &'static str,
    /// What it belongs to, such as one bus. A cluster keeps a scope's records on one node.
    pub scope: String,
    /// Which one of its kind and scope it is, in at most 255 bytes.
    pub name: String,
}

impl RecordKey {
    /// The key with this [`RecordName`].
    pub fn named(kind: &'static str, scope: impl Into<String>, name: impl Into<String>) -> Self {
        Self::Named(Box::new(RecordName { kind, scope: scope.into(), name: name.into() }))
    }
}

impl From<Uuid> for RecordKey {
    fn from(hash: Uuid) -> Self {
        Self::Hash(hash)
    }
}

/// A read or a write of one record.
///
/// ```
/// # use busway::store::{Record, RecordChange, RecordKey};
/// # use std::time::Duration;
/// let key = RecordKey::named("quota", "acme", "2027-01");
/// let from_6_to_7 = RecordChange::write(key, Record::new(7, "note"))
///     .expecting(6)
///     .expiring_in(Duration::from_hours(24));
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RecordChange {
    /// Which record.
    pub key: RecordKey,
    /// What to write, unless this is a read.
    pub write: Option<Write>,
}

/// The writing part of a [`RecordChange`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Write {
    /// What the key is to hold.
    pub record: Record,
    /// If set, the write is made only if the record is absent or has this version.
    pub expected: Option<Version>,
    /// How long the record lasts, if not for ever. Zero deletes it.
    pub life: Option<Duration>,
    /// Whether it must survive a crash of the store. If not, the store need not wait for its disk.
    pub durable: bool,
}

impl Write {
    /// Whether it may replace what the key holds now.
    pub fn may_replace(&self, current: Option<&Record>) -> bool {
        self.expected.zip(current).is_none_or(|(expected, current)| current.version == expected)
    }
}

impl RecordChange {
    /// Reads a record.
    pub fn read(key: impl Into<RecordKey>) -> Self {
        Self { key: key.into(), write: None }
    }

    /// Writes a record that never expires, whatever the key holds now.
    pub fn write(key: impl Into<RecordKey>, record: Record) -> Self {
        let write = Write { record, expected: None, life: None, durable: true };
        Self { key: key.into(), write: Some(write) }
    }

    /// Deletes a record, which is to write one that expires at once.
    pub fn delete(key: impl Into<RecordKey>) -> Self {
        Self::write(key, Record::default()).expiring_in(Duration::ZERO)
    }

    /// Makes the write only if the record is absent or has this version.
    pub fn expecting(self, version: Version) -> Self {
        self.with(|write| write.expected = Some(version))
    }

    /// Makes the record expire after `life`.
    pub fn expiring_in(self, life: Duration) -> Self {
        self.with(|write| write.life = Some(life))
    }

    /// Lets a crash of the store undo the write, which makes it quicker.
    pub fn volatile(self) -> Self {
        self.with(|write| write.durable = false)
    }

    fn with(mut self, change: impl FnOnce(&mut Write)) -> Self {
        if let Some(write) = &mut self.write {
            change(write);
        }
        self
    }
}
