//! What is particular to PostgreSQL. The conformance suite covers what all transports share.

#![allow(clippy::unwrap_used, reason = "the helpers are test code too")]

mod backlogs;
mod connections;
mod foreign;
mod order;
mod pgbouncer;
mod queues;
mod receivers;
mod replies;
mod setup;
mod snapshot;
mod spelling;
mod support;
mod tls;
mod transactions;
mod waiting;
