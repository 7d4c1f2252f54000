use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;

use super::queue::Queue;
use crate::envelope::header::CLEARED_BY_REPLAY;
use crate::transport::{BrokerError, DeadLetterCursor, Delivery, Receipt, Remedy};

pub(super) struct MemoryCursor {
    queue: Arc<Queue>,
    unseen: Range<u64>,
}

impl MemoryCursor {
    pub(super) fn open(queue: Arc<Queue>) -> Box<dyn DeadLetterCursor> {
        let end = queue.lock().dead.last_key_value().map_or(0, |(last, _)| last + 1);
        Box::new(Self { queue, unseen: 0..end })
    }
}

#[async_trait]
impl DeadLetterCursor for MemoryCursor {
    async fn next(&mut self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        let state = self.queue.lock();
        let page = state.dead.range(self.unseen.clone()).take(max).map(|(&turn, envelope)| {
            self.unseen.start = turn + 1;
            Delivery { envelope: envelope.clone(), receipt: Receipt::new(0, turn), redeliveries: 0 }
        });
        Ok(page.collect())
    }

    async fn settle(&mut self, receipts: &[Receipt], remedy: Remedy) -> Result<(), BrokerError> {
        self.queue.change(|state| {
            for receipt in receipts {
                if let Some(mut letter) = state.dead.remove(&receipt.turn)
                    && remedy == Remedy::Replay
                {
                    CLEARED_BY_REPLAY.iter().for_each(|name| letter.headers.remove(name));
                    state.add(letter, Instant::now(), Duration::ZERO);
                }
            }
        });
        Ok(())
    }
}
