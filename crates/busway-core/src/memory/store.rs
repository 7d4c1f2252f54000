use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::POLL;
use super::dead_letters::MemoryCursor;
use super::grouped::GroupedList;
use super::queue::Queue;
use super::receiver::MemoryReceiver;
use super::records::{Kept, Records, decide};
use super::transaction::MemoryTransaction;
use crate::clock::Clock;
use crate::store::{
    Admin, Answer, BrokerError, Capabilities, Changes, Connection, DeadLetterCursor, Depth, List,
    Page, Peek, Receiver, ReceiverOptions, RecordChange, RecordKey, Scan, Scheduled, Setup, Store,
    TimedChange, TimedEntry, Transaction, Transactions,
};

/// A store in the process. Clones are the same store.
#[derive(Clone)]
pub struct MemoryStore(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) clock: Clock,
    pub(super) records: Mutex<Records>,
    /// The records that open transactions hold.
    pub(super) locked: Mutex<HashSet<RecordKey>>,
    pub(super) unlocked: Notify,
    timed: Mutex<BTreeMap<String, Arc<Queue>>>,
    grouped: Mutex<BTreeMap<String, Arc<GroupedList>>>,
}

impl MemoryStore {
    /// A new, empty store.
    pub fn new() -> Self {
        Self::with_clock(Clock::tokio())
    }

    pub(super) fn with_clock(clock: Clock) -> Self {
        let (records, locked, unlocked, timed, grouped) = Default::default();
        Self(Arc::new(Shared { clock, records, locked, unlocked, timed, grouped }))
    }

    pub(super) fn timed(&self, list: &str) -> Arc<Queue> {
        Arc::clone(self.0.timed.lock().entry(list.to_owned()).or_default())
    }

    pub(super) fn grouped(&self, list: &str) -> Arc<GroupedList> {
        Arc::clone(self.0.grouped.lock().entry(list.to_owned()).or_default())
    }

    pub(super) fn add(&self, list: &Queue, entry: &TimedEntry) {
        let due = Instant::now() + entry.due.delay(self.0.clock.now());
        list.change(|list| list.schedule(entry.key.clone(), entry.envelope.clone(), due));
    }

    fn change_record(&self, change: &RecordChange) -> Result<Answer, BrokerError> {
        let (locked, mut records) = (self.0.locked.lock(), self.0.records.lock());
        if change.write.is_some() && locked.contains(&change.key) {
            return Err(BrokerError::unavailable("an open transaction holds the record"));
        }
        Ok(match decide(change, records.get(&change.key)) {
            Ok(write) => {
                records.insert(change.key.clone(), Kept::new(write, self.0.clock.now()));
                Answer::Made
            }
            Err(answer) => answer,
        })
    }

    fn change_timed(&self, list: &Queue, change: &TimedChange) -> Result<Answer, BrokerError> {
        let entry = match change {
            TimedChange::Add(entry) => entry,
            TimedChange::Cancel(key) => {
                return Ok(list.lock().cancel(key).map_or(Answer::Absent, |_| Answer::Made));
            }
        };
        let answer = entry.guard.as_ref().map_or(Ok(Answer::Made), |it| self.change_record(it))?;
        if answer == Answer::Made {
            self.add(list, entry);
        }
        Ok(answer)
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn prepare(&self, _: Setup) -> Result<Capabilities, BrokerError> {
        let transactions = Some(Transactions::on::<MemoryTransaction>(usize::MAX));
        Ok(Capabilities { poll: POLL, transactions })
    }

    async fn apply(
        &self,
        changes: Changes<'_>,
        transaction: Option<&mut Connection>,
    ) -> Vec<Result<Answer, BrokerError>> {
        match (changes, transaction.map(MemoryTransaction::of)) {
            (_, Some(Ok(transaction))) => changes.each(Ok(transaction.apply(changes).await)),
            (_, Some(Err(error))) => changes.each(Err(error)),
            (Changes::Records(changes), None) => {
                changes.iter().map(|change| self.change_record(change)).collect()
            }
            (Changes::Timed(list, changes), None) => {
                let list = self.timed(list);
                changes.iter().map(|change| self.change_timed(&list, change)).collect()
            }
            (Changes::Grouped(list, entries), None) => {
                self.grouped(list).append(entries);
                vec![Ok(Answer::Made); entries.len()]
            }
            (Changes::Groups(list, changes), None) => {
                let list = self.grouped(list);
                changes.iter().map(|change| Ok(list.change(change))).collect()
            }
        }
    }

    async fn scan(&self, scan: &Scan<'_>) -> Result<Page, BrokerError> {
        Ok(self.0.records.lock().scan(scan))
    }

    async fn receiver(
        &self,
        list: &List,
        ReceiverOptions { lease, .. }: ReceiverOptions,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        Ok(match list {
            List::Timed(list) => Box::new(MemoryReceiver { queue: self.timed(list), lease }),
            List::Grouped(list) => self.grouped(list).receiver(lease),
        })
    }

    async fn begin(
        &self,
        first: &[RecordChange],
    ) -> Result<(Box<dyn Transaction>, Vec<Answer>), BrokerError> {
        let mut transaction = MemoryTransaction::new(self.clone());
        let answers = transaction.apply(Changes::Records(first)).await;
        Ok((Box::new(transaction), answers))
    }
}

#[async_trait]
impl Admin<List, List> for MemoryStore {
    async fn queues(&self) -> Result<Vec<List>, BrokerError> {
        let (timed, grouped) = (self.0.timed.lock(), self.0.grouped.lock());
        let timed = timed.keys().cloned().map(List::Timed);
        Ok(timed.chain(grouped.keys().cloned().map(List::Grouped)).collect())
    }

    async fn depth(&self, list: &List) -> Result<Depth, BrokerError> {
        Ok(match list {
            List::Timed(list) => self.timed(list).change(|list| list.depth(Instant::now())),
            List::Grouped(list) => self.grouped(list).depth(),
        })
    }

    async fn dead_letters(&self, list: &List) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        Ok(MemoryCursor::open(self.timed(list.name())))
    }

    async fn peek(&self, list: &List, which: Peek<'_>) -> Result<Vec<Scheduled>, BrokerError> {
        let (instant, time) = (Instant::now(), self.0.clock.now());
        let List::Timed(list) = list else {
            return Ok(self.grouped(list.name()).peek(which, time));
        };
        let list = self.timed(list);
        let list = list.lock();
        let scheduled = list.keyed(which.key).take(which.max).map(|(key, due, envelope)| {
            let due = time + due.saturating_duration_since(instant)
                - instant.saturating_duration_since(due);
            Scheduled::new(key.to_owned(), due, envelope.clone())
        });
        Ok(scheduled.collect())
    }

    async fn move_messages(&self, from: &List, to: &List, _: usize) -> Result<usize, BrokerError> {
        if let List::Timed(from) = from {
            let moved = std::mem::take(&mut *self.timed(from).lock());
            return Ok(self.timed(to.name()).change(|own| own.absorb(moved)));
        }
        let entries = self.grouped(from.name()).take_all();
        self.grouped(to.name()).append(&entries);
        Ok(entries.len())
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

brief_debug!(MemoryStore);
