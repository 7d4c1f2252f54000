use std::collections::BTreeMap;
use std::time::Duration;

use busway::async_trait;
use busway::transport::{Delivery, Outcome, Receipt, Receiver, Settlement};
use tokio::sync::Mutex;

use super::log::Log;
use crate::tap::{Answer, Tap};

/// A log of what a worker asks of its receiver.
pub(crate) type Spy = Log<Seen>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Seen {
    FullFetch,
    ShortFetch,
    Wait,
    Acknowledged,
    KeptForLater,
}

/// Writes a [`Spy`]'s log.
#[derive(Debug)]
pub(crate) struct Spying {
    log: Spy,
    /// How many messages each pack holds, so that settling one counts for all of them.
    packs: Mutex<BTreeMap<Receipt, usize>>,
}

impl Spying {
    pub(crate) fn new(log: &Spy) -> Self {
        Self { log: log.clone(), packs: Mutex::default() }
    }

    async fn note_packs(&self, taken: Vec<Delivery>) -> Answer<Vec<Delivery>> {
        let size = |one: &Delivery| Some((one.receipt.clone(), one.envelope.unpack()?.len()));
        self.packs.lock().await.extend(taken.iter().filter_map(size));
        Ok(taken)
    }
}

#[async_trait]
impl Tap for Spying {
    async fn fetch(&self, inner: &dyn Receiver, max: usize) -> Answer<Vec<Delivery>> {
        let taken = inner.fetch(max).await?;
        self.log.push(if taken.len() < max { Seen::ShortFetch } else { Seen::FullFetch });
        self.note_packs(taken).await
    }

    async fn wait(
        &self,
        inner: &dyn Receiver,
        max: usize,
        poll: Duration,
    ) -> Answer<Vec<Delivery>> {
        self.log.push(Seen::Wait);
        self.note_packs(inner.wait(max, poll).await?).await
    }

    async fn settle(&self, inner: &dyn Receiver, batch: &[Settlement]) -> Answer<()> {
        inner.settle(batch).await?;
        for Settlement { receipt, outcome, .. } in batch {
            let seen = if matches!(outcome, Outcome::Done) {
                Seen::Acknowledged
            } else {
                Seen::KeptForLater
            };
            let messages = self.packs.lock().await.remove(receipt).unwrap_or(1);
            (0..messages).for_each(|_| self.log.push(seen));
        }
        Ok(())
    }
}
