//! Finds the queues that have no leader. Their counts are zero, like those of an empty queue, so
//! it takes a request that only a leader can answer.

use std::time::Duration;

use busway_core::transport::{BrokerError, BrokerErrorKind};
use futures_util::{StreamExt, stream};
use lapin::Connection;
use tokio::time::timeout;

use super::part::Part;
use super::{Topology, inspect, layout, looks_empty};
use crate::connection::{Dialer, HEARTBEAT};
use crate::error::{Explain, is_forbidden};
use crate::names::REGISTRY;

/// The registry, a first look and a second one each get this long.
const PATIENCE: Duration = Duration::from_millis(2500);

const AT_ONCE: usize = 256;

impl Topology {
    pub(crate) async fn leaderless(&self, dialer: &Dialer) -> Result<Vec<String>, BrokerError> {
        let mut parts = layout::shared(self.delays);
        parts.extend(layout::sorting().into_iter().chain(layout::canaries()));
        let registry = timeout(PATIENCE, self.registry()).await.ok().and_then(Result::ok);
        for (endpoint, events) in registry.iter().flat_map(|registry| &registry.queues) {
            parts.extend(layout::endpoint(endpoint, [].iter()));
            parts.extend(layout::command_buffer(endpoint));
            parts.extend(events.iter().flat_map(|event| layout::event_buffer(event)));
        }
        let mut queues =
            Vec::from_iter(parts.iter().filter_map(Part::queue_name).map(String::from));
        queues.sort();
        queues.dedup();

        // Asking a leaderless queue can break the connection, so a failure is retried on its own.
        let shared = &dialer.dial("diagnosis", HEARTBEAT).await?;
        let look = |queue: String| async move {
            if answers(shared, &queue).await {
                return None;
            }
            let own = dialer.dial("diagnosis", HEARTBEAT).await.ok()?;
            (!answers(&own, &queue).await).then_some(queue)
        };
        let found: Vec<_> = stream::iter(queues).map(look).buffered(AT_ONCE).collect().await;
        Ok(found.into_iter().flatten().collect())
    }
}

async fn answers(connection: &Connection, queue: &str) -> bool {
    let ask = async {
        let channel = connection.create_channel().await.could_not("open a channel")?;
        // One that has messages or consumers is alive, and must not be disturbed.
        if !looks_empty(&inspect(&channel, queue).await?) {
            return Ok(());
        }
        let asked = if queue == REGISTRY {
            // A queue with a single active consumer refuses a get.
            let (options, arguments) = Default::default();
            channel.basic_consume(queue.into(), "".into(), options, arguments).await.map(drop)
        } else {
            channel.basic_get(queue.into(), Default::default()).await.map(drop)
        };
        asked.could_not("ask a queue")
    };
    match timeout(PATIENCE, ask).await {
        Ok(Ok(())) => true,
        Ok(Err(error)) => error.kind() == BrokerErrorKind::Missing || is_forbidden(&error),
        Err(_) => false,
    }
}
