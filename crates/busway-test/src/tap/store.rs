use std::any::TypeId;
use std::sync::Arc;
use std::time::Duration;

use busway::async_trait;
use busway::store::{
    self, Admin, Capabilities, Changes, Connection, DeadLetterCursor, Depth, Finding, List, Page,
    Peek, Receiver, ReceiverOptions, RecordChange, RecordKey, Scan, Scheduled, Setup, Store,
    Transaction,
};

use super::receiver::tapped_receiver;
use super::{Answer, Tap, forward_admin};

/// What a bus is doing with a call that a [`StoreTap`] is asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StoreCall {
    /// Taking, renewing or freeing claims.
    Claim,
    /// Marking messages as handled.
    Mark,
    /// Showing that it is running, or reading and writing other records.
    Upkeep,
    /// Changing the waiting list.
    Schedule,
    /// Putting messages into their lines, or changing those.
    Append,
    /// Beginning a transaction.
    Begin,
    /// Reading a saga in a transaction.
    LockSaga,
    /// Committing a transaction.
    Commit,
}

impl StoreCall {
    /// Of the changes inside a transaction, only the reading of a saga is a call of its own.
    fn of(changes: Changes<'_>, in_transaction: bool) -> Option<Self> {
        let records = match changes {
            Changes::Records([RecordChange { write: None, .. }]) if in_transaction => {
                return Some(Self::LockSaga);
            }
            _ if in_transaction => return None,
            Changes::Timed(..) => return Some(Self::Schedule),
            Changes::Grouped(..) | Changes::Groups(..) => return Some(Self::Append),
            Changes::Records(records) => records,
        };
        let call = |change: &RecordChange| match (&change.key, &change.write) {
            // A bus keeps one claim under its own key, to show that it is running.
            (RecordKey::Hash(key), Some(write)) if key.as_u128() != write.record.version => {
                Some(if write.expected.is_some() { Self::Claim } else { Self::Mark })
            }
            _ => None,
        };
        let mut calls = records.iter().filter_map(call);
        calls.clone().find(|call| *call == Self::Mark).or(calls.next()).or(Some(Self::Upkeep))
    }
}

/// Stands before and after the calls of a store.
#[async_trait]
pub trait StoreTap: Send + Sync + 'static {
    /// An error keeps the call from being made.
    async fn before(&self, call: StoreCall) -> Answer<()>;

    /// An error takes the place of the call's answer.
    async fn after(&self, call: StoreCall) -> Answer<()>;

    /// The tap for a receiver of the list with this name.
    fn reader(self: Arc<Self>, list: &str, lease: Duration) -> Arc<dyn Tap>;

    /// Lets the tap give a transaction a connection of its own, in front of the store's.
    fn wrap(&self, transaction: Box<dyn Transaction>) -> Box<dyn Transaction> {
        transaction
    }

    /// The type of the connection that [`wrap`](Self::wrap) gives.
    fn connection_type(&self, of_store: TypeId) -> TypeId {
        of_store
    }

    /// The store's own connection, behind the one that [`wrap`](Self::wrap) gave.
    fn behind<'a>(&self, connection: &'a mut Connection) -> &'a mut Connection {
        connection
    }
}

/// Taps a store's changes, transactions and receivers.
pub fn tapped_store(inner: Arc<dyn Store>, tap: Arc<dyn StoreTap>) -> Arc<dyn Store> {
    Arc::new(TappedStore { inner, tap })
}

async fn through<T>(
    tap: &dyn StoreTap,
    call: StoreCall,
    answer: impl Future<Output = Answer<T>>,
) -> Answer<T> {
    tap.before(call).await?;
    let answer = answer.await;
    tap.after(call).await?;
    answer
}

struct TappedStore {
    inner: Arc<dyn Store>,
    tap: Arc<dyn StoreTap>,
}

#[deny(clippy::missing_trait_methods)]
#[async_trait]
impl Store for TappedStore {
    async fn prepare(&self, setup: Setup) -> Answer<Capabilities> {
        let mut capabilities = self.inner.prepare(setup).await?;
        if let Some(transactions) = &mut capabilities.transactions {
            transactions.connection = self.tap.connection_type(transactions.connection);
        }
        Ok(capabilities)
    }

    async fn apply(
        &self,
        changes: Changes<'_>,
        transaction: Option<&mut Connection>,
    ) -> Vec<Answer<store::Answer>> {
        let call = StoreCall::of(changes, transaction.is_some());
        let applied = self.inner.apply(changes, transaction.map(|it| self.tap.behind(it)));
        let Some(call) = call else { return applied.await };
        let answers = through(&*self.tap, call, async { Ok(applied.await) }).await;
        answers.unwrap_or_else(|error| changes.each(Err(error)))
    }

    async fn scan(&self, scan: &Scan<'_>) -> Answer<Page> {
        self.inner.scan(scan).await
    }

    async fn receiver(&self, list: &List, options: ReceiverOptions) -> Answer<Box<dyn Receiver>> {
        let inner = self.inner.receiver(list, options).await?;
        Ok(tapped_receiver(inner, Arc::clone(&self.tap).reader(list.name(), options.lease)))
    }

    async fn begin(
        &self,
        first: &[RecordChange],
    ) -> Answer<(Box<dyn Transaction>, Vec<store::Answer>)> {
        let (inner, answers) =
            through(&*self.tap, StoreCall::Begin, self.inner.begin(first)).await?;
        let (inner, tap) = (self.tap.wrap(inner), Arc::clone(&self.tap));
        Ok((Box::new(TappedTransaction { inner, tap }), answers))
    }
}

forward_admin!(TappedStore: List, List);

struct TappedTransaction {
    inner: Box<dyn Transaction>,
    tap: Arc<dyn StoreTap>,
}

#[async_trait]
impl Transaction for TappedTransaction {
    fn connection(&mut self) -> &mut Connection {
        self.inner.connection()
    }

    async fn commit(self: Box<Self>) -> Answer<()> {
        through(&*self.tap, StoreCall::Commit, self.inner.commit()).await
    }
}
