//! What stands in for a server: two tables behind one lock, and a signal.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use busway::Envelope;
use busway::transport::{BrokerError, Receipt};
use tokio::sync::Notify;
use tokio::time::Instant;

// ANCHOR: tables
#[derive(Debug, Default)]
pub(crate) struct Tables {
    /// Each queue, with the events that it subscribes to.
    pub(crate) queues: BTreeMap<String, BTreeSet<String>>,
    /// Every message by its id, and so the oldest first.
    pub(crate) rows: BTreeMap<u128, Row>,
    last_id: u128,
}

#[derive(Debug)]
pub(crate) struct Row {
    pub(crate) queue: String,
    pub(crate) due: Instant,
    /// When the lease ends, if a worker has taken it.
    pub(crate) lease: Option<Instant>,
    pub(crate) deliveries: u64,
    /// How many of the deliveries were handed back, and so do not count.
    pub(crate) releases: u64,
    pub(crate) envelope: Envelope,
}

impl Row {
    pub(crate) fn available_at(&self) -> Instant {
        self.lease.unwrap_or(self.due)
    }
}
// ANCHOR_END: tables

impl Tables {
    pub(crate) fn insert(&mut self, queue: &str, delay: Duration, envelope: Envelope) {
        let (queue, due) = (queue.to_owned(), Instant::now() + delay);
        self.last_id += 1;
        let row = Row { queue, due, lease: None, deliveries: 0, releases: 0, envelope };
        self.rows.insert(self.last_id, row);
    }

    pub(crate) fn select(&self, queue: &str) -> impl Iterator<Item = (&u128, &Row)> {
        self.rows.iter().filter(move |(_, row)| row.queue == queue)
    }

    pub(crate) fn require(&self, queue: &str) -> Result<&BTreeSet<String>, BrokerError> {
        let missing = || BrokerError::missing(format!("the queue `{queue}` is not declared"));
        self.queues.get(queue).ok_or_else(missing)
    }

    // ANCHOR: held
    /// The receipt's row, unless it has since been settled or delivered again.
    pub(crate) fn held(&mut self, receipt: &Receipt) -> Option<&mut Row> {
        let row = self.rows.get_mut(&receipt.entry)?;
        (row.lease.is_some() && row.deliveries == receipt.turn).then_some(row)
    }
    // ANCHOR_END: held
}

/// No endpoint's name has a dot, so this is nobody's queue.
pub(crate) fn dead_letter_queue(queue: &str) -> String {
    format!("{queue}.dead")
}

#[derive(Debug, Default)]
pub(crate) struct Database {
    tables: Mutex<Tables>,
    pub(crate) changed: Notify,
}

impl Database {
    pub(crate) fn read(&self) -> MutexGuard<'_, Tables> {
        self.tables.lock().expect("no change panics")
    }

    /// Makes a change as one transaction, and then wakes every receiver that waits.
    pub(crate) fn write<T>(&self, change: impl FnOnce(&mut Tables) -> T) -> T {
        let result = change(&mut self.read());
        self.changed.notify_waiters();
        result
    }
}
