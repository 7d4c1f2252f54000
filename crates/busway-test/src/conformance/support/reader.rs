use std::collections::BTreeMap;
use std::ops::Deref;
use std::time::Duration;

use busway::BoxError;
use busway::transport::{Delivery, Outcome, Receipt, Receiver, Runtime, Settlement, Successor};
use tokio::time::Instant;

use super::envelopes::{dead, numbers, receipts, replace, retry, sorted};
use super::time::{AN_HOUR, patiently};

/// A receiver, driven as the consumer loop drives it.
pub(crate) struct Reader {
    receiver: Box<dyn Receiver>,
    batch: usize,
    poll: Duration,
}

impl Reader {
    /// Its poll never comes, so a scenario fails if the receiver misses a signal.
    pub(crate) fn new(receiver: Box<dyn Receiver>, batch: usize) -> Self {
        receiver.set_window(100);
        Self { receiver, batch, poll: AN_HOUR }
    }

    /// For what a broker need not signal, such as the end of another worker's lease.
    pub(crate) fn polling(self) -> Self {
        Self { poll: Duration::from_millis(100), ..self }
    }

    /// Waits for at least one message.
    pub(crate) async fn take_up_to(&self, max: usize) -> Result<Vec<Delivery>, BoxError> {
        patiently("a delivery", async {
            loop {
                let taken = self.fetch_or_wait(max.min(self.batch), self.poll).await?;
                if !taken.is_empty() {
                    return Ok(taken);
                }
            }
        })
        .await?
    }

    pub(crate) async fn take(&self, count: usize) -> Result<Vec<Delivery>, BoxError> {
        let mut taken = Vec::new();
        while taken.len() < count {
            taken.extend(self.take_up_to(count - taken.len()).await?);
        }
        Ok(taken)
    }

    pub(crate) async fn take_one(&self) -> Result<Delivery, BoxError> {
        Ok(self.take(1).await?.remove(0))
    }

    /// Waits until it has been given each of these messages anew, and keeps hold of them.
    pub(crate) async fn take_over(&self, held: &[Delivery]) -> Result<Vec<Delivery>, BoxError> {
        let mut taken = BTreeMap::new();
        while taken.len() < held.len() {
            let page = self.take_up_to(held.len()).await?;
            taken.extend(numbers(&page).into_iter().zip(page));
        }
        Ok(taken.into_values().collect())
    }

    /// Gives the receipts that are no longer ours.
    pub(crate) async fn renew(&self, receipts: &[Receipt]) -> Result<Vec<Receipt>, BoxError> {
        Ok(self.receiver.renew(receipts, Runtime::Application).await?.lost)
    }

    /// Checks that three receipts are no longer ours, and tries each outcome but `Done` on one.
    pub(crate) async fn try_stale(&self, stale: &[Delivery]) -> Result<(), BoxError> {
        let lost = sorted(self.renew(&receipts(stale)).await?);
        assert_eq!(lost, sorted(receipts(stale)), "a stale receipt was renewed");
        self.end(&stale[0], Outcome::Release).await?;
        self.replace(&stale[1], [retry(Duration::ZERO, &[])]).await?;
        self.replace(&stale[2], [dead(&[])]).await
    }

    pub(crate) async fn expect_nothing_for(&self, period: Duration) -> Result<(), BoxError> {
        let end = Instant::now() + period;
        while let Some(left) = end.checked_duration_since(Instant::now()).filter(|d| !d.is_zero()) {
            if let Some(delivery) = self.fetch_or_wait(1, left.min(self.poll)).await?.pop() {
                return Err(format!("nothing should come, and {delivery:?} did").into());
            }
        }
        Ok(())
    }

    pub(crate) async fn end(&self, delivery: &Delivery, outcome: Outcome) -> Result<(), BoxError> {
        self.end_all(std::slice::from_ref(delivery), outcome).await
    }

    pub(crate) async fn end_all(&self, all: &[Delivery], outcome: Outcome) -> Result<(), BoxError> {
        let settle = |one: &Delivery| Settlement::new(one.receipt.clone(), outcome.clone());
        Ok(self.settle(&Vec::from_iter(all.iter().map(settle))).await?)
    }

    pub(crate) async fn replace(
        &self,
        delivery: &Delivery,
        successors: impl Into<Vec<Successor>>,
    ) -> Result<(), BoxError> {
        self.end(delivery, replace(delivery, successors)).await
    }

    async fn fetch_or_wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BoxError> {
        let mut taken = self.fetch(max).await?;
        if taken.is_empty() {
            taken = self.wait(max, poll).await?;
        }
        assert!(taken.len() <= max, "asked for {max} messages and was given {}", taken.len());
        Ok(taken)
    }
}

impl Deref for Reader {
    type Target = dyn Receiver;

    fn deref(&self) -> &Self::Target {
        &*self.receiver
    }
}
