use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::transport::BrokerError;

/// How long a failed store call or send stays in the status, as no later attempt may clear it.
const ATTEMPT_FAILURE_COUNTS: Duration = Duration::from_secs(30);

/// What a consumer asks of its broker or its store. Each can fail while the others work.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Activity {
    Fetch,
    Ack,
    Copy,
    Renew,
    /// Moving an ordered endpoint's messages from its queue into the store, or back.
    Ingest,
    /// An attempt's claim or transaction.
    Store,
    /// Storing what a handler sent.
    Send,
}

/// A consumer's health, judged by its latest calls.
#[derive(Debug)]
pub(crate) struct Status {
    name: String,
    state: Mutex<State>,
    pause_changed: Notify,
    longest_attempt_millis: AtomicU64,
}

#[derive(Debug, Default)]
struct State {
    paused: bool,
    /// It is paused, and handlers are still running.
    pausing: bool,
    circuit_open: bool,
    stopping: bool,
    stopped: bool,
    /// Each activity's latest error, and when that error expires, if ever.
    errors: [Option<(BrokerError, Option<Instant>)>; Activity::Send as usize + 1],
}

impl Status {
    pub(crate) fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            state: Mutex::default(),
            pause_changed: Notify::new(),
            longest_attempt_millis: AtomicU64::new(u64::MAX),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.state.lock().paused
    }

    pub(crate) fn is_pausing(&self) -> bool {
        self.state.lock().pausing
    }

    pub(crate) fn is_circuit_open(&self) -> bool {
        self.state.lock().circuit_open
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.state.lock().stopping
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.state.lock().stopped
    }

    pub(crate) fn error(&self) -> Option<BrokerError> {
        let (state, now) = (self.state.lock(), Instant::now());
        let mut errors = state.errors.iter().flatten();
        errors.find(|(_, until)| until.is_none_or(|until| now < until)).map(|it| it.0.clone())
    }

    /// How long the broker lets an attempt run.
    pub(crate) fn longest_attempt(&self) -> Duration {
        Duration::from_millis(self.longest_attempt_millis.load(Ordering::Relaxed))
    }

    /// Waits until the endpoint is paused, or until it is not.
    pub(crate) async fn until_paused(&self, paused: bool) {
        loop {
            let changed = self.pause_changed.notified();
            if self.is_paused() == paused {
                return;
            }
            changed.await;
        }
    }

    pub(super) fn set_longest_attempt(&self, limit: Option<Duration>) {
        let millis = limit.map_or(u64::MAX, |limit| limit.as_millis() as u64);
        self.longest_attempt_millis.store(millis, Ordering::Relaxed);
    }

    pub(super) fn set_paused(&self, paused: bool, handlers_run: bool) {
        let mut state = self.state.lock();
        state.pausing = paused && handlers_run;
        if std::mem::replace(&mut state.paused, paused) != paused {
            drop(state);
            self.pause_changed.notify_waiters();
            tracing::info!(queue = self.name, "{}", if paused { "paused" } else { "resumed" });
        }
    }

    pub(super) fn set_circuit_open(&self, open: bool) {
        match (std::mem::replace(&mut self.state.lock().circuit_open, open), open) {
            (false, true) => {
                tracing::warn!(queue = self.name, "handlers keep failing: the circuit is open")
            }
            (true, false) => tracing::info!(queue = self.name, "the circuit is closed again"),
            _ => {}
        }
    }

    pub(super) fn set_stopping(&self) {
        self.state.lock().stopping = true;
    }

    pub(super) fn set_stopped(&self) {
        self.state.lock().stopped = true;
    }

    /// Logs when an activity begins or ceases to fail, and not at each try between.
    pub(crate) fn report(&self, activity: Activity, error: Option<&BrokerError>) {
        let latest = error.map(|error| {
            let lapses = matches!(activity, Activity::Store | Activity::Send);
            (error.clone(), lapses.then(|| Instant::now() + ATTEMPT_FAILURE_COUNTS))
        });
        let earlier = std::mem::replace(&mut self.state.lock().errors[activity as usize], latest);
        let queue = self.name();
        match (earlier, error) {
            (None, Some(error)) => {
                tracing::warn!(queue, ?activity, %error, "failing; will keep trying")
            }
            (Some(_), None) => tracing::info!(queue, ?activity, "working again"),
            _ => {}
        }
    }
}
