//! The core of Busway. Applications depend on the `busway` crate, and transports on this one.
//!
//! A message travels one way, and each module is one stop on it:
//!
//! ```text
//! message -> send -> gateway -> transport -> receive -> consumer -> endpoint -> middleware -> handler
//! ```

pub mod admin;
pub mod bus;
pub mod clock;
mod consumer;
pub mod endpoint;
pub mod envelope;
pub mod error;
mod extensions;
pub mod failure;
mod gateway;
pub mod handler;
pub mod memory;
pub mod message;
mod middleware;
pub mod observer;
mod receive;
mod relay;
pub mod request;
pub mod send;
pub mod store;
mod telemetry;
pub mod transport;
pub mod worker;

pub use async_trait::async_trait;
pub use bytes::Bytes;
#[doc(hidden)]
pub use inventory;
#[doc(hidden)]
pub use typetag;
pub use uuid::Uuid;
