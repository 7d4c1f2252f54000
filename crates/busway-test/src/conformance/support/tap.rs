//! A transport that passes each call through a [`Tap`], which may watch it or spoil it.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use busway::store::Store;
use busway::transport::{
    Accepted, BrokerError, DeadLetterCursor, Delivery, Depth, Limits, Outgoing, QueueSpec, Receipt,
    Receiver, Settlement, Setup, Transport,
};
use busway::{Clock, Envelope, async_trait};

pub(crate) type Answer<T> = Result<T, BrokerError>;

#[async_trait]
pub(crate) trait Tap: Debug + Send + Sync + 'static {
    async fn send(&self, inner: &dyn Transport, batch: &[Outgoing]) -> Vec<Answer<Accepted>> {
        inner.send(batch).await
    }

    async fn fetch(&self, inner: &dyn Receiver, max: usize) -> Answer<Vec<Delivery>> {
        inner.fetch(max).await
    }

    async fn wait(
        &self,
        inner: &dyn Receiver,
        max: usize,
        poll: Duration,
    ) -> Answer<Vec<Delivery>> {
        inner.wait(max, poll).await
    }

    async fn settle(&self, inner: &dyn Receiver, batch: &[Settlement]) -> Answer<()> {
        inner.settle(batch).await
    }
}

/// Taps a transport's sends, and its receivers of `queue`.
pub(crate) fn tapped(
    inner: Arc<dyn Transport>,
    queue: &'static str,
    tap: Arc<dyn Tap>,
) -> Arc<dyn Transport> {
    Arc::new(TappedTransport { inner, queue, tap })
}

#[derive(Debug)]
struct TappedTransport {
    inner: Arc<dyn Transport>,
    queue: &'static str,
    tap: Arc<dyn Tap>,
}

#[async_trait]
impl Transport for TappedTransport {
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

    async fn receiver(&self, queue: &str, lease: Duration) -> Answer<Box<dyn Receiver>> {
        let inner = self.inner.receiver(queue, lease).await?;
        if queue != self.queue {
            return Ok(inner);
        }
        Ok(Box::new(TappedReceiver { inner, tap: self.tap.clone() }))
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

struct TappedReceiver {
    inner: Box<dyn Receiver>,
    tap: Arc<dyn Tap>,
}

#[async_trait]
impl Receiver for TappedReceiver {
    async fn fetch(&self, max: usize) -> Answer<Vec<Delivery>> {
        self.tap.fetch(&*self.inner, max).await
    }

    async fn wait(&self, max: usize, poll: Duration) -> Answer<Vec<Delivery>> {
        self.tap.wait(&*self.inner, max, poll).await
    }

    async fn renew(&self, receipts: &[Receipt]) -> Answer<Vec<Receipt>> {
        self.inner.renew(receipts).await
    }

    async fn settle(&self, batch: &[Settlement]) -> Answer<()> {
        self.tap.settle(&*self.inner, batch).await
    }

    fn set_window(&self, messages: usize) {
        self.inner.set_window(messages);
    }

    async fn close(&self) -> Answer<()> {
        self.inner.close().await
    }
}
