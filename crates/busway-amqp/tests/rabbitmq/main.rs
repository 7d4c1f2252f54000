//! What is particular to RabbitMQ. The conformance suite covers what all transports share.

#![allow(clippy::unwrap_used, reason = "the helpers are test code too")]

mod blocked;
mod connecting;
mod dead_letters;
mod delays;
mod foreign;
mod full_queues;
mod patterns;
mod pauses;
mod permissions;
mod plugin;
mod policies;
mod prefetch;
mod queues;
mod sends;
mod slow;
mod support;
mod tls;
