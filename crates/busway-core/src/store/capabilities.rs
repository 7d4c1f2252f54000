use std::any::{Any, TypeId};
use std::time::Duration;

use crate::backend::DEFAULT_POLL;

/// What a store can do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Capabilities {
    /// How often an idle reader looks at its list in case a signal was lost.
    pub poll: Duration,
    /// Its transactions, if it has them. Sagas and `Tx` need them.
    pub transactions: Option<Transactions>,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self { poll: DEFAULT_POLL, transactions: None }
    }
}

/// The transactions of a store, in which an attempt's writes, sends and mark commit as one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transactions {
    /// The type of their [`Connection`](super::Connection).
    pub connection: TypeId,
    /// How many can be open at once. The core shares them out among endpoints.
    pub capacity: usize,
    /// Tells this database from every other. If a transport gives the same, transactions send
    /// straight into its queues.
    pub database: Option<String>,
}

impl Transactions {
    /// Up to `capacity` transactions at once, on connections of type `C`.
    pub fn on<C: Any>(capacity: usize) -> Self {
        Self { connection: TypeId::of::<C>(), capacity, database: None }
    }
}
