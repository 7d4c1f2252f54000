//! What transports and stores have in common. `transport` and `store` both re-export it.

mod admin;
pub(crate) mod deadline;
mod due;
mod error;
mod fingerprint;
mod link;
mod receiver;
mod setup;
mod standby;
#[cfg(feature = "tls")]
mod tls;

pub use admin::{Admin, DeadLetterCursor, Depth, Finding, Peek, Remedy, Scheduled};
pub use due::Due;
pub use error::{BrokerError, BrokerErrorKind};
pub(crate) use fingerprint::fingerprint;
pub use link::{Lent, Link};
pub(crate) use receiver::is_full;
pub use receiver::{
    Access, DEFAULT_POLL, Delivery, FETCH_BYTES, Outcome, Receipt, Receiver, ReceiverOptions,
    Renewal, Runtime, Settlement, Successor,
};
pub use setup::Setup;
pub use standby::standby_runtime;
#[cfg(feature = "tls")]
pub use tls::TlsFiles;

/// A database connection that is inside a transaction. The store that began it knows its type.
pub type Connection = dyn std::any::Any + Send;
