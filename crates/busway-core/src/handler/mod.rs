//! Handlers: plain async functions that take a message, and then extractors.

mod configured;
mod context;
mod extract;
mod ladder;
mod next;
mod saga;
mod saga_step;
mod transaction;

use std::fmt::Display;
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::error::BoxError;
use crate::message::{Message, json};

pub use configured::Configured;
pub(crate) use configured::Registration;
pub use context::Context;
pub(crate) use context::{Site, Skipped};
pub(crate) use extract::States;
pub use extract::{Extract, Needs, State};
pub use ladder::Ladder;
pub(crate) use next::Layers;
pub use next::{HandlerLayer, Next};
pub use saga::{Saga, SagaState};
pub use transaction::InTransaction;
pub(crate) use transaction::SharedTransaction;

/// An async function or closure that handles one type of message.
///
/// It takes the message first and then up to eight [extractors](Extract), and returns `()` or a
/// `Result<(), E>` whose error converts into a [`BoxError`].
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
    note = "a handler is an `async fn` that takes a command or an event by value, and then extractors such as `Context` and `State<T>`",
    note = "it returns `()` or `Result<(), E>` with `E: Into<BoxError>`",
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
impl<F, M, Extractors> Handler<M, (Extractors,)> for F
where
    F: Function<M, Extractors, ()>,
    M: Message,
{
    fn configured(self) -> Configured<M> {
        Configured::new(self)
    }
}

/// An async function of a message and extractors that yields a `T`: `()` for a handler, and
/// `bool` for a check.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an async function of `{M}` that returns `{T}`",
    note = "it takes the message by value, and then extractors such as `Context` and `State<T>`",
    note = "it returns `{T}` or `Result<{T}, E>` with `E: Into<BoxError>`, and its future must be `Send`"
)]
pub trait Function<M, Extractors, T>: Send + Sync + 'static {
    /// Adds what its extractors need.
    fn needs(needs: &mut Needs);

    /// Decodes the message, runs the extractors and calls the function.
    fn invoke<'a>(&'a self, ctx: &'a Context) -> BoxFuture<'a, Result<T, BoxError>>;
}

/// What a function that yields a `T` may return: the `T`, or a `Result` of it.
pub trait Returns<T> {
    /// The value or the error.
    fn into_result(self) -> Result<T, BoxError>;
}

impl Returns<()> for () {
    fn into_result(self) -> Result<(), BoxError> {
        Ok(())
    }
}

impl Returns<bool> for bool {
    fn into_result(self) -> Result<bool, BoxError> {
        Ok(self)
    }
}

impl<T, E: Into<BoxError>> Returns<T> for Result<T, E> {
    fn into_result(self) -> Result<T, BoxError> {
        self.map_err(Into::into)
    }
}

macro_rules! function_of {
    ($($extractor:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<F, Fut, M, T, $($extractor),*> Function<M, ($($extractor,)*), T> for F
        where
            F: Fn(M, $($extractor),*) -> Fut + Send + Sync + 'static,
            Fut: Future<Output: Returns<T>> + Send,
            M: Message,
            T: Default,
            $($extractor: Extract,)*
        {
            fn needs(_needs: &mut Needs) {
                $($extractor::needs(_needs);)*
            }

            #[allow(non_snake_case, reason = "each value is named after its type parameter")]
            fn invoke<'a>(&'a self, ctx: &'a Context) -> BoxFuture<'a, Result<T, BoxError>> {
                Box::pin(async move {
                    let message = json::decode::<M>(&ctx.envelope().body)?;
                    $(let $extractor = match $extractor::extract(ctx).await {
                        Err(_) if ctx.skipped().is_some() => return Ok(T::default()),
                        extracted => extracted?,
                    };)*
                    self(message, $($extractor),*).await.into_result()
                })
            }
        }
    };
}

function_of!();
function_of!(A);
function_of!(A B);
function_of!(A B C);
function_of!(A B C D);
function_of!(A B C D E);
function_of!(A B C D E G);
function_of!(A B C D E G H);
function_of!(A B C D E G H I);
