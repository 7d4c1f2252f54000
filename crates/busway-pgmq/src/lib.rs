//! Busway's transport on PostgreSQL. Each endpoint is a [pgmq](https://github.com/pgmq/pgmq) queue.

mod body;
mod names;
mod pause;
mod replies;
mod send;
mod setup;
mod transport;

pub use transport::PgmqTransport;
