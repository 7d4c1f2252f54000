//! The limits of a handler, and what they come to for one message.

use std::any::Any;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::{Rate, line};
use crate::backend::fingerprint;
use crate::breaker::CircuitBreaker;
use crate::envelope::{DeadReason, Envelope};
use crate::failure::{Advice, Failure};
use crate::message::Message;

/// A limit of type `T` for messages of type `M`: the same for every key, or a closure that gives
/// each message's, as in `|hook: &Hook| if hook.is_paid { 20 } else { 2 }`.
///
/// Messages with one key should give the same limit. If they differ, each is held to its own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `{T}`, or a closure that gives one",
    note = "name the type of a closure's argument, as in `|message: &{M}| ..`"
)]
pub trait LimitOf<M, T>: Send + Sync + 'static {
    /// The limit for this message.
    fn of(&self, message: &M) -> T;

    /// The limit, if it is the same for every message.
    fn fixed(&self) -> Option<T> {
        None
    }
}

impl<M, T, F: Fn(&M) -> T + Send + Sync + 'static> LimitOf<M, T> for F {
    fn of(&self, message: &M) -> T {
        self(message)
    }
}

macro_rules! fixed {
    ($($limit:ty),+) => {$(
        impl<M> LimitOf<M, $limit> for $limit {
            fn of(&self, _: &M) -> Self {
                *self
            }

            fn fixed(&self) -> Option<Self> {
                Some(*self)
            }
        }
    )+};
}

fixed!(usize, Rate, CircuitBreaker);

/// The kinds are in the order in which they are asked. A rate comes last, so that a start is
/// counted as close as can be to when it happens.
#[derive(Clone, Copy)]
pub(crate) enum Rule {
    Fair,
    Breaker(CircuitBreaker),
    Concurrency(usize),
    Rate(Rate),
}

impl Rule {
    fn rank(self) -> u8 {
        match self {
            Self::Fair => 0,
            Self::Breaker(_) => 1,
            Self::Concurrency(_) => 2,
            Self::Rate(_) => 3,
        }
    }

    pub(crate) fn problem(self) -> Option<&'static str> {
        match self {
            Self::Breaker(breaker) if !breaker.is_valid() => Some(
                "has a `.breaker_by(..)` that needs at least one failure, and a pause from 1 ms to 24 hours",
            ),
            Self::Concurrency(0) => Some("has a `.concurrency_by(..)` of zero: allow at least 1"),
            Self::Rate(rate) if !rate.is_valid() => Some(
                "has a `.rate_by(..)` that must allow at least 1, in a period from 1 ms to a year",
            ),
            _ => None,
        }
    }
}

/// One limit, for one message.
pub(super) struct Limit {
    pub(super) rule: Rule,
    pub(super) key: String,
    /// The name of the record that holds the key's use of this limit.
    pub(super) record: String,
}

type Decode = fn(&Envelope) -> Option<Box<dyn Any>>;
type Apply = dyn Fn(&dyn Any) -> Option<(Rule, String)> + Send + Sync;

/// A handler's limits, with the type of its message erased.
#[derive(Clone, Default)]
pub(crate) struct Rules {
    decode: Option<Decode>,
    each: Vec<Arc<Apply>>,
    /// Tells the handler's lines and records from those of the endpoint's other handlers.
    label: String,
}

impl Rules {
    pub(crate) fn add<M: Message, K: Display>(
        &mut self,
        key: impl Fn(&M) -> K + Send + Sync + 'static,
        rule: impl Fn(&M) -> Rule + Send + Sync + 'static,
    ) {
        self.decode = Some(|envelope| {
            Some(Box::new(M::from_wire(envelope.message_type()?, &envelope.body).ok()?))
        });
        self.each.push(Arc::new(move |message| {
            let message = message.downcast_ref()?;
            Some((rule(message), key(message).to_string()))
        }));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.each.is_empty()
    }

    /// The same rules, for the handler of this message type and first name.
    pub(crate) fn of_handler(&self, message_type: &str, handler: Option<&str>) -> Self {
        let hash = fingerprint(&[message_type, handler.unwrap_or_default()]);
        Self { label: format!("{:08x}", hash.as_u128() as u32), ..self.clone() }
    }

    pub(super) fn label(&self) -> &str {
        &self.label
    }

    /// A message that cannot be read has no limits, since its handler will not run.
    pub(super) fn apply(&self, envelope: &Envelope) -> Result<Vec<Limit>, Failure> {
        let apply = || {
            let Some(message) = self.decode.and_then(|decode| decode(envelope)) else {
                return Vec::new();
            };
            Vec::from_iter(self.each.iter().filter_map(|apply| apply(&*message)))
        };
        let mut applied = catch_unwind(AssertUnwindSafe(apply)).map_err(|_| {
            Failure::new(
                DeadReason::Panicked,
                Advice::Climb,
                "the key or the size of a limit panicked",
            )
        })?;
        if let Some(problem) = applied.iter().find_map(|(rule, _)| rule.problem()) {
            let text = format_args!("for this message, the handler {problem}");
            return Err(Failure::new(DeadReason::Failed, Advice::Climb, text));
        }
        applied.sort_by_key(|(rule, _)| rule.rank());
        let mut limits = Vec::<Limit>::with_capacity(applied.len());
        for (rule, key) in applied {
            // Counting within a kind keeps a record's name when a deploy adds another kind.
            let nth = limits.iter().filter(|earlier| earlier.rule.rank() == rule.rank()).count();
            let key = line::fit_key(key);
            limits.push(Limit { rule, record: format!("{} {nth} {key}", self.label), key });
        }
        Ok(limits)
    }
}
