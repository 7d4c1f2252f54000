//! Creates and finds what Busway keeps in a virtual host.

mod canaries;
mod create;
mod layout;
mod leaders;
mod part;
mod pauses;
mod probes;
mod registry;
mod upkeep;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use busway_core::transport::{BrokerError, BrokerErrorKind, QueueSpec, Setup};
use parking_lot::Mutex;

use crate::connection::Connections;
use crate::error::is_forbidden;
use crate::publish::Publisher;
use crate::{Delays, names};
use part::Part;
use pauses::Pauses;
use registry::{Memory, Registry};

pub(crate) use part::{inspect, occupy};
pub(crate) use probes::allows_returns;

pub(crate) struct Topology {
    connections: Arc<Connections>,
    publisher: Arc<Publisher>,
    delays: Delays,
    /// The identity to record if the virtual host has none yet.
    address: String,
    pauses: Mutex<Option<Pauses>>,
    memory: Mutex<Memory>,
    /// Set once this process has shown that it may create things.
    created: OnceLock<Created>,
}

/// What this process has created, beside what all queues share.
#[derive(Default)]
struct Created {
    endpoints: Mutex<BTreeSet<String>>,
    /// Locked while one is created, so that other sends wait for it in their order.
    event_buffers: tokio::sync::Mutex<BTreeSet<String>>,
}

impl Topology {
    pub(crate) fn new(
        connections: Arc<Connections>,
        publisher: Arc<Publisher>,
        delays: Delays,
        address: String,
    ) -> Self {
        let (pauses, memory, created) = Default::default();
        Self { connections, publisher, delays, address, pauses, memory, created }
    }

    /// Creates or finds the shared parts. A user who may not create them can use existing ones.
    pub(crate) async fn prepare(&self, setup: Setup) -> Result<(), BrokerError> {
        let parts = layout::shared(self.delays);
        if setup == Setup::Verify {
            return self.find(&parts).await;
        }
        match self.create_shared().await {
            Err(refusal) if is_forbidden(&refusal) => self.find(&parts).await.map_err(|_| refusal),
            created => created,
        }
    }

    pub(crate) async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Result<(), BrokerError> {
        if setup == Setup::Verify {
            return self.find_endpoint(queue).await;
        }
        match self.create_endpoint(queue).await {
            Err(refusal) if is_forbidden(&refusal) => {
                self.find_endpoint(queue).await.map_err(|_| refusal)
            }
            created => created,
        }
    }

    async fn find_endpoint(&self, queue: &QueueSpec) -> Result<(), BrokerError> {
        self.find(&layout::endpoint(&queue.name, [].iter())).await?;
        // That is all that a sender needs, and it may have no right to read the registry.
        if queue.subscribe.is_empty() && queue.unsubscribe.is_empty() {
            return Ok(());
        }
        let lacking = self.registry_with_pauses().await?.lacks(queue);
        lacking.map_or(Ok(()), |what| Err(not_set_up(&what)))
    }

    /// Fails with the first part that is missing. RabbitMQ 4.3 hides what a user has no right on,
    /// and such a part is taken to exist.
    async fn find(&self, parts: &[Part]) -> Result<(), BrokerError> {
        let mut channel = self.connections.channel().await?;
        for part in parts {
            match part.ensure(&channel, Setup::Verify).await {
                Err(error) if is_forbidden(&error) => channel = self.connections.channel().await?,
                found => found?,
            }
        }
        Ok(())
    }

    async fn has_all(&self, parts: &[Part]) -> Result<bool, BrokerError> {
        Ok(if_exists(self.find(parts).await)?.is_some())
    }

    async fn exists(&self, queue: &str) -> Result<bool, BrokerError> {
        self.has_all(&[Part::queue(queue)]).await
    }

    /// Whether this process should move what was parked for a queue that it has just declared.
    pub(crate) async fn has_parked(&self) -> bool {
        self.ready(names::PARKED).await.is_ok_and(|ready| ready > 0)
    }

    pub(crate) async fn queues(&self) -> Result<Vec<QueueSpec>, BrokerError> {
        let mut queues = Vec::new();
        if !self.exists(names::REGISTRY).await? {
            return Ok(queues);
        }
        let registry = self.registry().await?;
        for (name, events) in registry.queues {
            if self.exists(&name).await? {
                queues.push(
                    QueueSpec::new(name).subscribing(events).with_store(registry.store.clone()),
                );
            }
        }
        Ok(queues)
    }

    pub(crate) async fn identity(&self) -> Result<String, BrokerError> {
        self.registry().await?.identity.ok_or_else(|| not_set_up("its identity"))
    }

    /// How many messages wait in a queue.
    pub(crate) async fn ready(&self, queue: &str) -> Result<u64, BrokerError> {
        Ok(self.counts(queue).await?.message_count().into())
    }

    async fn counts(&self, queue: &str) -> Result<lapin::Queue, BrokerError> {
        inspect(&self.connections.channel().await?, queue).await
    }

    async fn registry(&self) -> Result<Registry, BrokerError> {
        self.change_registry(|_| {}).await
    }

    async fn change_registry(
        &self,
        change: impl FnOnce(&mut Registry),
    ) -> Result<Registry, BrokerError> {
        let channel = self.connections.channel().await?;
        Registry::visit(channel, &self.publisher, &self.memory, change).await
    }
}

fn if_exists<T>(found: Result<T, BrokerError>) -> Result<Option<T>, BrokerError> {
    match found {
        Err(error) if error.kind() == BrokerErrorKind::Missing => Ok(None),
        found => found.map(Some),
    }
}

/// Whether a queue reports no messages and no consumers, as a slow or leaderless one also does.
fn looks_empty(counts: &lapin::Queue) -> bool {
    counts.message_count() == 0 && counts.consumer_count() == 0
}

fn not_set_up(what: &str) -> BrokerError {
    BrokerError::missing(format_args!(
        "RabbitMQ has no record of {what}: start once with the right to create things"
    ))
}
