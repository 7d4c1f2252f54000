//! From a typed value to an addressed envelope.

mod address;
pub(crate) mod names;
mod options;
mod outbox;
mod route;
mod sending;

use std::fmt;

use crate::error::Error;
use crate::gateway::Gateway;
use crate::store::WaitingChange;

pub(crate) use address::{Draft, for_waiting_list, from_waiting_list};
pub(crate) use options::Options;
pub(crate) use outbox::{Cause, Outbox};
pub(crate) use route::Routes;
pub(crate) use sending::sending_methods;
pub use sending::{Commands, Events, Many, One, Sending};

/// What a `Bus` and a `Context` both send through.
pub(crate) struct Sender {
    pub(crate) gateway: Gateway,
    pub(crate) routes: Routes,
}

impl Sender {
    pub(crate) async fn cancel(&self, key: String) -> Result<bool, Error> {
        names::check_key("schedule key", &key).map_err(Error::BadName)?;
        let store = self.gateway.store("`cancel`")?;
        Ok(store.change_waiting(WaitingChange::Cancel { key }).await?)
    }
}

impl fmt::Debug for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.gateway.broker().transport.fmt(f)
    }
}
