//! AMQP can neither list queues nor keep a value, so one message in a queue holds both.
//!
//! The queue serves one consumer at a time, so whoever reads the message may also replace it.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use busway_core::envelope::{Envelope, Headers};
use busway_core::transport::{BrokerError, BrokerErrorKind, QueueSpec};
use futures_util::{FutureExt, StreamExt};
use lapin::options::BasicAckOptions;
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::{Channel, Consumer};
use serde::{Deserialize, Serialize};

use super::inspect;
use crate::error::{Explain, deleted};
use crate::message::{Draft, Message};
use crate::names::{PAUSES, REGISTRY};
use crate::publish::{Publication, Publisher};

/// A message pins the queue's log, to which every read adds, so it is renewed after this many.
const READS_BEFORE_RENEWAL: u32 = 1000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Registry {
    /// A count and a time. A writer that dies leaves two messages, and the greater one is valid.
    revision: (u64, i64),
    pub(super) identity: Option<String>,
    /// Each queue's subscriptions.
    pub(super) queues: BTreeMap<String, BTreeSet<String>>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) paused: BTreeSet<String>,
}

impl Registry {
    /// Lets `change` edit the registry, stores it if it then differs, and returns it.
    pub(super) async fn visit(
        channel: Channel,
        publisher: &Publisher,
        change: impl FnOnce(&mut Self),
    ) -> Result<Self, BrokerError> {
        // A queue that another process is still creating rejects messages for a moment.
        (|| Self::seed(&channel, publisher))
            .retry(ConstantBuilder::new().with_delay(Duration::from_millis(50)).with_max_times(60))
            .when(|error| {
                error.kind() == BrokerErrorKind::Unavailable && channel.status().connected()
            })
            .await?;
        let action = format!("use queue '{REGISTRY}'");
        let (queue, tag) = (REGISTRY.into(), "".into());
        let consumer = channel.basic_consume(queue, tag, Default::default(), Default::default());
        let mut consumer = consumer.await.could_not(&action)?;
        let held = take_all(&channel, &mut consumer, &action).await?;

        let found =
            held.iter().filter_map(|(_, it)| serde_json::from_slice::<Self>(it.body()).ok());
        let before = found.max_by_key(|registry| registry.revision).unwrap_or_default();
        let mut registry = before.clone();
        change(&mut registry);
        if registry.paused != before.paused {
            // Before the change, so that none goes unannounced. Readers wait for this visit to end.
            put(publisher, PAUSES, &registry.paused).await?;
        }

        let is_stored = if registry != before {
            registry.store(publisher).await.map(|()| true)?
        } else {
            let is_worn = held.iter().any(|(_, it)| it.times_returned() >= READS_BEFORE_RENEWAL);
            (is_worn || held.len() > 1) && registry.store(publisher).await.is_ok()
        };
        if let Some((last, _)) = held.last().filter(|_| is_stored) {
            channel
                .basic_ack(*last, BasicAckOptions { multiple: true })
                .await
                .could_not(&action)?;
        }
        channel.close(REPLY_SUCCESS, "OK".into()).await.could_not(&action)?;
        Ok(registry)
    }

    /// Sees to it that there is a message to wait for. Any other outranks the one this adds.
    async fn seed(channel: &Channel, publisher: &Publisher) -> Result<(), BrokerError> {
        let counts = inspect(channel, REGISTRY).await?;
        match (counts.message_count(), counts.consumer_count()) {
            (0, 0) => put(publisher, REGISTRY, &Self::default()).await,
            _ => Ok(()),
        }
    }

    async fn store(&mut self, publisher: &Publisher) -> Result<(), BrokerError> {
        self.revision =
            (self.revision.0.saturating_add(1), jiff::Timestamp::now().as_millisecond());
        put(publisher, REGISTRY, &*self).await
    }

    pub(super) fn record(&mut self, queue: &QueueSpec) {
        let events = self.queues.entry(queue.name.clone()).or_default();
        events.extend(queue.subscribe.iter().cloned());
        events.retain(|event| !queue.unsubscribe.contains(event));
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

async fn put(
    publisher: &Publisher,
    queue: &str,
    value: &impl Serialize,
) -> Result<(), BrokerError> {
    let body = serde_json::to_vec(value).map_err(BrokerError::refused)?.into();
    let draft = Draft::new(&Envelope { headers: Headers::new(), body })?;
    let results = publisher.publish(vec![Publication::to_queue(queue, draft)]).await;
    results.into_iter().try_for_each(|result| result.map(drop))
}

/// Waits for this consumer's turn, and takes all that the queue holds.
async fn take_all(
    channel: &Channel,
    consumer: &mut Consumer,
    action: &str,
) -> Result<Vec<(u64, Message)>, BrokerError> {
    let first = consumer.next().await.ok_or_else(|| deleted(action))?;
    // The queue hands over all at once, so the rest is here after a round trip.
    inspect(channel, REGISTRY).await?;
    let rest = iter::from_fn(|| consumer.next().now_or_never().flatten());
    let all = iter::once(first).chain(rest).map(|it| it.map(|it| (it.delivery_tag, it.into())));
    all.collect::<lapin::Result<_>>().could_not(action)
}
