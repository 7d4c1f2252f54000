//! A queue's only reader.
//!
//! A replaced reader may go on reading for a while, so the result of a read may be out of order.
//! Every delivery is therefore taken from the consumer group's pending list, oldest first.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use busway_core::async_trait;
use busway_core::transport::{
    BrokerError, Delivery, Outcome, Receipt, Receiver, Renewal, Runtime, Settlement,
};
use parking_lot::Mutex;
use redis::Value;

use super::batch::{Batch, delivery};
use super::fetch::Source;
use super::{RedisReceiver, Repair};
use crate::queue::entry::{self, EntryId};
use crate::queue::{Queue, script};
use crate::server::{Lane, unexpected};

const ADOPT: &str = script!("allow-oom", "adopt.lua");
const LOOK_UP: &str = script!("no-writes", "../queue/weigh.lua", "look_up.lua");

const ADOPTIONS_PER_CALL: usize = 512;

pub(crate) struct SoleReceiver {
    inner: RedisReceiver,
    /// Whether entries that we have not delivered may be pending, so that new ones can wait.
    is_behind: AtomicBool,
    /// The last entry that was delivered since the latest settlement.
    delivered: Mutex<EntryId>,
}

impl SoleReceiver {
    pub(crate) fn open(queue: Queue, lease: Duration) -> Box<dyn Receiver> {
        // All exclusive readers share one name, so two that overlap do not steal entries.
        let worker = "sole".to_owned();
        Box::new(Self {
            inner: RedisReceiver { worker, ..RedisReceiver::new(queue, lease, Repair::ByCaller) },
            is_behind: AtomicBool::new(true),
            delivered: Mutex::new(EntryId(0)),
        })
    }

    /// Adds the next pending entries to the batch. Those in `read` need not be read again.
    async fn add_oldest(
        &self,
        batch: &mut Batch,
        read: Vec<Delivery>,
        room: usize,
    ) -> Result<(), BrokerError> {
        let queue = &self.inner.queue;
        let after = batch.deliveries.last().map_or_else(|| *self.delivered.lock(), id_of);
        let adopt = queue.eval(ADOPT).arg(self.inner.consumer(0)).arg(after).arg(room).take();
        let oldest: Vec<(Value, u32)> = queue.server.query(Lane::Control, adopt).await?;
        let oldest = oldest.iter().map(|(id, count)| Some((EntryId::of(id)?, *count)));
        let oldest: Vec<_> = oldest.collect::<Option<_>>().ok_or_else(unexpected)?;

        let mut read: HashMap<_, _> = read.into_iter().map(|it| (id_of(&it), it)).collect();
        let left: Vec<_> =
            oldest.iter().map(|it| it.0).filter(|id| !read.contains_key(id)).collect();
        let look_up = (!left.is_empty())
            .then(|| queue.eval(LOOK_UP).arg(batch.bytes_left()).arg(&left).take());
        let ranges: Vec<Value> = queue.server.query_all(Lane::Fetch, look_up).await?;
        let mut ranges = ranges.into_iter().flat_map(|all| all.into_sequence().unwrap_or_default());
        let mut deleted = Vec::new();
        for (id, redeliveries) in oldest {
            if let Some(delivery) = read.remove(&id) {
                batch.push(delivery);
                continue;
            }
            // The look-up stops at the batch's limit in bytes, and the rest stay pending.
            let Some(range) = ranges.next() else { break };
            if let Some((_, fields)) = entry::entries(range)?.next() {
                let mut again = delivery(id, fields.to_message(id), 0);
                again.redeliveries = redeliveries;
                batch.push(again);
            } else {
                let receipt = Receipt::new(id.0, 0);
                deleted.push(Settlement::new(receipt, Outcome::Done));
            }
        }
        if !deleted.is_empty() {
            self.inner.settle(&deleted).await?;
        }
        self.is_behind.store(!left.is_empty(), Ordering::Relaxed);
        Ok(())
    }

    fn hand_over(&self, batch: Batch) -> Vec<Delivery> {
        if let Some(last) = batch.deliveries.last() {
            *self.delivered.lock() = id_of(last);
        }
        batch.deliveries
    }
}

#[async_trait]
impl Receiver for SoleReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        let mut batch = Batch::new(max);
        while batch.room() > 0 {
            let (before, room) = (batch.deliveries.len(), batch.room().min(ADOPTIONS_PER_CALL));
            let mut read = batch.sequel(room);
            let was_behind = self.is_behind.swap(true, Ordering::Relaxed);
            if !was_behind {
                self.inner.take(Source::New, &mut read).await?;
            }
            self.add_oldest(&mut batch, read.deliveries, room).await?;
            let is_behind = was_behind || self.is_behind.load(Ordering::Relaxed);
            if !is_behind && batch.deliveries.len() < before + room {
                break;
            }
        }
        Ok(self.hand_over(batch))
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        let room = max.clamp(1, ADOPTIONS_PER_CALL);
        let mut batch = Batch::new(room);
        if !self.is_behind.swap(true, Ordering::Relaxed) {
            let read = self.inner.wait(room, poll).await?;
            self.add_oldest(&mut batch, read, room).await?;
        }
        Ok(self.hand_over(batch))
    }

    async fn renew(&self, receipts: &[Receipt], on: Runtime) -> Result<Renewal, BrokerError> {
        self.inner.renew(receipts, on).await
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        // Start from the oldest pending entry, in case one of these settlements is ignored.
        *self.delivered.lock() = EntryId(0);
        self.inner.settle(batch).await
    }

    async fn close(&self) -> Result<(), BrokerError> {
        self.inner.close().await
    }
}

fn id_of(delivery: &Delivery) -> EntryId {
    EntryId(delivery.receipt.entry)
}
