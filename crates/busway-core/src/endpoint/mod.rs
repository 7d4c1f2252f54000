//! An endpoint: a name, one queue, one dead-letter queue and a set of handlers.

mod binding;
mod check;
mod dispatch;
mod follow_up;

use std::any::{TypeId, type_name};
use std::sync::Arc;
use std::time::Duration;

use crate::attempt::{HandlerLayer, Layers, States};
use crate::envelope::MAX_DELAY;
use crate::handler::{Handler, Registration};
use crate::message::{Event, Kind, Message};
use crate::recurring::Recurring;
use crate::retry::{FailedAttempt, Ladder, RetryPolicy};
use crate::send::Draft;
use crate::transport::QueueSpec;

pub(crate) use binding::Surroundings;
pub(crate) use check::problems;
pub(crate) use dispatch::Dispatcher;

pub use crate::breaker::CircuitBreaker;
pub use crate::middleware::{Attempted, NextAttempt, OuterLayer};
pub use crate::recurring::Schedule;

/// A named queue and the handlers that serve it. Run it in more processes to scale.
///
/// Nothing here fails: `Bus::start` checks the whole endpoint and lists every problem.
///
/// ```
/// # use busway::prelude::*;
/// # use std::time::Duration;
/// # #[derive(Serialize, Deserialize, Command)]
/// # struct ChargeCard;
/// # async fn charge(_: ChargeCard) {}
/// let billing = Endpoint::new("billing")
///     .concurrency(16)
///     .retry(Ladder::exponential(Duration::from_secs(1), 8))
///     .handle(charge);
/// ```
#[must_use = "an endpoint does nothing until it is passed to `Bus::start`"]
pub struct Endpoint {
    pub(crate) name: String,
    pub(crate) handlers: Vec<Registration>,
    pub(crate) recurring: Vec<Recurring>,
    pub(crate) ordered: bool,
    pub(crate) breaker: Option<CircuitBreaker>,
    concurrency: Option<usize>,
    pub(crate) fetch_batch: Option<usize>,
    pub(crate) poll: Option<Duration>,
    pub(crate) lease: Duration,
    pub(crate) shutdown_timeout: Duration,
    states: States,
    layers: Layers,
    outer_layers: Vec<Box<dyn OuterLayer>>,
    retry: RetryPolicy,
    timeout: Duration,
    idempotent: bool,
    keep_marks: Duration,
    unsubscribe: Vec<&'static str>,
    /// Mistakes found by the builder methods, which `Bus::start` reports.
    problems: Vec<String>,
}

impl Endpoint {
    /// An endpoint whose name has up to 32 lower-case letters, digits, `_` and `-`, and starts
    /// with a letter.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            handlers: Vec::new(),
            recurring: Vec::new(),
            ordered: false,
            breaker: None,
            concurrency: None,
            fetch_batch: None,
            poll: None,
            lease: Duration::from_secs(30),
            shutdown_timeout: Duration::from_secs(25),
            states: States::default(),
            layers: Layers::default(),
            outer_layers: Vec::new(),
            retry: RetryPolicy::Ladder(Ladder::default()),
            timeout: Duration::from_mins(5),
            idempotent: false,
            keep_marks: Duration::from_hours(7 * 24),
            unsubscribe: Vec::new(),
            problems: Vec::new(),
        }
    }

    /// Adds a handler. One that takes an event subscribes the endpoint to it.
    pub fn handle<M: Message, Extractors>(mut self, handler: impl Handler<M, Extractors>) -> Self {
        self.handlers.push(handler.configured().registration);
        self
    }

    /// Gives handlers a value that they take as `State<T>`. There is one of each type.
    pub fn state<T: Clone + Send + Sync + 'static>(mut self, value: T) -> Self {
        if self.states.has(TypeId::of::<T>()) {
            let name = type_name::<T>();
            self.problems.push(format!("two states have the type `{name}`: wrap one in a struct"));
        }
        self.states.insert(value);
        self
    }

    /// How many messages each worker handles at once. The default is 64, or four batches
    /// if that is more.
    pub fn concurrency(mut self, messages: usize) -> Self {
        self.concurrency = Some(messages);
        self
    }

    /// The ladder of each handler that has none of its own.
    pub fn retry(mut self, ladder: Ladder) -> Self {
        self.retry = RetryPolicy::Ladder(ladder);
        self
    }

    /// In place of a ladder, asks `policy` after each failed attempt how long the message is to
    /// wait for its next. `None` dead-letters it.
    ///
    /// It is not asked about a permanent error, an expired message or one that is no JSON. The wait
    /// gets jitter as a ladder's does, and is cut to the broker's longest delay.
    pub fn retry_with(
        mut self,
        policy: impl Fn(&FailedAttempt<'_>) -> Option<Duration> + Send + Sync + 'static,
    ) -> Self {
        self.retry = RetryPolicy::Custom(Arc::new(policy));
        self
    }

    /// The timeout of each handler that has none of its own. The default is five minutes.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = limit;
        self
    }

    /// How long a dead worker's messages wait before another takes them. The default is 30 s.
    ///
    /// A live worker renews its leases, so this need not be longer than a handler runs.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.lease = lease;
        self
    }

    /// Skips a message whose id the handler has already completed. It needs a store.
    pub fn idempotent(mut self) -> Self {
        self.idempotent = true;
        self
    }

    /// Runs the messages that share a partition key one at a time and in order, across all workers,
    /// while other keys run side by side. A retrying message holds back only its own key.
    ///
    /// It needs a store, where the messages then wait, and makes the endpoint idempotent.
    pub fn ordered(mut self) -> Self {
        self.ordered = true;
        self
    }

    /// Stops fetching while the handlers keep failing, so that no message uses up its retries.
    pub fn circuit_breaker(mut self, breaker: CircuitBreaker) -> Self {
        self.breaker = Some(breaker);
        self
    }

    /// How long a completed message is remembered. The default is seven days.
    pub fn keep_marks(mut self, retention: Duration) -> Self {
        self.keep_marks = retention.min(MAX_DELAY);
        self
    }

    /// Wraps all handlers in one instance of a tower layer, outside those added before.
    pub fn layer(mut self, layer: impl HandlerLayer) -> Self {
        self.layers.push(layer);
        self
    }

    /// Wraps each whole attempt in one instance of a tower layer, outside those added before and
    /// outside all of Busway's own steps. See [`OuterLayer`].
    pub fn outer_layer(mut self, layer: impl OuterLayer) -> Self {
        self.outer_layers.push(Box::new(layer));
        self
    }

    /// Ends the endpoint's subscription to an event. Removing its handler does not, so that a
    /// rolling deploy loses nothing.
    pub fn unsubscribe<E: Event>(mut self) -> Self {
        self.unsubscribe.push(E::NAME);
        self.unsubscribe.extend(E::former_names());
        self
    }

    /// Sends `message` once at each tick of `schedule`, however many workers run. It needs a store.
    ///
    /// An event is published. A command goes to this endpoint if it handles it, and by its route
    /// otherwise. If ticks were missed while no worker ran, the latest fires at start. A schedule that
    /// has been edited first fires at its next tick.
    pub fn recurring(
        mut self,
        name: impl Into<String>,
        schedule: Schedule,
        message: impl Message,
    ) -> Self {
        match Draft::new(&message) {
            Ok(draft) => self.recurring.push(Recurring { name: name.into(), schedule, draft }),
            Err(error) => self.problems.push(error.to_string()),
        }
        self
    }

    /// How long a stopping worker may take. The default is 25 s, of which the last quarter, or
    /// 5 s at most, is kept for handing back what has not finished.
    pub fn shutdown_timeout(mut self, limit: Duration) -> Self {
        self.shutdown_timeout = limit.min(MAX_DELAY);
        self
    }

    /// The most messages in one fetch, below the transport's own limit.
    pub fn fetch_batch(mut self, messages: usize) -> Self {
        self.fetch_batch = Some(messages);
        self
    }

    /// How often an idle worker looks at its queue in case a signal was lost. The default is 5 s.
    pub fn poll(mut self, interval: Duration) -> Self {
        self.poll = Some(interval.min(MAX_DELAY));
        self
    }

    /// The endpoint's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The wire name of each handler's message.
    pub fn message_names(&self) -> impl Iterator<Item = &'static str> {
        self.handlers.iter().map(|handler| handler.message_name)
    }

    pub(crate) fn handles(&self, wire_name: &str) -> bool {
        self.handlers.iter().any(|handler| handler.wire_names.contains(wire_name))
    }

    /// How many messages a worker runs at once.
    pub(crate) fn slots(&self) -> usize {
        self.concurrency.unwrap_or(self.largest_batch().saturating_mul(4).max(64))
    }

    /// Whether any handler has fairness or a limit by key.
    pub(crate) fn has_limits(&self) -> bool {
        self.handlers.iter().any(|handler| !handler.rules.is_empty())
    }

    /// Whether any handler's attempts end in a commit.
    pub(crate) fn has_transactions(&self) -> bool {
        self.handlers_and_reactions().any(|handler| handler.needs.transaction())
    }

    /// The longest timeout of any handler.
    pub(crate) fn longest_timeout(&self) -> Duration {
        let timeouts = self.handlers_and_reactions().filter_map(|handler| handler.timeout);
        timeouts.fold(self.timeout, Duration::max).min(MAX_DELAY)
    }

    fn handlers_and_reactions(&self) -> impl Iterator<Item = &Registration> {
        self.handlers.iter().flat_map(|own| std::iter::once(own).chain(own.reaction.as_deref()))
    }

    /// Ordering needs marks: a message can reach the store twice, and would rerun out of order.
    fn marks_every_message(&self) -> bool {
        self.idempotent || self.ordered
    }

    fn largest_batch(&self) -> usize {
        self.handlers.iter().filter_map(|handler| Some(handler.batching?.size)).max().unwrap_or(0)
    }

    pub(crate) fn queue(&self) -> QueueSpec {
        let events = self.handlers.iter().filter(|handler| handler.kind == Kind::Event);
        let mut subscribe: Vec<_> =
            events.flat_map(|handler| &handler.wire_names).map(|&name| name.to_owned()).collect();
        subscribe.sort();
        subscribe.dedup();
        let unsubscribe = self.unsubscribe.iter().map(|&event| event.to_owned()).collect();
        QueueSpec { name: self.name.clone(), subscribe, unsubscribe, store: None }
    }
}

brief_debug!(Endpoint, |it| name = it.name, handlers = it.handlers);

/// Lets `Bus::start` take one endpoint as it takes several.
impl IntoIterator for Endpoint {
    type Item = Self;
    type IntoIter = std::iter::Once<Self>;

    fn into_iter(self) -> Self::IntoIter {
        std::iter::once(self)
    }
}
