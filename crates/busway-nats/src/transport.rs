use std::sync::Arc;

use async_nats::{ConnectOptions, Message};
use busway_core::async_trait;
use busway_core::envelope::Envelope;
use busway_core::transport::{
    Accepted, Access, BrokerError, Capabilities, Connection, Identity, Outgoing, QueueSpec,
    Receiver, ReceiverOptions, Setup, Transport, inbox,
};
use futures_util::StreamExt;

use crate::address::Address;
use crate::connection::{Dialer, Request};
use crate::names::{self, Stream};
use crate::receiver::QueueReceiver;
use crate::registry::Registry;
use crate::server::Server;
use crate::wire;

/// NATS JetStream, as a Busway transport.
///
/// ```no_run
/// # use busway_nats::NatsTransport;
/// # async fn connect() -> Result<(), Box<dyn std::error::Error>> {
/// let transport = NatsTransport::connect("tls://shop:secret@n1,n2,n3?prefix=shop").await?;
/// # Ok(())
/// # }
/// ```
pub struct NatsTransport {
    pub(crate) server: Arc<Server>,
    /// The identity that this process gives a broker which has none yet.
    address: String,
}

impl NatsTransport {
    /// Connects to the first host in a `nats://` or `tls://` URL that answers.
    ///
    /// Before the hosts may stand `user:password@` or `token@`. The parameters are `prefix`,
    /// `replicas`, `creds`, `cacertfile`, `certfile` and `keyfile`.
    pub async fn connect(url: impl AsRef<str>) -> Result<Self, BrokerError> {
        Self::open(url.as_ref(), None).await
    }

    /// Connects with the application's own client options, and what the URL says on top of them.
    ///
    /// It takes options and not a client because it opens connections of its own: a new one after
    /// a failure, and one that renews leases while handlers block the runtime. For that it replaces
    /// the event callback and the limit on reconnections, and ignores discovered servers.
    ///
    /// ```no_run
    /// # use busway_nats::{ConnectOptions, NatsTransport};
    /// # async fn connect(seed: String) -> Result<(), Box<dyn std::error::Error>> {
    /// let options = ConnectOptions::with_nkey(seed).name("billing");
    /// let transport = NatsTransport::connect_with("nats://localhost", options).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn connect_with(
        url: impl AsRef<str>,
        options: ConnectOptions,
    ) -> Result<Self, BrokerError> {
        Self::open(url.as_ref(), Some(options)).await
    }

    async fn open(url: &str, own: Option<ConnectOptions>) -> Result<Self, BrokerError> {
        let parsed = Address::parse(url)?;
        let options = parsed.options(own).await?;
        let hosts = parsed.hosts.iter().map(|host| format!("{}:{}", host.host(), host.port()));
        let address = format!("nats://{}/{}", Vec::from_iter(hosts).join(","), parsed.prefix);
        let server =
            Server::new(Dialer::new(parsed.hosts, options), parsed.prefix, parsed.replicas);
        server.connection.session().await?;
        Ok(Self { server: Arc::new(server), address })
    }

    async fn open_inbox(&self, name: &str) -> Result<Box<dyn Receiver>, BrokerError> {
        let session = self.server.connection.session().await?;
        let replies = session.subscribe(self.server.names.inbox(name)).await?;
        // The request may leave on another connection, so the server must know of the inbox first.
        self.server.connection.ask(Request::new("$JS.API.INFO", "")).await?;
        let envelope = |reply: Message| Envelope {
            headers: wire::decode(reply.headers.as_ref()),
            body: reply.payload,
        };
        let replies = replies.map(envelope).take_until(session.closed.clone().cancelled_owned());
        Ok(inbox(replies.ready_chunks(512).map(Ok)))
    }
}

#[async_trait]
impl Transport for NatsTransport {
    fn capabilities(&self) -> Capabilities {
        let mut can = Capabilities::new("nats");
        can.address = Some(self.address.clone());
        (can.delays_events, can.exclusive_reader, can.inboxes) = (true, true, true);
        // Batches share one connection, so a send gains nothing by waiting for the one before.
        (can.send_batch, can.sends_in_flight) = (256, 16);
        can.fetches_in_flight = 2;
        can
    }

    async fn prepare(&self, setup: Setup) -> Result<Identity, BrokerError> {
        for stream in [Stream::Registry, Stream::Delayed, Stream::Dead] {
            self.server.ensure(stream, setup).await?;
        }
        let name_it = |registry: &mut Registry| {
            if setup == Setup::Create {
                registry.identity.get_or_insert_with(|| self.address.clone());
            }
        };
        let name = self.server.change_registry(name_it).await?.identity;
        let unnamed =
            || BrokerError::missing("the bus on NATS has no identity: run `busway setup`");
        Ok(Identity::new(name.ok_or_else(unnamed)))
    }

    async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Result<(), BrokerError> {
        let name = &queue.name;
        names::check(name)?;
        self.server.ensure(Stream::Queue(name), setup).await?;
        if setup == Setup::Verify {
            let snapshot = self.server.read_registry().await?;
            let events = snapshot.registry.queues.get(name);
            let is_absent = |event: &&String| !events.is_some_and(|all| all.contains(*event));
            return queue.subscribe.iter().find(is_absent).map_or(Ok(()), |event| {
                let cause = format!("the queue `{name}` does not subscribe to `{event}`");
                Err(BrokerError::missing(cause))
            });
        }
        let subscribe = |registry: &mut Registry| {
            let events = registry.queues.entry(name.clone()).or_default();
            events.extend(queue.subscribe.iter().cloned());
            events.retain(|event| !queue.unsubscribe.contains(event));
            registry.store = queue.store.clone().or(registry.store.take());
        };
        self.server.change_registry(subscribe).await.map(drop)
    }

    fn check(&self, envelope: &Envelope) -> Result<(), BrokerError> {
        wire::check(envelope, self.server.max_payload())
    }

    async fn send(
        &self,
        batch: &[Outgoing],
        _: Option<&mut Connection>,
    ) -> Vec<Result<Accepted, BrokerError>> {
        if batch.first().is_some_and(Outgoing::is_reply) {
            return self.server.reply(batch).await;
        }
        self.server.send(batch).await
    }

    async fn receiver(
        &self,
        queue: &str,
        options: ReceiverOptions,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        names::check(queue)?;
        if options.access == Access::Inbox {
            return self.open_inbox(queue).await;
        }
        Ok(Box::new(QueueReceiver::open(&self.server, queue, options).await?))
    }
}

busway_core::brief_debug!(NatsTransport, |it| address = it.address);
