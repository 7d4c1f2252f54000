use std::any::{Any, TypeId};
use std::fmt::{self, Debug};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use busway::async_trait;
use busway::store::{
    Backlog, Connection, Keyed, Lines, MarkAction, MarkChange, MarkState, Scheduled, Store,
    Transaction, Transactions, WaitingChange,
};
use busway::transport::{DeadLetterCursor, Depth, Finding, Receiver, Setup};

use super::receiver::tapped_receiver;
use super::{Answer, Tap};

/// The calls of a store that a [`StoreTap`] is asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StoreCall {
    Claim,
    Mark,
    Upkeep,
    Schedule,
    Append,
    Begin,
    LockSaga,
    Commit,
}

/// Stands before and after the calls of a store.
#[async_trait]
pub(crate) trait StoreTap: Send + Sync + 'static {
    /// An error keeps the call from being made.
    async fn before(&self, call: StoreCall) -> Answer<()>;

    /// An error takes the place of the call's answer.
    async fn after(&self, call: StoreCall) -> Answer<()>;

    /// The tap for a receiver of a waiting list or of lines.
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

pub(crate) fn tapped_store(inner: Arc<dyn Store>, tap: Arc<dyn StoreTap>) -> Arc<dyn Store> {
    Arc::new(TappedStore { inner, tap })
}

/// A transport knows a store in its own database by the store's type.
pub(super) fn untapped(store: &dyn Store) -> &dyn Store {
    (store as &dyn Any).downcast_ref::<TappedStore>().map_or(store, |tapped| &*tapped.inner)
}

pub(super) async fn through<T>(
    tap: &dyn StoreTap,
    call: StoreCall,
    answer: impl Future<Output = Answer<T>>,
) -> Answer<T> {
    tap.before(call).await?;
    let answer = answer.await;
    tap.after(call).await?;
    answer
}

pub(super) struct TappedStore {
    pub(super) inner: Arc<dyn Store>,
    pub(super) tap: Arc<dyn StoreTap>,
}

impl TappedStore {
    fn inner_lines(&self) -> &dyn Lines {
        self.inner.lines().expect("lines are offered only if the store has them")
    }
}

#[deny(clippy::missing_trait_methods)]
#[async_trait]
impl Store for TappedStore {
    async fn prepare(&self, setup: Setup) -> Answer<()> {
        self.inner.prepare(setup).await
    }

    async fn mark(&self, changes: &[MarkChange]) -> Answer<Vec<MarkState>> {
        let completes = |change: &MarkChange| matches!(change.action, MarkAction::Complete(_));
        // A bus keeps one claim under its own key, to show that it is running.
        let call = if changes.iter().all(|change| change.key == change.owner) {
            StoreCall::Upkeep
        } else if changes.iter().any(completes) {
            StoreCall::Mark
        } else {
            StoreCall::Claim
        };
        through(&*self.tap, call, self.inner.mark(changes)).await
    }

    async fn purge(&self, max: usize) -> Answer<usize> {
        through(&*self.tap, StoreCall::Upkeep, self.inner.purge(max)).await
    }

    async fn change_waiting(&self, bus: &str, changes: &[WaitingChange]) -> Answer<Vec<bool>> {
        through(&*self.tap, StoreCall::Schedule, self.inner.change_waiting(bus, changes)).await
    }

    async fn change_waiting_each(&self, bus: &str, changes: &[WaitingChange]) -> Vec<Answer<bool>> {
        let each = async { Ok(self.inner.change_waiting_each(bus, changes).await) };
        let answers = through(&*self.tap, StoreCall::Schedule, each).await;
        answers.unwrap_or_else(|error| vec![Err(error); changes.len()])
    }

    async fn record_rule(
        &self,
        bus: &str,
        name: &str,
        rule: &str,
        latest: SystemTime,
    ) -> Answer<()> {
        self.inner.record_rule(bus, name, rule, latest).await
    }

    async fn backlogs(&self) -> Answer<Vec<Backlog>> {
        self.inner.backlogs().await
    }

    async fn move_backlog(&self, from: &str, to: &str, max: usize) -> Answer<usize> {
        self.inner.move_backlog(from, to, max).await
    }

    async fn waiting(&self, bus: &str, lease: Duration) -> Answer<Box<dyn Receiver>> {
        let inner = self.inner.waiting(bus, lease).await?;
        Ok(tapped_receiver(inner, Arc::clone(&self.tap).reader(bus, lease)))
    }

    fn poll(&self) -> Duration {
        self.inner.poll()
    }

    async fn scheduled(&self, bus: &str, max: usize) -> Answer<Vec<Scheduled>> {
        self.inner.scheduled(bus, max).await
    }

    async fn parked(&self, bus: &str) -> Answer<Box<dyn DeadLetterCursor>> {
        self.inner.parked(bus).await
    }

    fn lines(&self) -> Option<&dyn Lines> {
        self.inner.lines().and(Some(self))
    }

    fn transactions(&self) -> Option<&dyn Transactions> {
        self.inner.transactions().and(Some(self))
    }

    async fn diagnose(&self) -> Answer<Vec<Finding>> {
        self.inner.diagnose().await
    }
}

#[deny(clippy::missing_trait_methods)]
#[async_trait]
impl Lines for TappedStore {
    async fn append(&self, list: &str, messages: &[Keyed]) -> Answer<()> {
        through(&*self.tap, StoreCall::Append, self.inner_lines().append(list, messages)).await
    }

    async fn append_in(
        &self,
        connection: &mut Connection,
        list: &str,
        messages: &[Keyed],
    ) -> Answer<()> {
        self.inner_lines().append_in(self.tap.behind(connection), list, messages).await
    }

    async fn receiver(&self, list: &str, lease: Duration) -> Answer<Box<dyn Receiver>> {
        let inner = self.inner_lines().receiver(list, lease).await?;
        Ok(tapped_receiver(inner, Arc::clone(&self.tap).reader(list, lease)))
    }

    async fn depth(&self, list: &str) -> Answer<Depth> {
        self.inner_lines().depth(list).await
    }
}

impl Debug for TappedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
