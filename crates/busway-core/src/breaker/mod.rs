//! The circuit breaker, which keeps an outage from using up every message's retries.

mod circuit;

use std::sync::Arc;

use crate::attempt::{Context, Step};
use crate::envelope::{DeadReason, header};
use crate::failure::{Advice, Failure};
use circuit::Judgement;

pub use circuit::CircuitBreaker;
pub(crate) use circuit::{Circuit, CircuitState};

/// Reports each attempt to the circuit, and postpones messages while the circuit is open.
pub(crate) struct Breaker<S> {
    pub(crate) circuit: Option<Arc<Circuit>>,
    pub(crate) next: S,
}

impl<S: Step> Step for Breaker<S> {
    async fn run(&self, ctx: &Context) -> Result<(), Failure> {
        let Some(circuit) = &self.circuit else { return self.next.run(ctx).await };
        let setback = ctx.headers().get(header::FIRST_SETBACK).and_then(|time| time.parse().ok());
        let mut failure = if circuit.sets_aside() {
            // A message seen before waits a whole pause plus jitter, and so misses the next probe.
            // The probe then uses a message that has not failed yet, if there is one.
            let wait = circuit.pause().mul_f64(if setback.is_some() { 1.0 } else { 0.75 });
            Failure::new(DeadReason::Failed, Advice::Postpone(wait), "the circuit is open")
        } else {
            match self.next.run(ctx).await {
                Ok(()) if ctx.skipped().is_some() => return Ok(()),
                Ok(()) => {
                    circuit.record_success();
                    return Ok(());
                }
                Err(failure) if !may_be_an_outage(&failure) => return Err(failure),
                Err(failure) => match circuit.record_failure(ctx.id(), setback) {
                    Judgement::UsesARung => failure,
                    Judgement::Spared => {
                        Failure { advice: Advice::Postpone(circuit.pause()), ..failure }
                    }
                },
            }
        };
        failure.setback = setback.is_none().then(|| circuit.tick());
        Err(failure)
    }
}

pub(crate) fn may_be_an_outage(failure: &Failure) -> bool {
    matches!(failure.reason, DeadReason::Failed | DeadReason::TimedOut)
        && matches!(failure.advice, Advice::Climb | Advice::ClimbAfter(_))
}
