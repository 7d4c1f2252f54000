//! One key's circuit, which all workers share. Its rules are those of an endpoint's breaker.

use serde::{Deserialize, Serialize};

use super::ledger::{Account, Micros, micros};
use super::waiting::{Appointments, Asker, Decision};
use crate::breaker::CircuitBreaker;

/// How long a circuit remembers trouble, which is longer than most ladders.
const REMEMBERED_FOR: Micros = 24 * 60 * 60 * 1_000_000;
/// The lines behind an open circuit look at it this far apart, and within this long.
const SPACING_AND_HORIZON: (Micros, Micros) = (5_000, 60_000_000);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Circuit {
    /// Hashes of the ids of the messages that have failed since the last success.
    failed: Vec<u64>,
    /// While it is open, when a message may next be tried.
    open_until: Option<Micros>,
    latest_failure: Micros,
    latest_success: Micros,
    appointments: Appointments,
}

/// The state in which a circuit let an attempt through.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Through {
    /// Nothing has failed, so a success need not be recorded.
    Healthy,
    Failing,
    /// It is open, and this attempt is to try whether it can close.
    AsProbe,
}

impl Circuit {
    pub(super) fn ask(
        &mut self,
        breaker: CircuitBreaker,
        asker: &Asker,
        now: Micros,
    ) -> Decision<Through> {
        match self.open_until {
            None if self.failed.is_empty() => Decision::Go(Through::Healthy),
            None => Decision::Go(Through::Failing),
            Some(until) if now < until => {
                Decision::Wait(self.appointments.book(asker, (now, until), SPACING_AND_HORIZON))
            }
            Some(_) => {
                self.open_until = Some(now + micros(breaker.pause));
                Decision::Go(Through::AsProbe)
            }
        }
    }

    /// Lets another message be the probe, since this one has shown nothing.
    pub(super) fn forgo_probe(&mut self, now: Micros) {
        self.open_until = self.open_until.map(|_| now);
    }

    pub(super) fn record_success(&mut self, through: Through, now: Micros) {
        // Attempts that were already running when the circuit opened do not close it.
        if through == Through::AsProbe || self.open_until.is_none() {
            *self = Self {
                latest_success: now,
                latest_failure: self.latest_failure,
                ..Self::default()
            };
        }
    }

    /// Says whether the circuit is open, which spares the message a retry. A message that still
    /// fails although others have succeeded since its `first_setback` does not count.
    pub(super) fn record_failure(
        &mut self,
        breaker: CircuitBreaker,
        (id, first_setback): (u64, Option<Micros>),
        now: Micros,
    ) -> bool {
        self.latest_failure = now;
        if self.open_until.is_none() {
            if first_setback.is_none_or(|it| it >= self.latest_success)
                && !self.failed.contains(&id)
            {
                self.failed.push(id);
            }
            if self.failed.len() < breaker.failures as usize {
                return false;
            }
        }
        self.open_until = Some(now + micros(breaker.pause));
        true
    }
}

impl Account for Circuit {
    const KIND: &str = "breaker";

    fn kept_until(&self) -> Micros {
        self.latest_failure + REMEMBERED_FOR
    }
}
