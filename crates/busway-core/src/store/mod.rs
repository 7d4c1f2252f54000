//! The seam between Busway and whatever holds what a queue cannot: idempotency marks, and
//! messages that wait to be relayed to the broker.
//!
//! A store's methods rely on what a [transport's](crate::transport) do. It reads times from its
//! own clock, never from the caller's.

mod lines;
mod mark;
mod transaction;
mod waiting;

use std::any::Any;
use std::fmt::Debug;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;

use crate::transport::{
    BrokerError, BrokerErrorKind, DeadLetterCursor, Finding, Limits, Receiver, Setup,
};

pub use lines::{Keyed, Lines};
pub use mark::{MarkAction, MarkChange, MarkState};
pub use transaction::{Connection, RunningSaga, SagaId, SagaRecord, Transaction, Transactions};
pub use waiting::{Backlog, Scheduled, WaitingChange};

/// Marks and waiting lists. Connecting to a store creates nothing in it.
///
/// Buses may share a store. They share its marks, and each has a waiting list of its own, under
/// its broker's [identity](crate::transport::Transport::identity).
#[async_trait]
pub trait Store: Any + Debug + Send + Sync {
    /// Creates, or looks for, whatever the store needs. Many processes may call it at once.
    async fn prepare(&self, setup: Setup) -> Result<(), BrokerError>;

    /// Makes each change atomically, and gives the state that it left each mark in, in order.
    /// No two changes of one call have the same key.
    async fn mark(&self, changes: &[MarkChange]) -> Result<Vec<MarkState>, BrokerError>;

    /// Deletes up to `max` marks, claims and finished sagas that have run out, and says how many.
    /// A store whose entries expire by themselves has nothing to do.
    async fn purge(&self, _max: usize) -> Result<usize, BrokerError> {
        Ok(0)
    }

    /// Makes each change to a waiting list atomically, and gives its answer, in order.
    /// No two changes of one call have the same key.
    async fn change_waiting(
        &self,
        bus: &str,
        changes: &[WaitingChange],
    ) -> Result<Vec<bool>, BrokerError>;

    /// As [`change_waiting`](Self::change_waiting), for changes that come from different callers,
    /// so that each fails alone.
    ///
    /// A store with transactions must not wait here for a key that an open transaction holds. It
    /// fails that change as `Unavailable`, and the core tries it again.
    async fn change_waiting_each(
        &self,
        bus: &str,
        changes: &[WaitingChange],
    ) -> Vec<Result<bool, BrokerError>> {
        match self.change_waiting(bus, changes).await {
            Ok(answers) => answers.into_iter().map(Ok).collect(),
            Err(error) if error.kind() == BrokerErrorKind::Refused && changes.len() > 1 => {
                let (first, second) = changes.split_at(changes.len() / 2);
                let mut answers = self.change_waiting_each(bus, first).await;
                answers.extend(self.change_waiting_each(bus, second).await);
                answers
            }
            Err(error) => vec![Err(error); changes.len()],
        }
    }

    /// Records the rule by which the schedule `name` ticks, which is any text but NUL.
    ///
    /// If another rule was recorded, the schedule has been edited and has missed nothing. So in
    /// the same step its latest [tick](WaitingChange::Tick) moves forward to `latest`, if that is
    /// later, and no message is added.
    async fn record_rule(
        &self,
        _bus: &str,
        _name: &str,
        _rule: &str,
        _latest: SystemTime,
    ) -> Result<(), BrokerError> {
        Ok(())
    }

    /// Each bus that has messages in the store: waiting, parked or in lines.
    async fn backlogs(&self) -> Result<Vec<Backlog>, BrokerError> {
        Ok(Vec::new())
    }

    /// Moves up to about `max` of the messages of the bus `from` to the bus `to`, and says how
    /// many. Zero means that none is left, and that its schedules' ticks have moved too.
    ///
    /// Each keeps its key, its due time and its place in its line, and a parked one stays parked.
    /// Where both buses have a message under one key, the one of `to` is the newer, and replaces
    /// the other. If it is interrupted, each message is with one bus or both, never neither.
    async fn move_backlog(
        &self,
        _from: &str,
        _to: &str,
        _max: usize,
    ) -> Result<usize, BrokerError> {
        Err(BrokerError::refused("this store cannot move messages between buses"))
    }

    /// Opens a waiting list as a queue, which the core's consumer loop relays to the broker.
    ///
    /// A message gives up its key no later than when it is first fetched, and no sooner than
    /// when it falls due. From then on nothing can cancel or replace it. A dead successor is
    /// parked.
    async fn waiting(&self, bus: &str, lease: Duration) -> Result<Box<dyn Receiver>, BrokerError>;

    /// How often an idle relay looks at its waiting list in case a signal was lost.
    fn poll(&self) -> Duration {
        Limits::default().poll
    }

    /// Up to `max` of the messages in a waiting list that still have their key, soonest first.
    async fn scheduled(&self, bus: &str, max: usize) -> Result<Vec<Scheduled>, BrokerError>;

    /// Opens the messages of a waiting list that the broker refused for good.
    async fn parked(&self, bus: &str) -> Result<Box<dyn DeadLetterCursor>, BrokerError>;

    /// The store's lines, if it has them.
    fn lines(&self) -> Option<&dyn Lines> {
        None
    }

    /// The store's transactions, if it has them.
    fn transactions(&self) -> Option<&dyn Transactions> {
        None
    }

    /// What an operator should know about the server.
    async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        Ok(Vec::new())
    }
}
