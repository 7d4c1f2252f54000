//! Routes a delivery to its handlers, and turns their results into one outcome.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use uuid::Uuid;

use super::Endpoint;
use super::binding::{Binder, Binding, Surroundings};
use super::follow_up::FollowUp;
use crate::attempt::{Context, Permits, Step};
use crate::consumer::Process;
use crate::envelope::{DeadReason, Envelope, Headers, MAX_HEADER_BYTES, header};
use crate::error::Error;
use crate::failure::{Advice, Failure, try_again_soon};
use crate::fan_in::Tally;
use crate::gateway::Claim;
use crate::jobs::Tracker;
use crate::limits::first_line;
use crate::message::json;
use crate::middleware::NextAttempt;
use crate::observer::Report;
use crate::request::reply;
use crate::retry::{Policy, Role, ending_of};
use crate::send::Sender;
use crate::transport::{BrokerError, Outcome, QueueSpec, Successor};

/// Room for the headers that retries add to those of a message at the limit.
const STAMP_BYTES: usize = 8 << 10;

/// A started endpoint's handlers.
pub(crate) struct Dispatcher {
    queue: QueueSpec,
    sender: Arc<Sender>,
    bindings: BTreeMap<&'static str, Vec<Binding>>,
    /// What follows for a message that no handler takes.
    unhandled: Policy,
    permits: Arc<Permits>,
    follow_up: FollowUp,
}

impl Dispatcher {
    pub(crate) fn new(mut endpoint: Endpoint, worker: Surroundings<'_>) -> Self {
        let jobs = Arc::new(Tracker {
            sender: Arc::clone(worker.sender),
            endpoint: endpoint.name.clone(),
            lease: endpoint.lease,
            retention: endpoint.keep_marks,
        });
        endpoint = endpoint.state(Arc::clone(&jobs));
        let follow_up = FollowUp { jobs, children: Tally::new(worker.sender) };
        let states = Arc::new(std::mem::take(&mut endpoint.states));
        // An attempt that its limits have let through must not then queue for a slot.
        let claims_first = endpoint.marks_every_message() && !endpoint.has_limits();
        let permits = Arc::new(Permits::new(endpoint.slots(), claims_first));
        let sender = worker.sender;
        let outer_layers = NextAttempt::inside(&endpoint.outer_layers);
        let builder =
            Binder { endpoint: &endpoint, states, permits: &permits, outer_layers, worker };
        let (bindings, unhandled) = (builder.bindings(), builder.policy());
        Self {
            queue: endpoint.queue(),
            sender: Arc::clone(sender),
            bindings,
            unhandled,
            permits,
            follow_up,
        }
    }

    /// Makes sure that a message has an id, or returns the outcome that dead-letters it.
    pub(crate) fn screen(&self, mut envelope: Envelope) -> Result<Envelope, Outcome> {
        self.ensure_id(&mut envelope);
        if is_doomed(&envelope) {
            return Err(bury(envelope));
        }
        match check_headers(&envelope).and_then(|_| check_body(&envelope)) {
            Ok(()) => Ok(envelope),
            Err(problem) => Err(self.reject(envelope, &malformed(problem), [&self.unhandled])),
        }
    }

    /// The line in which a message waits for its turn, on an endpoint that has limits.
    pub(crate) fn line_of(&self, envelope: &Envelope) -> String {
        let bindings = self.pick(envelope).unwrap_or_default().iter();
        first_line(envelope, bindings.map(|binding| &binding.stage(envelope).rules))
    }

    /// The handlers that a message is for: all of its type, or the one that it names.
    fn pick(&self, envelope: &Envelope) -> Result<&[Binding], Failure> {
        let message_type = check_headers(envelope).map_err(malformed)?;
        let bindings = self.bindings.get(message_type).map_or(&[][..], Vec::as_slice);
        let named = envelope.headers.get(header::HANDLER);
        let picked = match named {
            Some(name) => {
                (bindings.iter().find(|binding| binding.names.iter().any(|own| own == name)))
                    .map_or(&[][..], std::slice::from_ref)
            }
            None => bindings,
        };
        if picked.is_empty() {
            check_body(envelope).map_err(malformed)?;
            let text = match named {
                Some(name) => format!(
                    "this worker has no handler named {name:?} for the type {message_type:?}: if \
                     it was renamed, add `.formerly({name:?})` to it"
                ),
                None => format!("this worker has no handler for the type {message_type:?}"),
            };
            // A newer worker may have one.
            return Err(Failure::new(DeadReason::Unhandled, Advice::Climb, text));
        }
        if self.sender.gateway.store.is_none() && FollowUp::concerns(envelope) {
            let problem = Error::NeedsStore("a tracked job, or a child of a fan-in,");
            return Err(Failure::new(DeadReason::Unhandled, Advice::Climb, problem));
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
        let successors: Vec<_> =
            policies.into_iter().map(|policy| policy.after_failure(&envelope, failure)).collect();
        for successor in &successors {
            let ending = ending_of(failure, successor);
            self.sender.observe(Report { endpoint, handler: None, envelope: &envelope, ending });
        }
        Outcome::Replace { original: Box::new(envelope), successors }
    }

    fn ensure_id(&self, envelope: &mut Envelope) {
        if envelope.id().is_none_or(str::is_empty) {
            envelope.headers.set(header::ID, self.sender.gateway.clock.new_id());
        }
    }

    /// Returns a failure's context with its successor, so that a success never copies the envelope.
    async fn attempt(&self, binding: &Binding, envelope: Envelope) -> Option<(Context, Successor)> {
        let binding = binding.stage(&envelope);
        let reaction_is_gone = binding.policy.role == Role::Handler
            && envelope.headers.get(header::REACTIONS).is_some();
        let ctx = Context::new(envelope, Arc::clone(&binding.site));
        let mut successor = if reaction_is_gone {
            Some(binding.policy.dead(binding.policy.stamp(ctx.envelope())))
        } else {
            binding.stack.run(&ctx).await.into_successor()
        };
        if successor.is_none()
            && FollowUp::concerns(ctx.envelope())
            && let Err(error) = Box::pin(self.follow_up.on_success(&ctx)).await
        {
            successor =
                Some(binding.policy.after_failure(ctx.envelope(), &try_again_soon(error).into()));
        }
        if successor.is_none()
            && let Some(reply) = reply::of_success(&ctx)
        {
            Box::pin(reply::send(&self.sender.gateway, reply)).await;
        }
        successor.map(|successor| (ctx, successor))
    }

    async fn attempt_all(&self, bindings: &[Binding], envelope: Envelope) -> Outcome {
        let failed =
            join_all(bindings.iter().map(|binding| self.attempt(binding, envelope.clone()))).await;
        let successors: Vec<_> = failed.into_iter().flatten().map(|(_, copy)| copy).collect();
        if successors.is_empty() {
            return Outcome::Done;
        }
        Outcome::Replace { original: Box::new(envelope), successors }
    }

    /// Tells of a failure: to the store if the message is followed up there, and to a caller whose
    /// request has had its last attempt.
    async fn announce(&self, outcome: Outcome) -> Outcome {
        let Outcome::Replace { original, successors } = &outcome else { return outcome };
        if FollowUp::concerns(original)
            && let Err(error) = self.follow_up.on_failure(original, successors).await
            // A later attempt sets right what a retry leaves unrecorded. A dead letter has none.
            && matches!(successors[..], [Successor::Dead { .. }])
        {
            let again = self.unhandled.after_failure(original, &try_again_soon(error).into());
            return Outcome::Replace { original: original.clone(), successors: vec![again] };
        }
        if let Some(reply) = reply::of_failure(original, successors) {
            drop(self.sender.gateway.reply(reply));
        }
        outcome
    }
}

impl Process for Arc<Dispatcher> {
    async fn process(&self, mut envelope: Envelope) -> Outcome {
        self.ensure_id(&mut envelope);
        let outcome = match self.pick(&envelope) {
            _ if is_doomed(&envelope) => return bury(envelope),
            Err(failure) => self.reject(envelope, &failure, [&self.unhandled]),
            Ok([only]) => match self.attempt(only, envelope).await {
                None => return Outcome::Done,
                Some((ctx, successor)) => Outcome::Replace {
                    original: Box::new(ctx.envelope().clone()),
                    successors: vec![successor],
                },
            },
            Ok(several) => Box::pin(self.attempt_all(several, envelope)).await,
        };
        Box::pin(self.announce(outcome)).await
    }

    async fn condemn(&self, mut envelope: Envelope, crashes: u32) -> Outcome {
        self.ensure_id(&mut envelope);
        if is_doomed(&envelope) {
            return bury(envelope);
        }
        let text = format!(
            "the process died {crashes} times while it held this message, which ran alone in the end"
        );
        let failure = Failure::new(DeadReason::Crashed, Advice::GiveUp, text);
        let policies = match self.pick(&envelope) {
            Ok(bindings) => {
                bindings.iter().map(|binding| &binding.stage(&envelope).policy).collect()
            }
            Err(_) => vec![&self.unhandled],
        };
        self.announce(self.reject(envelope, &failure, policies)).await
    }

    fn trial(&self, suspect: &Envelope, number: u32) -> Option<Claim<'_>> {
        let gateway = &self.sender.gateway;
        let store = gateway.store("a suspect").ok()?;
        let purpose = format!("busway\0trial\0{number}\0{}\0", self.queue.name);
        let key = suspect.derive_id(&Uuid::NAMESPACE_OID, &purpose);
        Some(Claim::new(store, key, gateway.clock.new_id()))
    }

    fn extra_slots(&self) -> usize {
        self.permits.extra()
    }

    async fn redeclare(&self) -> Result<(), BrokerError> {
        self.sender.gateway.declare_again(&self.queue).await
    }
}

/// Returns the message's type.
fn check_headers(envelope: &Envelope) -> Result<&str, String> {
    let size = envelope.headers.size();
    if size > MAX_HEADER_BYTES + STAMP_BYTES {
        return Err(format!("the headers are {size} bytes, and the limit is 32 KiB"));
    }
    if envelope.headers.get(header::PACK).is_some() {
        return Err("the body is not the pack that its header announces".to_owned());
    }
    let message_type = envelope.message_type().filter(|name| !name.is_empty());
    message_type.ok_or_else(|| "the message has no `type` header".to_owned())
}

fn check_body(envelope: &Envelope) -> Result<(), String> {
    json::check(json::without_byte_order_mark(&envelope.body))
}

fn malformed(problem: String) -> Failure {
    Failure::new(DeadReason::Malformed, Advice::GiveUp, problem)
}

fn is_doomed(envelope: &Envelope) -> bool {
    envelope.headers.get(header::DOOMED) == Some("true")
}

/// Dead-letters a message whose headers already describe its failure.
fn bury(envelope: Envelope) -> Outcome {
    let stamp = Headers::from_iter([(header::DOOMED, "false")]);
    Outcome::Replace { original: Box::new(envelope), successors: vec![Successor::Dead { stamp }] }
}
