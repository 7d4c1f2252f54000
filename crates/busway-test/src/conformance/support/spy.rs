use std::time::Duration;

use busway::async_trait;
use busway::transport::{Delivery, Outcome, Receiver, Settlement};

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

#[async_trait]
impl Tap for Spy {
    async fn fetch(&self, inner: &dyn Receiver, max: usize) -> Answer<Vec<Delivery>> {
        let taken = inner.fetch(max).await?;
        self.push(if taken.len() < max { Seen::ShortFetch } else { Seen::FullFetch });
        Ok(taken)
    }

    async fn wait(
        &self,
        inner: &dyn Receiver,
        max: usize,
        poll: Duration,
    ) -> Answer<Vec<Delivery>> {
        self.push(Seen::Wait);
        inner.wait(max, poll).await
    }

    async fn settle(&self, inner: &dyn Receiver, batch: &[Settlement]) -> Answer<()> {
        inner.settle(batch).await?;
        for Settlement { outcome, .. } in batch {
            let done = matches!(outcome, Outcome::Done);
            self.push(if done { Seen::Acknowledged } else { Seen::KeptForLater });
        }
        Ok(())
    }
}
