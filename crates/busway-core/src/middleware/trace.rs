use metrics::{Counter, counter};
use tracing::Instrument;

use super::{Step, Verdict};
use crate::failure::{Advice, Failure};
use crate::handler::{Context, Site, Skipped};
use crate::transport::Successor;

/// Runs an attempt in a span, and logs and counts how it ended.
pub(crate) struct Trace<S> {
    handled: Counter,
    unwanted: Counter,
    duplicate: Counter,
    postponed: Counter,
    retried: Counter,
    dead: Counter,
    next: S,
}

impl<S> Trace<S> {
    pub(super) fn new(site: &Site, next: S) -> Self {
        let count = |outcome: &'static str| {
            counter!(
                "busway_attempts_total",
                "endpoint" => site.endpoint.clone(),
                "type" => site.message_type,
                "handler" => site.handler.clone(),
                "outcome" => outcome,
            )
        };
        Self {
            handled: count("handled"),
            unwanted: count("skipped"),
            duplicate: count("duplicate"),
            postponed: count("postponed"),
            retried: count("retried"),
            dead: count("dead"),
            next,
        }
    }

    fn record_success(&self, skipped: Option<Skipped>) {
        match skipped {
            None => self.handled.increment(1),
            Some(Skipped::Unwanted) => {
                self.unwanted.increment(1);
                tracing::info!("skipped: the message is no longer wanted");
            }
            Some(Skipped::Late) => {
                self.unwanted.increment(1);
                tracing::debug!("skipped: its saga has moved on");
            }
            Some(Skipped::Duplicate) => {
                self.duplicate.increment(1);
                tracing::debug!("skipped: the message has been handled before");
            }
        }
    }

    fn record_failure(&self, failure: &Failure, successor: &Successor) {
        let (reason, error) = (failure.reason.as_str(), failure.loggable_text());
        match (failure.advice, successor) {
            (Advice::Postpone(wait), _) => {
                self.postponed.increment(1);
                tracing::debug!(error, ?wait, "postponed");
            }
            (_, Successor::Retry { after, .. }) => {
                self.retried.increment(1);
                tracing::warn!(reason, error, wait = ?after, "the attempt failed");
            }
            (_, Successor::Dead { .. }) => {
                self.dead.increment(1);
                tracing::error!(
                    reason,
                    error,
                    "the attempt failed, and the message is dead-lettered"
                );
            }
        }
    }
}

impl<S: Step<Verdict>> Step<Verdict> for Trace<S> {
    fn run(&self, ctx: &Context) -> impl Future<Output = Verdict> + Send {
        let span = tracing::info_span!(
            "process",
            messaging.destination.name = ctx.endpoint(),
            messaging.message.id = ctx.id(),
            busway.message_type = ctx.message_type(),
            busway.handler = ctx.handler(),
            busway.attempt = ctx.attempt(),
        );
        async move {
            let verdict = self.next.run(ctx).await;
            match &verdict {
                Verdict::Done => self.record_success(ctx.skipped()),
                Verdict::Reacted(_) => {
                    self.dead.increment(1);
                    tracing::error!("on_exhausted has run, and the message is dead-lettered");
                }
                Verdict::Failed(failed) => self.record_failure(&failed.0, &failed.1),
            }
            verdict
        }
        .instrument(span)
    }
}
