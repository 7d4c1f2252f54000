//! One attempt at one message: its context, and the parts that steps and handlers are made of.
//!
//! Every feature that runs around a handler builds on this module, and this module knows none of
//! them.

mod call;
mod context;
mod extract;
mod input;
mod next;
mod permits;
mod returns;
mod site;
pub(crate) mod transaction;

use crate::failure::Failure;

pub use context::Context;
pub(crate) use context::Skipped;
pub(crate) use extract::States;
pub use extract::{Extract, Needs, State};
pub use input::Input;
pub(crate) use next::Layers;
pub use next::{HandlerLayer, Next};
pub(crate) use permits::Permits;
pub use returns::{Checking, Deliver, Handling, Returns};
pub(crate) use site::Site;

/// One step around a handler.
///
/// Unlike a tower `Service`, a step is shared and its future has no name, so a whole stack of them
/// runs without a lock or an allocation of its own.
pub(crate) trait Step<Output = Result<(), Failure>>: Send + Sync + 'static {
    fn run(&self, ctx: &Context) -> impl Future<Output = Output> + Send;
}
