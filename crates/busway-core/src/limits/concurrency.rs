//! A limit on the attempts that run at once. Each holds a permit that lapses unless it is renewed.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::ledger::{Account, Micros};
use super::waiting::{Appointments, Asker, Decision};

/// How many lines are woken by name as permits come back. Any others get appointments.
const MOST_WAITERS: usize = 16;
/// A line that waits for a permit looks again within these bounds, in case its wake-up was lost or
/// a holder has died.
const SHORTEST_NAP: Micros = 10_000;
const LONGEST_NAP: Micros = 5_000_000;
const HORIZON: Micros = 60_000_000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Permits {
    holders: Vec<Holder>,
    waiters: VecDeque<String>,
    appointments: Appointments,
    /// A moving average of the time for which a permit is held.
    usual_hold: Micros,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Holder {
    owner: u64,
    since: Micros,
    until: Micros,
}

impl Permits {
    /// If it gives a permit, it says how many more are free.
    pub(super) fn take(
        &mut self,
        most: usize,
        lease: Micros,
        asker: &Asker,
        now: Micros,
    ) -> Decision<usize> {
        // The owner is already here if an earlier write was made and its answer was lost.
        self.holders.retain(|holder| holder.until > now && holder.owner != asker.owner);
        if self.holders.len() < most {
            self.holders.push(Holder { owner: asker.owner, since: now, until: now + lease });
            self.waiters.retain(|line| *line != asker.line);
            return Decision::Go(if self.waiters.is_empty() {
                most - self.holders.len()
            } else {
                0
            });
        }
        let oldest = self.holders.iter().map(|holder| now.saturating_sub(holder.since)).max();
        let hold = self.usual_hold.max(oldest.unwrap_or(0)).clamp(SHORTEST_NAP, LONGEST_NAP);
        let may_join = self.waiters.len() < MOST_WAITERS
            && (asker.times_held > 0 || !self.appointments.are_pending(now));
        if !self.waiters.contains(&asker.line) {
            if !(may_join && asker.is_in_line) {
                let spacing = hold / most as u64 / 2;
                return Decision::Wait(self.appointments.book(
                    asker,
                    (now, now + spacing),
                    (spacing, HORIZON),
                ));
            }
            self.waiters.push_back(asker.line.clone());
        }
        Decision::Wait((hold * self.waiters.len() as u64).min(LONGEST_NAP))
    }

    /// Says whether the permit was still this owner's.
    pub(super) fn renew(&mut self, owner: u64, until: Micros) -> bool {
        self.holders.iter_mut().find(|it| it.owner == owner).map(|it| it.until = until).is_some()
    }

    /// Gives a permit back, and returns the line whose turn it is.
    pub(super) fn free(&mut self, owner: u64, was_used: bool, now: Micros) -> Option<String> {
        let holder = self.holders.extract_if(.., |holder| holder.owner == owner).next()?;
        if was_used {
            self.usual_hold = (self.usual_hold * 3 + now.saturating_sub(holder.since)) / 4;
        }
        self.waiters.pop_front()
    }
}

impl Account for Permits {
    const KIND: &str = "concurrency";

    fn kept_until(&self) -> Micros {
        self.holders.iter().map(|holder| holder.until).fold(self.appointments.last(), Micros::max)
    }
}
