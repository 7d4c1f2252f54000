//! A queue's only reader.
//!
//! One that has been replaced may go on reading for a while, so what a read brings proves nothing
//! about order. Every delivery is therefore the next in the group's pending list.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use busway_core::async_trait;
use busway_core::transport::{BrokerError, Delivery, Outcome, Receipt, Receiver, Settlement};
use parking_lot::Mutex;
use redis::Value;

use super::fetch::{Source, delivery};
use super::{RedisReceiver, Repair};
use crate::queue::entry::EntryId;
use crate::queue::{Queue, script};
use crate::server::{Lane, unexpected};

const ADOPT: &str = script!("allow-oom", "adopt.lua");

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
        // With one name for all, two that overlap do not take entries from each other.
        let worker = "sole".to_owned();
        Box::new(Self {
            inner: RedisReceiver { worker, ..RedisReceiver::new(queue, lease, Repair::ByCaller) },
            is_behind: AtomicBool::new(true),
            delivered: Mutex::new(EntryId(0)),
        })
    }

    /// Adds the next pending entries to `found`. Those in `read` need not be read again.
    async fn add_oldest(
        &self,
        found: &mut Vec<Delivery>,
        read: Vec<Delivery>,
        room: usize,
    ) -> Result<(), BrokerError> {
        let queue = &self.inner.queue;
        let after = found.last().map_or_else(|| *self.delivered.lock(), id_of);
        let adopt = queue.eval(ADOPT).arg(self.inner.consumer(0)).arg(after).arg(room).take();
        let oldest: Vec<(Value, u32)> = queue.server.query(Lane::Control, adopt).await?;
        let oldest = oldest.iter().map(|(id, count)| Some((EntryId::of(id)?, *count)));
        let oldest: Vec<_> = oldest.collect::<Option<_>>().ok_or_else(unexpected)?;

        let mut read: HashMap<_, _> = read.into_iter().map(|it| (id_of(&it), it)).collect();
        let (left, counts): (Vec<_>, Vec<_>) =
            oldest.iter().copied().filter(|(id, _)| !read.contains_key(id)).unzip();
        let stored = queue.stored_fields(&queue.stream, &left).await?;
        let mut deleted = Vec::new();
        for ((&id, redeliveries), fields) in left.iter().zip(counts).zip(stored) {
            if let Some(fields) = fields {
                read.insert(
                    id,
                    Delivery { redeliveries, ..delivery(id, fields.to_message(id), 0) },
                );
            } else {
                let receipt = Receipt { entry: id.0, turn: 0 };
                deleted.push(Settlement { receipt, outcome: Outcome::Done });
            }
        }
        if !deleted.is_empty() {
            self.inner.settle(&deleted).await?;
        }
        found.extend(oldest.iter().filter_map(|(id, _)| read.remove(id)));
        self.is_behind.store(!left.is_empty(), Ordering::Relaxed);
        Ok(())
    }

    fn hand_over(&self, found: Vec<Delivery>) -> Vec<Delivery> {
        if let Some(last) = found.last() {
            *self.delivered.lock() = id_of(last);
        }
        found
    }
}

#[async_trait]
impl Receiver for SoleReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        let mut found = Vec::new();
        while found.len() < max {
            let (before, mut read) = (found.len(), Vec::new());
            let room = (max - before).min(ADOPTIONS_PER_CALL);
            let was_behind = self.is_behind.swap(true, Ordering::Relaxed);
            if !was_behind {
                self.inner.take(Source::New, &mut read, room).await?;
            }
            self.add_oldest(&mut found, read, room).await?;
            let is_behind = was_behind || self.is_behind.load(Ordering::Relaxed);
            if !is_behind && found.len() < before + room {
                break;
            }
        }
        Ok(self.hand_over(found))
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        let (mut found, room) = (Vec::new(), max.clamp(1, ADOPTIONS_PER_CALL));
        if !self.is_behind.swap(true, Ordering::Relaxed) {
            let read = self.inner.wait(room, poll).await?;
            self.add_oldest(&mut found, read, room).await?;
        }
        Ok(self.hand_over(found))
    }

    async fn renew(&self, receipts: &[Receipt]) -> Result<Vec<Receipt>, BrokerError> {
        self.inner.renew(receipts).await
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        // An entry whose settlement is passed over is then the next to be delivered.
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
