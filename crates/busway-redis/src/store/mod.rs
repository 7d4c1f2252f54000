mod hashed;
mod moving;
mod named;
mod waiting;

use std::collections::HashSet;
use std::sync::Arc;

use busway_core::async_trait;
use busway_core::store::{
    Admin, Answer, BrokerError, Capabilities, Changes, Connection, DeadLetterCursor, Depth,
    Finding, List, Page, Peek, Receiver, ReceiverOptions, RecordChange, RecordKey, Scan, Scheduled,
    Setup, Store,
};
use parking_lot::Mutex;

use crate::RedisOptions;
use crate::lines::Lines;
use crate::queue::{DeadLetters, Queue, catalog};
use crate::server::{Lane, Server, Settings};

/// A script holds up the whole server, so one step of a move takes no more than this many.
const MOST_MOVED_AT_ONCE: usize = 512;
const MOST_CHANGED_AT_ONCE: usize = 256;

/// Busway's store on Redis, which has no transactions. Clones share their connections.
#[derive(Clone, Debug)]
pub struct RedisStore {
    server: Arc<Server>,
    /// How it was prepared, which also applies to lists opened later.
    setup: Arc<Mutex<Option<Setup>>>,
    /// The buses whose waiting lists are known to be in the catalog.
    catalogued: Arc<Mutex<HashSet<String>>>,
    is_the_broker: bool,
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
        Self { server, setup: Arc::default(), catalogued: Arc::default(), is_the_broker: false }
    }

    pub(crate) fn beside_queues(server: Arc<Server>) -> Self {
        Self { is_the_broker: true, ..Self::on(server) }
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

    fn lines(&self, list: &str) -> Lines {
        Lines::new(&self.server, list)
    }

    async fn change_records(&self, changes: &[RecordChange]) -> Vec<Result<Answer, BrokerError>> {
        let server = &self.server;
        // Neighbours of one kind and scope share a script.
        let runs = changes.chunk_by(|a, b| match (&a.key, &b.key) {
            (RecordKey::Named(a), RecordKey::Named(b)) => a.kind == b.kind && a.scope == b.scope,
            _ => false,
        });
        let runs = Vec::from_iter(runs.flat_map(|run| run.chunks(MOST_CHANGED_AT_ONCE)));
        let command = |run: &&[RecordChange]| match &run[0].key {
            RecordKey::Hash(hash) => hashed::command(server, *hash, run[0].write.as_ref()),
            RecordKey::Named(_) => named::change(server, run),
        };
        let mut replies = server.run(Lane::Send, runs.iter().map(command).collect()).await;

        let unfinished = runs.iter().zip(&mut replies).filter_map(|(run, reply)| {
            let (RecordKey::Hash(hash), Some(write)) = (&run[0].key, &run[0].write) else {
                return None;
            };
            hashed::needs_script(write, reply)
                .then(|| (hashed::script(server, *hash, write), reply))
        });
        let (scripts, first_replies): (Vec<_>, Vec<_>) = unfinished.unzip();
        for (first, second) in first_replies.into_iter().zip(server.run(Lane::Send, scripts).await)
        {
            *first = second;
        }

        let mut answers = Vec::with_capacity(changes.len());
        for (run, reply) in runs.into_iter().zip(replies) {
            match (&run[0].key, reply) {
                (RecordKey::Named(_), Ok(redis::Value::Array(each))) => {
                    answers.extend(each.into_iter().map(Ok).map(named::answer));
                }
                (_, Err(error)) => answers.resize(answers.len() + run.len(), Err(error)),
                (_, reply) => answers.push(hashed::answer(run[0].write.is_some(), reply)),
            }
        }
        answers
    }
}

#[async_trait]
impl Store for RedisStore {
    async fn prepare(&self, setup: Setup) -> Result<Capabilities, BrokerError> {
        // Buses may share the store, and one that only verifies must not stop another from creating.
        match &mut *self.setup.lock() {
            Some(Setup::Create) => {}
            earlier => *earlier = Some(setup),
        }
        Ok(Capabilities::default())
    }

    async fn apply(
        &self,
        changes: Changes<'_>,
        _: Option<&mut Connection>,
    ) -> Vec<Result<Answer, BrokerError>> {
        match changes {
            Changes::Records(records) => self.change_records(records).await,
            Changes::Timed(list, timed) => match self.catalogued_list(list).await {
                Ok(list) => waiting::change(&list, timed).await,
                // Even if the catalog's write is in doubt, none of the changes has been made.
                Err(error) => changes.each(Err(BrokerError::unavailable(error))),
            },
            Changes::Grouped(list, entries) => {
                let appended = match self.is_the_broker {
                    true => self.lines(list).append_from_here(entries).await,
                    false => self.lines(list).append(entries).await,
                };
                vec![appended.map(|()| Answer::Made); entries.len()]
            }
            Changes::Groups(list, groups) => changes.each(self.lines(list).change(groups).await),
        }
    }

    async fn scan(&self, scan: &Scan<'_>) -> Result<Page, BrokerError> {
        named::scan(&self.server, scan).await
    }

    async fn receiver(
        &self,
        list: &List,
        ReceiverOptions { lease, .. }: ReceiverOptions,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        let List::Timed(name) = list else { return self.lines(list.name()).receiver(lease).await };
        let verify_only = *self.setup.lock() == Some(Setup::Verify);
        let list = if verify_only { self.list(name) } else { self.catalogued_list(name).await? };
        Ok(Box::new(waiting::open(list, lease, verify_only).await?))
    }
}

#[async_trait]
impl Admin<List, List> for RedisStore {
    async fn queues(&self) -> Result<Vec<List>, BrokerError> {
        catalog::lists(&self.server).await
    }

    async fn depth(&self, list: &List) -> Result<Depth, BrokerError> {
        match list {
            List::Timed(name) => self.list(name).depth_of_list().await,
            List::Grouped(name) => self.lines(name).depth().await,
        }
    }

    async fn dead_letters(&self, list: &List) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        DeadLetters::open(self.list(list.name())).await
    }

    async fn peek(&self, list: &List, which: Peek<'_>) -> Result<Vec<Scheduled>, BrokerError> {
        match list {
            List::Timed(name) => waiting::peek(&self.list(name), which).await,
            List::Grouped(name) => self.lines(name).peek(which).await,
        }
    }

    async fn move_messages(
        &self,
        from: &List,
        to: &List,
        max: usize,
    ) -> Result<usize, BrokerError> {
        let (max, to) = (max.clamp(1, MOST_MOVED_AT_ONCE), to.name());
        match from {
            List::Timed(from) => moving::move_waiting(&self.list(from), &self.list(to), max).await,
            List::Grouped(from) => self.lines(from).move_to(&self.lines(to), max).await,
        }
    }

    async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        self.server.diagnose().await
    }
}
