//! One key's circuit, which all workers share. Its rules are those of an endpoint's breaker.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Limiter;
use super::reserve::KEPT_FOR;
use super::rules::Limit;
use super::waiting::{Appointments, Asked, Asker, Decision};
use crate::attempt::Context;
use crate::backend::fingerprint;
use crate::breaker::CircuitBreaker;
use crate::envelope::header;
use crate::failure::{Advice, Failure};
use crate::gateway::ledger::{Account, Micros, micros};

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

/// A result that the store does not take is lost, and the next attempt has another.
impl Limiter {
    pub(super) async fn ask_circuit(
        self: &Arc<Self>,
        Limit { key, record, .. }: &Limit,
        breaker: CircuitBreaker,
        asker: &Asker,
    ) -> Asked<Through> {
        let asked = self.now();
        if self.reserve.lock().healthy.get(record).is_some_and(|until| asked < *until) {
            return Ok(Ok(Through::Healthy));
        }
        let asker = asker.clone();
        let decision =
            self.circuits.update(record, move |it, now| it.ask(breaker, &asker, now)).await?;
        if let Decision::Go(Through::Healthy) = decision {
            self.keep(|it| _ = it.healthy.insert(record.clone(), asked + micros(KEPT_FOR)));
        }
        Ok(decision.or_held(|| format!("the circuit of {key} is open")))
    }

    pub(super) async fn record_success(&self, record: &str, through: Through) {
        if through != Through::Healthy {
            let _ =
                self.circuits.update(record, move |it, now| it.record_success(through, now)).await;
        }
    }

    /// If the circuit is then open, the failure becomes a wait that uses no rung.
    pub(super) async fn record_failure(
        &self,
        record: &str,
        breaker: CircuitBreaker,
        ctx: &Context,
        failure: &mut Failure,
    ) {
        let nanos = ctx.headers().get(header::FIRST_SETBACK).and_then(|it| it.parse::<u64>().ok());
        let message = (fingerprint(&[ctx.id()]).as_u128() as u64, nanos.map(|nanos| nanos / 1000));
        failure.setback = nanos.is_none().then(|| self.now() * 1000);
        let is_open =
            self.circuits.update(record, move |it, now| it.record_failure(breaker, message, now));
        self.reserve.lock().healthy.remove(record);
        if let Ok(true) = is_open.await {
            failure.advice = Advice::Postpone(breaker.pause);
        }
        // An answer from before the failure may have arrived meanwhile.
        self.reserve.lock().healthy.remove(record);
    }
}

impl Circuit {
    fn ask(&mut self, breaker: CircuitBreaker, asker: &Asker, now: Micros) -> Decision<Through> {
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

    fn record_success(&mut self, through: Through, now: Micros) {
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
    fn record_failure(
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
