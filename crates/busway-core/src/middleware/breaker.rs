use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::Step;
use crate::envelope::DeadReason;
use crate::failure::{Advice, Failure};
use crate::handler::Context;

/// Stops a worker's endpoint from fetching while its handlers keep failing.
///
/// After `failures` attempts in a row have returned an error or timed out, the circuit opens: the
/// worker hands back what it holds and waits for `pause`. It then tries one message, and closes if
/// that succeeds. Failures from the one that opens it onwards cost no rung. Permanent errors,
/// panics and unreadable messages say nothing about a dependency, and do not count.
#[derive(Clone, Copy, Debug)]
pub struct CircuitBreaker {
    pub(crate) failures: u32,
    pub(crate) pause: Duration,
}

impl CircuitBreaker {
    /// Opens after this many failures in a row, for `pause` at a time.
    pub fn new(failures: u32, pause: Duration) -> Self {
        Self { failures, pause }
    }
}

/// Opens after five failures in a row, for ten seconds at a time.
impl Default for CircuitBreaker {
    fn default() -> Self {
        Self::new(5, Duration::from_secs(10))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CircuitState {
    Closed {
        failures: u32,
    },
    Open,
    /// The pause is over, and the next attempt decides.
    Trying,
}

/// One endpoint's circuit in one worker.
pub(crate) struct Circuit {
    breaker: CircuitBreaker,
    state: watch::Sender<CircuitState>,
}

impl Circuit {
    const CLOSED: CircuitState = CircuitState::Closed { failures: 0 };

    pub(crate) fn new(breaker: CircuitBreaker) -> Arc<Self> {
        Arc::new(Self { breaker, state: watch::Sender::new(Self::CLOSED) })
    }

    /// Tells `obey` each state, and ends each pause.
    pub(crate) async fn drive(self: Arc<Self>, obey: impl Fn(CircuitState)) {
        let mut states = self.state.subscribe();
        loop {
            let state = *states.borrow_and_update();
            obey(state);
            if state == CircuitState::Open {
                tokio::time::sleep(self.breaker.pause).await;
                self.state.send_replace(CircuitState::Trying);
            } else if states.changed().await.is_err() {
                return;
            }
        }
    }

    /// Returns whether the circuit is closed after this attempt.
    fn record(&self, failed: bool) -> bool {
        let mut closed = false;
        self.state.send_if_modified(|state| {
            let next = match (*state, failed) {
                // Attempts that were under way when it opened decide nothing.
                (CircuitState::Open, _) | (CircuitState::Trying, true) => CircuitState::Open,
                (_, false) => Self::CLOSED,
                (CircuitState::Closed { failures }, true)
                    if failures + 1 < self.breaker.failures =>
                {
                    CircuitState::Closed { failures: failures + 1 }
                }
                (CircuitState::Closed { .. }, true) => CircuitState::Open,
            };
            closed = matches!(next, CircuitState::Closed { .. });
            std::mem::discriminant(&std::mem::replace(state, next)) != std::mem::discriminant(&next)
        });
        closed
    }
}

/// Tells the circuit how each attempt went, and spares the ladder while that is open.
pub(crate) struct Breaker<S> {
    pub(super) circuit: Option<Arc<Circuit>>,
    pub(super) next: S,
}

impl<S: Step> Step for Breaker<S> {
    async fn run(&self, ctx: &Context) -> Result<(), Failure> {
        let Some(circuit) = &self.circuit else { return self.next.run(ctx).await };
        // With jitter this outlasts the pause, so the next trial is of another message if any waits.
        let postponed = Advice::Postpone(circuit.breaker.pause);
        if *circuit.state.borrow() == CircuitState::Open {
            return Err(Failure::new(DeadReason::Failed, postponed, "the circuit is open"));
        }
        let mut result = self.next.run(ctx).await;
        match &mut result {
            Ok(()) if ctx.skipped().is_none() => _ = circuit.record(false),
            Err(Failure {
                reason: DeadReason::Failed | DeadReason::TimedOut,
                advice: advice @ (Advice::Climb | Advice::ClimbAfter(_)),
                ..
            }) => *advice = if circuit.record(true) { *advice } else { postponed },
            _ => {}
        }
        result
    }
}
