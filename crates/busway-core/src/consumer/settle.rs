use std::collections::VecDeque;
use std::sync::Arc;

use super::holding::Holding;
use super::{Activity, Consumer, Process};
use crate::backend::deadline::{self, Backoff, within};
use crate::transport::{Receipt, Settlement};

/// Acknowledgements are settled by a task of their own, so that they never wait behind a copy, which is
/// slower and can fail for longer.
#[derive(Clone, Copy)]
pub(super) enum Settling {
    Acks,
    Copies,
}

impl Settling {
    fn of(self, holding: &mut Holding) -> &mut Unsettled {
        match self {
            Self::Acks => &mut holding.acks,
            Self::Copies => &mut holding.copies,
        }
    }
}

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

    /// Moves the next batch into `batch`, and puts back what that still holds, which has failed.
    fn exchange(&mut self, batch: &mut Vec<Settlement>, max: usize) {
        self.waiting.extend(batch.drain(..));
        batch.extend(self.waiting.drain(..max.min(self.waiting.len())));
        self.in_flight.clear();
        self.in_flight.extend(batch.iter().map(|settlement| settlement.receipt.clone()));
        self.asleep = batch.is_empty();
    }
}

impl<P: Process> Consumer<P> {
    pub(super) async fn settle_forever(self: Arc<Self>, kind: Settling) {
        let (signal, activity, full_batch) = match kind {
            Settling::Acks => (&self.signals.acks, Activity::Ack, 2048),
            Settling::Copies => (&self.signals.copies, Activity::Copy, 512),
        };
        let (mut batch, mut max, mut backoff) = (Vec::new(), full_batch, Backoff::new());
        loop {
            self.change(|holding| kind.of(holding).exchange(&mut batch, max));
            if batch.is_empty() {
                signal.notified().await;
                // Lets the slots that are ready to finish join this batch.
                tokio::task::yield_now().await;
                continue;
            }
            let settled = within(deadline::CALL, self.receiver.settle(&batch)).await;
            self.note(activity, &settled).await;
            if settled.is_ok() {
                batch.clear();
                (max, backoff) = ((max * 2).min(full_batch), Backoff::new());
                tokio::task::coop::consume_budget().await;
            } else {
                // Smaller batches let the others past one that the broker keeps refusing.
                max = batch.len().div_ceil(2);
                self.signals.check_leases.notify_one();
                backoff.pause().await;
            }
        }
    }
}
