//! What is particular to PostgreSQL. The conformance suite covers what all transports share.

#![allow(clippy::unwrap_used, reason = "the helpers are test code too")]

mod connections;
mod foreign;
mod order;
mod pgbouncer;
mod queues;
mod replies;
mod setup;
mod support;
mod tls;
mod transactions;
