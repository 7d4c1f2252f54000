//! Filling a batch with new entries, and with those whose lease has run out.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use busway_core::transport::BrokerError;
use redis::{Cmd, Value, cmd};

use super::RedisReceiver;
use super::batch::Batch;
use crate::queue::entry::EntryId;
use crate::queue::{GROUP, millis, script};
use crate::server::{Lane, parse};

const RECLAIM: &str = script!("allow-oom", "../queue/weigh.lua", "leases.lua", "reclaim.lua");

const RECLAIMS_PER_CALL: usize = 512;

#[derive(Clone, Copy)]
pub(super) enum Source {
    New,
    Expired,
}

impl RedisReceiver {
    pub(super) async fn fetch_into(&self, batch: &mut Batch) -> Result<(), BrokerError> {
        // Expired leases go first, so that a steady flow of new entries cannot starve them.
        let reclaims_first = self.next_expiry.is_due();
        if reclaims_first {
            self.take(Source::Expired, batch).await?;
        }
        self.take(Source::New, batch).await?;
        // A worker with a shorter lease than ours may have come and gone since we looked.
        if self.next_expiry.is_due() || (batch.deliveries.is_empty() && !reclaims_first) {
            self.take(Source::Expired, batch).await?;
        }
        Ok(())
    }

    /// Each script does a bounded share of what is due, so filling a batch may take several.
    pub(super) async fn take(&self, source: Source, batch: &mut Batch) -> Result<(), BrokerError> {
        while batch.room() > 0 {
            let before = batch.size();
            let has_more = match source {
                Source::New => {
                    let has_more = self.take_new(batch).await?;
                    self.may_have_more.store(has_more, Ordering::Relaxed);
                    has_more
                }
                Source::Expired => self.reclaim(batch).await?,
            };
            if !has_more || batch.size() == before {
                break;
            }
        }
        Ok(())
    }

    /// Asks the server about whatever is due, and says whether there is something to reclaim.
    pub(super) async fn tend(&self) -> Result<bool, BrokerError> {
        if self.next_due.is_due() {
            self.take_new(&mut Batch::new(0)).await?;
        }
        if self.next_expiry.is_due() {
            let question = self.next_expiry.ask();
            let (next, _): (u64, Value) =
                self.queue.server.query(Lane::Control, self.claim(0, 0, 0)).await?;
            question.answer(Some(next));
            return Ok(next == 0);
        }
        Ok(false)
    }

    /// XREADGROUP, up to where its options end. A count of zero would mean all.
    pub(super) fn read(&self, claim: u64, count: usize) -> Cmd {
        cmd("XREADGROUP").arg(("GROUP", GROUP, self.consumer(claim), "COUNT", count.max(1))).take()
    }

    /// Says whether there may be more.
    async fn reclaim(&self, batch: &mut Batch) -> Result<bool, BrokerError> {
        let max = batch.room().min(RECLAIMS_PER_CALL);
        let claim = self.claims.fetch_add(1, Ordering::Relaxed) + 1;
        // Reading the new consumer's pending entries is what increments their delivery count.
        let read = self.read(claim, max).arg("STREAMS").arg(&self.queue.stream).arg(0).take();
        let calls = [self.claim(claim, max, batch.bytes_left()), read];
        let question = self.next_expiry.ask();
        let [claimed, read] = self.queue.server.run_each(Lane::Fetch, calls).await;

        let (next, counts): (u64, HashMap<String, u32>) = parse(claimed)?;
        let start = batch.deliveries.len();
        batch.add_read(read, claim)?;
        for delivery in &mut batch.deliveries[start..] {
            let id = EntryId(delivery.receipt.entry).to_string();
            delivery.redeliveries = counts.get(&id).copied().unwrap_or_default();
        }
        question.answer(Some(next));
        Ok(self.next_expiry.is_due())
    }

    fn claim(&self, claim: u64, max: usize, bytes: usize) -> Cmd {
        let (reader, lease) = (self.consumer(0), millis(self.lease).max(1));
        self.queue.eval(RECLAIM).arg((reader, lease, self.consumer(claim), max, bytes)).take()
    }
}
