use std::sync::Arc;

use busway::store::Store;
use busway::transport::{
    Accepted, Access, Admin, Capabilities, Connection, DeadLetterCursor, Depth, Finding, Identity,
    Outgoing, Peek, QueueSpec, Receiver, ReceiverOptions, Scheduled, Setup, Transport,
};
use busway::{Envelope, async_trait};

use super::receiver::tapped_receiver;
use super::{Answer, Tap, forward_admin};

/// Taps a transport's sends, and the receivers of all its queues.
pub fn tapped(inner: Arc<dyn Transport>, tap: Arc<dyn Tap>) -> Arc<dyn Transport> {
    tapped_by(inner, Arc::clone(&tap), move |_, _| Some(Arc::clone(&tap)))
}

/// Taps a transport's sends, and each receiver that `pick` gives a tap for, when it is told the
/// queue's name. Inboxes are never tapped.
pub fn tapped_by(
    inner: Arc<dyn Transport>,
    tap: Arc<dyn Tap>,
    pick: impl Fn(&str, ReceiverOptions) -> Option<Arc<dyn Tap>> + Send + Sync + 'static,
) -> Arc<dyn Transport> {
    Arc::new(TappedTransport { inner, tap, pick: Box::new(pick) })
}

type Pick = dyn Fn(&str, ReceiverOptions) -> Option<Arc<dyn Tap>> + Send + Sync;

struct TappedTransport {
    inner: Arc<dyn Transport>,
    tap: Arc<dyn Tap>,
    pick: Box<Pick>,
}

#[deny(clippy::missing_trait_methods)]
#[async_trait]
impl Transport for TappedTransport {
    fn capabilities(&self) -> Capabilities {
        self.tap.capabilities(&*self.inner)
    }

    async fn prepare(&self, setup: Setup) -> Answer<Identity> {
        self.inner.prepare(setup).await
    }

    async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Answer<()> {
        self.inner.declare(queue, setup).await
    }

    fn check(&self, envelope: &Envelope) -> Answer<()> {
        self.inner.check(envelope)
    }

    async fn send(
        &self,
        batch: &[Outgoing],
        transaction: Option<&mut Connection>,
    ) -> Vec<Answer<Accepted>> {
        match transaction.is_some() || batch.iter().any(Outgoing::is_reply) {
            true => self.inner.send(batch, transaction).await,
            false => self.tap.send(&*self.inner, batch).await,
        }
    }

    async fn receiver(&self, queue: &str, options: ReceiverOptions) -> Answer<Box<dyn Receiver>> {
        let inner = self.inner.receiver(queue, options).await?;
        let tap = (options.access != Access::Inbox).then(|| (self.pick)(queue, options));
        Ok(tap.flatten().into_iter().fold(inner, tapped_receiver))
    }

    fn store(&self) -> Option<Arc<dyn Store>> {
        self.tap.store(&*self.inner)
    }
}

forward_admin!(TappedTransport: str, QueueSpec);
