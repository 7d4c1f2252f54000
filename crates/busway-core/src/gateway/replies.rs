use std::sync::Arc;

use super::coalesce::Batched;
use crate::transport::{Accepted, BrokerError, Outgoing, Transport};

/// Sends replies in their own batches, so that none waits for a queue's write to disk.
pub(super) struct ReplySender(pub(super) Arc<dyn Transport>);

impl Batched for ReplySender {
    type Request = Outgoing;
    type Reply = Accepted;

    async fn call(&self, batch: &[Outgoing]) -> Vec<Result<Accepted, BrokerError>> {
        self.0.send(batch, None).await
    }

    fn size(reply: &Outgoing) -> usize {
        reply.envelope.size()
    }
}
