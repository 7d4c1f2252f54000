//! A limit on the attempts that run at once. Each holds a permit that lapses unless it is renewed.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Limiter;
use super::reserve::KEPT_FOR;
use super::rules::Limit;
use super::waiting::{Appointments, Asked, Asker, Decision};
use crate::gateway::ledger::{Account, Micros, micros};
use crate::store::GroupChange;

/// How many lines are woken by name as permits come back. Any others get appointments.
const MOST_WAITERS: usize = 16;
/// A line that waits for a permit looks again within these bounds, in case its wake-up was lost or
/// a holder has died.
const SHORTEST_NAP: Micros = 10_000;
const LONGEST_NAP: Micros = 5_000_000;
const HORIZON: Micros = 60_000_000;
/// Workers keep at most one in this many of a key's permits between attempts.
const KEPT_ONE_IN: usize = 8;

/// The right to run one attempt at a time.
#[derive(Clone, Copy)]
pub(super) struct Permit {
    pub(super) owner: u64,
    /// Until when the worker may pass it on to another attempt, in place of giving it back.
    pub(super) reusable_until: Micros,
    /// How many more were free.
    pub(super) room: usize,
    /// The limit under which it was given.
    most: usize,
}

impl Permit {
    /// Stands for a permit that has been asked for, and may have been taken.
    pub(super) fn requested(asker: &Asker) -> Self {
        Self { owner: asker.owner, reusable_until: 0, room: 0, most: 0 }
    }
}

impl Limiter {
    pub(super) async fn take_permit(
        &self,
        Limit { key, record, .. }: &Limit,
        most: usize,
        asker: &Asker,
    ) -> Asked<Permit> {
        let (asked, lease) = (self.now(), micros(self.lease));
        let fits = |permit: &mut Permit| asked < permit.reusable_until && permit.most == most;
        let kept = self.reserve.lock().permits.get_mut(record).and_then(|it| it.pop_if(fits));
        if let Some(permit) = kept {
            return Ok(Ok(permit));
        }
        let (owner, asker) = (asker.owner, asker.clone());
        let decision =
            self.permits.update(record, move |it, now| it.take(most, lease, &asker, now)).await?;
        let room = decision.or_held(|| format!("{key} is at its concurrency of {most}"));
        Ok(room.map(|room| {
            // An attempt needs five sixths of the lease to be left, for its first renewal.
            let reusable_for = micros(KEPT_FOR).min(lease / 8);
            let is_ample = most - room <= most / KEPT_ONE_IN;
            Permit {
                owner,
                reusable_until: if is_ample { asked + reusable_for } else { 0 },
                room,
                most,
            }
        }))
    }

    /// Frees a permit at once. The future then wakes the line that is next for one.
    pub(super) fn free_permit(
        self: &Arc<Self>,
        record: &str,
        owner: u64,
        was_used: bool,
    ) -> impl Future<Output = ()> + use<> {
        let freed = self.permits.update(record, move |it, now| it.free(owner, was_used, now));
        let limiter = Arc::clone(self);
        async move {
            if let Ok(Some(line)) = freed.await {
                drop(limiter.changes.submit(GroupChange::Wake(line)));
            }
        }
    }
}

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
    fn take(&mut self, most: usize, lease: Micros, asker: &Asker, now: Micros) -> Decision<usize> {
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
    fn free(&mut self, owner: u64, was_used: bool, now: Micros) -> Option<String> {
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
