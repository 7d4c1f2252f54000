//! The core of Busway. Applications depend on the `busway` crate, and transports on this one.

pub mod clock;
pub mod envelope;
pub mod store;
pub mod transport;

pub use async_trait::async_trait;
pub use bytes::Bytes;
