use std::collections::BTreeMap;

use crate::message::Message;

/// The deliveries of one channel that the broker has had no ack for, by tag.
#[derive(Default)]
pub(super) struct Ledger {
    held: BTreeMap<u64, Held>,
    finished: Vec<u64>,
    latest: u64,
}

pub(super) struct Held {
    pub(super) message: Box<Message>,
    /// Which of its copies are stored, so that settling it again repeats none of them.
    pub(super) stored: Vec<usize>,
}

impl Ledger {
    /// Refuses a tag that leaves a gap, since one ack would then cover a message never seen.
    #[must_use]
    pub(super) fn enter(&mut self, tag: u64, message: Message) -> bool {
        let is_next = tag == self.latest + 1;
        if is_next {
            self.latest = tag;
            self.held.insert(tag, Held { message: Box::new(message), stored: Vec::new() });
        }
        is_next
    }

    pub(super) fn latest(&self) -> u64 {
        self.latest
    }

    pub(super) fn held(&mut self, tag: u64) -> Option<&mut Held> {
        self.held.get_mut(&tag)
    }

    pub(super) fn finish(&mut self, tag: u64) {
        if self.held.remove(&tag).is_some() {
            self.finished.push(tag);
        }
    }

    pub(super) fn unacked(&self) -> usize {
        self.held.len() + self.finished.len()
    }

    pub(super) fn unacked_after(&self, tag: u64) -> usize {
        self.held.range(tag + 1..).count() + self.finished.iter().filter(|it| **it > tag).count()
    }

    /// Takes the finished tags below the oldest that is held, and returns the highest.
    pub(super) fn take_run(&mut self) -> Option<u64> {
        let oldest_held = self.held.keys().next().copied().unwrap_or(u64::MAX);
        self.finished.extract_if(.., |tag| *tag < oldest_held).max()
    }

    /// The highest finished tag that is not taken yet.
    pub(super) fn last_straggler(&self) -> Option<u64> {
        self.finished.iter().copied().max()
    }

    pub(super) fn take_stragglers(&mut self, up_to: u64) -> impl Iterator<Item = u64> {
        self.finished.extract_if(.., move |tag| *tag <= up_to)
    }
}
