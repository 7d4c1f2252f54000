//! Limits how much of an ordered endpoint's queue is moved into its lines (per-key queues in the
//! store), so that a backlog stays in the broker and does not fill the store.

use crate::transport::Depth;

const MOST_MESSAGES: u64 = 100_000;
/// While the circuit is open, the lines need only offer the breaker something to try.
const MOST_MESSAGES_WHILE_FAILING: u64 = 1000;
const MOST_BYTES: u64 = 256 << 20;

/// An estimate of what the lines hold, so that most batches need not ask the store to count.
#[derive(Default)]
pub(crate) struct Allowance {
    /// How many messages the lines held at the last count, and how many have been added since.
    held: u64,
    messages_seen: u64,
    bytes_seen: u64,
}

impl Allowance {
    pub(crate) fn add(&mut self, messages: usize, bytes: usize) {
        self.held += messages as u64;
        self.messages_seen += messages as u64;
        self.bytes_seen += bytes as u64;
    }

    pub(crate) fn may_be_used_up(&self, circuit_open: bool) -> bool {
        self.held >= self.limit(circuit_open)
    }

    /// Records a fresh count of the lines, and returns whether there is room to go on.
    pub(crate) fn recount(&mut self, lines: Depth, circuit_open: bool) -> bool {
        self.held = lines.unfinished();
        self.held <= self.limit(circuit_open) * 3 / 4
    }

    fn limit(&self, circuit_open: bool) -> u64 {
        let most = if circuit_open { MOST_MESSAGES_WHILE_FAILING } else { MOST_MESSAGES };
        let each = self.bytes_seen.checked_div(self.messages_seen).unwrap_or(0);
        most.min(MOST_BYTES / each.max(1))
    }
}
