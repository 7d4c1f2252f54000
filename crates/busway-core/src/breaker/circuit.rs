//! A circuit breaker's state, which must tell an outage from a run of bad messages.
//!
//! Two rules tell them apart. On opening, the circuit sets aside (postpones) the next messages in
//! the queue, so that it probes with one from further back. And a message that still fails,
//! although others have succeeded since it first failed or was set aside, does not count.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use crate::clock::Clock;

/// How many messages are postponed when the circuit opens. It doubles with each failed probe.
const FIRST_SET_ASIDE: u32 = 128;
const MOST_SET_ASIDE: u32 = 4096;

/// Stops a worker's endpoint from running messages while its handlers keep failing.
///
/// After `failures` different messages in a row have returned an error or timed out, the circuit
/// opens for `pause`. The worker then tries one message, and closes the circuit if that succeeds.
/// The failure that opens the circuit, and those after it, use up no retry.
///
/// Permanent errors, panics and unreadable messages say nothing about a dependency, and do not
/// count. Nor does a message that still fails after others have succeeded: it is retried as usual.
#[derive(Clone, Copy, Debug)]
pub struct CircuitBreaker {
    pub(crate) failures: u32,
    pub(crate) pause: Duration,
}

impl CircuitBreaker {
    /// Opens after this many messages in a row have failed, for `pause` at a time.
    pub fn new(failures: u32, pause: Duration) -> Self {
        Self { failures, pause }
    }

    pub(crate) fn is_valid(self) -> bool {
        self.failures > 0
            && (Duration::from_millis(1)..=Duration::from_hours(24)).contains(&self.pause)
    }
}

/// Opens after five messages in a row have failed, for ten seconds at a time.
impl Default for CircuitBreaker {
    fn default() -> Self {
        Self::new(5, Duration::from_secs(10))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CircuitState {
    Closed,
    /// It has just opened, and the worker still fetches messages in order to set them aside.
    Opening,
    Open,
    /// Half-open: the pause is over, and the next attempt closes or reopens the circuit.
    Trying,
}

/// Whether a failed attempt uses up one of its message's retries.
pub(crate) enum Judgement {
    UsesARung,
    Spared,
}

/// One endpoint's circuit in one worker.
pub(crate) struct Circuit {
    breaker: CircuitBreaker,
    clock: Clock,
    state: watch::Sender<CircuitState>,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    /// The ids of the messages that have failed since the last success.
    failed: HashSet<String>,
    latest_success: u64,
    latest_tick: u64,
    to_set_aside: u32,
    set_aside: u32,
}

impl Circuit {
    pub(crate) fn new(breaker: CircuitBreaker, clock: Clock) -> Arc<Self> {
        let state = watch::Sender::new(CircuitState::Closed);
        Arc::new(Self { breaker, clock, state, record: Mutex::default() })
    }

    /// Calls `obey` with each new state, and half-opens the circuit after each pause.
    pub(crate) async fn drive(self: Arc<Self>, obey: impl Fn(CircuitState)) {
        let (mut states, pause) = (self.state.subscribe(), self.breaker.pause);
        let is_open = |state: &_| matches!(state, CircuitState::Opening | CircuitState::Open);
        loop {
            let state = *states.borrow_and_update();
            obey(state);
            if is_open(&state) {
                let end = Instant::now() + pause;
                let enough = states.wait_for(|state| *state == CircuitState::Open);
                drop(timeout(pause / 10, enough).await);
                obey(CircuitState::Open);
                sleep_until(end).await;
                self.state.send_replace(CircuitState::Trying);
            } else if states.changed().await.is_err() {
                return;
            }
        }
    }

    pub(crate) fn pause(&self) -> Duration {
        self.breaker.pause
    }

    /// Says whether a message must not run now, and counts it if so.
    pub(crate) fn sets_aside(&self) -> bool {
        let mut record = self.record.lock();
        let state = *self.state.borrow();
        if state == CircuitState::Opening {
            record.set_aside += 1;
            if record.set_aside >= record.to_set_aside {
                self.change(CircuitState::Opening, CircuitState::Open);
            }
        }
        matches!(state, CircuitState::Opening | CircuitState::Open)
    }

    pub(crate) fn record_success(&self) {
        let now = self.tick();
        let mut record = self.record.lock();
        // Attempts that were already running when the circuit opened do not close it.
        self.change(CircuitState::Trying, CircuitState::Closed);
        if *self.state.borrow() == CircuitState::Closed {
            record.latest_success = now;
            record.to_set_aside = 0;
            record.failed.clear();
        }
    }

    pub(crate) fn record_failure(&self, id: &str, first_setback: Option<u64>) -> Judgement {
        let mut record = self.record.lock();
        let state = *self.state.borrow();
        match state {
            CircuitState::Opening | CircuitState::Open => return Judgement::Spared,
            CircuitState::Trying => {}
            CircuitState::Closed => {
                if first_setback.is_some_and(|setback| setback < record.latest_success) {
                    return Judgement::UsesARung;
                }
                record.failed.insert(id.to_owned());
                if record.failed.len() < self.breaker.failures as usize {
                    return Judgement::UsesARung;
                }
            }
        }
        record.to_set_aside = (record.to_set_aside * 2).clamp(FIRST_SET_ASIDE, MOST_SET_ASIDE);
        record.set_aside = 0;
        self.change(state, CircuitState::Opening);
        Judgement::Spared
    }

    /// The time in nanoseconds since 1970. Each call returns more than the last, so that attempts
    /// which end together still have an order.
    pub(crate) fn tick(&self) -> u64 {
        let now = self.clock.now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut record = self.record.lock();
        record.latest_tick = (record.latest_tick + 1).max(now.as_nanos() as u64);
        record.latest_tick
    }

    fn change(&self, from: CircuitState, to: CircuitState) {
        self.state.send_if_modified(|state| {
            let applies = *state == from;
            if applies {
                *state = to;
            }
            applies
        });
    }
}
