use std::sync::Arc;
use std::time::Duration;

use busway::transport::{
    Accepted, BrokerError, DeadLetterCursor, Depth, Destination, Limits, Outgoing, QueueSpec,
    Receiver, Setup, Transport,
};
use busway::{Clock, async_trait};
use tokio::time::Instant;

use crate::database::{Database, Row, Tables, dead_letter_queue};
use crate::receiver::{TableCursor, TableReceiver};

#[derive(Clone, Debug)]
pub(crate) struct TableTransport {
    pub(crate) database: Arc<Database>,
    identity: String,
    clock: Clock,
}

impl TableTransport {
    pub(crate) fn new() -> Self {
        let clock = Clock::tokio();
        Self { database: Arc::default(), identity: format!("table:{}", clock.new_id()), clock }
    }

    // ANCHOR: insert
    fn insert(&self, tables: &mut Tables, outgoing: &Outgoing) -> Result<Accepted, BrokerError> {
        let Outgoing { destination, due, envelope } = outgoing;
        let queues = match destination {
            Destination::Queue(queue) => tables.require(queue).map(|_| vec![queue.to_string()])?,
            Destination::Subscribers => {
                let event = envelope.message_type().unwrap_or_default();
                let subscribers = tables.queues.iter().filter(|(_, events)| events.contains(event));
                subscribers.map(|(queue, _)| queue.clone()).collect()
            }
        };
        for queue in &queues {
            tables.insert(queue, due.delay(self.clock.now()), envelope.clone());
        }
        Ok(if queues.is_empty() { Accepted::NoSubscriber } else { Accepted::Stored })
    }
    // ANCHOR_END: insert
}

#[async_trait]
impl Transport for TableTransport {
    fn limits(&self) -> Limits {
        Limits::default()
    }

    async fn prepare(&self, _: Setup) -> Result<(), BrokerError> {
        Ok(())
    }

    // ANCHOR: declare
    async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Result<(), BrokerError> {
        let QueueSpec { name, subscribe, unsubscribe } = queue;
        self.database.write(|tables| {
            if setup == Setup::Create {
                let events = tables.queues.entry(name.clone()).or_default();
                events.extend(subscribe.iter().cloned());
                events.retain(|event| !unsubscribe.contains(event));
                return Ok(());
            }
            let events = tables.require(name)?;
            subscribe.iter().find(|event| !events.contains(*event)).map_or(Ok(()), |event| {
                Err(BrokerError::missing(format!("`{name}` does not subscribe to `{event}`")))
            })
        })
    }
    // ANCHOR_END: declare

    // ANCHOR: send
    async fn send(&self, batch: &[Outgoing]) -> Vec<Result<Accepted, BrokerError>> {
        self.database.write(|tables| batch.iter().map(|one| self.insert(tables, one)).collect())
    }
    // ANCHOR_END: send

    async fn receiver(
        &self,
        queue: &str,
        lease: Duration,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        self.database.read().require(queue)?;
        Ok(Box::new(TableReceiver { database: self.database.clone(), queue: queue.into(), lease }))
    }

    async fn queues(&self) -> Result<Vec<QueueSpec>, BrokerError> {
        let queues = self.database.read().queues.clone().into_iter();
        Ok(Vec::from_iter(queues.map(|(name, events)| QueueSpec {
            subscribe: Vec::from_iter(events),
            ..QueueSpec::new(name)
        })))
    }

    async fn depth(&self, queue: &str) -> Result<Depth, BrokerError> {
        let (tables, now) = (self.database.read(), Instant::now());
        tables.require(queue)?;
        let (ready, others): (Vec<&Row>, _) =
            tables.select(queue).map(|(_, row)| row).partition(|row| row.available_at() <= now);
        Ok(Depth {
            ready: ready.len() as u64,
            in_flight: Some(others.iter().filter(|row| row.lease.is_some()).count() as u64),
            delayed: Some(others.iter().filter(|row| row.lease.is_none()).count() as u64),
            dead: tables.select(&dead_letter_queue(queue)).count() as u64,
            oldest_ready: ready.iter().map(|row| now - row.due).max(),
        })
    }

    // ANCHOR: dead_letters
    async fn dead_letters(&self, queue: &str) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        let tables = self.database.read();
        tables.require(queue)?;
        let ids = Vec::from_iter(tables.select(&dead_letter_queue(queue)).map(|(&id, _)| id));
        let database = self.database.clone();
        Ok(Box::new(TableCursor { database, queue: queue.into(), unseen: ids.into_iter() }))
    }
    // ANCHOR_END: dead_letters

    async fn identity(&self) -> Result<String, BrokerError> {
        Ok(self.identity.clone())
    }

    fn clock(&self) -> Clock {
        self.clock.clone()
    }
}
