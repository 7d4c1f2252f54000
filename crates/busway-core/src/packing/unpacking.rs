use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::envelope::{Envelope, Headers, header};
use crate::gateway::{send_singly, stand_in};
use crate::packing;
use crate::send::Sender;
use crate::transport::{
    BrokerError, Delivery, Outcome, Outgoing, Receipt, Receiver, Renewal, Runtime, Settlement,
    Successor,
};

/// The `turn` in the receipt of a packed message. No transport's count gets this high.
const IN_A_PACK: u64 = u64::MAX;

/// Gives out the messages of packs one by one, and settles a pack when all of them are settled.
///
/// A message that fails, is a suspect or is handed back leaves its pack as a single message.
pub(crate) struct Unpacking {
    inner: Box<dyn Receiver>,
    queue: String,
    sender: Arc<Sender>,
    packs: Mutex<Packs>,
    /// How many messages the entries of the latest fetch held, on average.
    per_entry: AtomicUsize,
}

#[derive(Default)]
struct Packs {
    opened: u64,
    held: BTreeMap<u64, Pack>,
}

struct Pack {
    receipt: Receipt,
    envelope: Envelope,
    redeliveries: u32,
    settled: Vec<bool>,
    unsettled: usize,
}

impl Unpacking {
    pub(crate) fn new(inner: Box<dyn Receiver>, queue: &str, sender: &Arc<Sender>) -> Self {
        let (queue, sender) = (queue.to_owned(), Arc::clone(sender));
        Self { inner, queue, sender, packs: Mutex::default(), per_entry: AtomicUsize::new(1) }
    }

    /// One fetch from the broker, however few messages it brings.
    pub(crate) async fn fetch_once(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        Ok(self.unpack(self.inner.fetch(self.entries_for(max)).await?))
    }

    fn entries_for(&self, messages: usize) -> usize {
        messages.div_ceil(self.per_entry.load(Ordering::Relaxed))
    }

    fn unpack(&self, entries: Vec<Delivery>) -> Vec<Delivery> {
        let count = entries.len();
        let mut messages = Vec::new();
        if entries.iter().all(|entry| entry.envelope.headers.get(header::PACK).is_none()) {
            messages = entries;
        } else {
            entries.into_iter().for_each(|entry| self.open(entry, &mut messages));
        }
        if let Some(per_entry) = messages.len().checked_div(count) {
            self.per_entry.store(per_entry, Ordering::Relaxed);
        }
        messages
    }

    fn open(&self, entry: Delivery, messages: &mut Vec<Delivery>) {
        // The dispatcher dead-letters a pack that is not sound.
        let Some(envelopes) = packing::unpack(&entry.envelope) else { return messages.push(entry) };
        let Delivery { envelope, receipt, redeliveries } = entry;
        let pack = Pack {
            receipt,
            envelope,
            redeliveries,
            settled: vec![false; envelopes.len()],
            unsettled: envelopes.len(),
        };
        let number = {
            let mut packs = self.packs.lock();
            packs.opened += 1;
            let number = packs.opened;
            packs.held.insert(number, pack);
            number
        };
        messages.extend(envelopes.into_iter().enumerate().map(|(place, envelope)| {
            let receipt = Receipt::new(u128::from(number) << 64 | place as u128, IN_A_PACK);
            Delivery { envelope, receipt, redeliveries }
        }));
    }

    /// The broker's own receipt for each message, which is its pack's if it is in one.
    fn entries_of(&self, receipts: &[Receipt]) -> Vec<Option<Receipt>> {
        let packs = self.packs.lock();
        let entry_of = |receipt| match place_of(receipt) {
            Some((number, _)) => packs.held.get(&number).map(|pack| pack.receipt.clone()),
            None => Some(receipt.clone()),
        };
        receipts.iter().map(entry_of).collect()
    }

    /// Resends as single messages those of the batch that are not done, if their packs are still
    /// ours. Returns the packs to release whole.
    async fn send_leavers(&self, batch: &[Settlement]) -> Result<BTreeSet<u64>, BrokerError> {
        let mut leaving = BTreeMap::<u64, Vec<(usize, &Outcome)>>::new();
        for Settlement { receipt, outcome } in batch {
            if let Some((number, place)) =
                place_of(receipt).filter(|_| !matches!(outcome, Outcome::Done))
            {
                leaving.entry(number).or_default().push((place, outcome));
            }
        }
        let (mut whole, mut singles) = (BTreeSet::new(), BTreeMap::new());
        for (number, mut leavers) in leaving {
            let packs = self.packs.lock();
            let Some(pack) = packs.held.get(&number) else { continue };
            leavers.retain(|(place, _)| !pack.settled[*place]);
            let released =
                leavers.iter().filter(|(_, outcome)| matches!(outcome, Outcome::Release));
            if released.count() == pack.settled.len() {
                whole.insert(number);
            } else {
                singles.insert(pack.receipt.clone(), self.singles(pack, &leavers));
            }
        }
        if !singles.is_empty() {
            // A send does not check the lease, so renew first and skip the packs that were lost.
            let receipts = Vec::from_iter(singles.keys().cloned());
            for lost in self.inner.renew(&receipts, Runtime::Application).await?.lost {
                singles.remove(&lost);
                let mut packs = self.packs.lock();
                whole.extend(
                    packs.held.iter_mut().filter(|(_, pack)| pack.receipt == lost).map(|(n, _)| *n),
                );
            }
            send_singly(&self.sender.gateway, singles.into_values().flatten().collect()).await?;
        }
        Ok(whole)
    }

    fn singles(&self, pack: &Pack, leavers: &[(usize, &Outcome)]) -> Vec<Outgoing> {
        let (mut unpacked, mut singles) = (None, Vec::new());
        for (place, outcome) in leavers {
            if let Outcome::Replace { original, successors } = outcome {
                singles.extend(
                    successors.iter().map(|successor| stand_in(&self.queue, original, successor)),
                );
            } else if let Some(messages) =
                unpacked.get_or_insert_with(|| packing::unpack(&pack.envelope))
            {
                // Keep the pack's crash count. The header also makes a full broker accept the copy.
                let mut stamp = Headers::new();
                stamp.set(header::CRASHES, pack.redeliveries);
                let at_once = Successor::Retry { after: Duration::ZERO, stamp };
                singles.push(stand_in(&self.queue, &messages[*place], &at_once));
            }
        }
        singles
    }

    /// Counts a batch's messages as settled. Returns what the broker is to be told, and the packs
    /// to forget once it has been.
    fn tally(
        &self,
        batch: &[Settlement],
        handed_back: &BTreeSet<u64>,
    ) -> (Vec<Settlement>, BTreeSet<u64>) {
        let (mut packs, mut entries, mut ended) = (self.packs.lock(), Vec::new(), BTreeSet::new());
        for settlement in batch {
            let Some((number, place)) = place_of(&settlement.receipt) else {
                entries.push(settlement.clone());
                continue;
            };
            let Some(pack) = packs.held.get_mut(&number) else { continue };
            if handed_back.contains(&number) {
                if ended.insert(number) {
                    entries.push(Settlement::new(pack.receipt.clone(), Outcome::Release));
                }
                continue;
            }
            pack.unsettled -= usize::from(!std::mem::replace(&mut pack.settled[place], true));
            if pack.unsettled == 0 && ended.insert(number) {
                entries.push(Settlement::new(pack.receipt.clone(), Outcome::Done));
            }
        }
        (entries, ended)
    }
}

#[async_trait]
impl Receiver for Unpacking {
    /// It may give more than `max`, since a pack cannot be taken in part.
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        let asked = self.entries_for(max);
        let entries = self.inner.fetch(asked).await?;
        let was_full = entries.len() >= asked;
        let mut messages = self.unpack(entries);
        // Too few messages would tell the consumer that no more are due.
        if was_full && messages.len() < max {
            // Ignore an error, so as not to lose these messages. The next call will report it.
            let more = self.inner.fetch(max - messages.len()).await.unwrap_or_default();
            messages.extend(self.unpack(more));
        }
        Ok(messages)
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        Ok(self.unpack(self.inner.wait(self.entries_for(max), poll).await?))
    }

    async fn renew(&self, receipts: &[Receipt], on: Runtime) -> Result<Renewal, BrokerError> {
        let entries = self.entries_of(receipts);
        let renewal = self.inner.renew(&distinct(&entries), on).await?;
        Ok(Renewal { lost: lost_with(renewal.lost, receipts, &entries), ..renewal })
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        if batch.iter().all(|settlement| place_of(&settlement.receipt).is_none()) {
            return self.inner.settle(batch).await;
        }
        let handed_back = Box::pin(self.send_leavers(batch)).await?;
        let (entries, ended) = self.tally(batch, &handed_back);
        let (acks, copies): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|entry| matches!(entry.outcome, Outcome::Done));
        for entries in [acks, copies].iter().filter(|entries| !entries.is_empty()) {
            self.inner.settle(entries).await?;
        }
        let mut packs = self.packs.lock();
        ended.iter().for_each(|number| _ = packs.held.remove(number));
        Ok(())
    }

    async fn flush(&self) -> Result<(), BrokerError> {
        self.inner.flush().await
    }

    fn set_window(&self, messages: usize) {
        self.inner.set_window(self.entries_for(messages));
    }

    async fn close(&self) -> Result<(), BrokerError> {
        self.inner.close().await
    }
}

/// The number of a message's pack, and its place in it.
fn place_of(receipt: &Receipt) -> Option<(u64, usize)> {
    (receipt.turn == IN_A_PACK)
        .then_some(((receipt.entry >> 64) as u64, receipt.entry as u64 as usize))
}

fn distinct(entries: &[Option<Receipt>]) -> Vec<Receipt> {
    Vec::from_iter(BTreeSet::from_iter(entries.iter().flatten().cloned()))
}

/// The messages whose entries are gone, or among those that the broker says are `lost`.
fn lost_with(
    lost: Vec<Receipt>,
    messages: &[Receipt],
    entries: &[Option<Receipt>],
) -> Vec<Receipt> {
    let lost = BTreeSet::from_iter(lost);
    let is_lost = |entry: &Option<Receipt>| entry.as_ref().is_none_or(|it| lost.contains(it));
    messages
        .iter()
        .zip(entries)
        .filter(|(_, entry)| is_lost(entry))
        .map(|(it, _)| it.clone())
        .collect()
}
