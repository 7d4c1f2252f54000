//! Counts the children that have ended, and sends the callback after the last.
//!
//! Children are counted in blocks, and full blocks in one further record, so no record grows with
//! the square of their number. Every step can be repeated, and is whenever a child is delivered again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{PATIENCE, Place};
use crate::envelope::{Envelope, Headers, header};
use crate::gateway::ledger::{Account, Ledger, Micros};
use crate::gateway::{Parcel, StoreHandle};
use crate::send::Sender;
use crate::store::{
    BrokerError, Due, Record, RecordChange, RecordKey, TimedChange, TimedEntry, Version,
};
use crate::transport::Outgoing;

const BLOCK: usize = 1024;
/// The versions of a callback's record.
const WAITING: Version = 1;
const SENT: Version = 2;

/// One bit for each child of a block.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Block {
    ended: [u64; BLOCK / 64],
    failed: [u64; BLOCK / 64],
    until: Micros,
}

/// How many children failed in each block that is full.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct FullBlocks {
    failed: BTreeMap<usize, usize>,
    until: Micros,
}

#[derive(Serialize, Deserialize)]
struct Callback {
    headers: Vec<(String, String)>,
    body: String,
    delay: Duration,
}

impl Account for Block {
    const KIND: &str = "fan-in-block";

    fn kept_until(&self) -> Micros {
        self.until
    }
}

impl Account for FullBlocks {
    const KIND: &str = "fan-in-blocks";

    fn kept_until(&self) -> Micros {
        self.until
    }
}

impl Block {
    /// Gives how many have ended, and how many failed. A replay that succeeds undoes its failure.
    fn note(&mut self, index: usize, has_failed: bool) -> (usize, usize) {
        let (word, bit) = (index / 64, 1 << (index % 64));
        if !has_failed {
            self.failed[word] &= !bit;
        } else if self.ended[word] & bit == 0 {
            self.failed[word] |= bit;
        }
        self.ended[word] |= bit;
        let count = |bits: &[u64]| bits.iter().map(|word| word.count_ones() as usize).sum();
        (count(&self.ended), count(&self.failed))
    }
}

/// The parcel that keeps a callback for up to `life`, or sends it if there is nothing to wait for.
pub(super) fn keep(
    store: &StoreHandle,
    callback: Outgoing,
    children: usize,
    (now, life): (SystemTime, Duration),
) -> Parcel {
    let (due, mut envelope) = (callback.due, callback.into_waiting());
    if children == 0 {
        envelope.headers.push(header::CHILDREN, "0 0");
        return Parcel::Waiting(TimedChange::Add(TimedEntry::new(None, due, envelope)));
    }
    let kept = Callback {
        headers: envelope.headers.iter().map(|(name, it)| (name.into(), it.into())).collect(),
        body: String::from_utf8_lossy(&envelope.body).into_owned(),
        delay: due.delay(now),
    };
    let record = Record::new(WAITING, serde_json::json!(kept).to_string());
    let write = RecordChange::write(key(store, envelope.id().unwrap_or_default()), record);
    Parcel::Record(write.expecting(WAITING).expiring_in(life))
}

fn key(store: &StoreHandle, id: &str) -> RecordKey {
    RecordKey::named("fan-in", store.bus(), id)
}

/// Counts the children that end at one endpoint of one worker.
pub(crate) struct Tally {
    sender: Arc<Sender>,
    blocks: Ledger<Block>,
    full_blocks: Ledger<FullBlocks>,
}

impl Tally {
    pub(crate) fn new(sender: &Arc<Sender>) -> Self {
        let bus = sender.gateway.store.as_ref().map_or("", StoreHandle::bus);
        let (blocks, full_blocks) = (Ledger::new(sender, bus), Ledger::new(sender, bus));
        Self { sender: Arc::clone(sender), blocks, full_blocks }
    }

    /// Notes that a message has ended, if it is a child. It must not be settled unless this succeeds.
    pub(crate) async fn note(&self, child: &Envelope, has_failed: bool) -> Result<(), BrokerError> {
        let (Some(Place { id, index, total, until }), Some(store)) =
            (Place::of(child), &self.sender.gateway.store)
        else {
            return Ok(());
        };
        let (block, until) = (index / BLOCK, until * 1_000_000);
        let note = move |it: &mut Block, _| {
            it.until = until;
            it.note(index % BLOCK, has_failed)
        };
        let (ended, failed) = self.blocks.update(&format!("{id} {block}"), note).await?;
        if ended < BLOCK.min(total - block * BLOCK) {
            return Ok(());
        }
        let note = move |it: &mut FullBlocks, _| {
            it.until = until;
            it.failed.insert(block, failed);
            (it.failed.len() >= total.div_ceil(BLOCK)).then(|| it.failed.values().sum())
        };
        let failed =
            if total > BLOCK { self.full_blocks.update(id, note).await? } else { Some(failed) };
        match failed {
            Some(failed) => call_back(store, id, (total, failed)).await,
            None => Ok(()),
        }
    }
}

/// The callback joins the waiting list in the same step that marks it as sent.
async fn call_back(
    store: &StoreHandle,
    id: &str,
    (total, failed): (usize, usize),
) -> Result<(), BrokerError> {
    let found = store.change(RecordChange::read(key(store, id))).await?.found();
    let callback = found.and_then(|record| serde_json::from_str(&record.value).ok());
    let Some(Callback { headers, body, delay }) = callback else { return Ok(()) };
    let mut headers = Headers::from_iter(headers.iter().map(|(name, value)| (&**name, &**value)));
    headers.set(header::CHILDREN, format_args!("{total} {failed}"));

    let sent = RecordChange::write(key(store, id), Record::new(SENT, ""));
    let due = if delay.is_zero() { Due::Now } else { Due::After(delay) };
    let entry = TimedEntry::new(None, due, Envelope { headers, body: body.into() });
    let entry = entry.guarded_by(sent.expecting(WAITING).expiring_in(PATIENCE));
    store.change_waiting(TimedChange::Add(entry)).await.map(drop)
}
