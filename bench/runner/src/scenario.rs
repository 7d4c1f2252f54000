//! The words in which the tables of scenarios are written.

use std::time::Duration;

use harness::{Drive, Handler, Load, Transport, figure};

/// The order of the columns of message counts.
pub const TRANSPORTS: [Transport; 6] = {
    use Transport::{Amqp, Memory, Nats, Pgmq, Redis, Sqlite};
    [Memory, Redis, Amqp, Pgmq, Nats, Sqlite]
};

pub fn transport_name(transport: Transport) -> &'static str {
    match transport {
        Transport::Memory => "memory",
        Transport::Redis => "redis",
        Transport::Amqp => "amqp",
        Transport::Pgmq => "pgmq",
        Transport::Nats => "nats",
        Transport::Sqlite => "sqlite",
    }
}

/// A system in one set-up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Entrant {
    pub name: &'static str,
    pub program: &'static str,
    pub variant: &'static str,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Busway,
    UntunedPeer,
    TunedPeer,
    Raw,
    Ideal,
    /// Shown, but compared with nothing.
    Reference,
}

impl Entrant {
    pub const fn new(name: &'static str, program: &'static str, role: Role) -> Self {
        Self { name, program, variant: "", role }
    }

    pub const fn variant(self, variant: &'static str) -> Self {
        Self { variant, ..self }
    }
}

/// A ratio between one of Busway's figures and the best of some entrants', with any target for it.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub figure: &'static str,
    /// With no roles, the figure itself is held against the target.
    pub roles: &'static [Role],
    /// Where those entrants run, if not in the same scenario.
    pub scenario: Option<&'static str>,
    pub transports: &'static [Transport],
    pub target: Option<f64>,
}

impl Comparison {
    pub fn of(figure: &'static str, roles: &'static [Role]) -> Self {
        Self { figure, roles, scenario: None, transports: &TRANSPORTS, target: None }
    }

    pub fn within(self, scenario: &'static str) -> Self {
        Self { scenario: Some(scenario), ..self }
    }

    pub fn on(self, transports: &'static [Transport]) -> Self {
        Self { transports, ..self }
    }

    /// A floor for a rate, and a ceiling for any other figure.
    pub fn target(self, target: f64) -> Self {
        Self { target: Some(target), ..self }
    }

    pub fn more_is_better(&self) -> bool {
        self.figure == figure::RATE
    }
}

pub struct Scenario {
    pub name: &'static str,
    pub about: &'static str,
    pub load: Load,
    /// Time that a proxy adds to each round trip to the broker.
    pub round_trip: Duration,
    /// Whether the program leaves something in the broker first, even where nothing is drained.
    pub prepared: bool,
    pub needs_store: bool,
    pub entrants: Vec<(Entrant, Vec<u64>)>,
    pub comparisons: Vec<Comparison>,
}

impl Scenario {
    pub fn new(name: &'static str, drive: Drive, about: &'static str) -> Self {
        let load = Load {
            drive,
            body_bytes: 200,
            senders: 64,
            concurrency: 64,
            handler: Handler::Nothing,
            delay: Duration::ZERO,
        };
        Self {
            name,
            about,
            load,
            round_trip: Duration::ZERO,
            prepared: drive == Drive::Drain,
            needs_store: false,
            entrants: vec![],
            comparisons: vec![],
        }
    }

    /// Enters a system with a count of messages for each of [`TRANSPORTS`]. Zero leaves it out,
    /// as it is left out of those past the end.
    pub fn run(mut self, entrant: Entrant, messages: impl Into<Vec<u64>>) -> Self {
        self.entrants.push((entrant, messages.into()));
        self
    }

    pub fn compare(mut self, comparison: Comparison) -> Self {
        self.comparisons.push(comparison);
        self
    }

    pub fn body(mut self, bytes: usize) -> Self {
        self.load.body_bytes = bytes;
        self
    }

    pub fn senders(mut self, senders: u64) -> Self {
        self.load.senders = senders;
        self
    }

    pub fn concurrency(mut self, concurrency: usize) -> Self {
        self.load.concurrency = concurrency;
        self
    }

    pub fn handler(mut self, handler: Handler) -> Self {
        self.load.handler = handler;
        self
    }

    pub fn delay(mut self, delay: Duration) -> Self {
        self.load.delay = delay;
        self
    }

    pub fn round_trip(self, round_trip: Duration) -> Self {
        Self { round_trip, ..self }
    }

    pub fn needs_store(self) -> Self {
        Self { needs_store: true, ..self }
    }

    pub fn prepared(self) -> Self {
        Self { prepared: true, ..self }
    }
}
