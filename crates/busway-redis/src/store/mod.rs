mod marks;
mod waiting;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use busway_core::async_trait;
use busway_core::store::{Keyed, Lines, MarkChange, MarkState, Scheduled, Store, WaitingChange};
use busway_core::transport::{BrokerError, DeadLetterCursor, Depth, Finding, Receiver, Setup};

use crate::RedisOptions;
use crate::lines::List;
use crate::queue::{DeadLetters, Queue};
use crate::server::{Server, Settings};

/// Idempotency marks, waiting lists and lines on Redis. Clones share their connections.
#[derive(Clone, Debug)]
pub struct RedisStore {
    server: Arc<Server>,
    /// How it was prepared, which a waiting list that is opened later must keep to.
    verify_only: Arc<AtomicBool>,
}

impl RedisStore {
    /// Connects by any URL that [`RedisTransport::connect`](crate::RedisTransport::connect) takes.
    pub async fn connect(url: &str) -> Result<Self, BrokerError> {
        Server::connect(Settings::from_url(url)?).await.map(Self::on)
    }

    /// Connects as [`RedisTransport::from_client`](crate::RedisTransport::from_client) does.
    pub async fn from_client(
        client: &redis::Client,
        options: RedisOptions,
    ) -> Result<Self, BrokerError> {
        Server::connect(Settings::from_client(client, options)?).await.map(Self::on)
    }

    pub(crate) fn on(server: Arc<Server>) -> Self {
        Self { server, verify_only: Arc::default() }
    }

    fn list(&self, bus: &str) -> Queue {
        Queue::new(&self.server, &format!("waiting.{bus}"))
    }
}

#[async_trait]
impl Store for RedisStore {
    async fn prepare(&self, setup: Setup) -> Result<(), BrokerError> {
        self.verify_only.store(setup == Setup::Verify, Ordering::Relaxed);
        Ok(())
    }

    async fn mark(&self, changes: &[MarkChange]) -> Result<Vec<MarkState>, BrokerError> {
        marks::change(&self.server, changes).await
    }

    async fn change_waiting(
        &self,
        bus: &str,
        changes: &[WaitingChange],
    ) -> Result<Vec<bool>, BrokerError> {
        waiting::change(&self.list(bus), changes).await
    }

    async fn waiting(&self, bus: &str, lease: Duration) -> Result<Box<dyn Receiver>, BrokerError> {
        waiting::open(self.list(bus), lease, self.verify_only.load(Ordering::Relaxed)).await
    }

    async fn scheduled(&self, bus: &str, max: usize) -> Result<Vec<Scheduled>, BrokerError> {
        waiting::scheduled(&self.list(bus), max).await
    }

    async fn parked(&self, bus: &str) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        DeadLetters::open(self.list(bus)).await
    }

    fn lines(&self) -> Option<&dyn Lines> {
        Some(self)
    }

    async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        self.server.diagnose().await
    }
}

#[async_trait]
impl Lines for RedisStore {
    async fn append(&self, list: &str, messages: &[Keyed]) -> Result<(), BrokerError> {
        List::new(&self.server, list).append(messages).await
    }

    async fn receiver(
        &self,
        list: &str,
        lease: Duration,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        List::new(&self.server, list).receiver(lease).await
    }

    async fn depth(&self, list: &str) -> Result<Depth, BrokerError> {
        List::new(&self.server, list).depth().await
    }
}
