//! What an operator sees and changes.

use std::time::{Duration, UNIX_EPOCH};

use busway_core::async_trait;
use busway_core::transport::{
    Admin, BrokerError, BrokerErrorKind, DEFAULT_POLL, DeadLetterCursor, Depth, Finding, Peek,
    QueueSpec, Scheduled,
};
use futures_util::StreamExt;
use futures_util::future::join_all;
use serde_json::Value;

use crate::NatsTransport;
use crate::api::number;
use crate::connection::Request;
use crate::consumer::Consumer;
use crate::dead_letters::Cursor;
use crate::names::{self, Stream};
use crate::registry::Registry;

impl NatsTransport {
    /// A server on which no bus has run has no registry, and so no queues.
    async fn registry_or_empty(&self) -> Result<Registry, BrokerError> {
        match self.server.read_registry().await {
            Err(error) if error.kind() == BrokerErrorKind::Missing => Ok(Registry::default()),
            read => Ok(read?.registry.clone()),
        }
    }
}

#[async_trait]
impl Admin<str, QueueSpec> for NatsTransport {
    async fn queues(&self) -> Result<Vec<QueueSpec>, BrokerError> {
        let Registry { queues, store, .. } = self.registry_or_empty().await?;
        let spec =
            |(name, events)| QueueSpec::new(name).subscribing(events).with_store(store.clone());
        Ok(queues.into_iter().map(spec).collect())
    }

    async fn depth(&self, queue: &str) -> Result<Depth, BrokerError> {
        names::check(queue)?;
        let (server, names, stream) = (&self.server, &self.server.names, Stream::Queue(queue));
        // They are counted in the order that a message moves, so one on the move is not missed.
        let delayed = server.count(Stream::Delayed, &names.delayed(queue)).await?;
        let stored = number(&server.stream_info(stream).await?["state"]["messages"]);
        let consumer = Consumer::new(server, stream, Duration::ZERO).info().await?;
        let dead = server.count(Stream::Dead, &names.dead(queue)).await?;

        let consumer = consumer.unwrap_or_default();
        let in_flight = number(&consumer["num_ack_pending"]);
        let next = first_undelivered(&consumer);
        let oldest = server.first_from(stream, &names.queue(queue), next).await?;
        let ready = if oldest.is_some() { stored.saturating_sub(in_flight) } else { 0 };
        let oldest = oldest.filter(|_| ready > 0).and_then(|message| message.time);
        let age = oldest.map(|time| time.elapsed().unwrap_or_default());
        Ok(Depth::new(ready, dead).with_details(in_flight, delayed, age))
    }

    async fn peek(&self, queue: &str, which: Peek<'_>) -> Result<Vec<Scheduled>, BrokerError> {
        names::check(queue)?;
        let (server, stream) = (&self.server, Stream::Queue(queue));
        let consumer = Consumer::new(server, stream, Duration::ZERO).info().await?;
        let (mut next, mut ready) = (first_undelivered(&consumer.unwrap_or_default()), Vec::new());
        while ready.len() < which.max
            && let Some(stored) =
                server.first_from(stream, &server.names.queue(queue), next).await?
        {
            next = stored.sequence + 1;
            ready.push(Scheduled::ready(stored.time.unwrap_or(UNIX_EPOCH), stored.envelope));
        }
        Ok(ready)
    }

    async fn dead_letters(&self, queue: &str) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        names::check(queue)?;
        Ok(Box::new(Cursor::open(&self.server, queue).await?))
    }

    async fn paused(&self, known: Option<&[String]>) -> Result<Vec<String>, BrokerError> {
        let session = self.server.connection.session().await?;
        let mut changes = session.subscribe(self.server.names.pauses()).await?;
        loop {
            let paused = Vec::from_iter(self.registry_or_empty().await?.paused);
            let is_known = |known: &[String]| {
                known.len() == paused.len() && known.iter().all(|name| paused.contains(name))
            };
            if !known.is_some_and(is_known) || session.closed.is_cancelled() {
                return Ok(paused);
            }
            // An announcement is not stored, so look again now and then.
            let change = session.closed.run_until_cancelled(changes.next());
            if let Ok(Some(None)) = tokio::time::timeout(DEFAULT_POLL, change).await {
                return Ok(paused);
            }
        }
    }

    async fn set_paused(&self, queue: &str, paused: bool) -> Result<(), BrokerError> {
        names::check(queue)?;
        let server = &self.server;
        server.stream_info(Stream::Queue(queue)).await?;
        let change = |registry: &mut Registry| match paused {
            true => _ = registry.paused.insert(queue.to_owned()),
            false => _ = registry.paused.remove(queue),
        };
        server.change_registry(change).await?;
        let session = server.connection.session().await?;
        session.tell(Request::new(server.names.pauses(), "")).await?;
        // The caller may be a command that exits next. Without the announcement, workers still poll.
        let _ = session.client.flush().await;
        Ok(())
    }

    async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        let about = self.server.connection.session().await?.client.server_info();
        let mut findings = vec![Finding::Fact(format!(
            "NATS {}, with a `max_payload` of {} bytes",
            about.version, about.max_payload
        ))];
        let queues = self.registry_or_empty().await?.queues;
        let streams = queues.keys().map(|queue| Stream::Queue(queue));
        let streams = Vec::from_iter(streams.chain([Stream::Delayed, Stream::Dead]));
        let infos = join_all(streams.into_iter().map(|it| self.server.stream_info(it))).await;
        for info in infos {
            match info.map_err(BrokerError::from) {
                Ok(info) => findings.extend(risks(&info)),
                Err(error) if error.kind() == BrokerErrorKind::Missing => {}
                Err(error) => return Err(error),
            }
        }
        Ok(findings)
    }
}

fn first_undelivered(consumer: &Value) -> u64 {
    number(&consumer["delivered"]["stream_seq"]) + 1
}

/// The settings of a stream that can lose messages.
fn risks(info: &Value) -> impl Iterator<Item = Finding> {
    let config = &info["config"];
    let is_set = |limit: &str| number(&config[limit]) > 0;
    let drops_old = config["discard"] == "old" && (is_set("max_msgs") || is_set("max_bytes"));
    let drops_by_subject =
        is_set("max_msgs_per_subject") && config["discard_new_per_subject"] != true;
    let is_clustered = info["cluster"]["name"].is_string();
    let checks = [
        (config["storage"] == "memory", "is lost in a restart: create it with file storage"),
        (drops_old, "drops its oldest messages when it is full: set `discard` to `new`"),
        (drops_by_subject, "drops its oldest messages: remove `max_msgs_per_subject`"),
        (is_set("max_age"), "drops messages that wait too long: remove `max_age`"),
        (
            is_clustered && number(&config["num_replicas"]) < 3,
            "cannot outlast the loss of a node: give it three replicas",
        ),
    ];
    let name = config["name"].as_str().unwrap_or_default();
    let found = checks.into_iter().filter(|(applies, _)| *applies);
    found.map(move |(_, risk)| Finding::Risk(format!("the NATS stream `{name}` {risk}")))
}
