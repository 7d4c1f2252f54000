use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use busway::async_trait;
use busway::transport::{Delivery, Receipt, Receiver, Renewal, Runtime, Settlement};
use parking_lot::Mutex;

use super::record::Fetch;
use super::{Moment, Process, Step};
use busway_test::tap::{Answer, Tap};

/// Passes one receiver's calls through its process's faults, and counts what it holds.
#[derive(Debug)]
pub(super) struct Reader {
    process: Arc<Process>,
    read: Step,
    settle: Step,
    /// Whether its messages are for the handlers under test.
    counts: bool,
    held: Mutex<BTreeSet<Receipt>>,
}

impl Reader {
    pub(super) fn tap(process: &Arc<Process>, in_store: bool, counts: bool) -> Arc<dyn Tap> {
        let (read, settle) =
            if in_store { (Step::ReadList, Step::SettleList) } else { (Step::Read, Step::Settle) };
        Arc::new(Self {
            process: Arc::clone(process),
            read,
            settle,
            counts,
            held: Mutex::default(),
        })
    }

    /// No fault loses the answer to a fetch. RabbitMQ would keep those messages for as long as the
    /// connection lasts, and a real loss ends the connection.
    async fn take(
        &self,
        call: impl Future<Output = Answer<Vec<Delivery>>>,
    ) -> Answer<Vec<Delivery>> {
        self.process.pass(Moment::Before(self.read)).await?;
        let taken = call.await?;
        self.process.unless_dead().await;
        if self.counts {
            let mut receipts = self.held.lock();
            let brought =
                taken.iter().filter(|delivery| receipts.insert(delivery.receipt.clone())).count();
            let held = self.process.held.fetch_add(brought, Ordering::Relaxed) + brought;
            let mut record = self.process.stage.record();
            let at = record.now();
            record.fetches.push(Fetch { at, process: self.process.number, brought, held });
        }
        Ok(taken)
    }
}

#[async_trait]
impl Tap for Reader {
    async fn fetch(&self, inner: &dyn Receiver, max: usize) -> Answer<Vec<Delivery>> {
        self.take(inner.fetch(max)).await
    }

    async fn wait(
        &self,
        inner: &dyn Receiver,
        max: usize,
        poll: Duration,
    ) -> Answer<Vec<Delivery>> {
        self.take(inner.wait(max, poll)).await
    }

    async fn renew(
        &self,
        inner: &dyn Receiver,
        receipts: &[Receipt],
        on: Runtime,
    ) -> Answer<Renewal> {
        match on {
            Runtime::Application => self.process.pass(Moment::Before(self.read)).await?,
            Runtime::Standby => self.process.unless_dead().await,
        }
        inner.renew(receipts, on).await
    }

    async fn settle(&self, inner: &dyn Receiver, batch: &[Settlement]) -> Answer<()> {
        self.process.pass(Moment::Before(self.settle)).await?;
        inner.settle(batch).await?;
        let settled = batch.iter().filter(|one| self.held.lock().remove(&one.receipt)).count();
        self.process.held.fetch_sub(settled, Ordering::Relaxed);
        self.process.pass(Moment::After(self.settle)).await
    }
}
