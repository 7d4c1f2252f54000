//! The harness and the simulation, and the core as seen through them.
#![allow(clippy::unwrap_used)]

mod changing_messages;
mod context;
mod core_under_faults;
mod handlers;
mod simulation;

use std::sync::Arc;

use parking_lot::Mutex;

/// What outlasts a crash, as a database would.
type Shared<T> = Arc<Mutex<T>>;

/// Derives what the tests need, on each item.
macro_rules! messages {
    ($($item:item)*) => {
        $(#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)] $item)*
    };
}
use messages;
