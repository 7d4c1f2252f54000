use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::{Instant, timeout_at};

use super::queue::{Queue, State};
use crate::transport::{
    BrokerError, Delivery, Outcome, Receipt, Receiver, Renewal, Runtime, Settlement,
};

pub(super) struct MemoryReceiver {
    pub(super) queue: Arc<Queue>,
    pub(super) lease: Duration,
}

#[async_trait]
impl Receiver for MemoryReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        Ok(self.queue.lock().fetch(max, Instant::now(), self.lease))
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        let end = Instant::now() + poll;
        let Ok(_first_in_line) = timeout_at(end, self.queue.waiters.lock()).await else {
            return Ok(Vec::new());
        };
        loop {
            let (changed, now) = (self.queue.changed.notified(), Instant::now());
            let next_due = {
                let mut state = self.queue.lock();
                let deliveries = state.fetch(max, now, self.lease);
                if !deliveries.is_empty() || now >= end {
                    return Ok(deliveries);
                }
                state.awaited = true;
                state.next_due()
            };
            let _ = timeout_at(next_due.map_or(end, |due| due.min(end)), changed).await;
        }
    }

    async fn renew(&self, receipts: &[Receipt], _: Runtime) -> Result<Renewal, BrokerError> {
        let (mut state, until) = (self.queue.lock(), Instant::now() + self.lease);
        let lost = receipts.iter().filter(|receipt| !state.renew(receipt, until));
        Ok(Renewal::except(lost.cloned().collect()))
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        let now = Instant::now();
        let settle = |state: &mut State| {
            // Backwards, so that released messages return to the front in their order.
            let is_release =
                |settlement: &&Settlement| matches!(settlement.outcome, Outcome::Release);
            let (released, others) =
                (batch.iter().filter(is_release), batch.iter().filter(|s| !is_release(s)));
            others.chain(released.rev()).for_each(|s| state.settle(&s.receipt, &s.outcome, now));
        };
        if batch.iter().all(|settlement| matches!(settlement.outcome, Outcome::Done)) {
            settle(&mut self.queue.lock());
        } else {
            self.queue.change(settle);
        }
        Ok(())
    }
}
