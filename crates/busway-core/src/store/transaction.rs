use std::any::Any;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use uuid::Uuid;

use super::{MarkState, WaitingChange};
use crate::transport::BrokerError;

/// A database connection that is inside a transaction. Its store knows its type.
pub type Connection = dyn Any + Send;

/// What a store adds so that an attempt's writes, sends and mark can commit as one.
///
/// Only [`Refused`](crate::transport::BrokerErrorKind::Refused) costs the message an attempt.
#[async_trait]
pub trait Transactions: Send + Sync {
    /// The type of this store's [`Connection`]s.
    fn connection_type(&self) -> std::any::TypeId;

    /// How many transactions can be open at once. The core shares them out among endpoints.
    fn capacity(&self) -> usize {
        usize::MAX
    }

    /// Begins a transaction that, if it commits, marks these keys as done for `retention`.
    ///
    /// It gives each key's state: `Claimed` if this transaction marks it, and otherwise `Done` or
    /// `Busy`. It may wait for another transaction in place of answering `Busy`. Keys differ, and
    /// there may be none.
    async fn begin(
        &self,
        marks: &[Uuid],
        retention: Duration,
    ) -> Result<(Box<dyn Transaction>, Vec<MarkState>), BrokerError>;

    /// As [`Store::change_waiting`](super::Store::change_waiting), inside the transaction of
    /// `connection`, which may be the application's own. It is given no tick.
    ///
    /// A connection of another type, or to another database, is refused.
    async fn change_waiting_in(
        &self,
        connection: &mut Connection,
        bus: &str,
        changes: &[WaitingChange],
    ) -> Result<Vec<bool>, BrokerError>;

    /// Whether a message waits under this key now. It waits for no transaction.
    async fn is_waiting(&self, bus: &str, key: &str) -> Result<bool, BrokerError>;

    /// Up to `max` unfinished sagas, of one name or of all, that have waited longest first.
    async fn sagas(&self, name: Option<&str>, max: usize) -> Result<Vec<RunningSaga>, BrokerError>;
}

/// An open transaction. Dropping it, or a call on it, rolls it back, and leaves no connection
/// inside a transaction.
#[async_trait]
pub trait Transaction: Send {
    /// The connection that it runs on.
    fn connection(&mut self) -> &mut Connection;

    /// Reads a saga, and keeps other transactions from it until this one ends, also if it is absent.
    async fn lock_saga(&mut self, saga: &SagaId) -> Result<SagaRecord, BrokerError>;

    /// Writes the record of a saga that this transaction has locked.
    async fn save_saga(&mut self, saga: &SagaId, record: &str) -> Result<(), BrokerError>;

    /// Replaces a locked saga's record with the fact that it is finished, kept for `retention`.
    async fn finish_saga(&mut self, saga: &SagaId, retention: Duration) -> Result<(), BrokerError>;

    /// Commits. If an earlier statement failed, so that this would be a rollback, it is refused.
    async fn commit(self: Box<Self>) -> Result<(), BrokerError>;
}

/// Names one instance of a saga. Each part is at most 255 bytes, and holds no NUL.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SagaId {
    /// The saga's name.
    pub name: String,
    /// The correlation key.
    pub key: String,
}

/// What a store has for one [`SagaId`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SagaRecord {
    /// It has not started, or finished longer ago than the retention.
    Absent,
    /// The JSON that was last saved, exactly.
    Running(String),
    /// It has finished.
    Finished,
}

/// A saga that has started and not finished.
#[derive(Clone, Debug)]
pub struct RunningSaga {
    /// Which one.
    pub id: SagaId,
    /// Its JSON: an object with its `state`, and its pending `timeouts` by name.
    pub record: String,
    /// When it was last saved.
    pub updated: SystemTime,
}
