//! The memory store's transactions, which let sagas run with no database.

use std::any::TypeId;
use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use uuid::Uuid;

use super::MemoryStore;
use crate::envelope::{Envelope, MAX_DELAY};
use crate::store::{
    Connection, Keyed, MarkAction, MarkChange, MarkState, RunningSaga, SagaId, SagaRecord,
    Transaction, Transactions, WaitingChange,
};
use crate::transport::BrokerError;

#[derive(Default)]
pub(super) struct Sagas {
    records: Mutex<BTreeMap<SagaId, Stored>>,
    locked: Mutex<HashSet<SagaId>>,
    unlocked: Notify,
}

enum Stored {
    Running { record: String, updated: SystemTime },
    Finished { until: Instant },
}

impl Sagas {
    pub(super) fn purge(&self, max: usize, now: Instant) -> usize {
        let has_run_out =
            |_: &SagaId, s: &mut Stored| matches!(s, Stored::Finished { until } if *until <= now);
        self.records.lock().extract_if(.., has_run_out).take(max).count()
    }
}

/// It is its own connection. Writes wait for the commit, and cancels are undone without one.
pub(super) struct MemoryTransaction {
    store: MemoryStore,
    owner: Uuid,
    claimed: Vec<Uuid>,
    retention: Duration,
    locked: Vec<SagaId>,
    sagas: Vec<(SagaId, Stored)>,
    added: Vec<(String, WaitingChange)>,
    pub(super) appended: Vec<(String, Vec<Keyed>)>,
    cancelled: Vec<(String, String, Instant, Envelope)>,
}

#[async_trait]
impl Transactions for MemoryStore {
    fn connection_type(&self) -> TypeId {
        TypeId::of::<MemoryTransaction>()
    }

    async fn begin(
        &self,
        marks: &[Uuid],
        retention: Duration,
    ) -> Result<(Box<dyn Transaction>, Vec<MarkState>), BrokerError> {
        let owner = self.clock().new_id();
        let states = self.change_marks(marks.iter().map(|&key| MarkChange {
            key,
            owner,
            action: MarkAction::Claim(MAX_DELAY),
        }));
        let claimed = marks.iter().zip(&states).filter(|(_, state)| **state == MarkState::Claimed);
        let transaction = MemoryTransaction {
            store: self.clone(),
            owner,
            claimed: claimed.map(|(key, _)| *key).collect(),
            retention,
            locked: Vec::new(),
            sagas: Vec::new(),
            added: Vec::new(),
            appended: Vec::new(),
            cancelled: Vec::new(),
        };
        Ok((Box::new(transaction), states))
    }

    async fn change_waiting_in(
        &self,
        connection: &mut Connection,
        bus: &str,
        changes: &[WaitingChange],
    ) -> Result<Vec<bool>, BrokerError> {
        let transaction = MemoryTransaction::of(connection)?;
        let list = self.list(bus);
        let apply = |change: &WaitingChange| {
            let removed = change.key().and_then(|key| Some((key, list.lock().cancel(key)?)));
            let had_key = removed.is_some();
            if let Some((key, (due, envelope))) = removed {
                transaction.cancelled.push((bus.to_owned(), key.to_owned(), due, envelope));
            }
            transaction.added.push((bus.to_owned(), change.clone()));
            had_key
        };
        Ok(changes.iter().map(apply).collect())
    }

    async fn is_waiting(&self, bus: &str, key: &str) -> Result<bool, BrokerError> {
        Ok(self.list(bus).lock().has_key(key))
    }

    async fn sagas(&self, name: Option<&str>, max: usize) -> Result<Vec<RunningSaga>, BrokerError> {
        let records = self.saga_table().records.lock();
        let named = records.iter().filter(|(id, _)| name.is_none_or(|name| id.name == name));
        let mut running: Vec<_> = named
            .filter_map(|(id, stored)| match stored {
                Stored::Running { record, updated } => {
                    Some(RunningSaga { id: id.clone(), record: record.clone(), updated: *updated })
                }
                Stored::Finished { .. } => None,
            })
            .collect();
        running.sort_by_key(|saga| saga.updated);
        running.truncate(max);
        Ok(running)
    }
}

#[async_trait]
impl Transaction for MemoryTransaction {
    fn connection(&mut self) -> &mut Connection {
        self
    }

    async fn lock_saga(&mut self, saga: &SagaId) -> Result<SagaRecord, BrokerError> {
        let table = self.store.saga_table();
        while !self.locked.contains(saga) {
            let unlocked = table.unlocked.notified();
            if table.locked.lock().insert(saga.clone()) {
                self.locked.push(saga.clone());
            } else {
                unlocked.await;
            }
        }
        Ok(match table.records.lock().get(saga) {
            Some(Stored::Running { record, .. }) => SagaRecord::Running(record.clone()),
            Some(Stored::Finished { until }) if *until > Instant::now() => SagaRecord::Finished,
            _ => SagaRecord::Absent,
        })
    }

    async fn save_saga(&mut self, saga: &SagaId, record: &str) -> Result<(), BrokerError> {
        let stored =
            Stored::Running { record: record.to_owned(), updated: self.store.clock().now() };
        self.sagas.push((saga.clone(), stored));
        Ok(())
    }

    async fn finish_saga(&mut self, saga: &SagaId, retention: Duration) -> Result<(), BrokerError> {
        self.sagas.push((saga.clone(), Stored::Finished { until: Instant::now() + retention }));
        Ok(())
    }

    async fn commit(mut self: Box<Self>) -> Result<(), BrokerError> {
        self.cancelled.clear();
        self.store.saga_table().records.lock().extend(self.sagas.drain(..));
        self.end_claims(MarkAction::Complete(self.retention));
        for (list, messages) in &self.appended {
            self.store.lines_of(list).append(messages);
        }
        for (bus, change) in &self.added {
            self.store.list(bus).change(|list| self.store.apply(bus, list, change));
        }
        Ok(())
    }
}

impl MemoryTransaction {
    pub(super) fn of(connection: &mut Connection) -> Result<&mut Self, BrokerError> {
        let problem = "the store is in memory, so it cannot join a database's transaction";
        connection.downcast_mut().ok_or_else(|| BrokerError::refused(problem))
    }

    fn end_claims(&mut self, action: MarkAction) {
        let owner = self.owner;
        self.store.change_marks(self.claimed.drain(..).map(|key| MarkChange {
            key,
            owner,
            action,
        }));
    }
}

impl Drop for MemoryTransaction {
    fn drop(&mut self) {
        self.end_claims(MarkAction::Free);
        for (bus, key, due, envelope) in self.cancelled.drain(..) {
            self.store
                .list(&bus)
                .change(|list| list.has_key(&key) || list.schedule(Some(key), envelope, due));
        }
        let table = self.store.saga_table();
        for saga in &self.locked {
            table.locked.lock().remove(saga);
            table.unlocked.notify_waiters();
        }
    }
}
