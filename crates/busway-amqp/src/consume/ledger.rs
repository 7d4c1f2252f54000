use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use busway_core::Bytes;

use super::spill::{Spill, Spilled};
use crate::message::Message;

/// The deliveries of one channel that the broker has had no ack for, by tag.
#[derive(Default)]
pub(super) struct Ledger {
    held: BTreeMap<u64, Held>,
    finished: Vec<u64>,
    latest: u64,
    /// The size of the bodies that are in memory.
    bytes: usize,
    spill: Spill,
}

pub(super) struct Held {
    /// Its body is empty while that is spilled.
    pub(super) message: Box<Message>,
    spilled: Option<Box<Spilled>>,
    since: Instant,
    /// Which of its retries and dead letters are stored, so that settling again repeats none.
    pub(super) stored: Vec<usize>,
}

impl Ledger {
    /// Refuses a tag that leaves a gap, since one ack would then cover a message never seen.
    #[must_use]
    pub(super) fn enter(&mut self, tag: u64, message: Message, since: Instant) -> bool {
        let is_next = tag == self.latest + 1;
        if is_next {
            self.latest = tag;
            self.bytes += message.body().len();
            let message = Box::new(message);
            self.held.insert(tag, Held { message, spilled: None, since, stored: Vec::new() });
        }
        is_next
    }

    pub(super) fn latest(&self) -> u64 {
        self.latest
    }

    pub(super) fn held(&mut self, tag: u64) -> Option<&mut Held> {
        self.held.get_mut(&tag)
    }

    /// As [`held`](Self::held), with the body in memory.
    pub(super) fn whole(&mut self, tag: u64) -> io::Result<Option<&mut Held>> {
        let Some(held) = self.held.get_mut(&tag) else { return Ok(None) };
        if let Some(spilled) = &held.spilled {
            held.message.swap_body(spilled.read()?);
            self.bytes += spilled.len();
            held.spilled = None;
        }
        Ok(Some(held))
    }

    /// Moves a body out of memory.
    pub(super) fn spill(&mut self, tag: u64) -> io::Result<()> {
        if let Some(held) = self.held.get_mut(&tag).filter(|held| !held.message.body().is_empty()) {
            held.spilled = Some(Box::new(self.spill.write(held.message.body())?));
            self.bytes -= held.message.swap_body(Bytes::new()).len();
        }
        Ok(())
    }

    pub(super) fn bytes_in_memory(&self) -> usize {
        self.bytes
    }

    /// The size of a body, wherever it is.
    pub(super) fn size(&self, tag: u64) -> usize {
        let size =
            |held: &Held| held.spilled.as_deref().map_or(held.message.body().len(), Spilled::len);
        self.held.get(&tag).map_or(0, size)
    }

    pub(super) fn age_of_oldest(&self) -> Duration {
        self.held.values().next().map_or(Duration::ZERO, |held| held.since.elapsed())
    }

    pub(super) fn finish(&mut self, tag: u64) {
        if let Some(held) = self.held.remove(&tag) {
            self.bytes -= held.message.body().len();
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

    /// The highest finished tag that is not acked yet, because an older message is still held.
    pub(super) fn last_straggler(&self) -> Option<u64> {
        self.finished.iter().copied().max()
    }

    pub(super) fn take_stragglers(&mut self, up_to: u64) -> impl Iterator<Item = u64> {
        self.finished.extract_if(.., move |tag| *tag <= up_to)
    }
}
