//! Every scenario, in groups. Counts of messages are for memory, Redis, RabbitMQ and PostgreSQL,
//! and are chosen so that a run lasts under a second or so on two cores.

mod long;
mod patterns;
mod peers;
mod wide;

use std::time::Duration;

use harness::{Handler, figure};

use crate::scenario::{Comparison, Entrant, Role, Scenario};

const K: u64 = 1000;

const BUSWAY: Entrant = Entrant::new("busway", "busway", Role::Busway);
const IDEAL: Entrant = Entrant::new("handlers-alone", "raw", Role::Ideal).variant("ideal");

pub const DEFAULT_GROUP: &str = "peers";

pub fn groups() -> Vec<(&'static str, Vec<Scenario>)> {
    vec![
        (DEFAULT_GROUP, peers::scenarios()),
        ("wide", wide::scenarios()),
        ("patterns", patterns::scenarios()),
        ("long", long::scenarios()),
    ]
}

fn rate(roles: &'static [Role]) -> Comparison {
    Comparison::of(figure::RATE, roles)
}

/// Busway's rate against its own in another scenario.
fn plain(scenario: &'static str) -> Comparison {
    rate(&[Role::Busway]).within(scenario)
}

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

fn sleep(milliseconds: u64) -> Handler {
    Handler::Sleep(ms(milliseconds))
}
