//! Looks through a queue that no worker consumes, and moves or removes some of it.

mod pass;
mod renewal;

use std::mem;
use std::sync::Arc;

use busway_core::async_trait;
use busway_core::envelope::header;
use busway_core::transport::{BrokerError, DeadLetterCursor, Delivery, Receipt, Remedy};

use crate::connection::Dialer;
use crate::message::Draft;
use crate::names;
use crate::publish::{Publication, Publisher};
use pass::{Letter, Pass};

pub(crate) struct DeadLetters {
    /// `None` once it has ended.
    pass: Option<Pass>,
    page: Vec<Letter>,
    publisher: Arc<Publisher>,
    queue: String,
}

impl DeadLetters {
    pub(crate) async fn open(
        dialer: &Dialer,
        publisher: Arc<Publisher>,
        queue: &str,
    ) -> Result<Self, BrokerError> {
        let pass = Pass::open(dialer, Arc::clone(&publisher), &names::dead_letters(queue)).await?;
        Ok(Self { pass: Some(pass), page: Vec::new(), publisher, queue: queue.into() })
    }

    async fn turn_page(&mut self, max: usize) -> Result<(), BrokerError> {
        let Some(pass) = &mut self.pass else { return Ok(()) };
        let next = pass.next(max).await?;
        pass.keep(mem::replace(&mut self.page, next)).await?;
        if self.page.is_empty() && max > 0 { self.close().await } else { Ok(()) }
    }

    fn on_page(&self, receipts: &[Receipt]) -> Vec<&Letter> {
        let find =
            |receipt| self.page.binary_search_by_key(receipt, |letter| letter.receipt.clone()).ok();
        let mut found: Vec<_> = receipts.iter().filter_map(find).collect();
        found.sort_unstable();
        found.dedup();
        found.into_iter().map(|index| &self.page[index]).collect()
    }

    async fn move_to_queue(
        &mut self,
        receipts: &[Receipt],
        without: &[&str],
    ) -> Result<(), BrokerError> {
        let letters = self.on_page(receipts);
        let copies = letters.iter().map(|letter| Draft::copy(&letter.message).without(without));
        let copies = copies.map(|copy| Publication::to_queue(&self.queue, copy)).collect();
        let results = self.publisher.publish(copies).await;
        let stored = letters.iter().zip(&results).filter(|(_, result)| result.is_ok());
        self.remove(&Vec::from_iter(stored.map(|(letter, _)| letter.receipt.clone()))).await?;
        results.into_iter().try_for_each(|result| result.map(drop))
    }

    async fn remove(&mut self, receipts: &[Receipt]) -> Result<(), BrokerError> {
        let receipts: Vec<_> =
            self.on_page(receipts).iter().map(|letter| letter.receipt.clone()).collect();
        self.page.retain(|letter| receipts.binary_search(&letter.receipt).is_err());
        match &mut self.pass {
            Some(pass) => pass.remove(&receipts).await,
            None => Ok(()),
        }
    }
}

#[async_trait]
impl DeadLetterCursor for DeadLetters {
    async fn next(&mut self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        self.turn_page(max).await?;
        Ok(self.page.iter().map(describe).collect())
    }

    async fn settle(&mut self, receipts: &[Receipt], remedy: Remedy) -> Result<(), BrokerError> {
        match remedy {
            Remedy::Replay => self.move_to_queue(receipts, header::CLEARED_BY_REPLAY).await,
            Remedy::Remove => self.remove(receipts).await,
        }
    }

    async fn close(&mut self) -> Result<(), BrokerError> {
        let Some(pass) = self.pass.take() else { return Ok(()) };
        // In a task, because stopping halfway would leave the letters out of order.
        tokio::spawn(pass.end(mem::take(&mut self.page))).await.map_err(BrokerError::unknown)?
    }
}

impl Drop for DeadLetters {
    fn drop(&mut self) {
        if let (Some(pass), Ok(runtime)) = (self.pass.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(pass.end(mem::take(&mut self.page)));
        }
    }
}

fn describe(letter: &Letter) -> Delivery {
    // Reading a dead letter does not count as a redelivery.
    let mut delivery = Delivery::new(letter.message.envelope(), letter.receipt.clone(), 0);
    if let Some(error) = letter.brokers_error() {
        delivery.envelope.headers.set(header::ERROR, error);
    }
    delivery
}

/// Moves the commands that fell due while `queue` did not exist into it.
pub(crate) async fn unpark(dialer: Arc<Dialer>, publisher: Arc<Publisher>, queue: String) {
    let moved = async {
        let pass = Some(Pass::open(&dialer, Arc::clone(&publisher), names::PARKED).await?);
        let mut parked = DeadLetters { pass, page: Vec::new(), publisher, queue: queue.clone() };
        while parked.pass.is_some() {
            parked.turn_page(256).await?;
            let ours = parked.page.iter().filter(|letter| letter.routing_key.as_str() == queue);
            let ours: Vec<_> = ours.map(|letter| letter.receipt.clone()).collect();
            parked.move_to_queue(&ours, &[]).await?;
        }
        Ok::<_, BrokerError>(())
    };
    if let Err(error) = moved.await {
        tracing::warn!(%error, queue, "messages for this queue may be left in {}", names::PARKED);
    }
}
