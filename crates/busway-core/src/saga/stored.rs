//! An instance is a record whose scope is the saga's name. A finished one has an empty value, and
//! expires.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::backend::deadline::{self, within};
use crate::gateway::StoreHandle;
use crate::store::{
    Answer, BrokerError, Changes, Record, RecordChange, RecordKey, Scan, Scanned, Transaction,
};

const KIND: &str = "saga";

/// Names one instance of a saga. Each part is at most 255 bytes, and holds no NUL.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SagaId {
    /// The saga's name.
    pub name: String,
    /// The correlation key.
    pub key: String,
}

/// A saga that has started and not finished.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunningSaga {
    /// Which one.
    pub id: SagaId,
    /// Its JSON: an object with its `state`, and its pending `timeouts` by name.
    pub record: String,
    /// When it was last saved.
    pub updated: SystemTime,
}

/// What the store has for one [`SagaId`].
pub(super) enum Stored {
    /// It has not started, or finished longer ago than the retention.
    Absent,
    Running(String),
    Finished,
}

/// One instance, inside the transaction of an attempt.
pub(super) struct Instance<'a> {
    pub(super) id: &'a SagaId,
    pub(super) store: &'a StoreHandle,
    pub(super) transaction: &'a mut dyn Transaction,
}

impl Instance<'_> {
    /// Reads the instance, which locks it until this transaction ends.
    pub(super) async fn lock(self) -> Result<Stored, BrokerError> {
        Ok(match self.change(RecordChange::read).await?.found() {
            None => Stored::Absent,
            Some(record) if record.value.is_empty() => Stored::Finished,
            Some(record) => Stored::Running(record.value),
        })
    }

    pub(super) async fn save(self, json: String) -> Result<(), BrokerError> {
        self.change(|key| RecordChange::write(key, Record::new(0, json))).await.map(drop)
    }

    pub(super) async fn finish(self, retention: Duration) -> Result<(), BrokerError> {
        let finished = |key| RecordChange::write(key, Record::default()).expiring_in(retention);
        self.change(finished).await.map(drop)
    }

    async fn change(
        self,
        change: impl FnOnce(RecordKey) -> RecordChange,
    ) -> Result<Answer, BrokerError> {
        let change = [change(RecordKey::named(KIND, &self.id.name, &self.id.key))];
        let connection = Some(self.transaction.connection());
        let applied = self.store.apply_all(Changes::Records(&change), connection);
        let answer = within(deadline::SETUP, applied).await?.pop();
        answer.ok_or_else(|| BrokerError::unknown("the store gave no answer"))
    }
}

/// Up to `max` unfinished sagas, of one name or of all, that have waited longest first.
pub(crate) async fn running(
    store: &StoreHandle,
    name: Option<&str>,
    max: usize,
) -> Result<Vec<RunningSaga>, BrokerError> {
    let page =
        within(deadline::CALL, store.backend().scan(&Scan::stalest(KIND, name, max))).await?;
    let saga = |Scanned { scope, name, record, written }| RunningSaga {
        id: SagaId { name: scope, key: name },
        record: record.value,
        updated: written.unwrap_or(UNIX_EPOCH),
    };
    Ok(page.records.into_iter().map(saga).collect())
}

/// One saga, if it is running.
pub(crate) async fn read(store: &StoreHandle, id: SagaId) -> Result<Option<String>, BrokerError> {
    let found =
        store.change(RecordChange::read(RecordKey::named(KIND, id.name, id.key))).await?.found();
    Ok(found.map(|record| record.value).filter(|json| !json.is_empty()))
}
