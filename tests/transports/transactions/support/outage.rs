use busway::async_trait;
use busway::transport::{Accepted, BrokerError, Outgoing, Transport};
use busway_test::tap::{Answer, Tap};

use super::prelude::Gate;

/// Has a broker take no message until the gate opens. Each refusal is an arrival at the gate.
#[derive(Debug)]
pub(crate) struct Outage(pub(crate) Gate);

#[async_trait]
impl Tap for Outage {
    async fn send(&self, inner: &dyn Transport, batch: &[Outgoing]) -> Vec<Answer<Accepted>> {
        if self.0.is_open() {
            return inner.send(batch, None).await;
        }
        self.0.arrivals.push(());
        vec![Err(BrokerError::unavailable("the broker is down")); batch.len()]
    }
}
