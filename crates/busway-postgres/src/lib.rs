//! Busway's store on PostgreSQL: idempotency marks and waiting lists, in a schema named `busway`.
//!
//! [`database`] and [`queue`] are what the store shares with the pgmq transport. Applications
//! need only [`PostgresStore`].

pub mod database;
pub mod queue;
mod store;

pub use sqlx;
pub use store::PostgresStore;
