use std::sync::Arc;
use std::time::Duration;

use busway::async_trait;
use busway::transport::{
    Accepted, BrokerError, DeadLetterCursor, Depth, Limits, Outgoing, QueueSpec, Receiver, Setup,
    Transport,
};

use super::prelude::Gate;

type Answer<T> = Result<T, BrokerError>;

/// A broker that takes no message until the gate opens. Each refusal is an arrival at the gate.
#[derive(Debug)]
pub(crate) struct Outage(pub(crate) Arc<dyn Transport>, pub(crate) Gate);

#[async_trait]
impl Transport for Outage {
    async fn send(&self, batch: &[Outgoing]) -> Vec<Answer<Accepted>> {
        if self.1.is_open() {
            return self.0.send(batch).await;
        }
        self.1.arrivals.push(());
        vec![Err(BrokerError::unavailable("the broker is down")); batch.len()]
    }

    fn limits(&self) -> Limits {
        self.0.limits()
    }

    async fn prepare(&self, setup: Setup) -> Answer<()> {
        self.0.prepare(setup).await
    }

    async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Answer<()> {
        self.0.declare(queue, setup).await
    }

    async fn receiver(&self, queue: &str, lease: Duration) -> Answer<Box<dyn Receiver>> {
        self.0.receiver(queue, lease).await
    }

    async fn queues(&self) -> Answer<Vec<QueueSpec>> {
        self.0.queues().await
    }

    async fn depth(&self, queue: &str) -> Answer<Depth> {
        self.0.depth(queue).await
    }

    async fn dead_letters(&self, queue: &str) -> Answer<Box<dyn DeadLetterCursor>> {
        self.0.dead_letters(queue).await
    }

    async fn identity(&self) -> Answer<String> {
        self.0.identity().await
    }
}
