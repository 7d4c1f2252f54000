//! Busway's store on PostgreSQL: transactions, sagas, idempotency marks, waiting lists and lines,
//! in a schema named `busway`.

// These two are shared with the pgmq transport, and are no part of the API.
#[doc(hidden)]
pub mod database;
#[doc(hidden)]
pub mod queue;
mod store;
mod transaction;

pub use sqlx;
pub use store::PostgresStore;
