//! Decides what follows an attempt: nothing, a retry or a dead letter.

mod ladder;
mod policy;

use std::time::Duration;

use futures_util::FutureExt;

use crate::attempt::{Context, Skipped, Step};
use crate::clock::Clock;
use crate::envelope::{DeadReason, Envelope, Headers, header};
use crate::failure::{Advice, Failure};
use crate::observer::Ending;
use crate::transport::Successor;

pub use ladder::Ladder;
pub use policy::FailedAttempt;
pub(crate) use policy::RetryPolicy;

/// Turns a failed attempt into a retry or a dead letter.
pub(crate) struct Retry<S> {
    pub(crate) policy: Policy,
    pub(crate) next: S,
}

impl<S: Step> Step<Verdict> for Retry<S> {
    fn run(&self, ctx: &Context) -> impl Future<Output = Verdict> + Send {
        self.next.run(ctx).map(|result| self.policy.verdict(ctx, result))
    }
}

/// How one handler's attempt ended.
pub(crate) enum Verdict {
    Done,
    /// An `on_exhausted` handler has run, and the message now becomes this dead letter.
    Reacted(Box<Successor>),
    Failed(Box<(Failure, Successor)>),
}

impl Verdict {
    pub(crate) fn ending<'a>(&'a self, ctx: &'a Context) -> Ending<'a> {
        match self {
            Self::Done => match ctx.skipped() {
                None => Ending::Handled,
                Some(Skipped::Duplicate) => Ending::Duplicate,
                Some(Skipped::Unwanted | Skipped::Late) => Ending::Skipped,
            },
            Self::Reacted(_) => {
                let reason = ctx.headers().get(header::DEAD_REASON).and_then(DeadReason::parse);
                Ending::Dead {
                    reason: reason.unwrap_or(DeadReason::Failed),
                    error: ctx.last_error().unwrap_or_default(),
                }
            }
            Self::Failed(failed) => ending_of(&failed.0, &failed.1),
        }
    }

    pub(crate) fn into_successor(self) -> Option<Successor> {
        match self {
            Self::Done => None,
            Self::Reacted(dead) => Some(*dead),
            Self::Failed(failed) => Some(failed.1),
        }
    }
}

pub(crate) fn ending_of<'a>(failure: &'a Failure, successor: &Successor) -> Ending<'a> {
    let (reason, error) = (failure.reason, &*failure.text);
    match (failure.advice, successor) {
        (Advice::Postpone(_), _) => Ending::Postponed { error },
        (_, &Successor::Retry { after, .. }) => Ending::Retried { error, after },
        (_, Successor::Dead { .. }) => Ending::Dead { reason, error },
    }
}

/// What follows one handler's failures.
#[derive(Clone)]
pub(crate) struct Policy {
    pub(crate) retry: RetryPolicy,
    pub(crate) role: Role,
    /// The name that an event's copies carry, so that they reach this handler alone.
    pub(crate) handler: Option<String>,
    pub(crate) clock: Clock,
    pub(crate) max_delay: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Handler,
    HandlerWithReaction,
    /// An `on_exhausted` handler.
    Reaction,
}

impl Role {
    fn failures_header(self) -> &'static str {
        if self == Self::Reaction { header::REACTIONS } else { header::ATTEMPTS }
    }
}

impl Policy {
    pub(crate) fn verdict(&self, ctx: &Context, result: Result<(), Failure>) -> Verdict {
        match result {
            Err(failure) if failure.advice == Advice::Skip => {
                tracing::info!(reason = failure.text, "the handler or a layer asked to skip");
                ctx.skip(Skipped::Unwanted);
            }
            Err(failure) => {
                let successor = self.after_failure(ctx.envelope(), &failure);
                return Verdict::Failed(Box::new((failure, successor)));
            }
            Ok(()) => {}
        }
        if self.role != Role::Reaction {
            return Verdict::Done;
        }
        let stamp = self.stamp(ctx.envelope());
        Verdict::Reacted(Box::new(self.dead_after_reaction(ctx.envelope(), stamp)))
    }

    pub(crate) fn after_failure(&self, envelope: &Envelope, failure: &Failure) -> Successor {
        let mut stamp = self.stamp(envelope);
        stamp_crashes(envelope, failure, &mut stamp);
        if let Some(setback) = failure.setback {
            stamp.set(header::FIRST_SETBACK, setback);
        }
        if let (Some(held), Advice::Postpone(after)) = (&failure.held, failure.advice) {
            stamp.merge(held);
            return Successor::Retry { after: after.min(self.max_delay), stamp };
        }
        if envelope.headers.get(header::HELD).is_some() {
            stamp.push(header::HELD, "");
        }
        let attempt = envelope.count(self.role.failures_header()).saturating_add(1);
        let rung = || self.retry.wait_after(&FailedAttempt { attempt, envelope, failure });
        let wait = match failure.advice {
            Advice::Postpone(wait) => return self.retry(wait, stamp),
            Advice::Climb => rung(),
            Advice::ClimbAfter(wait) => rung().map(|_| wait),
            Advice::GiveUp | Advice::Skip => None,
        };
        stamp.set(self.role.failures_header(), attempt);

        if self.role == Role::Reaction {
            return self.after_failed_reaction(envelope, failure, wait, stamp);
        }
        stamp.push(header::ERROR, &failure.text);
        if let Some(wait) = wait {
            return self.retry(wait, stamp);
        }
        stamp.push(header::DEAD_REASON, failure.reason.as_str());
        let readable = !matches!(failure.reason, DeadReason::Malformed | DeadReason::WrongShape);
        if self.role == Role::HandlerWithReaction && readable {
            // Requeue for `on_exhausted`, so a crash loses neither its run nor the dead letter.
            stamp.push(header::REACTIONS, "0");
            return self.retry(Duration::ZERO, stamp);
        }
        self.dead(stamp)
    }

    /// Handles a failure of `on_exhausted`. The original error stays in the message's headers.
    fn after_failed_reaction(
        &self,
        envelope: &Envelope,
        failure: &Failure,
        wait: Option<Duration>,
        mut stamp: Headers,
    ) -> Successor {
        if let Some(wait) = wait {
            return self.retry(wait, stamp);
        }
        let first = envelope.headers.get(header::ERROR).unwrap_or_default();
        stamp.set(
            header::ERROR,
            format_args!("{first}; then on_exhausted failed: {}", failure.text),
        );
        self.dead_after_reaction(envelope, stamp)
    }

    /// Counts the dead-lettering in a header that survives replay, so the next run has new ids.
    fn dead_after_reaction(&self, envelope: &Envelope, mut stamp: Headers) -> Successor {
        stamp.set(header::DEATHS, envelope.count(header::DEATHS).saturating_add(1));
        self.dead(stamp)
    }

    pub(crate) fn stamp(&self, envelope: &Envelope) -> Headers {
        let mut stamp = Headers::with_capacity(160);
        // The broker or this worker may have assigned the id, so set it on the copy explicitly.
        stamp.push(header::ID, envelope.id().unwrap_or_default());
        if let Some(handler) = &self.handler {
            stamp.push(header::HANDLER, handler);
        }
        stamp
    }

    pub(crate) fn dead(&self, mut stamp: Headers) -> Successor {
        stamp.push_time(header::DEAD_TIME, self.clock.now());
        Successor::Dead { stamp }
    }

    fn retry(&self, wait: Duration, stamp: Headers) -> Successor {
        Successor::Retry { after: self.clock.jitter(wait).min(self.max_delay), stamp }
    }
}

/// A copy starts with no deliveries counted by the broker. One that was only postponed must keep
/// its crashes, or a message that kills its worker and is then postponed would never be found.
fn stamp_crashes(envelope: &Envelope, failure: &Failure, stamp: &mut Headers) {
    let crashes = envelope.crashes();
    if crashes > 0 {
        let attempt_ended = !matches!(failure.advice, Advice::Postpone(_));
        stamp.set(header::CRASHES, if attempt_ended { 0 } else { crashes });
        if envelope.headers.get(header::SUSPECT).is_some() {
            stamp.push(header::SUSPECT, "false");
        }
    }
}
