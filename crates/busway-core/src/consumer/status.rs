use parking_lot::Mutex;

use crate::transport::BrokerError;

/// What a consumer asks of its receiver. Each can fail while the others work.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Activity {
    Fetch,
    Ack,
    Copy,
    Renew,
    Ingest,
}

/// How a consumer is doing, by its own latest calls.
#[derive(Debug)]
pub(crate) struct Status {
    name: String,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    paused: bool,
    circuit_open: bool,
    stopping: bool,
    stopped: bool,
    errors: [Option<BrokerError>; 5],
}

impl Status {
    pub(crate) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), state: Mutex::default() }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.state.lock().paused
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
        self.state.lock().errors.iter().flatten().next().cloned()
    }

    pub(super) fn set_paused(&self, paused: bool) {
        if std::mem::replace(&mut self.state.lock().paused, paused) != paused {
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
        let slot = activity as usize;
        let earlier = std::mem::replace(&mut self.state.lock().errors[slot], error.cloned());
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
