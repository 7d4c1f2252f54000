//! Typed messages: commands, events, and their JSON.

mod any;
mod finite;
pub(crate) mod json;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use any::{AnyCommand, AnyEvent, AnyMessage, AsCommand, AsEvent};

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
