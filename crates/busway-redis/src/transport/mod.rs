mod inbox;
mod plan;
mod registry;
mod send;

use std::sync::Arc;

use busway_core::async_trait;
use busway_core::store::Store;
use busway_core::transport::{
    Accepted, Access, Admin, BrokerError, Capabilities, Connection, DEFAULT_POLL, DeadLetterCursor,
    Depth, Finding, Identity, Outgoing, Peek, QueueSpec, Receiver, ReceiverOptions, Scheduled,
    Setup, Transport,
};
use tokio::time::timeout;

use crate::queue::{DeadLetters, Queue};
use crate::receiver::{RedisReceiver, Repair, SoleReceiver};
use crate::server::{Server, Settings};
use crate::{RedisOptions, RedisStore};
use registry::Registry;

/// Queues on Redis Streams. Clones share their connections.
#[derive(Clone, Debug)]
pub struct RedisTransport {
    server: Arc<Server>,
}

impl RedisTransport {
    /// Connects to a server, a cluster or a primary behind Sentinel.
    ///
    /// ```text
    /// redis://user:password@host:6379/0?prefix=staging
    /// rediss://host?cacertfile=ca.pem
    /// redis+cluster://a:6379,b:6379?replicas=1
    /// redis+sentinel://a:26379,b:26379/mymaster
    /// valkey://host
    /// unix:///run/redis.sock?db=1
    /// ```
    pub async fn connect(url: &str) -> Result<Self, BrokerError> {
        Self::open(Settings::from_url(url)?).await
    }

    /// Connects with the address and login of the application's own client, which may point at any
    /// member of a cluster. TLS is verified against the system's authorities, and a client with
    /// TLS settings of its own is refused.
    pub async fn from_client(
        client: &redis::Client,
        options: RedisOptions,
    ) -> Result<Self, BrokerError> {
        Self::open(Settings::from_client(client, options)?).await
    }

    async fn open(settings: Settings) -> Result<Self, BrokerError> {
        Ok(Self { server: Server::connect(settings).await? })
    }

    fn queue(&self, name: &str) -> Queue {
        Queue::new(&self.server, name)
    }
}

#[async_trait]
impl Transport for RedisTransport {
    fn capabilities(&self) -> Capabilities {
        let mut can = Capabilities::new("redis");
        can.address = Some(self.server.to_string());
        (can.exclusive_reader, can.inboxes, can.keeps_key_order) = (true, true, true);
        // The server builds one reply while the client parses another and handles a third.
        can.fetches_in_flight = 3;
        can
    }

    async fn prepare(&self, setup: Setup) -> Result<Identity, BrokerError> {
        Registry(&self.server).prepare(setup).await?;
        Ok(Identity::new(Registry(&self.server).identity().await))
    }

    async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Result<(), BrokerError> {
        match setup {
            Setup::Create => self.queue(&queue.name).create().await?,
            Setup::Verify => self.queue(&queue.name).verify().await?,
        }
        Registry(&self.server).declare(queue, setup).await
    }

    async fn send(
        &self,
        batch: &[Outgoing],
        _: Option<&mut Connection>,
    ) -> Vec<Result<Accepted, BrokerError>> {
        if batch.first().is_some_and(Outgoing::is_reply) {
            return inbox::send(&self.server, batch).await;
        }
        send::send(&self.server, batch).await
    }

    async fn receiver(
        &self,
        queue: &str,
        ReceiverOptions { lease, access, .. }: ReceiverOptions,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        Ok(match access {
            Access::Shared => {
                Box::new(RedisReceiver::new(self.queue(queue), lease, Repair::ByCaller))
            }
            Access::Exclusive => SoleReceiver::open(self.queue(queue), lease),
            Access::Inbox => inbox::open(&self.server, queue).await?,
        })
    }

    fn store(&self) -> Option<Arc<dyn Store>> {
        Some(Arc::new(RedisStore::beside_queues(Arc::clone(&self.server))))
    }
}

#[async_trait]
impl Admin<str, QueueSpec> for RedisTransport {
    async fn queues(&self) -> Result<Vec<QueueSpec>, BrokerError> {
        Registry(&self.server).queues().await
    }

    async fn depth(&self, queue: &str) -> Result<Depth, BrokerError> {
        self.queue(queue).depth().await
    }

    async fn peek(&self, queue: &str, which: Peek<'_>) -> Result<Vec<Scheduled>, BrokerError> {
        self.queue(queue).ready(which.max).await
    }

    async fn dead_letters(&self, queue: &str) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        DeadLetters::open(self.queue(queue)).await
    }

    async fn paused(&self, known: Option<&[String]>) -> Result<Vec<String>, BrokerError> {
        let registry = Registry(&self.server);
        let Some(known) = known else { return registry.paused().await };
        // The poll is for a user who may not use the channel, and for a change that is not announced.
        let _ = timeout(DEFAULT_POLL, registry.pauses_may_change(known)).await;
        timeout(DEFAULT_POLL, registry.paused()).await.map_err(BrokerError::unknown)?
    }

    async fn set_paused(&self, queue: &str, paused: bool) -> Result<(), BrokerError> {
        self.queue(queue).verify().await?;
        Registry(&self.server).set_paused(queue, paused).await
    }

    async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        self.server.diagnose().await
    }
}
