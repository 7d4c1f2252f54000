//! From a delivery to the handlers that it is for, and from their verdicts to its outcome.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Endpoint;
use crate::consumer::Process;
use crate::envelope::{Envelope, MAX_DELAY, MAX_HEADER_BYTES, header};
use crate::failure::{Advice, DeadReason, Failure};
use crate::handler::{Context, Next, Registration, Site};
use crate::message::{Kind, json};
use crate::middleware::{self, Marking, Policy, Role, Stack, Step};
use crate::send::Sender;
use crate::transport::{BrokerError, Outcome, QueueSpec, Successor};

/// Room for the headers that retries add to those of a message at the limit.
const STAMP_BYTES: usize = 8 << 10;

/// A started endpoint's handlers.
pub(crate) struct Dispatcher {
    queue: QueueSpec,
    sender: Arc<Sender>,
    routes: BTreeMap<&'static str, Vec<Route>>,
    /// What follows for a message that no handler takes.
    unhandled: Policy,
}

/// One handler inside its middleware.
struct Route {
    site: Arc<Site>,
    policy: Policy,
    stack: Stack,
    reaction: Option<Box<Route>>,
}

impl Dispatcher {
    pub(crate) fn new(
        mut endpoint: Endpoint,
        sender: &Arc<Sender>,
        stop: &CancellationToken,
    ) -> Self {
        let unhandled = Policy {
            ladder: endpoint.ladder.clone(),
            role: Role::Handler,
            handler: None,
            clock: sender.gateway.clock.clone(),
            max_delay: sender.gateway.limits.max_delay,
        };
        let states = Arc::new(std::mem::take(&mut endpoint.states));
        let all =
            endpoint.handlers.iter().flat_map(|h| std::iter::once(h).chain(h.reaction.as_deref()));
        let calls: Vec<Next> =
            all.map(|handler| handler.layers.around(handler.call.clone())).collect();
        let by_site = Next::new(calls.clone(), |calls, ctx| calls[ctx.site().index].run(ctx));
        let shared = (!endpoint.layers.is_empty()).then(|| endpoint.layers.around(by_site));

        let mut indices = 0..;
        let mut route = |own: &Registration, handler: &Registration, role: Role| {
            let index = indices.next().unwrap_or_default();
            let name = (handler.kind == Kind::Event).then(|| handler.name.clone());
            let site = Site {
                endpoint: endpoint.name.clone(),
                message_type: handler.message_name,
                handler: handler.name.clone(),
                index,
                identity: identity(&endpoint.name, handler.message_name, name.as_deref(), role),
                failures_header: role.failures_header(),
                transactional: own.needs.transaction(),
                keep_marks: endpoint.keep_marks,
                states: Arc::clone(&states),
                sender: Arc::clone(sender),
                shutdown: stop.clone(),
            };
            if site.transactional
                && let Ok(store) = sender.gateway.store("`Tx`")
            {
                store.expect_marks(site.keep_marks);
            }
            let ladder =
                own.ladder.as_ref().or(handler.ladder.as_ref()).unwrap_or(&endpoint.ladder);
            let policy =
                Policy { ladder: ladder.clone(), role, handler: name, ..unhandled.clone() };
            let marking = (role != Role::Reaction).then_some(Marking {
                every_message: endpoint.idempotent,
                lease: endpoint.lease,
                retention: endpoint.keep_marks,
            });
            let timeout =
                own.timeout.or(handler.timeout).unwrap_or(endpoint.timeout).min(MAX_DELAY);
            let call = shared.as_ref().unwrap_or(&calls[index]).clone();
            let stack = middleware::stack(&site, policy.clone(), marking, timeout, call);
            Route { site: Arc::new(site), policy, stack, reaction: None }
        };

        let mut routes = BTreeMap::<_, Vec<_>>::new();
        for handler in &endpoint.handlers {
            let role =
                if handler.reaction.is_some() { Role::HandlerWithReaction } else { Role::Handler };
            let main = route(handler, handler, role);
            let reaction =
                handler.reaction.as_ref().map(|own| Box::new(route(own, handler, Role::Reaction)));
            routes.entry(handler.message_name).or_default().push(Route { reaction, ..main });
        }
        Self { queue: endpoint.queue(), sender: Arc::clone(sender), routes, unhandled }
    }

    /// The handlers that a message is for: all of its type, or the one that it names.
    fn pick(&self, envelope: &Envelope) -> Result<&[Route], Failure> {
        let malformed = |problem| Failure::new(DeadReason::Malformed, Advice::GiveUp, problem);
        let Some(message_type) = envelope.message_type().filter(|name| !name.is_empty()) else {
            return Err(malformed("the message has no `type` header".to_owned()));
        };
        if envelope.headers.size() > MAX_HEADER_BYTES + STAMP_BYTES {
            let size = envelope.headers.size();
            return Err(malformed(format!(
                "the headers are {size} bytes, and the limit is 32 KiB"
            )));
        }
        let routes = self.routes.get(message_type).map_or(&[][..], Vec::as_slice);
        let named = envelope.headers.get(header::HANDLER);
        let picked = match named {
            Some(name) => (routes.iter().find(|route| route.site.handler == name))
                .map_or(&[][..], std::slice::from_ref),
            None => routes,
        };
        if picked.is_empty() {
            json::check(&envelope.body).map_err(malformed)?;
            let handler = named.map(|name| format!(" named {name:?}")).unwrap_or_default();
            let text = format!("this worker has no handler{handler} for the type {message_type:?}");
            // A newer worker may have one.
            return Err(Failure::new(DeadReason::Unhandled, Advice::Climb, text));
        }
        Ok(picked)
    }

    /// The outcome of a message that fails without a handler running.
    fn reject<'a>(
        &self,
        envelope: Envelope,
        failure: &Failure,
        policies: impl IntoIterator<Item = &'a Policy>,
    ) -> Outcome {
        let (endpoint, reason) = (&self.queue.name, failure.reason.as_str());
        tracing::warn!(
            endpoint,
            id = envelope.id(),
            reason,
            error = failure.text,
            "a message was not handled"
        );
        metrics::counter!("busway_rejected_total", "endpoint" => endpoint.clone(), "reason" => reason)
            .increment(1);
        let successors =
            policies.into_iter().map(|policy| policy.after_failure(&envelope, failure));
        Outcome::Replace { successors: successors.collect(), original: Box::new(envelope) }
    }

    fn ensure_id(&self, envelope: &mut Envelope) {
        if envelope.id().is_none_or(str::is_empty) {
            envelope.headers.set(header::ID, self.sender.gateway.clock.new_id());
        }
    }
}

impl Route {
    /// This route, or its `on_exhausted` handler's if the message has had its final failure.
    fn stage(&self, envelope: &Envelope) -> &Self {
        match &self.reaction {
            Some(reaction) if envelope.headers.get(header::REACTIONS).is_some() => reaction,
            _ => self,
        }
    }

    /// Returns the attempt beside its successor, so that a success never copies the envelope.
    async fn attempt(&self, envelope: Envelope) -> Option<(Context, Successor)> {
        let route = self.stage(&envelope);
        let reaction_is_gone =
            route.policy.role == Role::Handler && envelope.headers.get(header::REACTIONS).is_some();
        let ctx = Context::new(envelope, Arc::clone(&route.site));
        let successor = if reaction_is_gone {
            route.policy.dead(route.policy.stamp(ctx.envelope()))
        } else {
            route.stack.run(&ctx).await.into_successor()?
        };
        Some((ctx, successor))
    }
}

impl Process for Dispatcher {
    async fn process(&self, mut envelope: Envelope) -> Outcome {
        self.ensure_id(&mut envelope);
        match self.pick(&envelope) {
            Err(failure) => self.reject(envelope, &failure, [&self.unhandled]),
            Ok([only]) => match only.attempt(envelope).await {
                None => Outcome::Done,
                Some((ctx, successor)) => Outcome::Replace {
                    original: Box::new(ctx.envelope().clone()),
                    successors: vec![successor],
                },
            },
            Ok(several) => {
                let failed =
                    join_all(several.iter().map(|route| route.attempt(envelope.clone()))).await;
                let successors: Vec<_> =
                    failed.into_iter().flatten().map(|(_, copy)| copy).collect();
                if successors.is_empty() {
                    return Outcome::Done;
                }
                Outcome::Replace { original: Box::new(envelope), successors }
            }
        }
    }

    fn condemn(&self, mut envelope: Envelope, crashes: u32) -> Outcome {
        self.ensure_id(&mut envelope);
        let text = format!("the process died {crashes} times while this message ran alone");
        let failure = Failure::new(DeadReason::Crashed, Advice::GiveUp, text);
        let policies = match self.pick(&envelope) {
            Ok(routes) => routes.iter().map(|route| &route.stage(&envelope).policy).collect(),
            Err(_) => vec![&self.unhandled],
        };
        self.reject(envelope, &failure, policies)
    }

    async fn redeclare(&self) -> Result<(), BrokerError> {
        let broker = self.sender.gateway.broker();
        broker.prepare_again().await?;
        broker.declare(&self.queue).await
    }
}

/// Stored marks derive from this, so it must never change.
fn identity(endpoint: &str, message_type: &str, handler: Option<&str>, role: Role) -> Uuid {
    let stage = if role == Role::Reaction { "exhausted" } else { "" };
    let parts = ["busway", endpoint, message_type, handler.unwrap_or_default(), stage];
    Uuid::new_v5(&Uuid::NAMESPACE_OID, parts.join("\0").as_bytes())
}
