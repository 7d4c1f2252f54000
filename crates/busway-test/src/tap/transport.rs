use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use busway::store::{Connection, Store};
use busway::transport::{
    Accepted, DeadLetterCursor, Depth, Finding, Inbox, Limits, Outgoing, QueueSpec, Receiver,
    Reply, Setup, Transport,
};
use busway::{Clock, Envelope, Uuid, async_trait};

use super::receiver::tapped_receiver;
use super::store::untapped;
use super::{Answer, Tap};

/// A receiver that is being opened.
pub(crate) struct Opening<'a> {
    pub(crate) queue: &'a str,
    pub(crate) lease: Duration,
    pub(crate) sole: bool,
}

/// Taps a transport's sends, and its receivers of `queue`.
pub(crate) fn tapped(
    inner: Arc<dyn Transport>,
    queue: &'static str,
    tap: Arc<dyn Tap>,
) -> Arc<dyn Transport> {
    tapped_by(inner, tap.clone(), move |opening| (opening.queue == queue).then(|| tap.clone()))
}

/// Taps a transport's sends, and each receiver that `pick` gives a tap for.
pub(crate) fn tapped_by(
    inner: Arc<dyn Transport>,
    tap: Arc<dyn Tap>,
    pick: impl Fn(Opening<'_>) -> Option<Arc<dyn Tap>> + Send + Sync + 'static,
) -> Arc<dyn Transport> {
    Arc::new(TappedTransport { inner, tap, pick })
}

struct TappedTransport<Pick> {
    inner: Arc<dyn Transport>,
    tap: Arc<dyn Tap>,
    pick: Pick,
}

impl<Pick> Debug for TappedTransport<Pick> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.inner.fmt(f)
    }
}

#[deny(clippy::missing_trait_methods)]
#[async_trait]
impl<Pick> Transport for TappedTransport<Pick>
where
    Pick: Fn(Opening<'_>) -> Option<Arc<dyn Tap>> + Send + Sync + 'static,
{
    fn limits(&self) -> Limits {
        self.inner.limits()
    }

    async fn prepare(&self, setup: Setup) -> Answer<()> {
        self.inner.prepare(setup).await
    }

    async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Answer<()> {
        self.inner.declare(queue, setup).await
    }

    async fn send(&self, batch: &[Outgoing]) -> Vec<Answer<Accepted>> {
        self.tap.send(&*self.inner, batch).await
    }

    fn send_at_once(&self, outgoing: Outgoing) -> Result<Accepted, Outgoing> {
        self.tap.send_at_once(&*self.inner, outgoing)
    }

    async fn receiver(&self, queue: &str, lease: Duration) -> Answer<Box<dyn Receiver>> {
        let inner = self.inner.receiver(queue, lease).await?;
        Ok((self.pick)(Opening { queue, lease, sole: false })
            .into_iter()
            .fold(inner, tapped_receiver))
    }

    async fn sole_receiver(&self, queue: &str, lease: Duration) -> Answer<Box<dyn Receiver>> {
        let inner = self.inner.sole_receiver(queue, lease).await?;
        Ok((self.pick)(Opening { queue, lease, sole: true })
            .into_iter()
            .fold(inner, tapped_receiver))
    }

    async fn queues(&self) -> Answer<Vec<QueueSpec>> {
        self.inner.queues().await
    }

    async fn depth(&self, queue: &str) -> Answer<Depth> {
        self.inner.depth(queue).await
    }

    async fn dead_letters(&self, queue: &str) -> Answer<Box<dyn DeadLetterCursor>> {
        self.inner.dead_letters(queue).await
    }

    async fn identity(&self) -> Answer<String> {
        self.inner.identity().await
    }

    async fn inbox(&self, address: Uuid) -> Answer<Box<dyn Inbox>> {
        self.inner.inbox(address).await
    }

    async fn send_replies(&self, batch: &[Reply]) -> Answer<()> {
        self.inner.send_replies(batch).await
    }

    async fn paused(&self) -> Answer<Vec<String>> {
        self.inner.paused().await
    }

    async fn set_paused(&self, queue: &str, paused: bool) -> Answer<()> {
        self.inner.set_paused(queue, paused).await
    }

    async fn pauses_may_change(&self, known: &[String]) {
        self.inner.pauses_may_change(known).await;
    }

    async fn diagnose(&self) -> Answer<Vec<Finding>> {
        self.inner.diagnose().await
    }

    async fn shares_database(&self, store: &dyn Store) -> Answer<bool> {
        self.inner.shares_database(untapped(store)).await
    }

    async fn send_in(&self, connection: &mut Connection, batch: &[Outgoing]) -> Answer<()> {
        self.inner.send_in(connection, batch).await
    }

    fn system(&self) -> &'static str {
        self.inner.system()
    }

    fn check(&self, envelope: &Envelope) -> Answer<()> {
        self.inner.check(envelope)
    }

    fn store(&self) -> Option<Arc<dyn Store>> {
        self.inner.store()
    }

    fn clock(&self) -> Clock {
        self.inner.clock()
    }
}
