use std::sync::Arc;
use std::time::Duration;

use busway::async_trait;
use busway::transport::{Delivery, Outcome, Receipt, Receiver, Renewal, Runtime, Settlement};
use tokio::time::sleep;

use super::dice::Fault;
use super::link::{Ending, Link};
use crate::harness::Label;
use crate::tap::{Answer, Tap};

/// The longest from a fetch to a stop that comes while its messages are being handled.
const LONGEST_FUSE: Duration = Duration::from_secs(2);

/// The faults of one receiver.
#[derive(Debug)]
pub(super) struct Reader {
    link: Arc<Link>,
    /// Whether the receiver promises an order, which a shuffle would break.
    in_order: bool,
}

impl Reader {
    pub(super) fn tap(link: &Arc<Link>, lease: Duration, in_order: bool) -> Arc<dyn Tap> {
        link.note_lease(lease);
        Arc::new(Self { link: Arc::clone(link), in_order })
    }

    async fn take(
        &self,
        call: impl Future<Output = Answer<Vec<Delivery>>>,
    ) -> Answer<Vec<Delivery>> {
        let link = &self.link;
        // Not afterwards, since a wait that is dropped must strand nothing.
        link.lag().await;
        let mut taken = link.plain_call(call).await?;
        if taken.is_empty() {
            return Ok(taken);
        }
        if !self.in_order && link.strikes(Fault::Shuffle) {
            link.dice.shuffle(&mut taken);
        }
        for delivery in &taken {
            link.remark(format_args!("took {}", Label(&delivery.envelope)));
        }
        self.light_fuse(Fault::Crash, Ending::Crash, "crashed");
        self.light_fuse(Fault::Restart, Ending::Restart, "was restarted");
        Ok(taken)
    }

    /// May end the worker a little later, whatever it is doing by then.
    fn light_fuse(&self, fault: Fault, ending: Ending, how: &'static str) {
        if self.link.strikes(fault) {
            let (link, fuse) = (Arc::clone(&self.link), self.link.dice.time_up_to(LONGEST_FUSE));
            tokio::spawn(async move {
                sleep(fuse).await;
                link.end(ending, how);
            });
        }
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
        self.link.plain_call(inner.renew(receipts, on)).await
    }

    async fn settle(&self, inner: &dyn Receiver, batch: &[Settlement]) -> Answer<()> {
        let what = match batch.first().map(|settlement| &settlement.outcome) {
            Some(Outcome::Replace { .. }) => "storing a retry or dead letter",
            Some(Outcome::Release) => "handing a message back",
            _ => "the ack",
        };
        self.link.call(what, inner.settle(batch)).await
    }
}
