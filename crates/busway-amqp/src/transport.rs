use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use busway_core::async_trait;
use busway_core::envelope::Envelope;
use busway_core::transport::{
    Accepted, Access, Admin, BrokerError, Capabilities, Connection, DeadLetterCursor, Depth,
    Destination, Finding, Identity, Outgoing, Peek, QueueSpec, Receiver, ReceiverOptions,
    Scheduled, Setup, Transport,
};
use futures_util::FutureExt;

use crate::connection::{Connections, Dialer};
use crate::consume::{QueueReceiver, SoleReceiver, Source};
use crate::dead_letters::{self, DeadLetters};
use crate::message::Draft;
use crate::publish::{Congestion, Publication, Publisher};
use crate::topology::Topology;
use crate::{AmqpBuilder, Delays, delay, diagnose, inbox, names};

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
    congestion: Congestion,
    delays: Delays,
    /// Set between preparing and the diagnosis that a connecting bus then asks for.
    is_starting: AtomicBool,
    was_prepared: AtomicBool,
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
        let topology = Topology::new(
            Arc::clone(&connections),
            Arc::clone(&publisher),
            delays,
            dialer.identity(),
        );
        let (congestion, is_starting, was_prepared) = Default::default();
        Ok(Self {
            dialer,
            connections,
            publisher,
            topology,
            congestion,
            delays,
            is_starting,
            was_prepared,
        })
    }
}

#[async_trait]
impl Transport for AmqpTransport {
    fn capabilities(&self) -> Capabilities {
        let mut can = Capabilities::new("rabbitmq");
        can.address = Some(self.dialer.identity());
        (can.delays_events, can.exclusive_reader, can.inboxes) = (true, true, true);
        can.max_delay = self.delays.longest();
        // Batches share one channel, so a send gains nothing by waiting for the last confirm.
        (can.send_batch, can.sends_in_flight) = (256, 64);
        can
    }

    async fn prepare(&self, setup: Setup) -> Result<Identity, BrokerError> {
        self.topology.prepare(setup).boxed().await?;
        self.is_starting.store(!self.was_prepared.swap(true, Relaxed), Relaxed);
        Ok(Identity::new(self.topology.identity().boxed().await))
    }

    async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Result<(), BrokerError> {
        self.topology.declare(queue, setup).boxed().await?;
        // Check every time, since the process that created the queue may have died before moving.
        if self.topology.has_parked().await {
            let (dialer, publisher) = (Arc::clone(&self.dialer), Arc::clone(&self.publisher));
            tokio::spawn(dead_letters::unpark(dialer, publisher, queue.name.clone()));
        }
        Ok(())
    }

    fn check(&self, envelope: &Envelope) -> Result<(), BrokerError> {
        Draft::check(envelope)
    }

    async fn send(
        &self,
        batch: &[Outgoing],
        _: Option<&mut Connection>,
    ) -> Vec<Result<Accepted, BrokerError>> {
        if batch.first().is_some_and(Outgoing::is_reply) {
            return vec![self.publisher.reply(batch).await.map(|()| Accepted::Stored); batch.len()];
        }
        let (now, was_clear) = (SystemTime::now(), self.congestion.is_clear());
        let is_due = |one: &Outgoing| one.due.delay(now).is_zero();
        let mut publications = Vec::with_capacity(batch.len());
        for one in batch {
            let (mut admitted, mut event_header) = (Ok(()), delay::EVENT_HEADER);
            if one.destination == Destination::Subscribers && !is_due(one) {
                let event = one.envelope.message_type().unwrap_or_default();
                event_header = self.topology.delayed_event_header(event).boxed().await;
            } else if one.destination == Destination::Subscribers && !was_clear {
                admitted = self.congestion.admit(&one.envelope);
            }
            let publication = |()| Publication::outgoing(one, self.delays, now, event_header);
            publications.push(admitted.and_then(publication));
        }
        let results = self.publisher.publish(publications).await;
        if !was_clear || results.iter().any(Result::is_err) {
            let undelayed = batch.iter().zip(&results).filter(|(one, _)| is_due(one));
            undelayed.for_each(|(one, result)| self.congestion.note(one, result));
        }
        results
    }

    async fn receiver(
        &self,
        queue: &str,
        options: ReceiverOptions,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        let (publisher, intake) = (Arc::clone(&self.publisher), Arc::clone(&self.dialer.intake));
        let source = Source::new(queue, self.delays, publisher, intake, options.longest_hold)?;
        let (lease, connections) = (options.lease, Arc::clone(&self.connections));
        Ok(match options.access {
            Access::Shared => Box::new(QueueReceiver::new(source, lease, connections)),
            Access::Exclusive => {
                let channel = connections.channel_with_lease(lease).await?;
                Box::new(SoleReceiver::open(source, channel).await?)
            }
            Access::Inbox => inbox::open(&connections.channel().await?, queue).await?,
        })
    }
}

#[async_trait]
impl Admin<str, QueueSpec> for AmqpTransport {
    async fn queues(&self) -> Result<Vec<QueueSpec>, BrokerError> {
        self.topology.queues().await
    }

    async fn depth(&self, queue: &str) -> Result<Depth, BrokerError> {
        let ready = self.topology.ready(queue).await?;
        let dead = self.topology.ready(&names::dead_letters(queue)).await?;
        Ok(Depth::new(ready, dead))
    }

    async fn peek(&self, _: &str, _: Peek<'_>) -> Result<Vec<Scheduled>, BrokerError> {
        Err(BrokerError::refused(
            "RabbitMQ cannot show a message that waits without counting that as a delivery",
        ))
    }

    async fn dead_letters(&self, queue: &str) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        Ok(Box::new(DeadLetters::open(&self.dialer, Arc::clone(&self.publisher), queue).await?))
    }

    async fn paused(&self, known: Option<&[String]>) -> Result<Vec<String>, BrokerError> {
        let Some(known) = known else { return self.topology.paused().await };
        // Each worker waits here for as long as it runs, so the upkeep needs no task of its own.
        tokio::select! {
            paused = self.topology.pauses_other_than(known).boxed() => Ok(paused),
            never = self.topology.keep_up().boxed() => match never {},
        }
    }

    async fn set_paused(&self, queue: &str, paused: bool) -> Result<(), BrokerError> {
        self.topology.set_paused(queue, paused).await
    }

    async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        let Self { dialer, topology, .. } = self;
        let mut findings =
            diagnose::findings(dialer.server().as_ref(), self.delays, dialer.hosts());
        // A start must be quick, but an operator who asks can wait a few seconds.
        findings.extend(match self.is_starting.swap(false, Relaxed) {
            true => diagnose::glance(topology).boxed().await,
            false => diagnose::examine(topology, dialer).boxed().await,
        });
        Ok(findings)
    }
}

busway_core::brief_debug!(AmqpTransport, |it| address = it.dialer.identity(), delays = it.delays);
