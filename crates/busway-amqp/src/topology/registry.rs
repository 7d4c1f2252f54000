//! AMQP can neither list queues nor keep a value, so a stream records each change.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use busway_core::envelope::{Envelope, Headers};
use busway_core::transport::{BrokerError, QueueSpec};
use futures_util::StreamExt;
use lapin::Channel;
use lapin::types::{AMQPValue, FieldTable};
use serde::{Deserialize, Serialize};

use crate::error::Explain;
use crate::message::Draft;
use crate::names::REGISTRY;
use crate::publish::{Publication, Publisher};

const OFFSET: &str = "x-stream-offset";
const PAGE: u16 = 10_000;

/// A stream does not say that it is empty. This one is so only until its creator's first write.
const FIRST_RECORD_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    /// Only the first counts.
    Identity(String),
    Queue {
        name: String,
        subscribe: Vec<String>,
        unsubscribe: Vec<String>,
    },
}

impl Record {
    pub(super) async fn append(&self, publisher: &Publisher) -> Result<(), BrokerError> {
        let body = serde_json::to_vec(self).map_err(BrokerError::refused)?.into();
        let draft = Draft::new(&Envelope { headers: Headers::new(), body })?;
        let results = publisher.publish(vec![Publication::to_queue(REGISTRY, draft)]).await;
        results.into_iter().try_for_each(|result| result.map(drop))
    }

    /// The error for a bus that needs this change and may not make it.
    pub(super) fn is_missing(&self) -> BrokerError {
        let change = serde_json::to_string(self).unwrap_or_default();
        BrokerError::missing(format_args!(
            "RabbitMQ has not been set up with {change}: start once with the right to create things"
        ))
    }
}

#[derive(Default)]
pub(super) struct Registry {
    pub(super) identity: Option<String>,
    /// Each queue's subscriptions.
    pub(super) queues: BTreeMap<String, BTreeSet<String>>,
}

impl Registry {
    pub(super) async fn read(channel: &Channel) -> Result<Self, BrokerError> {
        Self::read_pages(channel).await.could_not(format_args!("read stream '{REGISTRY}'"))
    }

    async fn read_pages(channel: &Channel) -> lapin::Result<Self> {
        let mut registry = Self::default();
        let mut start = AMQPValue::LongString("first".into());
        channel.basic_qos(PAGE, Default::default()).await?;
        loop {
            let mut arguments = FieldTable::default();
            arguments.insert(OFFSET.into(), start);
            let mut consumer = channel
                .basic_consume(REGISTRY.into(), "".into(), Default::default(), arguments)
                .await?;
            // The broker sends a page in one go, so it is whole when the cancel is answered.
            let first = tokio::time::timeout(FIRST_RECORD_PATIENCE, consumer.next()).await;
            channel.basic_cancel(consumer.tag(), Default::default()).await?;
            let page: Vec<_> =
                futures_util::stream::iter(first.ok().flatten()).chain(consumer).collect().await;
            let page = page.into_iter().collect::<lapin::Result<Vec<_>>>()?;

            for record in page.iter().filter_map(|entry| serde_json::from_slice(&entry.data).ok()) {
                registry.apply(record);
            }
            let last_of_full_page = page.last().filter(|_| page.len() >= PAGE.into());
            match last_of_full_page
                .and_then(|last| last.properties.headers().as_ref()?.inner().get(OFFSET))
            {
                Some(offset) => start = offset.clone(),
                None => return Ok(registry),
            }
        }
    }

    fn apply(&mut self, record: Record) {
        match record {
            Record::Identity(identity) => _ = self.identity.get_or_insert(identity),
            Record::Queue { name, subscribe, unsubscribe } => {
                let events = self.queues.entry(name).or_default();
                events.extend(subscribe);
                events.retain(|event| !unsubscribe.contains(event));
            }
        }
    }

    /// What declaring `queue` changes, if anything.
    pub(super) fn change_for(&self, queue: &QueueSpec) -> Option<Record> {
        let known = self.queues.get(&queue.name);
        let has = |event: &&String| known.is_some_and(|events| events.contains(*event));
        let subscribe: Vec<_> =
            queue.subscribe.iter().filter(|event| !has(event)).cloned().collect();
        let unsubscribe: Vec<_> = queue.unsubscribe.iter().filter(has).cloned().collect();
        (known.is_none() || !subscribe.is_empty() || !unsubscribe.is_empty())
            .then(|| Record::Queue { name: queue.name.clone(), subscribe, unsubscribe })
    }
}
