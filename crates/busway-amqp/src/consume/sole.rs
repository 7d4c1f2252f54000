//! A queue's only reader.
//!
//! A quorum queue puts returned messages behind those that were returned earlier. To keep the
//! order, every exclusive receiver has the same prefetch, and so starts by taking all that the last
//! one left. It ends by closing its channel, which returns everything at once: cancelling the
//! consumer would return the deliveries in transit first.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use busway_core::async_trait;
use busway_core::transport::{
    BrokerError, Delivery, Outcome, Receipt, Receiver, Renewal, Runtime, Settlement,
};
use futures_util::FutureExt;
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::{Channel, Consumer};
use tokio_util::task::AbortOnDropHandle;

use super::Source;
use super::session::Session;
use crate::error::{Explain, cause};
use crate::names;
use crate::topology::{inspect, occupy};

const PREFETCH: u16 = 512;

pub(crate) struct SoleReceiver {
    session: Arc<Session>,
    _postponing: AbortOnDropHandle<Infallible>,
    /// Quorum queues have no exclusive consumers, so an exclusive classic queue serves as a lock.
    _lock: Consumer,
}

impl SoleReceiver {
    pub(crate) async fn open(source: Arc<Source>, channel: Channel) -> Result<Self, BrokerError> {
        let queue = source.queue.as_str();
        // Check first, because RabbitMQ logs an error each time that the lock is refused.
        allow_consumers(&channel, queue, 0).await?;
        let lock = occupy(&channel, &names::lock(queue)).await;
        let lock = lock.map_err(|error| taken(queue, &cause(&error)))?;
        allow_consumers(&channel, queue, 0).await?;

        let session = Session::new(Arc::clone(&source), channel);
        let postponer = Arc::clone(&session);
        let postponing = tokio::spawn(async move { postponer.postpone_early().await });
        let receiver =
            Self { session, _postponing: AbortOnDropHandle::new(postponing), _lock: lock };
        receiver.session.consume(PREFETCH).await?;
        allow_consumers(&receiver.session.channel, queue, 1).await?;
        Ok(receiver)
    }
}

/// Fails if the queue has over `most` consumers. A cancelled one counts while it holds messages.
async fn allow_consumers(channel: &Channel, queue: &str, most: u32) -> Result<(), BrokerError> {
    if inspect(channel, queue).await?.consumer_count() > most {
        return Err(taken(queue, "it has another consumer, which must stop first"));
    }
    Ok(())
}

fn taken(queue: &str, cause: &str) -> BrokerError {
    BrokerError::unavailable(format_args!("could not read '{queue}' in order on RabbitMQ: {cause}"))
}

#[async_trait]
impl Receiver for SoleReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        self.session.wait(max, Duration::ZERO).await
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        self.session.wait(max, poll).await
    }

    async fn renew(&self, receipts: &[Receipt], _: Runtime) -> Result<Renewal, BrokerError> {
        Ok(Renewal::except(self.session.lost(receipts)))
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        // A released message stays held, and goes back to its place when the channel closes.
        let ended = batch.iter().filter(|one| !matches!(one.outcome, Outcome::Release));
        let settled = self.session.settle(&Vec::from_iter(ended.cloned())).await;
        self.session.acknowledge(&mut self.session.state(), u64::MAX);
        settled
    }

    async fn close(&self) -> Result<(), BrokerError> {
        if !self.session.is_open() {
            return Ok(());
        }
        self.session.channel.close(REPLY_SUCCESS, "OK".into()).await.could_not("close a channel")
    }
}

impl Drop for SoleReceiver {
    fn drop(&mut self) {
        // The first poll queues the frame, before dropping the consumer could cancel it.
        self.close().now_or_never();
    }
}
