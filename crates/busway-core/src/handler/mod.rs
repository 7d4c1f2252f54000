//! Handlers: plain async functions that take a message, and then extractors.

mod batch;
mod configured;
mod context;
mod extract;
mod function;
mod input;
mod ladder;
mod next;
mod saga;
mod saga_step;
mod transaction;
mod turns;

use std::fmt::Display;
use std::time::Duration;

use crate::message::Message;

pub use batch::{Batch, BatchResults};
pub(crate) use batch::{BatchInHand, Batching};
pub use configured::Configured;
pub(crate) use configured::Registration;
pub use context::Context;
pub(crate) use context::{Site, Skipped};
pub(crate) use extract::States;
pub use extract::{Extract, Needs, State};
pub use function::{Function, Returns};
pub use input::Input;
pub use ladder::Ladder;
pub(crate) use next::Layers;
pub use next::{HandlerLayer, Next};
pub use saga::{Saga, SagaState};
pub use transaction::InTransaction;
pub(crate) use transaction::{SharedTransaction, begin_transaction, is_marked_done};
pub(crate) use turns::Turns;

/// An async function or closure that handles one type of message.
///
/// It takes the message first and then up to eight [extractors](Extract), and returns `()` or a
/// `Result<(), E>` whose error converts into a [`BoxError`](crate::error::BoxError). A command
/// that names a reply has that in place of `()`.
///
/// ```
/// # use busway::prelude::*;
/// # use std::time::Duration;
/// # #[derive(Serialize, Deserialize, Command)]
/// # struct ChargeCard { order: u64 }
/// # #[derive(Serialize, Deserialize, Event)]
/// # struct CardCharged { order: u64 }
/// async fn charge(cmd: ChargeCard, ctx: Context) -> Result<(), BoxError> {
///     ctx.publish(CardCharged { order: cmd.order }).await?;
///     Ok(())
/// }
///
/// let billing = Endpoint::new("billing").handle(charge.timeout(Duration::from_secs(20)));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a handler",
    label = "not a handler",
    note = "a handler is an `async fn` whose first argument is a type that derives `Command` or `Event`, taken by value",
    note = "its further arguments are extractors: `Context`, or `State<T>` for a value given to `Endpoint::state`",
    note = "it returns `()` or `Result<(), E>` with `E: Into<BoxError>`; with `#[message(reply = T)]`, `T` in place of `()`",
    note = "its future must be `Send`: hold no `Rc` or `MutexGuard` across an `.await`"
)]
pub trait Handler<M: Message, Extractors>: Sized + Send + 'static {
    /// The handler with its settings.
    fn configured(self) -> Configured<M>;

    /// Names the handler, to tell it from others of the same event in its endpoint.
    ///
    /// Retries, dead letters and idempotency marks carry the name, so keep it once deployed. A
    /// handler with no name is `default`.
    fn named(self, name: impl Into<String>) -> Configured<M> {
        self.configured().with(|handler| handler.name = name.into())
    }

    /// Retries on this ladder, in place of the endpoint's.
    fn retry(self, ladder: Ladder) -> Configured<M> {
        self.configured().with(|handler| handler.ladder = Some(ladder))
    }

    /// Fails an attempt after this long, in place of the endpoint's timeout.
    fn timeout(self, limit: Duration) -> Configured<M> {
        self.configured().with(|handler| handler.timeout = Some(limit))
    }

    /// Wraps the handler in a tower layer, outside those added before.
    fn layer(self, layer: impl HandlerLayer) -> Configured<M> {
        self.configured().with(|handler| handler.layers.push(layer))
    }

    /// Asks `check` before each attempt, and acknowledges the message unhandled if it says `true`.
    ///
    /// The check takes the message and extractors, as a handler does, and returns `bool` or
    /// `Result<bool, E>`. An error is a failed attempt.
    fn skip_if<E>(self, check: impl Function<M, E, bool>) -> Configured<M> {
        self.configured().with(|handler| handler.add_check(check))
    }

    /// Hands a [`Batch`] to the handler once it has `size` messages, or `window` after its first.
    /// The default is 64 and 5 ms.
    fn batch(self, size: usize, window: Duration) -> Configured<M> {
        self.configured().with(|handler| handler.set_batching(Batching { size, window }))
    }

    /// Gives the handler's [`Saga`] argument the instance with the message's `key`, and starts one
    /// if there is none.
    fn starts_saga<K: Display>(
        self,
        key: impl Fn(&M) -> K + Send + Sync + 'static,
    ) -> Configured<M> {
        self.configured().with(|handler| handler.join_saga(true, key))
    }

    /// Gives the handler's [`Saga`] argument the instance with the message's `key`. If that has not
    /// started, the attempt fails and climbs the ladder.
    fn continues_saga<K: Display>(
        self,
        key: impl Fn(&M) -> K + Send + Sync + 'static,
    ) -> Configured<M> {
        self.configured().with(|handler| handler.join_saga(false, key))
    }

    /// Runs `reaction` after a message's final failure, and before it is dead-lettered.
    ///
    /// It is a handler of the same message, and finds the failure in [`Context::last_error`]. If it
    /// fails it climbs a ladder of its own, and the message is dead-lettered either way.
    fn on_exhausted<E>(self, reaction: impl Handler<M, E>) -> Configured<M> {
        let reaction = Box::new(reaction.configured().registration);
        self.configured().with(|handler| handler.reaction = Some(reaction))
    }
}

#[diagnostic::do_not_recommend]
impl<F, I, M, Extractors> Handler<M, (I, Extractors)> for F
where
    F: Function<I, Extractors, I::Output>,
    I: Input<Message = M>,
    M: Message,
{
    fn configured(self) -> Configured<M> {
        Configured::new(self)
    }
}
