//! The memory store's transactions, which let sagas run with no database.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::time::Instant;

use super::MemoryStore;
use super::queue::Queue;
use super::records::{Kept, decide};
use crate::envelope::Envelope;
use crate::store::{
    Answer, BrokerError, Changes, Connection, GroupedEntry, RecordChange, RecordKey, TimedChange,
    TimedEntry, Transaction,
};

/// It acts as its own connection. Writes wait for the commit, and a rollback undoes cancels.
pub(super) struct MemoryTransaction {
    store: MemoryStore,
    /// The records that it has locked, and what it has written to them.
    records: HashMap<RecordKey, Option<Kept>>,
    timed: Vec<(Arc<Queue>, TimedEntry)>,
    grouped: Vec<(String, Vec<GroupedEntry>)>,
    cancelled: Vec<(Arc<Queue>, String, (Instant, Envelope))>,
}

impl MemoryTransaction {
    pub(super) fn new(store: MemoryStore) -> Self {
        let (records, timed, grouped, cancelled) = Default::default();
        Self { store, records, timed, grouped, cancelled }
    }

    pub(super) fn of(connection: &mut Connection) -> Result<&mut Self, BrokerError> {
        let problem = "the store is in memory, so it cannot join a database's transaction";
        connection.downcast_mut().ok_or_else(|| BrokerError::refused(problem))
    }

    pub(super) async fn apply(&mut self, changes: Changes<'_>) -> Vec<Answer> {
        let mut answers = Vec::with_capacity(changes.count());
        match changes {
            Changes::Records(changes) => {
                // Records are locked in the order of their keys, so that two batches cannot deadlock.
                let mut keys = Vec::from_iter(changes.iter().map(|change| &change.key));
                keys.sort_unstable();
                for key in keys {
                    self.lock(key).await;
                }
                answers.extend(changes.iter().map(|change| self.change_record(change)));
            }
            Changes::Timed(list, changes) => {
                for change in changes {
                    answers.push(self.change_timed(self.store.timed(list), change).await);
                }
            }
            Changes::Groups(..) => answers.resize(changes.count(), Answer::Absent),
            Changes::Grouped(list, entries) => {
                self.grouped.push((list.to_owned(), entries.to_vec()));
                answers.resize(entries.len(), Answer::Made);
            }
        }
        answers
    }

    async fn lock(&mut self, key: &RecordKey) {
        while !self.records.contains_key(key) {
            let unlocked = self.store.0.unlocked.notified();
            if self.store.0.locked.lock().insert(key.clone()) {
                self.records.insert(key.clone(), None);
            } else {
                unlocked.await;
            }
        }
    }

    fn change_record(&mut self, change: &RecordChange) -> Answer {
        let (committed, key) = (self.store.0.records.lock(), &change.key);
        let own = self.records.entry(key.clone()).or_default();
        match decide(change, own.as_ref().or(committed.get(key))) {
            Ok(write) => *own = Some(Kept::new(write, self.store.0.clock.now())),
            Err(answer) => return answer,
        }
        Answer::Made
    }

    async fn change_timed(&mut self, list: Arc<Queue>, change: &TimedChange) -> Answer {
        if let Some(guard) = change.entry().and_then(|entry| entry.guard.as_ref()) {
            self.lock(&guard.key).await;
            if let refusal @ (Answer::Found(_) | Answer::Absent) = self.change_record(guard) {
                return refusal;
            }
        }
        let mut had_key = false;
        if let Some(key) = change.key() {
            let has_key = |(own, entry): &mut (_, TimedEntry)| {
                Arc::ptr_eq(own, &list) && entry.key.as_deref() == Some(key)
            };
            let stored = list.lock().cancel(key);
            had_key = self.timed.extract_if(.., has_key).count() > 0 || stored.is_some();
            self.cancelled.extend(stored.map(|stored| (Arc::clone(&list), key.to_owned(), stored)));
        }
        self.timed.extend(change.entry().map(|entry| (list, entry.clone())));
        (had_key || change.entry().is_some()).into()
    }
}

#[async_trait]
impl Transaction for MemoryTransaction {
    fn connection(&mut self) -> &mut Connection {
        self
    }

    async fn commit(mut self: Box<Self>) -> Result<(), BrokerError> {
        self.cancelled.clear();
        for (key, written) in &mut self.records {
            if let Some(written) = written.take() {
                self.store.0.records.lock().insert(key.clone(), written);
            }
        }
        self.grouped.iter().for_each(|(list, entries)| self.store.grouped(list).append(entries));
        self.timed.iter().for_each(|(list, entry)| self.store.add(list, entry));
        Ok(())
    }
}

impl Drop for MemoryTransaction {
    fn drop(&mut self) {
        for (list, key, (due, envelope)) in self.cancelled.drain(..) {
            list.change(|list| list.has_key(&key) || list.schedule(Some(key), envelope, due));
        }
        let mut locked = self.store.0.locked.lock();
        self.records.keys().for_each(|key| _ = locked.remove(key));
        self.store.0.unlocked.notify_waiters();
    }
}
