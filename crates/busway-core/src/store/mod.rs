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
use std::time::Duration;

use async_trait::async_trait;

use crate::transport::{BrokerError, DeadLetterCursor, Finding, Limits, Receiver, Setup};

pub use lines::{Keyed, Lines};
pub use mark::{MarkAction, MarkChange, MarkState};
pub use transaction::{Connection, RunningSaga, SagaId, SagaRecord, Transaction, Transactions};
pub use waiting::{Scheduled, WaitingChange};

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
