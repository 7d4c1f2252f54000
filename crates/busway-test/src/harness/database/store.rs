//! The memory store, with each of its transactions joined to one on a real database.

use std::collections::HashMap;
use std::sync::Arc;

use busway::async_trait;
use busway::store::{
    self, Admin, Capabilities, Changes, Connection, DeadLetterCursor, Depth, Finding, List, Page,
    Peek, Receiver, ReceiverOptions, RecordChange, Scan, Scheduled, Setup, Store, Transaction,
    Transactions,
};
use parking_lot::Mutex;

use super::outbox::Outbox;
use super::pace::{Hold, Pace};
use super::real_time::{DroppedInRealTime, in_real_time};
use crate::tap::{Answer, forward_admin};

/// The memory half of each open transaction, by the address of its real connection. That
/// connection is all that the store is given to tell which transaction a change belongs to.
type Halves = Arc<Mutex<HashMap<usize, Box<dyn Transaction>>>>;

pub(super) struct JoinedStore {
    inner: Arc<dyn Store>,
    real: Arc<dyn Store>,
    transactions: Transactions,
    halves: Halves,
    outbox: Outbox,
    pace: Pace,
}

impl JoinedStore {
    pub(super) fn new(
        memory: Arc<dyn Store>,
        real: Arc<dyn Store>,
        transactions: Transactions,
        pace: Pace,
    ) -> Self {
        let (halves, outbox) = Default::default();
        Self { inner: memory, real, transactions, halves, outbox, pace }
    }

    pub(super) async fn release_committed(&self) -> Answer<()> {
        self.outbox.release(&*self.real, &*self.inner).await
    }

    /// The answers come from a trial in memory, which is then rolled back.
    async fn apply_for_the_application(
        &self,
        changes: Changes<'_>,
        connection: &mut Connection,
    ) -> Answer<Vec<store::Answer>> {
        self.release_committed().await?;
        self.outbox.hold(&*self.real, changes, connection).await?;
        let (mut trial, _) = self.inner.begin(&[]).await?;
        self.inner.apply(changes, Some(trial.connection())).await.into_iter().collect()
    }
}

#[async_trait]
impl Store for JoinedStore {
    async fn prepare(&self, setup: Setup) -> Answer<Capabilities> {
        let mut capabilities = self.inner.prepare(setup).await?;
        capabilities.transactions = Some(self.transactions.clone());
        Ok(capabilities)
    }

    async fn apply(
        &self,
        changes: Changes<'_>,
        transaction: Option<&mut Connection>,
    ) -> Vec<Answer<store::Answer>> {
        let Some(connection) = transaction else { return self.inner.apply(changes, None).await };
        let address = address_of(connection);
        // If this call is dropped, so is the half, and a commit is then refused.
        let Some(mut half) = self.halves.lock().remove(&address) else {
            return changes.each(self.apply_for_the_application(changes, connection).await);
        };
        let answers = self.inner.apply(changes, Some(half.connection())).await;
        self.halves.lock().insert(address, half);
        answers
    }

    async fn scan(&self, scan: &Scan<'_>) -> Answer<Page> {
        self.inner.scan(scan).await
    }

    async fn receiver(&self, list: &List, options: ReceiverOptions) -> Answer<Box<dyn Receiver>> {
        self.inner.receiver(list, options).await
    }

    async fn begin(
        &self,
        first: &[RecordChange],
    ) -> Answer<(Box<dyn Transaction>, Vec<store::Answer>)> {
        let hold = self.pace.hold();
        let mut real = DroppedInRealTime::new(in_real_time(self.real.begin(&[])).await?.0);
        let (half, answers) = self.inner.begin(first).await?;
        let address = address_of(real.connection());
        self.halves.lock().insert(address, half);
        let half = Half { address, halves: Arc::clone(&self.halves), _hold: hold };
        Ok((Box::new(JoinedTransaction { half, real }), answers))
    }
}

forward_admin!(JoinedStore: List, List);

struct JoinedTransaction {
    half: Half,
    real: DroppedInRealTime<Box<dyn Transaction>>,
}

/// Dropping it rolls the memory half back.
struct Half {
    address: usize,
    halves: Halves,
    _hold: Hold,
}

#[async_trait]
impl Transaction for JoinedTransaction {
    fn connection(&mut self) -> &mut Connection {
        self.real.connection()
    }

    async fn commit(self: Box<Self>) -> Answer<()> {
        let Self { mut half, real } = *self;
        let memory =
            half.take().ok_or_else(|| store::BrokerError::refused("it was rolled back"))?;
        in_real_time(real.into_inner().commit()).await?;
        memory.commit().await
    }
}

impl Half {
    /// It forgets the address too, which the next transaction may be given.
    fn take(&mut self) -> Option<Box<dyn Transaction>> {
        self.halves.lock().remove(&std::mem::take(&mut self.address))
    }
}

impl Drop for Half {
    fn drop(&mut self) {
        self.take();
    }
}

fn address_of(connection: &Connection) -> usize {
    std::ptr::from_ref(connection).addr()
}
