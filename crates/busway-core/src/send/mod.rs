//! From a typed value to an addressed envelope.

mod address;
mod cancelling;
mod cause;
mod in_tx;
mod layer;
pub(crate) mod names;
mod options;
mod pending;
mod route;
mod sendable;
mod sending;
mod sent;
mod trace_context;

use std::fmt;

use crate::gateway::Gateway;
use crate::observer::{Observer, Report};

pub(crate) use address::{Draft, refuse};
pub use cancelling::Cancelling;
pub(crate) use cause::Cause;
pub use in_tx::InTx;
pub use layer::Outbound;
pub(crate) use layer::SendLayer;
pub(crate) use options::Options;
pub(crate) use pending::{CloseOnDrop, PendingSends};
pub(crate) use route::Routes;
pub use sendable::Sendable;
pub(crate) use sending::sending_methods;
pub use sending::{Addressed, Commands, Events, Many, One, Sending, ToOneQueue};
pub use sent::Sent;

/// What a `Bus` and a `Context` both send through.
pub(crate) struct Sender {
    pub(crate) gateway: Gateway,
    pub(crate) routes: Routes,
    pub(crate) layers: Vec<SendLayer>,
    pub(crate) observers: Vec<Observer>,
}

impl Sender {
    pub(crate) fn observe(&self, report: Report<'_>) {
        self.observers.iter().for_each(|observer| observer(report));
    }
}

impl AsRef<Gateway> for Sender {
    fn as_ref(&self) -> &Gateway {
        &self.gateway
    }
}

impl fmt::Debug for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.gateway.broker().transport.fmt(f)
    }
}
