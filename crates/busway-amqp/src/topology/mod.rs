//! Creates and finds what Busway keeps in a virtual host.

mod layout;
mod part;
mod pauses;
mod registry;

use std::sync::Arc;

use busway_core::transport::{BrokerError, BrokerErrorKind, QueueSpec, Setup};
use lapin::types::FieldTable;
use parking_lot::Mutex;

use crate::connection::Connections;
use crate::error::{Explain, short};
use crate::publish::Publisher;
use crate::{Delays, names};
use pauses::Pauses;
use registry::Registry;

pub(crate) use part::{inspect, occupy};

pub(crate) struct Topology {
    connections: Arc<Connections>,
    publisher: Arc<Publisher>,
    pauses: Mutex<Option<Pauses>>,
}

impl Topology {
    pub(crate) fn new(connections: Arc<Connections>, publisher: Arc<Publisher>) -> Self {
        Self { connections, publisher, pauses: Mutex::default() }
    }

    pub(crate) async fn prepare(
        &self,
        delays: Delays,
        identity: String,
        setup: Setup,
    ) -> Result<(), BrokerError> {
        let channel = self.connections.channel().await?;
        for part in layout::shared(delays) {
            part.ensure(&channel, setup).await?;
        }
        if setup == Setup::Create {
            self.change_registry(|registry| _ = registry.identity.get_or_insert(identity)).await?;
        }
        Ok(())
    }

    pub(crate) async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Result<(), BrokerError> {
        // A starting worker asks for the pauses next, and need not queue for the registry again.
        let registry = self.registry_after(self.ready_if_exists(names::PAUSES).await?).await?;
        let earlier = registry.queues.get(&queue.name);
        let was_deleted = earlier.is_some() && !self.exists(&queue.name).await?;
        let channel = self.connections.channel().await?;

        // A queue's bindings go with it, but a subscription ends only when it is asked to.
        let lost = earlier.filter(|_| was_deleted).into_iter().flatten();
        let events =
            lost.chain(&queue.subscribe).filter(|event| !queue.unsubscribe.contains(event));
        for part in layout::endpoint(&queue.name, events) {
            part.ensure(&channel, setup).await?;
        }
        let lacking = registry.lacks(queue);
        if setup == Setup::Verify {
            return lacking.map_or(Ok(()), |what| Err(not_set_up(&what)));
        }
        for event in &queue.unsubscribe {
            let (name, key) = (short("queue name", &queue.name)?, short("event type", event)?);
            (channel.queue_unbind(name, names::EVENTS.into(), key, FieldTable::default()).await)
                .could_not(format_args!("unsubscribe '{}' from '{event}'", queue.name))?;
        }
        if lacking.is_some() {
            self.change_registry(|registry| registry.record(queue)).await?;
        }
        Ok(())
    }

    pub(crate) async fn has_parked(&self) -> Result<bool, BrokerError> {
        Ok(self.ready_if_exists(names::PARKED).await?.is_some_and(|ready| ready > 0))
    }

    pub(crate) async fn queues(&self) -> Result<Vec<QueueSpec>, BrokerError> {
        let mut queues = Vec::new();
        if !self.exists(names::REGISTRY).await? {
            return Ok(queues);
        }
        for (name, events) in self.registry().await?.queues {
            if self.exists(&name).await? {
                queues
                    .push(QueueSpec { subscribe: Vec::from_iter(events), ..QueueSpec::new(name) });
            }
        }
        Ok(queues)
    }

    pub(crate) async fn identity(&self) -> Result<String, BrokerError> {
        self.registry().await?.identity.ok_or_else(|| not_set_up("its identity"))
    }

    /// How many messages wait in a queue.
    pub(crate) async fn ready(&self, queue: &str) -> Result<u64, BrokerError> {
        Ok(inspect(&self.connections.channel().await?, queue).await?.message_count().into())
    }

    async fn ready_if_exists(&self, queue: &str) -> Result<Option<u64>, BrokerError> {
        match self.ready(queue).await {
            Err(error) if error.kind() == BrokerErrorKind::Missing => Ok(None),
            found => found.map(Some),
        }
    }

    async fn exists(&self, queue: &str) -> Result<bool, BrokerError> {
        Ok(self.ready_if_exists(queue).await?.is_some())
    }

    async fn registry(&self) -> Result<Registry, BrokerError> {
        self.change_registry(|_| {}).await
    }

    async fn change_registry(
        &self,
        change: impl FnOnce(&mut Registry),
    ) -> Result<Registry, BrokerError> {
        Registry::visit(self.connections.channel().await?, &self.publisher, change).await
    }
}

fn not_set_up(what: &str) -> BrokerError {
    BrokerError::missing(format_args!(
        "RabbitMQ has no record of {what}: start once with the right to create things"
    ))
}
