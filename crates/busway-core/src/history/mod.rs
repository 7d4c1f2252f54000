//! History: an entry for each send and each attempt, kept in the store for a while.
//!
//! A process writes its entries in batches (`recorder`). Batches are gathered into volumes, and each
//! volume has an index of the ids and keys in it (`index`). A `search` reads every index, and then
//! only the volumes that match.

mod index;
mod recorder;
mod search;

use std::borrow::Cow;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::clock::rfc_3339;

pub(crate) use recorder::{Recorder, Settings};
pub(crate) use search::search;

/// The kinds of record. The scope of an index is the bus, and that of a batch is its volume.
const INDEX: &str = "history-index";
const BATCH: &str = "history";

/// What happened to a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Happening {
    /// It was sent inside a transaction. Unless that committed, it went no further.
    SentInTransaction,
    /// It began to wait in the store.
    Scheduled,
    /// The broker took it.
    Sent,
    /// It could not run then, and used no retry.
    Postponed,
    /// An attempt failed, and another was to follow.
    Retried,
    /// It was dead-lettered.
    Dead,
    /// Its handler succeeded.
    Handled,
    /// It was no longer wanted.
    Skipped,
    /// It had been handled before.
    Duplicate,
}

/// One thing that happened to one message.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// When, by the clock of the process.
    #[serde(with = "rfc_3339")]
    pub time: SystemTime,
    /// What.
    pub event: Happening,
    /// The process that saw it, as `host:pid`.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub process: Cow<'a, str>,
    /// The message's id.
    pub id: Cow<'a, str>,
    /// The message's wire name.
    #[serde(rename = "type")]
    pub message_type: Cow<'a, str>,
    /// The endpoint that it was sent to or ran in. An event is sent to none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<Cow<'a, str>>,
    /// The name of the handler, unless that is the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handler: Option<Cow<'a, str>>,
    /// The number of the attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    /// Why the attempt failed or was postponed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Cow<'a, str>>,
    /// The message's correlation id, unless it began its conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<Cow<'a, str>>,
    /// The id of the message whose handler sent this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub causation_id: Option<Cow<'a, str>>,
    /// The message's partition key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition_key: Option<Cow<'a, str>>,
    /// The message's idempotency key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<Cow<'a, str>>,
    /// The first 16 KiB of a sent message's body, if the sender keeps bodies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Cow<'a, str>>,
}

impl Entry<'_> {
    /// The id of the message's conversation.
    pub fn conversation(&self) -> &str {
        self.correlation_id.as_deref().unwrap_or(&self.id)
    }

    /// What it can be found by.
    fn terms(&self) -> impl Iterator<Item = &str> {
        let optional = [&self.correlation_id, &self.partition_key, &self.idempotency_key];
        optional.into_iter().flatten().chain([&self.id]).map(|term| &**term)
    }
}

/// The entries that a search found.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Trace {
    /// The entries of each conversation that matched, oldest first.
    pub entries: Vec<Entry<'static>>,
    /// Whether there are more than a search gives. The latest are then the ones that are here.
    pub is_cut: bool,
}

fn scope_of(bus: &str, volume: &str) -> String {
    format!("{bus}/{volume}")
}
