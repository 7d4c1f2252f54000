//! Puts each handler of an endpoint inside its layers and middleware.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Endpoint;
use crate::attempt::{Next, Permits, Site, States};
use crate::backend::fingerprint;
use crate::batch::batched;
use crate::breaker::Circuit;
use crate::consumer::Status;
use crate::envelope::{Envelope, MAX_DELAY, header};
use crate::handler::Registration;
use crate::idempotency::Marking;
use crate::limits::{Limiter, Rules};
use crate::message::Kind;
use crate::middleware::{NextAttempt, Stack, Steps};
use crate::retry::{Policy, Role};
use crate::send::Sender;

/// One handler, as messages of one wire name reach it.
pub(super) struct Binding {
    pub(super) site: Arc<Site>,
    pub(super) policy: Policy,
    pub(super) stack: Stack,
    pub(super) rules: Rules,
    /// The handler's name and its former ones.
    pub(super) names: Vec<String>,
    reaction: Option<Box<Binding>>,
}

impl Binding {
    /// This binding, or its `on_exhausted` handler's if the message has had its final failure.
    pub(super) fn stage(&self, envelope: &Envelope) -> &Self {
        match &self.reaction {
            Some(reaction) if envelope.headers.get(header::REACTIONS).is_some() => reaction,
            _ => self,
        }
    }
}

/// What a worker gives to each of its endpoints.
pub(crate) struct Surroundings<'a> {
    pub(crate) sender: &'a Arc<Sender>,
    pub(crate) circuit: Option<&'a Arc<Circuit>>,
    pub(crate) limiter: Option<&'a Arc<Limiter>>,
    pub(crate) status: &'a Arc<Status>,
    pub(crate) stop: &'a CancellationToken,
}

pub(super) struct Binder<'a> {
    pub(super) endpoint: &'a Endpoint,
    pub(super) states: Arc<States>,
    pub(super) permits: &'a Arc<Permits>,
    pub(super) outer_layers: Option<NextAttempt>,
    pub(super) worker: Surroundings<'a>,
}

impl Binder<'_> {
    pub(super) fn bindings(&self) -> BTreeMap<&'static str, Vec<Binding>> {
        let mut calls = self.calls().into_iter().enumerate();
        let mut bindings = BTreeMap::<_, Vec<_>>::new();
        for handler in &self.endpoint.handlers {
            let Some(call) = calls.next() else { break };
            let reaction = handler.reaction.as_deref().and_then(|own| Some((own, calls.next()?)));
            let role = if reaction.is_some() { Role::HandlerWithReaction } else { Role::Handler };
            for &name in &handler.wire_names {
                let reaction = (reaction.as_ref()).map(|(own, call)| {
                    Box::new(self.binding(name, own, handler, Role::Reaction, call))
                });
                let binding =
                    Binding { reaction, ..self.binding(name, handler, handler, role, &call) };
                bindings.entry(name).or_default().push(binding);
            }
        }
        bindings
    }

    pub(super) fn policy(&self) -> Policy {
        Policy {
            retry: self.endpoint.retry.clone(),
            role: Role::Handler,
            handler: None,
            clock: self.worker.sender.gateway.clock.clone(),
            max_delay: self.worker.sender.gateway.capabilities.max_delay,
        }
    }

    /// Each handler and then its `on_exhausted` one, inside its own layers and the endpoint's.
    fn calls(&self) -> Vec<Next> {
        let mut calls = Vec::new();
        for handler in &self.endpoint.handlers {
            for own in std::iter::once(handler).chain(handler.reaction.as_deref()) {
                let function = own.function.clone();
                let function = match own.batching {
                    Some(batching) => batched(function, batching, self.timeout(own, handler)),
                    None => function,
                };
                calls.push(own.layers.around(own.guarded(function)));
            }
        }
        if self.endpoint.layers.is_empty() {
            return calls;
        }
        // The endpoint's layers are built once, around a service that picks the handler.
        let count = calls.len();
        let by_site = Next::new(calls, |calls, ctx| calls[ctx.site().index].run(ctx));
        vec![self.endpoint.layers.around(by_site); count]
    }

    /// `own` is `handler` or its `on_exhausted` handler, which inherits `handler`'s settings.
    fn binding(
        &self,
        wire_name: &'static str,
        own: &Registration,
        handler: &Registration,
        role: Role,
        (index, call): &(usize, Next),
    ) -> Binding {
        let (endpoint, is_reaction) = (self.endpoint, role == Role::Reaction);
        let name = (handler.kind == Kind::Event).then(|| handler.name.clone());
        // A handler keeps its marks and its outgoing ids through a change of name.
        let first_name = name.as_ref().and(handler.names().next());
        let site = Site {
            endpoint: endpoint.name.clone(),
            message_type: wire_name,
            handler: handler.name.clone(),
            index: *index,
            identity: identity(&endpoint.name, wire_name, first_name, is_reaction),
            is_reaction,
            transactional: own.needs.transaction(),
            keep_marks: endpoint.keep_marks,
            states: Arc::clone(&self.states),
            permits: Arc::clone(self.permits),
            status: Arc::clone(self.worker.status),
            sender: Arc::clone(self.worker.sender),
            shutdown: self.worker.stop.clone(),
        };
        let retry = own.retry.as_ref().or(handler.retry.as_ref()).unwrap_or(&endpoint.retry);
        let policy = Policy { retry: retry.clone(), role, handler: name, ..self.policy() };
        let every_message = endpoint.marks_every_message();
        let rules = if is_reaction {
            Rules::default()
        } else {
            own.rules.of_handler(own.message_name, first_name)
        };
        let steps = Steps {
            limits: self.worker.limiter.map(|limiter| (Arc::clone(limiter), rules.clone())),
            policy: policy.clone(),
            outer_layers: self.outer_layers.clone(),
            circuit: self.worker.circuit.cloned(),
            marking: (!is_reaction).then_some(Marking { every_message, lease: endpoint.lease }),
            timeout: self.timeout(own, handler),
        };
        let stack = steps.around(&site, call.clone());
        let names = handler.names().map(str::to_owned).collect();
        Binding { site: Arc::new(site), policy, stack, rules, names, reaction: None }
    }

    fn timeout(&self, own: &Registration, handler: &Registration) -> std::time::Duration {
        own.timeout.or(handler.timeout).unwrap_or(self.endpoint.timeout).min(MAX_DELAY)
    }
}

/// Stored marks derive from this, so it must never change.
fn identity(endpoint: &str, wire_name: &str, handler: Option<&str>, is_reaction: bool) -> Uuid {
    let stage = if is_reaction { "exhausted" } else { "" };
    fingerprint(&["busway", endpoint, wire_name, handler.unwrap_or_default(), stage])
}
