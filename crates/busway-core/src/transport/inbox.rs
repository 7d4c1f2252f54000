use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::{BoxStream, Stream, StreamExt};
use tokio::sync::Mutex;

use crate::backend::{BrokerError, Delivery, Receipt, Receiver, Renewal, Runtime, Settlement};
use crate::envelope::Envelope;

type Replies = Result<Vec<Envelope>, BrokerError>;

/// Makes the receiver of an [inbox](super::Access::Inbox) out of a stream of its replies, which
/// need no lease and no settling. A wait that runs out leaves the stream as it is.
pub fn inbox(replies: impl Stream<Item = Replies> + Send + 'static) -> Box<dyn Receiver> {
    Box::new(Inbox(Mutex::new(replies.fuse().boxed())))
}

struct Inbox(Mutex<BoxStream<'static, Replies>>);

#[async_trait]
impl Receiver for Inbox {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        self.wait(max, Duration::ZERO).await
    }

    async fn wait(&self, _: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        let Ok(next) = tokio::time::timeout(poll, self.0.lock().await.next()).await else {
            return Ok(Vec::new());
        };
        let replies = next.ok_or_else(|| BrokerError::unavailable("the inbox is gone"))??;
        Ok(replies.into_iter().map(|reply| Delivery::new(reply, Receipt::new(0, 0), 0)).collect())
    }

    async fn renew(&self, _: &[Receipt], _: Runtime) -> Result<Renewal, BrokerError> {
        Ok(Renewal::default())
    }

    async fn settle(&self, _: &[Settlement]) -> Result<(), BrokerError> {
        Ok(())
    }
}
