//! Replies go unconfirmed, on a channel of their own, so that none waits for a queue's disk.

use busway_core::transport::{BrokerError, Outgoing};
use futures_util::future::join_all;
use lapin::Channel;

use super::Outlet;
use crate::error::Explain;
use crate::message::Draft;
use crate::names;

impl Outlet {
    /// The inner error is that of the first reply that failed. The others are sent all the same.
    pub(super) async fn reply(
        &self,
        batch: &[Outgoing],
    ) -> Result<Result<(), BrokerError>, BrokerError> {
        self.replies.discard_if(|channel| !channel.status().connected());
        let open = || async { self.connection.create_channel().await.could_not("open a channel") };
        let channel = self.replies.lend(open).await?;
        let frame_bytes = self.connection.configuration().frame_max() as usize;
        let writes: Vec<_> = batch.iter().map(|one| write(&channel, one, frame_bytes)).collect();
        let results = join_all(writes).await;
        channel.keep();
        Ok(results.into_iter().collect())
    }
}

async fn write(channel: &Channel, reply: &Outgoing, frame_bytes: usize) -> Result<(), BrokerError> {
    let (properties, body) = Draft::new(&reply.envelope)?.finish(frame_bytes)?;
    let inbox = names::inbox(reply.destination.queue().unwrap_or_default());
    let (exchange, inbox) = (names::DEFAULT_EXCHANGE.into(), inbox.into());
    let written = channel.basic_publish(exchange, inbox, Default::default(), &body, properties);
    written.await.map(drop).could_not("send a reply")
}
