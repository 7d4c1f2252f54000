use std::sync::Arc;

use busway::transport::{
    Accepted, Admin, BrokerError, Capabilities, Connection, DeadLetterCursor, Depth, Identity,
    Outgoing, QueueSpec, Receiver, ReceiverOptions, Setup, Transport,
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
        let Outgoing { destination, due, envelope, .. } = outgoing;
        let queues = match destination.queue() {
            Some(queue) => tables.require(queue).map(|_| vec![queue.to_string()])?,
            None => {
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
    // ANCHOR: capabilities
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::new("table");
        capabilities.clock = self.clock.clone();
        capabilities
    }

    async fn prepare(&self, _: Setup) -> Result<Identity, BrokerError> {
        Ok(Identity::new(Ok(self.identity.clone())))
    }
    // ANCHOR_END: capabilities

    // ANCHOR: declare
    async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Result<(), BrokerError> {
        let QueueSpec { name, subscribe, unsubscribe, .. } = queue;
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
    async fn send(
        &self,
        batch: &[Outgoing],
        _: Option<&mut Connection>,
    ) -> Vec<Result<Accepted, BrokerError>> {
        self.database.write(|tables| batch.iter().map(|one| self.insert(tables, one)).collect())
    }
    // ANCHOR_END: send

    async fn receiver(
        &self,
        queue: &str,
        ReceiverOptions { lease, .. }: ReceiverOptions,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        self.database.read().require(queue)?;
        Ok(Box::new(TableReceiver { database: self.database.clone(), queue: queue.into(), lease }))
    }
}

#[async_trait]
impl Admin<str, QueueSpec> for TableTransport {
    async fn queues(&self) -> Result<Vec<QueueSpec>, BrokerError> {
        let queues = self.database.read().queues.clone().into_iter();
        Ok(Vec::from_iter(queues.map(|(name, events)| QueueSpec::new(name).subscribing(events))))
    }

    async fn depth(&self, queue: &str) -> Result<Depth, BrokerError> {
        let (tables, now) = (self.database.read(), Instant::now());
        tables.require(queue)?;
        let (ready, others): (Vec<&Row>, _) =
            tables.select(queue).map(|(_, row)| row).partition(|row| row.available_at() <= now);
        let dead = tables.select(&dead_letter_queue(queue)).count() as u64;
        let held = others.iter().filter(|row| row.lease.is_some()).count() as u64;
        let oldest = ready.iter().map(|row| now - row.due).max();
        Ok(Depth::new(ready.len() as u64, dead).with_details(
            held,
            others.len() as u64 - held,
            oldest,
        ))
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
}
