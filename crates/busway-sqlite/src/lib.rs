//! Busway's broker and store in one SQLite file, in tables whose names begin with `busway_`.

mod database;
mod messages;
mod records;
mod store;
mod transaction;
mod transport;

pub use sqlx;
pub use store::SqliteStore;
pub use transport::SqliteTransport;

/// A handler's transaction on the bus's file, which dereferences to a [`sqlx::SqliteConnection`].
///
/// What the handler writes, what it sends and the mark that its message is done commit together.
/// It holds the file's only write lock until the handler returns, so keep such handlers short.
pub type Tx = busway_core::handler::InTransaction<sqlx::SqliteConnection>;
