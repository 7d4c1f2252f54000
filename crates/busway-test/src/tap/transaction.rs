use std::any::TypeId;
use std::sync::Arc;
use std::time::Duration;

use busway::store::{
    Connection, MarkState, RunningSaga, SagaId, SagaRecord, Transaction, Transactions,
    WaitingChange,
};
use busway::{Uuid, async_trait};

use super::store::{TappedStore, through};
use super::{Answer, StoreCall, StoreTap};

impl TappedStore {
    fn inner_transactions(&self) -> &dyn Transactions {
        self.inner.transactions().expect("transactions are offered only if the store has them")
    }
}

#[deny(clippy::missing_trait_methods)]
#[async_trait]
impl Transactions for TappedStore {
    fn connection_type(&self) -> TypeId {
        self.tap.connection_type(self.inner_transactions().connection_type())
    }

    fn capacity(&self) -> usize {
        self.inner_transactions().capacity()
    }

    async fn begin(
        &self,
        marks: &[Uuid],
        retention: Duration,
    ) -> Answer<(Box<dyn Transaction>, Vec<MarkState>)> {
        let begin = self.inner_transactions().begin(marks, retention);
        let (inner, states) = through(&*self.tap, StoreCall::Begin, begin).await?;
        let (inner, tap) = (self.tap.wrap(inner), Arc::clone(&self.tap));
        Ok((Box::new(TappedTransaction { inner, tap }), states))
    }

    async fn change_waiting_in(
        &self,
        connection: &mut Connection,
        bus: &str,
        changes: &[WaitingChange],
    ) -> Answer<Vec<bool>> {
        self.inner_transactions().change_waiting_in(self.tap.behind(connection), bus, changes).await
    }

    async fn is_waiting(&self, bus: &str, key: &str) -> Answer<bool> {
        self.inner_transactions().is_waiting(bus, key).await
    }

    async fn sagas(&self, name: Option<&str>, max: usize) -> Answer<Vec<RunningSaga>> {
        self.inner_transactions().sagas(name, max).await
    }
}

struct TappedTransaction {
    inner: Box<dyn Transaction>,
    tap: Arc<dyn StoreTap>,
}

#[deny(clippy::missing_trait_methods)]
#[async_trait]
impl Transaction for TappedTransaction {
    fn connection(&mut self) -> &mut Connection {
        self.inner.connection()
    }

    async fn lock_saga(&mut self, saga: &SagaId) -> Answer<SagaRecord> {
        through(&*self.tap, StoreCall::LockSaga, self.inner.lock_saga(saga)).await
    }

    async fn save_saga(&mut self, saga: &SagaId, record: &str) -> Answer<()> {
        self.inner.save_saga(saga, record).await
    }

    async fn finish_saga(&mut self, saga: &SagaId, retention: Duration) -> Answer<()> {
        self.inner.finish_saga(saga, retention).await
    }

    async fn commit(self: Box<Self>) -> Answer<()> {
        through(&*self.tap, StoreCall::Commit, self.inner.commit()).await
    }
}
