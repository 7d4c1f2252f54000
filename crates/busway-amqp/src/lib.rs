//! Busway's RabbitMQ transport: quorum queues, publisher confirms, and delays with or without
//! the delayed-message plugin. It works on RabbitMQ 3.10 and later.
//!
//! Most programs reach it through `busway::connect("amqp://..")`. [`AmqpTransport::builder`]
//! takes what a URL cannot say.

mod builder;
mod connection;
mod consume;
mod dead_letters;
mod delay;
mod diagnose;
mod error;
mod inbox;
mod message;
mod names;
mod publish;
mod topology;
mod transport;

pub use builder::AmqpBuilder;
pub use delay::Delays;
pub use tokio_rustls::rustls;
pub use transport::AmqpTransport;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(5672);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
