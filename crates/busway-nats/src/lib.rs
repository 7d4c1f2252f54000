//! Busway's NATS transport: a JetStream work queue for each endpoint, read by a pull consumer. It
//! needs nats-server 2.9 and later.
//!
//! Most programs reach it through `busway::connect("nats://..")`. [`NatsTransport::connect_with`]
//! takes what a URL cannot say.

mod address;
mod admin;
mod api;
mod connection;
mod consumer;
mod dead_letters;
mod delay;
mod exclusive;
mod leases;
mod names;
mod publish;
mod pull;
mod pulled;
mod receiver;
mod registry;
mod server;
mod streams;
mod transport;
mod wire;

pub use async_nats::{self, ConnectOptions};
pub use transport::NatsTransport;
