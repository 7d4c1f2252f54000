use std::any::{TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use super::saga_step::SagaStep;
use super::{Function, Handler, Ladder, Layers, Needs, Next, Skipped};
use crate::message::{Kind, Message, json};

/// A handler of `M`, with the settings that [`Handler`]'s methods gave it.
#[must_use = "pass it to `Endpoint::handle`"]
pub struct Configured<M> {
    pub(crate) registration: Registration,
    message: PhantomData<fn(M)>,
}

/// A handler and its settings, with its types erased.
pub(crate) struct Registration {
    pub(crate) message_name: &'static str,
    pub(crate) kind: Kind,
    /// The message's Rust type, and that type's name.
    pub(crate) message_type: (TypeId, &'static str),
    pub(crate) function_name: &'static str,
    pub(crate) name: String,
    pub(crate) needs: Needs,
    pub(crate) ladder: Option<Ladder>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) layers: Layers,
    /// How many times it was told how to find its saga.
    pub(crate) saga_keys: usize,
    pub(crate) reaction: Option<Box<Registration>>,
    /// The checks and then the function.
    pub(crate) call: Next,
}

impl<M: Message> Configured<M> {
    pub(super) fn new<F: Function<M, E, ()>, E>(function: F) -> Self {
        let mut needs = Needs::default();
        F::needs(&mut needs);
        let registration = Registration {
            message_name: M::NAME,
            kind: M::KIND,
            message_type: (TypeId::of::<M>(), type_name::<M>()),
            function_name: type_name::<F>(),
            name: "default".to_owned(),
            needs,
            ladder: None,
            timeout: None,
            layers: Layers::default(),
            saga_keys: 0,
            reaction: None,
            call: Next::new(function, F::invoke),
        };
        Self { registration, message: PhantomData }
    }

    pub(super) fn with(mut self, change: impl FnOnce(&mut Registration)) -> Self {
        change(&mut self.registration);
        self
    }
}

impl Registration {
    pub(super) fn join_saga<M: Message, K: fmt::Display>(
        &mut self,
        starts: bool,
        key: impl Fn(&M) -> K + Send + Sync + 'static,
    ) {
        self.saga_keys += 1;
        // Without a `Saga` argument there is no name, which `start` reports.
        let name = self.needs.sagas.first().copied().unwrap_or_default();
        let key_of = Box::new(move |body: &[u8]| Ok(key(&json::decode(body)?).to_string()));
        let step = SagaStep { name, starts, key_of, handler: self.call.clone() };
        self.call = Next::new(step, |step, ctx| Box::pin(step.run(ctx)));
    }

    pub(super) fn add_check<F: Function<M, E, bool>, M, E>(&mut self, check: F) {
        F::needs(&mut self.needs);
        self.call = Next::new((check, self.call.clone()), |(check, handler), ctx| {
            let unwanted = check.invoke(ctx);
            Box::pin(async move {
                if unwanted.await? {
                    ctx.skip(Skipped::Unwanted);
                }
                if ctx.skipped().is_some() { Ok(()) } else { handler.run(ctx).await }
            })
        });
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
