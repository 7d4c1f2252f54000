use std::fmt;
use std::sync::{Arc, Weak};

use crate::consumer::Status;
use crate::send::Sender;
use crate::transport::BrokerError;

/// A worker's health, read from its consumer loops' own latest calls. Asking costs no query.
///
/// Its `Display` form has a line for each endpoint, and one each if the relay or sends are failing.
#[derive(Clone, Debug)]
pub struct Health {
    statuses: Arc<[Arc<Status>]>,
    relays: Arc<[Arc<Status>]>,
    sender: Weak<Sender>,
}

/// One endpoint's health at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EndpointHealth {
    /// The endpoint's name.
    pub name: String,
    /// What it is doing.
    pub state: EndpointState,
}

/// What an endpoint's consumer loop is doing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum EndpointState {
    /// Its latest calls on the broker succeeded.
    Consuming,
    /// A call on the broker or the store is failing, and it keeps trying.
    Failing(BrokerError),
    /// An operator has paused it, and it is finishing the handlers that were running.
    Pausing,
    /// An operator has paused it, and it runs nothing.
    Paused,
    /// Its circuit breaker is open.
    CircuitOpen,
    /// It is finishing what it holds.
    Stopping,
    /// It has stopped.
    Stopped,
}

impl Health {
    pub(super) fn new(
        statuses: Vec<Arc<Status>>,
        relays: &[Arc<Status>],
        sender: &Arc<Sender>,
    ) -> Self {
        Self { statuses: statuses.into(), relays: relays.into(), sender: Arc::downgrade(sender) }
    }

    /// Whether the worker is running. It stays true while the broker is down, since a restart
    /// would not help.
    pub fn is_live(&self) -> bool {
        !self.statuses.iter().all(|status| status.is_stopped())
    }

    /// Whether every endpoint is consuming or paused on purpose, and the relay can read the store.
    pub fn is_ready(&self) -> bool {
        use EndpointState::{Consuming, Paused, Pausing};
        self.relay_error().is_none()
            && self.statuses.iter().all(|it| matches!(state(it), Consuming | Pausing | Paused))
    }

    /// Why the bus cannot take scheduled and committed messages from its store, if it cannot.
    pub fn relay_error(&self) -> Option<BrokerError> {
        self.relays.iter().find_map(|relay| relay.error())
    }

    /// Each endpoint's state.
    pub fn endpoints(&self) -> Vec<EndpointHealth> {
        let health = |status: &Arc<Status>| EndpointHealth {
            name: status.name().to_owned(),
            state: state(status),
        };
        self.statuses.iter().map(health).collect()
    }

    /// Why the bus's latest send failed, unless one has succeeded since. A broker that blocks
    /// publishers shows here.
    pub fn send_error(&self) -> Option<BrokerError> {
        self.sender.upgrade()?.gateway.send_error()
    }
}

fn state(status: &Status) -> EndpointState {
    if status.is_stopped() {
        EndpointState::Stopped
    } else if status.is_stopping() {
        EndpointState::Stopping
    } else if status.is_pausing() {
        EndpointState::Pausing
    } else if status.is_paused() {
        EndpointState::Paused
    } else if status.is_circuit_open() {
        EndpointState::CircuitOpen
    } else {
        status.error().map_or(EndpointState::Consuming, EndpointState::Failing)
    }
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for EndpointHealth { name, state } in self.endpoints() {
            match state {
                EndpointState::Consuming => writeln!(f, "{name}: consuming"),
                EndpointState::Failing(error) => writeln!(f, "{name}: failing: {error}"),
                EndpointState::Pausing => writeln!(f, "{name}: pausing"),
                EndpointState::Paused => writeln!(f, "{name}: paused"),
                EndpointState::CircuitOpen => writeln!(f, "{name}: its circuit breaker is open"),
                EndpointState::Stopping => writeln!(f, "{name}: stopping"),
                EndpointState::Stopped => writeln!(f, "{name}: stopped"),
            }?;
        }
        self.relay_error().map_or(Ok(()), |error| writeln!(f, "the relay is failing: {error}"))?;
        self.send_error().map_or(Ok(()), |error| writeln!(f, "sends are failing: {error}"))
    }
}
