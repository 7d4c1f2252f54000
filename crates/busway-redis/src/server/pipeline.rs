//! Getting each command of a batch to its primary, in one pipeline for each.

use std::collections::HashMap;
use std::time::Duration;

use busway_core::transport::BrokerError;
use futures_util::future::join_all;
use redis::{Cmd, Pipeline, Value, cmd};

use super::Lane;
use super::address::Address;
use super::connection::Connection;
use super::reply::{self, Reply};
use super::settings::Settings;
use super::topology::{Node, Topology, key_of};

const REPLICA_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Dispatch<'a> {
    pub(super) settings: &'a Settings,
    pub(super) topology: &'a Topology,
    pub(super) lane: Lane,
}

/// The commands that a node redirected, by their new node, each with its place in the batch.
type Redirected = HashMap<Address, Vec<(usize, Cmd)>>;

impl Dispatch<'_> {
    pub(super) async fn run(&self, commands: Vec<Cmd>) -> Vec<Reply> {
        let nodes = &self.topology.nodes;
        if let [only] = nodes.as_slice() {
            return self.run_and_follow(only, commands).await;
        }

        let owners: Vec<_> = commands.iter().map(|c| self.topology.index_for(key_of(c))).collect();
        let mut shares = vec![Vec::new(); nodes.len()];
        for (command, &owner) in commands.into_iter().zip(&owners) {
            shares[owner].push(command);
        }
        let runs = nodes.iter().zip(shares).map(|(node, share)| self.run_and_follow(node, share));
        let mut replies: Vec<_> = join_all(runs).await.into_iter().map(Vec::into_iter).collect();
        owners.into_iter().filter_map(|owner| replies[owner].next()).collect()
    }

    /// A redirected command was not carried out, so sending it on repeats nothing.
    async fn run_and_follow(&self, node: &Node, commands: Vec<Cmd>) -> Vec<Reply> {
        let (mut replies, redirected) = self.run_on(node, commands).await;
        for (address, commands) in redirected {
            let known = self.topology.nodes.iter().find(|node| node.address == address);
            let newcomer = Node::new(address);
            let (places, commands): (Vec<_>, Vec<_>) = commands.into_iter().unzip();
            let asking = commands.into_iter().flat_map(|command| [cmd("ASKING"), command]);
            let (again, _) = self.run_on(known.unwrap_or(&newcomer), asking.collect()).await;
            for (place, reply) in places.into_iter().zip(again.into_iter().skip(1).step_by(2)) {
                replies[place] = reply;
            }
        }
        replies
    }

    async fn run_on(&self, node: &Node, commands: Vec<Cmd>) -> (Vec<Reply>, Redirected) {
        let count = commands.len();
        if count == 0 {
            return Default::default();
        }
        let replies = async {
            let connection =
                node.connection(self.lane, &self.settings.dialer, &self.topology.stale);
            self.exchange(connection.await?, commands).await
        };
        replies.await.unwrap_or_else(|error| (vec![Err(error); count], Redirected::new()))
    }

    async fn exchange(
        &self,
        connection: &Connection,
        commands: Vec<Cmd>,
    ) -> Result<(Vec<Reply>, Redirected), BrokerError> {
        let mut pipeline = Pipeline::with_capacity(commands.len() + 1);
        for command in commands {
            pipeline.add_command(command);
        }
        let replicas = if self.lane == Lane::Send { self.settings.options.replicas } else { 0 };
        if replicas > 0 {
            pipeline.cmd("WAIT").arg(replicas).arg(REPLICA_TIMEOUT.as_millis());
        }

        let mut values = connection.exchange(&pipeline).await?;
        let waited = if replicas > 0 { values.pop() } else { None };
        let shortfall = waited.and_then(|reached| shortfall(connection, reached, replicas));

        let mut redirected = Redirected::new();
        let answered = values.into_iter().zip(pipeline.cmd_iter()).enumerate();
        let replies = answered.map(|(place, (value, command))| {
            if let Some(address) = reply::redirection(&connection.address, &value) {
                redirected.entry(address).or_default().push((place, command.clone()));
            }
            let value = connection.judge(value)?;
            shortfall.clone().map_or(Ok(value), Err)
        });
        Ok((replies.collect(), redirected))
    }
}

fn shortfall(connection: &Connection, reached: Value, wanted: u16) -> Option<BrokerError> {
    let cause = match reply::parse::<u16>(connection.judge(reached)) {
        Ok(reached) if reached >= wanted => return None,
        Ok(reached) => format!("{reached} of {wanted} confirmed it in {REPLICA_TIMEOUT:?}"),
        Err(error) => error.to_string(),
    };
    Some(BrokerError::unknown(format_args!(
        "Redis at {} has the write, but its replicas may not: {cause}",
        connection.address
    )))
}
