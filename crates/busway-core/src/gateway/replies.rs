use std::sync::Arc;

use super::coalesce::Batched;
use crate::transport::{BrokerError, Reply, Transport};

pub(super) struct ReplySender(pub(super) Arc<dyn Transport>);

impl Batched for ReplySender {
    type Request = Reply;
    type Reply = ();

    async fn call(&self, batch: &[Reply]) -> Vec<Result<(), BrokerError>> {
        vec![self.0.send_replies(batch).await; batch.len()]
    }

    fn size(reply: &Reply) -> usize {
        reply.envelope.size()
    }
}
