//! Keeps a message from being stored after an earlier one with its partition key has failed.

use std::collections::HashMap;

use busway_core::envelope::header;
use busway_core::transport::{Accepted, Destination, Outgoing};

use super::{Entry, Sent, Target, entries};

/// What has become of each message of a batch so far.
pub(super) struct Results<'a> {
    sent: Vec<Sent>,
    /// The place of the first message that has failed, for each destination and partition key.
    failed: HashMap<(&'a Destination, &'a str), usize>,
}

impl<'a> Results<'a> {
    pub(super) fn new(batch: &[Outgoing]) -> Self {
        Self { sent: vec![Ok(Accepted::Stored); batch.len()], failed: HashMap::new() }
    }

    pub(super) fn record(&mut self, entry: &Entry<'a>, sent: Sent) {
        if sent.is_err()
            && let Some(line) = entry.line()
        {
            let first = self.failed.entry(line).or_insert(entry.place);
            *first = entry.place.min(*first);
        }
        self.sent[entry.place] = sent;
    }

    /// The place of the message that failed before `entry` and has its key, if there is one.
    pub(super) fn failed_before(&self, entry: &Entry<'a>) -> Option<usize> {
        if self.failed.is_empty() {
            return None;
        }
        self.failed.get(&entry.line()?).copied().filter(|&first| first < entry.place)
    }

    /// Gives each message that was held back the error of the earlier one that failed.
    pub(super) fn finish(mut self, batch: &'a [Outgoing]) -> Vec<Sent> {
        if !self.failed.is_empty() {
            for entry in entries(batch) {
                if let Some(first) = self.failed_before(&entry) {
                    self.sent[entry.place] = self.sent[first].clone();
                }
            }
        }
        self.sent
    }
}

impl<'a> Entry<'a> {
    /// The destination and partition key, within which messages must stay in order.
    fn line(&self) -> Option<(&'a Destination, &'a str)> {
        let Outgoing { destination, envelope, .. } = self.message;
        Some((destination, envelope.headers.get(header::PARTITION_KEY)?))
    }
}

/// Whether events of different types share a partition key. One type may lack a subscriber's queue,
/// and then a later event of the other must not be stored.
pub(super) fn splits_a_key(entries: &[Entry<'_>]) -> bool {
    let mut routes = HashMap::new();
    let events = entries.iter().filter(|entry| matches!(entry.route, Target::SubscribersOf(_)));
    let mut keyed = events.filter_map(|entry| Some((entry.line()?, entry.route)));
    keyed.any(|(line, route)| *routes.entry(line).or_insert(route) != route)
}
