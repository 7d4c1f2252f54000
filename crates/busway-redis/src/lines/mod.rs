//! A grouped list. Each group is called a line here: the first message of each line is in a queue,
//! and the rest are in a hash beside it.
//!
//! Lines have no keys of their own, so that a script can name all of its keys beforehand.

mod entry;
mod groups;
mod moving;
mod receiver;

use std::sync::Arc;
use std::time::Duration;

use busway_core::store::GroupedEntry;
use busway_core::transport::{BrokerError, Depth, Receiver};
use redis::Cmd;

use crate::queue::{Calls, LINES, Queue, catalog, script};
use crate::server::{Lane, Server, is_full, is_missing};
use receiver::LinesReceiver;

const OPEN: &str =
    script!("allow-oom", "../queue/info.lua", "../queue/hold.lua", "line.lua", "open.lua");
const JOIN: &str = script!("", "../queue/hold.lua", "line.lua", "join.lua");
const JOIN_WHEN_FULL: &str = script!("allow-oom", "../queue/hold.lua", "line.lua", "join.lua");

pub(crate) struct Lines(Queue);

impl Lines {
    pub(crate) fn new(server: &Arc<Server>, name: &str) -> Self {
        Self(Queue::with_lines(server, &[LINES, name].concat()))
    }

    /// Appends messages that come from a queue on this very server. Moving them takes little more
    /// memory, and is the only way for that queue to drain, so a full server takes them.
    pub(crate) async fn append_from_here(
        &self,
        messages: &[GroupedEntry],
    ) -> Result<(), BrokerError> {
        self.join(JOIN_WHEN_FULL, messages).await.map_err(|(_, error)| error)
    }

    pub(crate) async fn append(&self, messages: &[GroupedEntry]) -> Result<(), BrokerError> {
        let Err((joined, error)) = self.join(JOIN, messages).await else { return Ok(()) };
        // A full server still takes a batch for a list with nothing ready, so that work goes on.
        if !is_full(&error) || self.depth().await?.ready > 0 {
            return Err(error);
        }
        self.append_from_here(&messages[joined..]).await
    }

    pub(crate) async fn receiver(self, lease: Duration) -> Result<Box<dyn Receiver>, BrokerError> {
        self.open().await?;
        Ok(Box::new(LinesReceiver::new(self, lease)))
    }

    pub(crate) async fn depth(&self) -> Result<Depth, BrokerError> {
        self.0.depth_of_list().await
    }

    /// An error comes with the number of messages that joined before it.
    async fn join(
        &self,
        script: &'static str,
        messages: &[GroupedEntry],
    ) -> Result<(), (usize, BrokerError)> {
        let (mut calls, mut starts) = (Calls::new(script), Vec::new());
        for (place, GroupedEntry { group: key, envelope, .. }) in messages.iter().enumerate() {
            let payload = entry::wrap(key, envelope, Duration::ZERO);
            calls.with_room(&self.0, payload.len()).arg(key).arg(payload);
            starts.resize(calls.latest() + 1, place);
        }
        // No pipeline, where a call could succeed after one that failed and break the order.
        for (call, start) in calls.finish().into_iter().zip(starts) {
            let send = |call: Cmd| self.0.server.query::<()>(Lane::Send, call);
            self.healing(|| send(call.clone())).await.map_err(|error| (start, error))?;
        }
        Ok(())
    }

    /// Makes a call, and makes it again if the list first has to be created.
    async fn healing<T, F>(&self, call: impl Fn() -> F) -> Result<T, BrokerError>
    where
        F: Future<Output = Result<T, BrokerError>>,
    {
        match call().await {
            Err(error) if is_missing(&error) => self.open().await?,
            result => return result,
        }
        call().await
    }

    async fn open(&self) -> Result<(), BrokerError> {
        catalog::add(&self.0).await?;
        while !self.0.server.query::<bool>(Lane::Control, self.0.eval(OPEN)).await? {}
        Ok(())
    }
}
