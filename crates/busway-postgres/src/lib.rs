//! Busway's store on PostgreSQL: records, lists and transactions, in a schema named `busway`.

// These two are shared with the pgmq transport, and are no part of the API.
#[doc(hidden)]
pub mod database;
#[doc(hidden)]
pub mod queue;
mod store;
mod transaction;

pub use sqlx;
pub use store::PostgresStore;
