//! Probes for a policy's `delivery-limit`, which deletes a message that is returned too often.

use std::sync::Arc;
use std::time::Duration;

use busway_core::transport::{BrokerError, Setup};
use futures_util::StreamExt;
use lapin::options::BasicRejectOptions;
use lapin::{Channel, Connection};
use tokio::time::timeout;

use super::layout;
use crate::error::{Explain, deleted};
use crate::names;
use crate::publish::Publisher;

const ACTION: &str = "probe for a delivery limit";

const PATIENCE: Duration = Duration::from_secs(4);

/// Whether a message in `queue` is known to outlast being returned so many times.
///
/// It is tried in a queue whose name starts with that of `queue`, so that the same policy applies.
pub(crate) async fn allows_returns(
    connection: &Connection,
    publisher: &Arc<Publisher>,
    queue: &str,
    returns: u32,
) -> bool {
    let probe = names::probe(queue);
    let Ok(channel) = connection.create_channel().await else { return false };
    let outlasts = timeout(PATIENCE, outlasts(&channel, publisher, &probe, returns)).await;
    let remove = async {
        connection.create_channel().await?.queue_delete(probe.into(), Default::default()).await
    };
    // A probe that is left behind expires, and the next one purges it.
    let _ = timeout(PATIENCE / 2, remove).await;
    matches!(outlasts, Ok(Ok(true)))
}

async fn outlasts(
    channel: &Channel,
    publisher: &Arc<Publisher>,
    probe: &str,
    returns: u32,
) -> Result<bool, BrokerError> {
    layout::scratch(probe).ensure(channel, Setup::Create).await?;
    channel.queue_purge(probe.into(), Default::default()).await.could_not(ACTION)?;
    // A returned message goes back to the head, so the second shows only once the first is gone.
    publisher.put(probe, &1).await?;
    publisher.put(probe, &2).await?;
    channel.basic_qos(1, Default::default()).await.could_not(ACTION)?;
    let (options, arguments) = Default::default();
    let consumer = channel.basic_consume(probe.into(), "".into(), options, arguments);
    let mut consumer = consumer.await.could_not(ACTION)?;
    for _ in 0..=returns {
        let delivery = consumer.next().await.ok_or_else(|| deleted(ACTION))?.could_not(ACTION)?;
        if delivery.data != b"1" {
            return Ok(false);
        }
        // Unlike a nack, a reject counts towards the limit on every version.
        let back = BasicRejectOptions { requeue: true };
        channel.basic_reject(delivery.delivery_tag, back).await.could_not(ACTION)?;
    }
    Ok(true)
}
