use std::collections::VecDeque;

use crate::transport::{Receipt, Settlement};

/// The outcomes of one kind that the broker has not confirmed.
#[derive(Default)]
pub(super) struct Unsettled {
    waiting: VecDeque<Settlement>,
    in_flight: Vec<Receipt>,
    asleep: bool,
}

impl Unsettled {
    pub(super) fn push(&mut self, settlement: Settlement) {
        self.waiting.push_back(settlement);
    }

    pub(super) fn len(&self) -> usize {
        self.waiting.len() + self.in_flight.len()
    }

    pub(super) fn receipts(&self) -> impl Iterator<Item = &Receipt> {
        self.waiting.iter().map(|settlement| &settlement.receipt).chain(&self.in_flight)
    }

    pub(super) fn take_wake_up(&mut self) -> bool {
        !self.waiting.is_empty() && std::mem::take(&mut self.asleep)
    }

    /// Requeues the failed settlements left in `batch`, and refills it with the next ones.
    pub(super) fn exchange(&mut self, batch: &mut Vec<Settlement>, max: usize) {
        self.waiting.extend(batch.drain(..));
        batch.extend(self.waiting.drain(..max.min(self.waiting.len())));
        self.in_flight.clear();
        self.in_flight.extend(batch.iter().map(|settlement| settlement.receipt.clone()));
        self.asleep = batch.is_empty();
    }
}
