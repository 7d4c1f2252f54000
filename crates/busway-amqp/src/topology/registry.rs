//! AMQP can neither list queues nor store a value, so one message in a queue does both jobs.
//!
//! The queue serves one consumer at a time, so whoever reads the message may also replace it.
//! Every reader does, because a policy's `delivery-limit` deletes a message that is returned often.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use busway_core::transport::{BrokerError, BrokerErrorKind, QueueSpec};
use futures_util::{FutureExt, StreamExt};
use lapin::options::BasicAckOptions;
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::{Channel, Consumer};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::{inspect, looks_empty};
use crate::error::{Explain, deleted, is_forbidden};
use crate::message::Message;
use crate::names::{PAUSES, REGISTRY};
use crate::publish::Publisher;

/// How long a reader waits for its turn before it checks that the message still exists.
const TURN: Duration = Duration::from_secs(2);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Registry {
    /// A count and a time. A writer that dies leaves two messages, and the greater one is valid.
    revision: (u64, i64),
    pub(super) identity: Option<String>,
    /// Each queue's subscriptions.
    pub(super) queues: BTreeMap<String, BTreeSet<String>>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) paused: BTreeSet<String>,
    /// Where the workers' store is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) store: Option<String>,
}

/// The registry as this process last saw it, from which a lost one is restored.
#[derive(Default)]
pub(super) struct Memory {
    latest: Registry,
    /// Whether this process is a worker, which hears of every pause. Others' lists may be stale.
    pub(super) follows_pauses: bool,
}

impl Memory {
    fn restore(&self, found: &mut Registry) {
        let Registry { revision, identity, queues, paused, store } = &self.latest;
        if found.revision.0 >= revision.0 {
            return;
        }
        tracing::warn!(
            "queue '{REGISTRY}' on RabbitMQ has lost the list of endpoints, which is restored: keep \
             any policy with `message-ttl` or `expires` off Busway's queues"
        );
        found.revision = *revision;
        found.identity = identity.clone().or(found.identity.take());
        found.store = found.store.take().or(store.clone());
        for (queue, events) in queues {
            found.queues.entry(queue.clone()).or_default().extend(events.iter().cloned());
        }
        if self.follows_pauses {
            found.paused.extend(paused.iter().cloned());
        }
    }
}

impl Registry {
    /// Lets `change` edit the registry, stores it if it then differs, and returns it.
    pub(super) async fn visit(
        channel: Channel,
        publisher: &Arc<Publisher>,
        memory: &Mutex<Memory>,
        change: impl FnOnce(&mut Self),
    ) -> Result<Self, BrokerError> {
        // A queue that another process is still creating rejects messages for a moment.
        (|| Self::seed(&channel, publisher))
            .retry(ConstantBuilder::new().with_delay(Duration::from_millis(50)).with_max_times(60))
            .when(|error| {
                error.kind() == BrokerErrorKind::Unavailable
                    && !is_forbidden(error)
                    && channel.status().connected()
            })
            .await?;
        let action = format!("use queue '{REGISTRY}'");
        let (queue, tag) = (REGISTRY.into(), "".into());
        let consumer = channel.basic_consume(queue, tag, Default::default(), Default::default());
        let mut consumer = consumer.await.could_not(&action)?;
        let held = take_all(&channel, &mut consumer, publisher, &action).await?;

        let found =
            held.iter().filter_map(|(_, it)| serde_json::from_slice::<Self>(it.body()).ok());
        let before = found.max_by_key(|registry| registry.revision).unwrap_or_default();
        let mut registry = before.clone();
        memory.lock().restore(&mut registry);
        change(&mut registry);
        if registry.paused != before.paused {
            // Before the change, so that none goes unannounced. Readers wait for this visit to end.
            publisher.put(PAUSES, &registry.paused).await?;
        }

        let is_stored = if registry != before {
            registry.store(publisher).await.map(|()| true)?
        } else {
            // Reading must also work under an alarm, and for a user who may not publish.
            publisher.put(REGISTRY, &registry).await.is_ok()
        };
        memory.lock().latest = registry.clone();
        if let Some((last, _)) = held.last().filter(|_| is_stored) {
            channel
                .basic_ack(*last, BasicAckOptions { multiple: true })
                .await
                .could_not(&action)?;
        }
        channel.close(REPLY_SUCCESS, "OK".into()).await.could_not(&action)?;
        Ok(registry)
    }

    /// Adds an empty registry if the queue has none. Any real one has a higher revision.
    async fn seed(channel: &Channel, publisher: &Arc<Publisher>) -> Result<(), BrokerError> {
        if looks_empty(&inspect(channel, REGISTRY).await?) {
            publisher.put(REGISTRY, &Self::default()).await?;
        }
        Ok(())
    }

    async fn store(&mut self, publisher: &Arc<Publisher>) -> Result<(), BrokerError> {
        self.revision =
            (self.revision.0.saturating_add(1), jiff::Timestamp::now().as_millisecond());
        publisher.put(REGISTRY, &*self).await
    }

    pub(super) fn record(&mut self, queue: &QueueSpec) {
        let events = self.queues.entry(queue.name.clone()).or_default();
        events.extend(queue.subscribe.iter().cloned());
        events.retain(|event| !queue.unsubscribe.contains(event));
        self.store = queue.store.clone().or(self.store.take());
    }

    /// The first thing that `queue` asks for and that is not on record.
    pub(super) fn lacks(&self, queue: &QueueSpec) -> Option<String> {
        let name = &queue.name;
        let Some(events) = self.queues.get(name) else { return Some(format!("queue '{name}'")) };
        let unbound = queue.subscribe.iter().find(|event| !events.contains(*event));
        let still_bound = queue.unsubscribe.iter().find(|event| events.contains(*event));
        (unbound.map(|event| format!("the subscription of '{name}' to '{event}'"))).or(still_bound
            .map(|event| format!("the end of the subscription of '{name}' to '{event}'")))
    }
}

/// Waits for this consumer's turn, and takes all that the queue holds.
async fn take_all(
    channel: &Channel,
    consumer: &mut Consumer,
    publisher: &Arc<Publisher>,
    action: &str,
) -> Result<Vec<(u64, Message)>, BrokerError> {
    let first = loop {
        if let Ok(first) = timeout(TURN, consumer.next()).await {
            break first.ok_or_else(|| deleted(action))?;
        }
        // The message can expire, or be dropped as another reader returns it.
        let counts = inspect(channel, REGISTRY).await?;
        if (counts.message_count(), counts.consumer_count()) == (0, 1) {
            publisher.put(REGISTRY, &Registry::default()).await?;
        }
    };
    // The queue hands over all at once, so the rest is here after a round trip.
    inspect(channel, REGISTRY).await?;
    let rest = iter::from_fn(|| consumer.next().now_or_never().flatten());
    let all = iter::once(first).chain(rest).map(|it| it.map(|it| (it.delivery_tag, it.into())));
    all.collect::<lapin::Result<_>>().could_not(action)
}
