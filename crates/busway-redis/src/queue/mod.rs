//! One queue's keys, and what is stored under them. A store's waiting list is a queue too.

pub(crate) mod catalog;
mod dead_letters;
mod delay;
pub(crate) mod entry;
mod ready;
mod script;

use std::sync::Arc;
use std::time::Duration;

use busway_core::transport::{BrokerError, Depth};
use redis::{Cmd, Value, cmd};

use crate::server::{Lane, Server, is_missing};
pub(crate) use dead_letters::DeadLetters;
pub(crate) use delay::{DueArg, Names, millis};
use entry::{EntryId, Fields};
pub(crate) use script::{Calls, MOST_ARGUMENTS, script};

/// The consumer group. `prelude.lua` has the same name.
pub(crate) const GROUP: &str = "busway";

/// What the names of a store's lists start with. No endpoint's name has a dot.
pub(crate) const WAITING: &str = "waiting.";
pub(crate) const LINES: &str = "lines.";

const CREATE: &str = script!("allow-oom", "create.lua");
const DEPTH: &str = script!("no-writes", "info.lua", "depth.lua");
const DEPTH_UNOPENED: &str = script!("no-writes", "depth_unopened.lua");

#[derive(Clone)]
pub(crate) struct Queue {
    pub(crate) server: Arc<Server>,
    pub(crate) name: String,
    pub(crate) stream: String,
    /// The sorted set of due times, and also the channel that announces an earlier due time.
    pub(crate) delayed: String,
    pub(crate) payloads: String,
    dead: String,
    /// The keys that its scripts get after the four above.
    pub(crate) more_keys: Vec<String>,
}

impl Queue {
    pub(crate) fn new(server: &Arc<Server>, name: &str) -> Self {
        let key = |part| key(server, name, part);
        Self {
            server: Arc::clone(server),
            name: name.to_owned(),
            stream: key("queue"),
            delayed: key("delayed"),
            payloads: key("payloads"),
            dead: key("dead"),
            more_keys: Vec::new(),
        }
    }

    pub(crate) fn waiting(server: &Arc<Server>, bus: &str) -> Self {
        Self::new(server, &[WAITING, bus].concat())
    }

    /// A queue of the first messages of lines, whose scripts also get the keys that hold the rest.
    pub(crate) fn with_lines(server: &Arc<Server>, name: &str) -> Self {
        let more_keys = ["lines", "behind", "stalled"].map(|part| key(server, name, part)).into();
        Self { more_keys, ..Self::new(server, name) }
    }

    /// A call of a script on this queue's keys, ready for its arguments.
    ///
    /// The source goes with each call. That costs microseconds a batch, and no flush, restart or
    /// failover can then leave half of a pipeline undone for want of a cached script.
    pub(crate) fn eval(&self, script: &str) -> Cmd {
        let keys = [&self.stream, &self.delayed, &self.payloads, &self.dead];
        let count = keys.len() + self.more_keys.len();
        cmd("EVAL").arg(script).arg(count).arg(&keys[..]).arg(&self.more_keys).take()
    }

    /// The same, for a script that needs only the stream. It can follow the stream to another node
    /// of a cluster, while one with several keys has to wait until all of them have moved.
    pub(crate) fn eval_on_stream(&self, script: &str) -> Cmd {
        cmd("EVAL").arg(script).arg(1).arg(&self.stream).take()
    }

    /// The same queue, for calls from the standby runtime.
    pub(crate) fn on_standby(&self) -> Self {
        Self { server: Arc::clone(self.server.standby()), ..self.clone() }
    }

    pub(crate) async fn delete(&self, stream: &str, ids: &[EntryId]) -> Result<(), BrokerError> {
        let delete = |ids: &[EntryId]| cmd("XDEL").arg(stream).arg(ids).take();
        let deletes: Vec<_> = ids.chunks(MOST_ARGUMENTS).map(delete).collect();
        self.server.query_all::<()>(Lane::Control, deletes).await.map(drop)
    }

    /// Creates the stream and its group, if they are missing.
    pub(crate) async fn create(&self) -> Result<(), BrokerError> {
        self.server.query(Lane::Control, self.eval(CREATE)).await
    }

    /// Fails if the stream or its group is missing.
    pub(crate) async fn verify(&self) -> Result<(), BrokerError> {
        self.server.query(Lane::Control, cmd("XPENDING").arg(&self.stream).arg(GROUP).take()).await
    }

    pub(crate) async fn depth(&self) -> Result<Depth, BrokerError> {
        self.count(DEPTH).await
    }

    /// As [`depth`](Self::depth), for a store's list, whose group may not exist yet.
    pub(crate) async fn depth_of_list(&self) -> Result<Depth, BrokerError> {
        match self.depth().await {
            Err(error) if is_missing(&error) => self.count(DEPTH_UNOPENED).await,
            depth => depth,
        }
    }

    async fn count(&self, script: &str) -> Result<Depth, BrokerError> {
        let (ready, in_flight, delayed, dead, oldest): (_, _, _, _, Option<u64>) =
            self.server.query(Lane::Control, self.eval(script)).await?;
        Ok(Depth::new(ready, dead).with_details(
            in_flight,
            delayed,
            oldest.map(Duration::from_millis),
        ))
    }

    /// The fields of each entry of `stream` exactly as they are stored, if it is still there.
    pub(crate) async fn stored_fields(
        &self,
        stream: &str,
        ids: &[EntryId],
    ) -> Result<Vec<Option<Fields>>, BrokerError> {
        let reads = ids.iter().map(|id| cmd("XRANGE").arg(stream).arg(id).arg(id).take());
        let ranges: Vec<Value> = self.server.query_all(Lane::Fetch, reads).await?;
        let first = |range| Ok(entry::entries(range)?.next().map(|(_, fields)| fields));
        ranges.into_iter().map(first).collect()
    }
}

pub(crate) fn key(server: &Server, name: &str, part: &str) -> String {
    [server.prefix(), ":{", name, "}:", part].concat()
}
