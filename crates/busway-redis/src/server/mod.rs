//! Redis as the rest of the crate sees it: one place to run commands, be it a single server, a
//! primary behind Sentinel or a cluster.
//!
//! The cluster client of redis-rs does not serve here: it resends whole pipelines, which would
//! repeat the sends in them, and cannot give a blocking read a connection of its own.

mod address;
mod audit;
mod connection;
mod discovery;
mod news;
mod parameters;
mod pipeline;
mod reply;
pub(crate) mod resp;
mod seal;
mod settings;
mod tls;
mod topology;
mod url;

use std::fmt;
use std::sync::{Arc, OnceLock};

use busway_core::transport::{BrokerError, Finding, Lent, Link};
use parking_lot::Mutex;
use redis::{Cmd, FromRedisValue, cmd};

pub(crate) use address::Address;
pub(crate) use connection::Connection;
use connection::Stale;
pub(crate) use news::News;
use pipeline::Dispatch;
pub(crate) use reply::{Reply, is_full, is_missing, parse, unexpected};
pub(crate) use settings::Settings;
use topology::Topology;

/// One of the shared connections to each primary. Work on one never queues behind another's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lane {
    /// Writes that wait for replicas, if asked to.
    Send,
    /// Reads whose replies may be large.
    Fetch,
    /// Renewals, settlements and other short calls.
    Control,
}

/// A command on one key, ready for its arguments, that a server at its `maxmemory` still runs.
pub(crate) fn even_if_full(command: &str, key: &str) -> Cmd {
    cmd("EVAL").arg(include_str!("even_if_full.lua")).arg(1).arg(key).arg(command).take()
}

pub(crate) struct Server {
    settings: Arc<Settings>,
    topology: Link<Topology>,
    peers: Mutex<Vec<Address>>,
    standby: OnceLock<Arc<Self>>,
}

impl Server {
    pub(crate) async fn connect(settings: Settings) -> Result<Arc<Self>, BrokerError> {
        settings.options.check()?;
        let server = Self::unconnected(Arc::new(settings), Vec::new());
        server.topology().await?.keep();
        Ok(server)
    }

    fn unconnected(settings: Arc<Settings>, peers: Vec<Address>) -> Arc<Self> {
        let peers = Mutex::new(peers);
        Arc::new(Self { settings, topology: Link::default(), peers, standby: OnceLock::new() })
    }

    /// The same servers, by connections that only the standby runtime opens and drives.
    pub(crate) fn standby(&self) -> &Arc<Self> {
        let twin = || Self::unconnected(Arc::clone(&self.settings), self.peers.lock().clone());
        self.standby.get_or_init(twin)
    }

    pub(crate) fn prefix(&self) -> &str {
        &self.settings.options.prefix
    }

    /// Gives a reply for each command, in order. Commands on one slot run in order.
    pub(crate) async fn run(&self, lane: Lane, commands: Vec<Cmd>) -> Vec<Reply> {
        if commands.is_empty() {
            return Vec::new();
        }
        let topology = match self.topology().await {
            Ok(topology) => topology,
            Err(error) => return vec![Err(error); commands.len()],
        };
        let replies =
            Dispatch { settings: &self.settings, topology: &topology, lane }.run(commands).await;
        topology.keep();
        replies
    }

    pub(crate) async fn run_each<const N: usize>(
        &self,
        lane: Lane,
        commands: [Cmd; N],
    ) -> [Reply; N] {
        let mut replies = self.run(lane, commands.into()).await.into_iter();
        std::array::from_fn(|_| replies.next().unwrap_or_else(|| Err(unexpected())))
    }

    pub(crate) async fn query<T: FromRedisValue>(
        &self,
        lane: Lane,
        command: Cmd,
    ) -> Result<T, BrokerError> {
        let [reply] = self.run_each(lane, [command]).await;
        parse(reply)
    }

    /// Fails if any of the commands does.
    pub(crate) async fn query_all<T: FromRedisValue>(
        &self,
        lane: Lane,
        commands: impl IntoIterator<Item = Cmd>,
    ) -> Result<Vec<T>, BrokerError> {
        self.run(lane, commands.into_iter().collect()).await.into_iter().map(parse).collect()
    }

    /// Runs a command that has no key, on a primary that is still one.
    pub(crate) async fn call_on(&self, address: &Address, command: &Cmd) -> Reply {
        let topology = self.topology().await?;
        let Some(node) = topology.nodes.iter().find(|node| node.address == *address) else {
            topology.keep();
            return Err(reply::unreachable(address, "it is no longer a primary"));
        };
        let connection = node.connection(Lane::Control, &self.settings.dialer, &topology.stale);
        let reply = connection.await?.call(command).await;
        topology.keep();
        reply
    }

    pub(crate) async fn primary_for(&self, key: &str) -> Result<Address, BrokerError> {
        let topology = self.topology().await?;
        let address = topology.nodes[topology.index_for(key.as_bytes())].address.clone();
        topology.keep();
        Ok(address)
    }

    pub(crate) async fn primaries(&self) -> Result<Vec<Address>, BrokerError> {
        let topology = self.topology().await?;
        let addresses = topology.nodes.iter().map(|node| node.address.clone()).collect();
        topology.keep();
        Ok(addresses)
    }

    /// Opens a connection that is not shared, and so may block.
    pub(crate) async fn dial(&self, address: &Address) -> Result<Connection, BrokerError> {
        self.settings.dialer.dial(address, Stale::default(), |_| {}).await
    }

    /// Hears a channel on the primary that has the key of the same name.
    pub(crate) async fn subscribe(&self, channel: &str) -> Result<News, BrokerError> {
        let topology = self.topology().await?;
        let node = &topology.nodes[topology.index_for(channel.as_bytes())];
        let subscriber = node.subscriber(&self.settings.dialer, &topology.stale).await?;
        let news = subscriber.subscribe(channel).await?;
        topology.keep();
        Ok(news)
    }

    /// Makes the next call discover the primaries again.
    pub(crate) fn forget_topology(&self) {
        self.topology.discard_if(|_| true);
    }

    pub(crate) async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        let topology = self.topology().await?;
        let mut findings = Vec::new();
        for node in &topology.nodes {
            let connection = node.connection(Lane::Control, &self.settings.dialer, &topology.stale);
            findings.extend(audit::findings(connection.await?).await);
        }
        topology.keep();
        Ok(findings)
    }

    async fn topology(&self) -> Result<Lent<'_, Topology>, BrokerError> {
        self.topology.discard_if(|topology| topology.stale.is_raised());
        let discover = || async {
            let peers = self.peers.lock().clone();
            let topology = discovery::discover(&self.settings, &peers).await?;
            self.peers.lock().clone_from(&topology.peers);
            Ok(topology)
        };
        self.topology.lend(discover).await
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.fmt(f)
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
