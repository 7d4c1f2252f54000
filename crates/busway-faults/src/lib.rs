//! Shows, with real processes and real signals, that Busway loses nothing.
//!
//! A [`Process`] is a worker that follows a [`script`] and reports what it does. A [`Proxy`] cuts,
//! stalls and delays its connections, and a [`Server`] is a broker that may be paused and killed.
//! The scenarios in `tests/faults` put these together in set ways, and the [`soak`] does so at random.

mod jetstream;
mod process;
mod proxy;
pub mod script;
mod server;
pub mod soak;

pub use jetstream::JetStream;
pub use process::Process;
pub use proxy::Proxy;
pub use server::{Broker, Server};

/// Connects to a broker, and to a store if one is given.
pub fn connect(url: &str, store: Option<&str>) -> busway::Connect {
    store.into_iter().fold(busway::connect(url), busway::Connect::store)
}
