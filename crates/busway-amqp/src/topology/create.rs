//! Creates queues, and returns only once a crash of the broker can no longer undo that.

use std::time::Duration;

use busway_core::clock::Clock;
use busway_core::transport::{BrokerError, QueueSpec, Setup};
use lapin::types::FieldTable;

use super::part::Part;
use super::{Created, Topology, layout};
use crate::error::{Explain, is_forbidden, short};
use crate::{delay, names};

/// A quiet RabbitMQ saves the name of a new queue by itself within this time.
const SAVED_WITHIN: Duration = Duration::from_millis(1200);

impl Topology {
    pub(super) async fn create_shared(&self) -> Result<(), BrokerError> {
        let mut parts = layout::shared(self.delays);
        parts.extend(layout::sorting());
        // The canaries come last, so without them another process may not have saved its work yet.
        let is_new = !self.has_canaries().await? || !self.has_all(&parts).await?;
        self.create(&parts).await?;
        self.bypass_discard().await?;
        if is_new {
            self.plant_canaries_and_save().await?;
        }
        let address = self.address.clone();
        self.change_registry(|registry| _ = registry.identity.get_or_insert(address)).await?;
        self.created.get_or_init(Created::default);
        Ok(())
    }

    pub(super) async fn create_endpoint(&self, queue: &QueueSpec) -> Result<(), BrokerError> {
        let name = &queue.name;
        // A starting worker asks for the pauses next, so cache them to save a second read.
        let registry = self.registry_with_pauses().await?;
        let earlier = registry.queues.get(name);
        let is_absent = !self.exists(name).await?;

        // Deleting a queue deletes its bindings, so restore the subscriptions on record.
        let lost = earlier.filter(|_| is_absent).into_iter().flatten();
        let events =
            lost.chain(&queue.subscribe).filter(|event| !queue.unsubscribe.contains(event));
        let mut parts = layout::endpoint(name, events);
        parts.extend(layout::command_buffer(name));
        // A queue is registered only once it is saved to disk, so an unregistered one may not be.
        let is_new = earlier.is_none() || !self.has_all(&parts).await?;
        let created = self.create(&parts).await;
        if is_absent || (is_new && created.is_ok()) {
            self.save_new_queues().await?;
        }
        created?;

        for event in &queue.unsubscribe {
            let (key, channel) = (short("event type", event)?, self.connections.channel().await?);
            let (queue, events) = (short("queue name", name)?, names::EVENTS.into());
            (channel.queue_unbind(queue, events, key, FieldTable::default()).await)
                .could_not(format_args!("unsubscribe '{name}' from '{event}'"))?;
        }
        if registry.lacks(queue).is_some()
            || (queue.store.is_some() && queue.store != registry.store)
        {
            self.change_registry(|registry| registry.record(queue)).await?;
        }
        if let Some(created) = self.created.get() {
            created.endpoints.lock().insert(name.clone());
        }
        Ok(())
    }

    /// Creates a buffer queue for delayed events of this type if it can, and returns the header
    /// that such events must carry.
    pub(crate) async fn delayed_event_header(&self, event: &str) -> &'static str {
        let Some(Created { event_buffers, .. }) = self.created.get() else {
            return delay::EVENT_HEADER;
        };
        let mut event_buffers = event_buffers.lock().await;
        if !event_buffers.contains(event) {
            match self.create_missing(&layout::event_buffer(event)).await {
                Err(error) if !is_forbidden(&error) => return delay::EVENT_HEADER,
                // Without a buffer they go straight to their subscribers.
                _ => event_buffers.insert(event.into()),
            };
        }
        delay::BUFFERED_EVENT_HEADER
    }

    pub(super) async fn create_missing(&self, parts: &[Part]) -> Result<(), BrokerError> {
        let is_new = !self.has_all(parts).await?;
        self.create(parts).await?;
        if is_new { self.save_new_queues().await } else { Ok(()) }
    }

    pub(super) async fn create(&self, parts: &[Part]) -> Result<(), BrokerError> {
        let channel = self.connections.channel().await?;
        for part in parts {
            part.ensure(&channel, Setup::Create).await?;
        }
        Ok(())
    }

    /// RabbitMQ keeps the name of its newest quorum queue in a write cache. If the node is killed
    /// then, the queue loses what it has confirmed, and never has a leader again. Creating another
    /// queue writes the cache out.
    pub(super) async fn save_new_queues(&self) -> Result<(), BrokerError> {
        // A name that others use too might exist already, and declaring it would then do nothing.
        let name = names::scratch(Clock::system().new_id());
        let channel = self.connections.channel().await?;
        match layout::scratch(&name).ensure(&channel, Setup::Create).await {
            Ok(()) => {
                let deleted = channel.queue_delete(name.into(), Default::default()).await;
                deleted.map(drop).could_not("delete a scratch queue")
            }
            // The user may create only certain queues, or the virtual host has room for no more.
            Err(error) if is_forbidden(&error) || error.to_string().contains("queue limit") => {
                tokio::time::sleep(SAVED_WITHIN).await;
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    /// Earlier versions send due events to a queue of length zero, and bind it whenever they start.
    /// Under a policy of `reject-publish` it refuses them, which stalls every delay.
    pub(super) async fn bypass_discard(&self) -> Result<(), BrokerError> {
        let channel = self.connections.channel().await?;
        let mut arguments = FieldTable::default();
        arguments.insert(delay::EVENT_HEADER.into(), true.into());
        let bypassed = async {
            let (queue, due) = (names::DISCARD.into(), names::DUE.into());
            channel.queue_unbind(queue, due, "".into(), arguments).await?;
            channel.queue_purge(names::DISCARD.into(), Default::default()).await
        };
        bypassed.await.map(drop).could_not(format_args!("unbind queue '{}'", names::DISCARD))
    }
}
