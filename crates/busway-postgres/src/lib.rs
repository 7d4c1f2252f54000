//! Busway's store on PostgreSQL: transactions, sagas, idempotency marks, waiting lists and lines,
//! in a schema named `busway`.
//!
//! [`database`] and [`queue`] are what the store shares with the pgmq transport. Applications
//! need only [`PostgresStore`].

pub mod database;
pub mod queue;
mod store;
mod transaction;

pub use sqlx;
pub use store::PostgresStore;
