//! Handlers: plain async functions that take a message, and then extractors.

mod configured;
mod function;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use crate::attempt::{Checking, Handling};
use crate::batch::Batching;
use crate::breaker::CircuitBreaker;
use crate::limits::{LimitOf, Rate, Rule};
use crate::message::Message;
use crate::retry::RetryPolicy;
use crate::saga::Late;

pub use configured::Configured;
pub(crate) use configured::Registration;
pub use function::Function;

pub use crate::attempt::{Context, Extract, HandlerLayer, Input, Needs, Next, Returns, State};
pub use crate::batch::{Batch, BatchResults};
pub use crate::extensions::Extensions;
pub use crate::retry::{FailedAttempt, Ladder};
pub use crate::saga::{Saga, SagaState};
pub use crate::transaction::InTransaction;

/// An async function or closure that handles one type of message.
///
/// It takes the message first and then up to eight [extractors](Extract), and returns `()` or a
/// `Result<(), E>` whose error converts into a [`BoxError`](crate::error::BoxError). A command
/// that names a reply has that in place of `()`.
///
/// Each attempt gets a clone of what a closure captures, as it does of [`State`].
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
    note = "a handler is an `async fn` that takes a message by value, and then up to eight extractors",
    note = "a closure that captures is written `async move |..| ..`, and cannot change or give away its captures"
)]
pub trait Handler<M: Message, Arguments>: Sized + Send + 'static {
    /// The handler with its settings.
    fn configured(self) -> Configured<M>;

    /// Names the handler, to tell it from others of the same event in its endpoint.
    ///
    /// Retries, dead letters and idempotency marks carry the name, so to change it once deployed,
    /// add [`formerly`](Self::formerly). A handler with no name is `default`.
    fn named(self, name: impl Into<String>) -> Configured<M> {
        self.configured().with(|handler| handler.name = name.into())
    }

    /// Gives a name that the handler had before, so that it still runs the retries and dead letters
    /// that carry that name, and keeps its marks. Give several oldest first.
    fn formerly(self, name: impl Into<String>) -> Configured<M> {
        self.configured().with(|handler| handler.former_names.push(name.into()))
    }

    /// Retries on this ladder, in place of the endpoint's.
    fn retry(self, ladder: Ladder) -> Configured<M> {
        self.configured().with(|handler| handler.retry = Some(RetryPolicy::Ladder(ladder)))
    }

    /// Retries as `policy` says, in place of a ladder. See
    /// [`Endpoint::retry_with`](crate::endpoint::Endpoint::retry_with).
    fn retry_with(
        self,
        policy: impl Fn(&FailedAttempt<'_>) -> Option<Duration> + Send + Sync + 'static,
    ) -> Configured<M> {
        self.configured()
            .with(|handler| handler.retry = Some(RetryPolicy::Custom(Arc::new(policy))))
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
    fn skip_if<E>(self, check: impl Function<M, E, Checking>) -> Configured<M> {
        self.configured().with(|handler| handler.add_check(check))
    }

    /// Has the keys that `key` gives take turns, so that a flood under one does not delay the rest.
    /// A key that is alone may still use every slot.
    ///
    /// Like the limits below, it needs a store, where the endpoint's messages then wait. On an
    /// ordered endpoint, whose partition keys take turns already, it keeps each key to half of one
    /// worker's concurrency.
    ///
    /// ```
    /// # use busway::prelude::*;
    /// # #[derive(Serialize, Deserialize, Command)]
    /// # struct Hook { tenant: u64, url: String }
    /// # async fn deliver(_: Hook) {}
    /// let webhooks = Endpoint::new("webhooks").handle(
    ///     deliver
    ///         .fair_by(|hook| hook.tenant)
    ///         .rate_by(|hook| hook.tenant, Rate::per_second(10))
    ///         .concurrency_by(|hook| hook.url.clone(), 2)
    ///         .breaker_by(|hook| hook.url.clone(), CircuitBreaker::default()),
    /// );
    /// ```
    fn fair_by<K: Display>(self, key: impl Fn(&M) -> K + Send + Sync + 'static) -> Configured<M> {
        self.configured().with(|handler| handler.rules.add(key, |_| Rule::Fair))
    }

    /// Runs at most `limit` messages with one key at once, across all workers. A constant key makes
    /// a limit for the whole handler.
    ///
    /// A message that has to wait uses no retry and no slot. The permits of a worker that dies come
    /// back within the endpoint's lease.
    fn concurrency_by<K: Display>(
        self,
        key: impl Fn(&M) -> K + Send + Sync + 'static,
        limit: impl LimitOf<M, usize>,
    ) -> Configured<M> {
        self.configured().with(|handler| handler.limit_by(key, limit, Rule::Concurrency))
    }

    /// Starts attempts with one key no faster than `rate`, across all workers. Retries count too.
    fn rate_by<K: Display>(
        self,
        key: impl Fn(&M) -> K + Send + Sync + 'static,
        rate: impl LimitOf<M, Rate>,
    ) -> Configured<M> {
        self.configured().with(|handler| handler.limit_by(key, rate, Rule::Rate))
    }

    /// Gives each key a circuit breaker of its own, which all workers share. While it is open, the
    /// key's messages wait at no cost in retries, and those of other keys run.
    fn breaker_by<K: Display>(
        self,
        key: impl Fn(&M) -> K + Send + Sync + 'static,
        breaker: impl LimitOf<M, CircuitBreaker>,
    ) -> Configured<M> {
        self.configured().with(|handler| handler.limit_by(key, breaker, Rule::Breaker))
    }

    /// Hands a [`Batch`] to the handler once it has `size` messages, or `window` after its first.
    /// The default is 64 and 5 ms.
    fn batch(self, size: usize, window: Duration) -> Configured<M> {
        self.configured().with(|handler| handler.set_batching(Batching { size, window }))
    }

    /// Gives the handler's [`Saga`] argument the instance with the message's `key`, and starts one
    /// if there is none. The key is owned, so clone a field that is a `String`.
    fn starts_saga<K: Display>(
        self,
        key: impl Fn(&M) -> K + Send + Sync + 'static,
    ) -> Configured<M> {
        self.configured().with(|handler| handler.join_saga(true, key))
    }

    /// Gives the handler's [`Saga`] argument the instance with the message's `key`. If that has not
    /// started, the attempt fails and is retried.
    fn continues_saga<K: Display>(
        self,
        key: impl Fn(&M) -> K + Send + Sync + 'static,
    ) -> Configured<M> {
        self.configured().with(|handler| handler.join_saga(false, key))
    }

    /// Runs `handler` in place of this one for a message whose saga has finished, which is otherwise
    /// dead-lettered as `late`. It takes the message and any extractors but the [`Saga`].
    fn on_late<E>(self, handler: impl Function<M, E, Handling>) -> Configured<M> {
        self.configured().with(|own| own.set_late_handler(handler))
    }

    /// Acknowledges a message whose saga has finished, which is otherwise dead-lettered as `late`.
    fn skip_late(self) -> Configured<M> {
        self.configured().with(|handler| handler.late = Late::Skip)
    }

    /// Starts a new instance for a message whose saga has finished, which is otherwise
    /// dead-lettered as `late`. It goes with [`starts_saga`](Self::starts_saga).
    fn restart_late(self) -> Configured<M> {
        self.configured().with(|handler| handler.late = Late::Restart)
    }

    /// Runs `reaction` after a message's final failure, and before it is dead-lettered.
    ///
    /// It is a handler of the same message, and finds the failure in [`Context::last_error`]. If it
    /// fails it has retries of its own, and the message is dead-lettered either way.
    fn on_exhausted<E>(self, reaction: impl Handler<M, E>) -> Configured<M> {
        let reaction = Box::new(reaction.configured().registration);
        self.configured().with(|handler| handler.reaction = Some(reaction))
    }
}

impl<F, I, M, Rest> Handler<M, (I, Rest)> for F
where
    F: Function<I, Rest, Handling>,
    I: Input<Message = M>,
    M: Message,
{
    fn configured(self) -> Configured<M> {
        Configured::new(self)
    }
}
