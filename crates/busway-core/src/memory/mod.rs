//! A transport and a store that live in the process. They keep the rules of the real ones, except
//! that nothing outlasts the process, and they follow tokio's clock when it is paused.

mod dead_letters;
mod grouped;
mod inbox;
mod queue;
mod receiver;
mod records;
mod store;
mod transaction;
mod transport;

use std::time::Duration;

pub use store::MemoryStore;
pub use transport::MemoryTransport;

/// No signal is ever lost here, and rare polls let a paused clock skip years in moments.
const POLL: Duration = Duration::from_hours(24 * 30);
