//! The core of Busway. Applications depend on the `busway` crate, and transports on this one.
//!
//! A message travels one way, and each of these modules is one stop on it:
//!
//! ```text
//! message -> send -> gateway -> transport -> consumer -> endpoint -> middleware -> handler
//! ```
//!
//! A feature has a module of its own, such as `retry`, `order` or `saga`. Those that run around a
//! handler build on `attempt`, which holds the context of one attempt at one message. A backend
//! implements `transport` or `store`, and `backend` holds what those two seams share.

#[macro_use]
mod brief_debug;

pub mod admin;
mod adoption;
mod attempt;
mod backend;
mod batch;
mod breaker;
pub mod bus;
pub mod clock;
mod consumer;
mod debounce;
pub mod endpoint;
pub mod envelope;
pub mod error;
mod extensions;
pub mod failure;
pub mod fan_in;
mod gateway;
pub mod handler;
pub mod history;
mod idempotency;
pub mod jobs;
pub mod limits;
pub mod memory;
pub mod message;
mod middleware;
pub mod observer;
mod order;
mod packing;
mod priority;
mod recurring;
mod relay;
pub mod request;
mod retry;
pub mod roster;
mod saga;
pub mod send;
pub mod store;
mod telemetry;
mod transaction;
pub mod transport;
mod unique;
pub mod worker;

pub use debounce::Debouncing;
pub use gateway::{Claim, ClaimState, StoreHandle};
pub use unique::SendingUnique;

pub use async_trait::async_trait;
pub use bytes::Bytes;
#[doc(hidden)]
pub use inventory;
#[doc(hidden)]
pub use typetag;
pub use uuid::Uuid;
