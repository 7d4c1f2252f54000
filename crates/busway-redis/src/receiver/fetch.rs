//! Taking new entries, and those whose lease has run out.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use busway_core::envelope::Envelope;
use busway_core::transport::{BrokerError, Delivery};
use redis::{Cmd, Value, cmd};

use super::alarm::Question;
use super::{RedisReceiver, Turn};
use crate::queue::entry::{self, EntryId};
use crate::queue::{GROUP, millis, script};
use crate::server::{Lane, Reply, parse, unexpected};

const PROMOTE: &str = script!("allow-oom", "../queue/append.lua", "promote.lua");
const RECLAIM: &str = script!("allow-oom", "leases.lua", "reclaim.lua");

const RECLAIMS_PER_CALL: usize = 512;

#[derive(Clone, Copy)]
pub(super) enum Source {
    New,
    Expired,
}

impl RedisReceiver {
    pub(super) async fn fetch_into(
        &self,
        found: &mut Vec<Delivery>,
        max: usize,
    ) -> Result<(), BrokerError> {
        // Expired leases go first, so that a steady flow of new entries cannot starve them.
        let reclaims_first = self.next_expiry.is_due();
        if reclaims_first {
            self.take(Source::Expired, found, max).await?;
        }
        self.take(Source::New, found, max).await?;
        // A worker with a shorter lease than ours may have come and gone since we looked.
        if self.next_expiry.is_due() || (found.is_empty() && !reclaims_first) {
            self.take(Source::Expired, found, max).await?;
        }
        Ok(())
    }

    /// Each script does a bounded share of what is due, so filling `found` may take several.
    pub(super) async fn take(
        &self,
        source: Source,
        found: &mut Vec<Delivery>,
        max: usize,
    ) -> Result<(), BrokerError> {
        while found.len() < max {
            let before = found.len();
            let has_more = match source {
                Source::New => {
                    self.read_new(found, max - before).await?;
                    self.next_due.is_due()
                }
                Source::Expired => {
                    self.reclaim(found, max - before).await?;
                    self.next_expiry.is_due()
                }
            };
            if !has_more || found.len() == before {
                break;
            }
        }
        Ok(())
    }

    /// Asks the server about whatever is due, and says whether there is something to reclaim.
    pub(super) async fn tend(&self) -> Result<bool, BrokerError> {
        let server = &self.queue.server;
        if self.next_due.is_due() {
            let question = self.next_due.ask();
            let [reply] = server.run_each(Lane::Control, [self.queue.eval(PROMOTE)]).await;
            self.note_promotion(question, reply)?;
        }
        if self.next_expiry.is_due() {
            let question = self.next_expiry.ask();
            let (next, _): (u64, Value) = server.query(Lane::Control, self.claim(0, 0)).await?;
            question.answer(Some(next));
            return Ok(next == 0);
        }
        Ok(false)
    }

    /// XREADGROUP, up to where its options end.
    pub(super) fn read(&self, claim: u64, max: usize) -> Cmd {
        let mut read = cmd("XREADGROUP");
        read.arg("GROUP").arg(GROUP).arg(self.consumer(claim));
        // A count of zero would mean all.
        read.arg("COUNT").arg(max.clamp(1, i32::MAX as usize));
        read
    }

    async fn read_new(&self, found: &mut Vec<Delivery>, max: usize) -> Result<(), BrokerError> {
        let read = self.read(0, max).arg("STREAMS").arg(&self.queue.stream).arg(">").take();
        let question = self.next_due.ask();
        let [promoted, read] =
            self.queue.server.run_each(Lane::Fetch, [self.queue.eval(PROMOTE), read]).await;
        found.reserve(max.min(1024));
        deliver(read, 0, found)?;
        self.note_promotion(question, promoted)
    }

    fn note_promotion(&self, question: Question<'_>, reply: Reply) -> Result<(), BrokerError> {
        let (next, handed_back): (Option<u64>, u8) = parse(reply)?;
        question.answer(next);
        if handed_back > 0 {
            self.next_expiry.ring_within(Duration::ZERO);
        }
        Ok(())
    }

    async fn reclaim(&self, found: &mut Vec<Delivery>, max: usize) -> Result<(), BrokerError> {
        let max = max.min(RECLAIMS_PER_CALL);
        let claim = self.claims.fetch_add(1, Ordering::Relaxed) + 1;
        // Reading the new name's history keeps bodies out of Lua, and counts the delivery.
        let read = self.read(claim, max).arg("STREAMS").arg(&self.queue.stream).arg(0).take();
        let question = self.next_expiry.ask();
        let [claimed, read] =
            self.queue.server.run_each(Lane::Fetch, [self.claim(claim, max), read]).await;

        let (next, counts): (u64, HashMap<String, u32>) = parse(claimed)?;
        let start = found.len();
        deliver(read, claim, found)?;
        for delivery in &mut found[start..] {
            let id = EntryId(delivery.receipt.entry).to_string();
            delivery.redeliveries = counts.get(&id).copied().unwrap_or_default();
        }
        question.answer(Some(next));
        Ok(())
    }

    fn claim(&self, claim: u64, max: usize) -> Cmd {
        let mut call = self.queue.eval(RECLAIM);
        call.arg(self.consumer(0))
            .arg(millis(self.lease).max(1))
            .arg(self.consumer(claim))
            .arg(max);
        call
    }
}

/// Adds the entries in a reply to XREADGROUP.
pub(super) fn deliver(
    read: Reply,
    claim: u64,
    found: &mut Vec<Delivery>,
) -> Result<(), BrokerError> {
    match read? {
        Value::Nil => Some(()),
        Value::BulkString(sealed) => {
            entry::read(sealed, |id, message| found.push(delivery(id, message, claim)))
        }
        _ => None,
    }
    .ok_or_else(unexpected)
}

pub(super) fn delivery(
    id: EntryId,
    (envelope, is_whole): (Envelope, bool),
    claim: u64,
) -> Delivery {
    Delivery { envelope, receipt: Turn { claim, is_whole }.receipt(id), redeliveries: 0 }
}
