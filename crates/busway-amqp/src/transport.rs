use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use busway_core::async_trait;
use busway_core::envelope::Envelope;
use busway_core::transport::{
    Accepted, BrokerError, DeadLetterCursor, Depth, Finding, Inbox, Limits, Outgoing, QueueSpec,
    Receiver, Reply, Setup, Transport,
};
use uuid::Uuid;

use crate::connection::{Connections, Dialer};
use crate::consume::{QueueReceiver, SoleReceiver, Source};
use crate::dead_letters::{self, DeadLetters};
use crate::inbox::ReplyQueue;
use crate::message::Draft;
use crate::publish::{Publication, Publisher};
use crate::topology::Topology;
use crate::{AmqpBuilder, Delays, diagnose, names};

/// RabbitMQ, as a Busway transport.
///
/// ```no_run
/// # use busway_amqp::AmqpTransport;
/// # async fn connect() -> Result<(), Box<dyn std::error::Error>> {
/// let transport = AmqpTransport::connect("amqps://shop:secret@mq1,mq2,mq3/shop").await?;
/// # Ok(())
/// # }
/// ```
pub struct AmqpTransport {
    dialer: Arc<Dialer>,
    connections: Arc<Connections>,
    publisher: Arc<Publisher>,
    topology: Topology,
    delays: Delays,
}

impl AmqpTransport {
    /// Connects to the first host in an `amqp://` or `amqps://` URL that answers.
    pub async fn connect(url: impl Into<String>) -> Result<Self, BrokerError> {
        Self::builder(url).connect().await
    }

    /// Starts from a URL, for setting further options.
    pub fn builder(url: impl Into<String>) -> AmqpBuilder {
        AmqpBuilder::new(url.into())
    }

    pub(crate) async fn open(dialer: Dialer, delays: Delays) -> Result<Self, BrokerError> {
        let dialer = Arc::new(dialer);
        let connections = Arc::new(Connections::new(Arc::clone(&dialer)));
        connections.channel().await?;
        let publisher = Arc::new(Publisher::new(Arc::clone(&dialer)));
        let topology = Topology::new(Arc::clone(&connections), Arc::clone(&publisher));
        Ok(Self { dialer, connections, publisher, topology, delays })
    }
}

#[async_trait]
impl Transport for AmqpTransport {
    fn limits(&self) -> Limits {
        Limits {
            send_batch: 256,
            // Batches share one channel, so a send gains nothing by waiting for the last confirm.
            sends_in_flight: 64,
            max_delay: self.delays.longest(),
            delays_events: true,
            ..Limits::default()
        }
    }

    async fn prepare(&self, setup: Setup) -> Result<(), BrokerError> {
        self.topology.prepare(self.delays, self.dialer.identity(), setup).await
    }

    async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Result<(), BrokerError> {
        self.topology.declare(queue, setup).await?;
        // Not only when it was just created: whoever did that may have ended before moving them.
        if self.topology.has_parked().await? {
            let (dialer, publisher) = (Arc::clone(&self.dialer), Arc::clone(&self.publisher));
            tokio::spawn(dead_letters::unpark(dialer, publisher, queue.name.clone()));
        }
        Ok(())
    }

    fn check(&self, envelope: &Envelope) -> Result<(), BrokerError> {
        Draft::check(envelope)
    }

    async fn send(&self, batch: &[Outgoing]) -> Vec<Result<Accepted, BrokerError>> {
        let now = SystemTime::now();
        let publications = batch.iter().map(|one| Publication::outgoing(one, self.delays, now));
        self.publisher.publish(publications.collect()).await
    }

    async fn receiver(
        &self,
        queue: &str,
        lease: Duration,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        let source = Source::new(queue, self.delays, Arc::clone(&self.publisher))?;
        Ok(Box::new(QueueReceiver::new(source, lease, Arc::clone(&self.connections))))
    }

    async fn sole_receiver(
        &self,
        queue: &str,
        lease: Duration,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        let source = Source::new(queue, self.delays, Arc::clone(&self.publisher))?;
        let channel = self.connections.channel_with_lease(lease).await?;
        Ok(Box::new(SoleReceiver::open(source, channel).await?))
    }

    async fn inbox(&self, address: Uuid) -> Result<Box<dyn Inbox>, BrokerError> {
        Ok(Box::new(ReplyQueue::open(&self.connections.channel().await?, address).await?))
    }

    async fn send_replies(&self, batch: &[Reply]) -> Result<(), BrokerError> {
        self.publisher.reply(batch).await
    }

    async fn queues(&self) -> Result<Vec<QueueSpec>, BrokerError> {
        self.topology.queues().await
    }

    async fn depth(&self, queue: &str) -> Result<Depth, BrokerError> {
        let ready = self.topology.ready(queue).await?;
        let dead = self.topology.ready(&names::dead_letters(queue)).await?;
        Ok(Depth { ready, dead, ..Depth::default() })
    }

    async fn dead_letters(&self, queue: &str) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        Ok(Box::new(DeadLetters::open(&self.dialer, Arc::clone(&self.publisher), queue).await?))
    }

    async fn identity(&self) -> Result<String, BrokerError> {
        self.topology.identity().await
    }

    async fn paused(&self) -> Result<Vec<String>, BrokerError> {
        self.topology.paused().await
    }

    async fn set_paused(&self, queue: &str, paused: bool) -> Result<(), BrokerError> {
        self.topology.set_paused(queue, paused).await
    }

    async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        Ok(diagnose::findings(self.dialer.server().as_ref(), self.delays, self.dialer.hosts()))
    }

    fn system(&self) -> &'static str {
        "rabbitmq"
    }
}

impl fmt::Debug for AmqpTransport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AmqpTransport")
            .field("address", &self.dialer.identity())
            .field("delays", &self.delays)
            .finish_non_exhaustive()
    }
}
