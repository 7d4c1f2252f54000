mod marks;
mod relayed;
mod waiting;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use busway_core::async_trait;
use busway_core::store::{
    Backlog, Keyed, Lines, MarkChange, MarkState, Scheduled, Store, WaitingChange,
};
use busway_core::transport::{BrokerError, DeadLetterCursor, Depth, Finding, Receiver, Setup};
use parking_lot::Mutex;

use crate::RedisOptions;
use crate::backlog::{self, catalog};
use crate::lines::List;
use crate::queue::{DeadLetters, Queue};
use crate::server::{Server, Settings};
use relayed::RelayReceiver;
pub(crate) use relayed::Relayed;

/// Idempotency marks, waiting lists and lines on Redis. Clones share their connections.
#[derive(Clone, Debug)]
pub struct RedisStore {
    server: Arc<Server>,
    /// How it was prepared, which a waiting list that is opened later must keep to.
    verify_only: Arc<AtomicBool>,
    /// The buses whose waiting lists are known to be in the catalog.
    catalogued: Arc<Mutex<HashSet<String>>>,
    /// Present if the server is also the broker, whose sends consult it.
    relayed: Option<Relayed>,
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

    fn on(server: Arc<Server>) -> Self {
        Self { server, verify_only: Arc::default(), catalogued: Arc::default(), relayed: None }
    }

    pub(crate) fn beside_queues(server: Arc<Server>, relayed: Relayed) -> Self {
        Self { relayed: Some(relayed), ..Self::on(server) }
    }

    fn list(&self, bus: &str) -> Queue {
        Queue::waiting(&self.server, bus)
    }

    async fn catalogued_list(&self, bus: &str) -> Result<Queue, BrokerError> {
        let list = self.list(bus);
        if !self.catalogued.lock().contains(bus) {
            catalog::add(&list).await?;
            self.catalogued.lock().insert(bus.to_owned());
        }
        Ok(list)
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
        self.change_waiting_each(bus, changes).await.into_iter().collect()
    }

    async fn change_waiting_each(
        &self,
        bus: &str,
        changes: &[WaitingChange],
    ) -> Vec<Result<bool, BrokerError>> {
        match self.catalogued_list(bus).await {
            Ok(list) => waiting::change(&list, changes).await,
            // Whatever became of the catalog, no change has been made.
            Err(error) => vec![Err(BrokerError::unavailable(error)); changes.len()],
        }
    }

    async fn record_rule(
        &self,
        bus: &str,
        name: &str,
        rule: &str,
        latest: SystemTime,
    ) -> Result<(), BrokerError> {
        waiting::record_rule(&self.list(bus), name, rule, latest).await
    }

    async fn backlogs(&self) -> Result<Vec<Backlog>, BrokerError> {
        backlog::list(&self.server).await
    }

    async fn move_backlog(&self, from: &str, to: &str, max: usize) -> Result<usize, BrokerError> {
        backlog::move_some(&self.server, from, to, max).await
    }

    async fn waiting(&self, bus: &str, lease: Duration) -> Result<Box<dyn Receiver>, BrokerError> {
        let verify_only = self.verify_only.load(Ordering::Relaxed);
        let list = if verify_only { self.list(bus) } else { self.catalogued_list(bus).await? };
        let list = waiting::open(list, lease, verify_only).await?;
        Ok(match self.relayed.clone() {
            Some(relayed) => Box::new(RelayReceiver { list, relayed }),
            None => Box::new(list),
        })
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
        let list = List::new(&self.server, list);
        match self.relayed {
            Some(_) => list.append_from_here(messages).await,
            None => list.append(messages).await,
        }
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
