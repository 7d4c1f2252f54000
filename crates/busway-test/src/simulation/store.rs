//! The store, as a process reaches it over its link.

use std::any::TypeId;
use std::sync::Arc;
use std::time::Duration;

use busway::async_trait;
use busway::store::{
    Connection, Keyed, Lines, MarkAction, MarkChange, MarkState, RunningSaga, SagaId, SagaRecord,
    Scheduled, Store, Transaction, Transactions, WaitingChange,
};
use busway::transport::{DeadLetterCursor, Depth, Receiver, Setup};
use uuid::Uuid;

use super::link::Link;
use super::reader::Reader;
use crate::tap::{Answer, tapped_receiver};

#[derive(Debug)]
pub(super) struct LinkedStore {
    pub(super) inner: Arc<dyn Store>,
    pub(super) link: Arc<Link>,
}

impl LinkedStore {
    fn inner_lines(&self) -> &dyn Lines {
        self.inner.lines().expect("the memory store has lines")
    }

    fn inner_transactions(&self) -> &dyn Transactions {
        self.inner.transactions().expect("the memory store has transactions")
    }

    fn linked(&self, receiver: Box<dyn Receiver>, lease: Duration) -> Box<dyn Receiver> {
        tapped_receiver(receiver, Reader::tap(&self.link, lease, false))
    }
}

#[async_trait]
impl Store for LinkedStore {
    async fn prepare(&self, setup: Setup) -> Answer<()> {
        self.inner.prepare(setup).await
    }

    async fn mark(&self, changes: &[MarkChange]) -> Answer<Vec<MarkState>> {
        let completes = |change: &MarkChange| matches!(change.action, MarkAction::Complete(_));
        let what = if changes.iter().any(completes) { "the mark" } else { "a claim" };
        self.link.call(what, self.inner.mark(changes)).await
    }

    async fn purge(&self, max: usize) -> Answer<usize> {
        self.link.plain_call(self.inner.purge(max)).await
    }

    async fn change_waiting(&self, bus: &str, changes: &[WaitingChange]) -> Answer<Vec<bool>> {
        self.link.call("scheduling or cancelling", self.inner.change_waiting(bus, changes)).await
    }

    async fn waiting(&self, bus: &str, lease: Duration) -> Answer<Box<dyn Receiver>> {
        Ok(self.linked(self.inner.waiting(bus, lease).await?, lease))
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
        Some(self)
    }

    fn transactions(&self) -> Option<&dyn Transactions> {
        Some(self)
    }
}

#[async_trait]
impl Lines for LinkedStore {
    async fn append(&self, list: &str, messages: &[Keyed]) -> Answer<()> {
        self.link.call("lining messages up", self.inner_lines().append(list, messages)).await
    }

    async fn append_in(
        &self,
        connection: &mut Connection,
        list: &str,
        messages: &[Keyed],
    ) -> Answer<()> {
        self.inner_lines().append_in(connection, list, messages).await
    }

    async fn receiver(&self, list: &str, lease: Duration) -> Answer<Box<dyn Receiver>> {
        Ok(self.linked(self.inner_lines().receiver(list, lease).await?, lease))
    }

    async fn depth(&self, list: &str) -> Answer<Depth> {
        self.inner_lines().depth(list).await
    }
}

#[async_trait]
impl Transactions for LinkedStore {
    fn connection_type(&self) -> TypeId {
        self.inner_transactions().connection_type()
    }

    async fn begin(
        &self,
        marks: &[Uuid],
        retention: Duration,
    ) -> Answer<(Box<dyn Transaction>, Vec<MarkState>)> {
        let begin = self.inner_transactions().begin(marks, retention);
        let (inner, states) = self.link.call("beginning a transaction", begin).await?;
        Ok((Box::new(LinkedTransaction { inner, link: Arc::clone(&self.link) }), states))
    }

    async fn change_waiting_in(
        &self,
        connection: &mut Connection,
        bus: &str,
        changes: &[WaitingChange],
    ) -> Answer<Vec<bool>> {
        self.inner_transactions().change_waiting_in(connection, bus, changes).await
    }

    async fn is_waiting(&self, bus: &str, key: &str) -> Answer<bool> {
        self.inner_transactions().is_waiting(bus, key).await
    }

    async fn sagas(&self, name: Option<&str>, max: usize) -> Answer<Vec<RunningSaga>> {
        self.inner_transactions().sagas(name, max).await
    }
}

struct LinkedTransaction {
    inner: Box<dyn Transaction>,
    link: Arc<Link>,
}

#[async_trait]
impl Transaction for LinkedTransaction {
    fn connection(&mut self) -> &mut Connection {
        self.inner.connection()
    }

    async fn lock_saga(&mut self, saga: &SagaId) -> Answer<SagaRecord> {
        self.link.call("locking a saga", self.inner.lock_saga(saga)).await
    }

    async fn save_saga(&mut self, saga: &SagaId, record: &str) -> Answer<()> {
        self.inner.save_saga(saga, record).await
    }

    async fn finish_saga(&mut self, saga: &SagaId, retention: Duration) -> Answer<()> {
        self.inner.finish_saga(saga, retention).await
    }

    async fn commit(self: Box<Self>) -> Answer<()> {
        self.link.call("the commit", self.inner.commit()).await
    }
}
