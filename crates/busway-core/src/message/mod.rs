//! Typed messages: commands, events, and their JSON.

mod any;
mod arena;
mod clash;
mod finite;
pub(crate) mod json;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::envelope::Priority;
use crate::error::BoxError;

pub use any::{AnyCommand, AnyEvent, AnyMessage, AsCommand, AsEvent};
#[doc(hidden)]
pub use clash::Derived;
pub(crate) use clash::{Clash, shared_name};
#[doc(hidden)]
pub use json::decode;

/// A command or an event. `#[derive(Command)]` and `#[derive(Event)]` implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a message",
    label = "not a command or an event",
    note = "add `#[derive(Serialize, Deserialize, Command)]` or `#[derive(Serialize, Deserialize, Event)]` to it"
)]
pub trait Message: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The wire name, which the `type` header carries.
    const NAME: &'static str;
    /// Whether it is a command or an event.
    const KIND: Kind;
    /// The older wire names under which this same type is read.
    const ALIASES: &'static [&'static str] = &[];
    /// What its handler returns, and a request gives. It is `()` unless a command names another.
    type Reply: Serialize + DeserializeOwned + Send + 'static;

    /// The priority of a command, unless its send gives another.
    const PRIORITY: Priority = Priority::Normal;

    /// Its partition key, unless its send gives another.
    fn partition_key(&self) -> Option<String> {
        None
    }

    /// The other wire names that its handlers take: its aliases, and the names of the older types
    /// that it is upcast from.
    fn former_names() -> Vec<&'static str> {
        Vec::new()
    }

    /// Reads a body that arrived under `name`, which is its wire name or a former one.
    fn from_wire(_name: &str, body: &[u8]) -> Result<Self, BoxError> {
        json::decode(body)
    }
}

/// Reads a body as the older type `Old`, if `name` is one of that type's, and converts it.
#[doc(hidden)]
pub fn upcast<Old: Message, New: From<Old>>(
    name: &str,
    body: &[u8],
) -> Option<Result<New, BoxError>> {
    let is_old = name == Old::NAME || Old::former_names().contains(&name);
    is_old.then(|| Old::from_wire(name, body).map(New::from))
}

/// How a message finds its endpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It goes to one endpoint.
    Command {
        /// The endpoint that its type names, if any.
        to: Option<&'static str>,
    },
    /// It goes to each endpoint that subscribes.
    Event,
}

/// A request that one endpoint carries out.
///
/// ```
/// # use busway::prelude::*;
/// #[derive(Serialize, Deserialize, Command)]
/// #[message(name = "billing.charge_card", to = "billing")]
/// struct ChargeCard { order: u64, cents: u64 }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a command",
    note = "add `#[derive(Command)]` to it"
)]
pub trait Command: Message + AnyCommand {}

/// A fact that each subscribed endpoint gets a copy of.
///
/// ```
/// # use busway::prelude::*;
/// #[derive(Serialize, Deserialize, Event)]
/// struct CardCharged { order: u64 }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an event",
    note = "add `#[derive(Event)]` to it"
)]
pub trait Event: Message + AnyEvent {}
