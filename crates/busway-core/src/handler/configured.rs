use std::any::{TypeId, type_name};
use std::collections::BTreeSet;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::{Function, Handler};
use crate::attempt::{Checking, Handling, Input, Layers, Needs, Next};
use crate::batch::Batching;
use crate::limits::{LimitOf, Rule, Rules};
use crate::message::{Kind, Message};
use crate::retry::RetryPolicy;
use crate::saga::{KeyOf, Late, SagaStep};

/// A handler of `M`, with the settings that [`Handler`]'s methods gave it.
#[must_use = "pass it to `Endpoint::handle`"]
pub struct Configured<M> {
    pub(crate) registration: Registration,
    message: PhantomData<fn(M)>,
}

/// A handler and its settings, with its types erased.
pub(crate) struct Registration {
    pub(crate) message_name: &'static str,
    /// Its own wire name and its former ones.
    pub(crate) wire_names: BTreeSet<&'static str>,
    pub(crate) kind: Kind,
    /// The message's Rust type, and that type's name.
    pub(crate) message_type: (TypeId, &'static str),
    pub(crate) function_name: &'static str,
    pub(crate) name: String,
    /// The names that it had before, oldest first.
    pub(crate) former_names: Vec<String>,
    pub(crate) needs: Needs,
    pub(crate) retry: Option<RetryPolicy>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) layers: Layers,
    pub(crate) rules: Rules,
    /// How many times `starts_saga` or `continues_saga` was called on it.
    pub(crate) saga_keys: usize,
    pub(crate) starts_saga: bool,
    pub(crate) late: Late,
    pub(crate) reaction: Option<Box<Registration>>,
    /// Set for a handler of batches.
    pub(crate) batching: Option<Batching>,
    /// Mistakes found by the builder methods, which `Bus::start` reports.
    pub(crate) problems: Vec<&'static str>,
    pub(crate) function: Next,
    /// The checks and the loading of a saga, innermost first.
    guards: Vec<Guard>,
}

type Guard = Box<dyn Fn(&Registration, Next) -> Next + Send>;

impl<M: Message> Configured<M> {
    pub(super) fn new<F, I, E>(function: F) -> Self
    where
        F: Function<I, E, Handling>,
        I: Input<Message = M>,
    {
        let mut needs = Needs::default();
        F::needs(&mut needs);
        let registration = Registration {
            message_name: M::NAME,
            wire_names: M::former_names().into_iter().chain([M::NAME]).collect(),
            kind: M::KIND,
            message_type: (TypeId::of::<M>(), type_name::<M>()),
            function_name: type_name::<F>(),
            name: "default".to_owned(),
            former_names: Vec::new(),
            needs,
            retry: None,
            timeout: None,
            layers: Layers::default(),
            rules: Rules::default(),
            saga_keys: 0,
            starts_saga: false,
            late: Late::DeadLetter,
            reaction: None,
            batching: I::IS_BATCH.then(Batching::default),
            problems: Vec::new(),
            function: Next::new(function, |function, ctx| function.invoke(ctx)),
            guards: Vec::new(),
        };
        Self { registration, message: PhantomData }
    }

    pub(super) fn with(mut self, change: impl FnOnce(&mut Registration)) -> Self {
        change(&mut self.registration);
        self
    }
}

impl Registration {
    pub(crate) fn guarded(&self, function: Next) -> Next {
        self.guards.iter().fold(function, |next, guard| guard(self, next))
    }

    /// Its former names, oldest first, and then its own.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let former = self.former_names.iter().filter(|former| **former != self.name);
        former.chain([&self.name]).map(String::as_str)
    }

    pub(super) fn set_batching(&mut self, batching: Batching) {
        match &mut self.batching {
            _ if batching.size == 0 => {
                self.problems.push("has a batch of no messages: give it a size")
            }
            Some(current) => *current = batching,
            None => {
                self.problems.push("has `.batch(..)` and takes one message: take a `Batch<..>`")
            }
        }
    }

    pub(super) fn limit_by<M: Message, K: fmt::Display, T: 'static>(
        &mut self,
        key: impl Fn(&M) -> K + Send + Sync + 'static,
        limit: impl LimitOf<M, T>,
        rule: fn(T) -> Rule,
    ) {
        self.problems.extend(limit.fixed().and_then(|limit| rule(limit).problem()));
        self.rules.add(key, move |message| rule(limit.of(message)));
    }

    pub(super) fn join_saga<M: Message, K: fmt::Display>(
        &mut self,
        starts: bool,
        key: impl Fn(&M) -> K + Send + Sync + 'static,
    ) {
        self.saga_keys += 1;
        self.starts_saga = starts;
        if self.batching.is_some() {
            self.problems.push("takes a batch, and a saga's handler takes one message");
        }
        // Without a `Saga` argument there is no name, which `start` reports.
        let name = self.needs.sagas.first().copied().unwrap_or_default();
        let key_of: KeyOf = Arc::new(move |ctx| Ok(key(&M::read(ctx)?).to_string()));
        self.guards.push(Box::new(move |settings, handler| {
            let (key_of, late) = (Arc::clone(&key_of), settings.late.clone());
            let step = SagaStep { name, starts, key_of, late, handler };
            Next::new(step, |step, ctx| Box::pin(step.run(ctx)))
        }));
    }

    pub(super) fn set_late_handler<F: Function<M, E, Handling>, M, E>(&mut self, handler: F) {
        let sagas = self.needs.sagas.len();
        F::needs(&mut self.needs);
        if self.needs.sagas.drain(sagas..).next().is_some() {
            self.problems.push("has an `on_late` handler that takes a `Saga`, whose state is gone");
        }
        self.late = Late::Handle(Next::new(handler, |handler, ctx| handler.invoke(ctx)));
    }

    pub(super) fn add_check<F: Function<M, E, Checking>, M, E>(&mut self, check: F) {
        let transactions = self.needs.connections.len();
        F::needs(&mut self.needs);
        if self.batching.is_some() && self.needs.connections.len() > transactions {
            self.problems
                .push("takes a batch, so its `skip_if` cannot take `Tx`: give that a pool");
        }
        let check = Arc::new(check);
        self.guards.push(Box::new(move |_, handler| {
            Next::new((Arc::clone(&check), handler), |(check, handler), ctx| {
                Box::pin(async move {
                    check.invoke(ctx).await?;
                    if ctx.skipped().is_some() { Ok(()) } else { handler.run(ctx).await }
                })
            })
        }));
    }
}

/// Stands in for the extractors of a handler that is already configured.
#[derive(Debug)]
pub enum AlreadyConfigured {}

#[diagnostic::do_not_recommend]
impl<M: Message> Handler<M, AlreadyConfigured> for Configured<M> {
    fn configured(self) -> Self {
        self
    }
}

impl<M> fmt::Debug for Configured<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.registration.fmt(f)
    }
}

impl fmt::Debug for Registration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.function_name)
    }
}
