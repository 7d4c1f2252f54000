//! What is particular to RabbitMQ. The conformance suite covers what all transports share.

#![allow(clippy::unwrap_used, reason = "the helpers are test code too")]

mod connecting;
mod dead_letters;
mod delays;
mod foreign;
mod patterns;
mod plugin;
mod prefetch;
mod queues;
mod sends;
mod slow;
mod support;
mod tls;
