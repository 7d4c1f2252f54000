//! Finds the message that kills the process, without blaming its neighbours.
//!
//! The broker counts deliveries, and a crash adds one to every message that the worker held. So a
//! message that is delivered a third time is only a suspect: it is stamped as one, which starts
//! its count afresh, and from then on runs alone. Before a suspect runs, each other suspect with a
//! count is stamped again. Only the one on trial can therefore gather a count.
//!
//! A count also grows when a worker loses its broker, or dies while it prepares a trial. So where
//! there is a store, a trial holds a claim in it that only a crash leaves behind, and it takes those
//! to condemn a suspect.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

use super::holding::Holding;
use super::{Consumer, Process};
use crate::envelope::{Headers, header};
use crate::gateway::Claim;
use crate::store::MarkState;
use crate::transport::deadline::{self, within};
use crate::transport::{Delivery, Outcome, Successor};

const CRASHES_TO_SUSPECT: u32 = 2;
const CRASHES_TO_CONDEMN: u32 = 3;
/// A store may forget its claims, as one in the process does with each crash.
const CRASHES_TO_CONDEMN_UNPROVEN: u32 = 10;

/// Time for the rest of what the last crash left behind to arrive and be stamped again.
const GRACE: Duration = Duration::from_millis(250);

/// Longer than a supervisor waits to restart a process.
const EVIDENCE_KEPT: Duration = Duration::from_hours(24);

/// Lets one suspect run at a time among all the endpoints of a bus.
pub(crate) type Isolation = Arc<tokio::sync::Mutex<()>>;

impl<P: Process> Consumer<P> {
    pub(super) fn take_suspects(&self, deliveries: &mut Vec<Delivery>) -> Vec<Delivery> {
        if self.settings.isolation.is_none() {
            return Vec::new();
        }
        let is_suspect = |d: &mut Delivery| d.redeliveries >= CRASHES_TO_SUSPECT || is_stamped(d);
        deliveries.extract_if(.., is_suspect).collect()
    }

    pub(super) fn admit_suspects(&self, holding: &mut Holding, suspects: Vec<Delivery>) {
        let looks_guilty = |s: &Delivery| is_stamped(s) && s.redeliveries >= CRASHES_TO_CONDEMN;
        // Several that gathered their counts together did not do so running alone.
        let only_one = suspects.iter().filter(|suspect| looks_guilty(suspect)).count() == 1;
        for suspect in suspects {
            if !is_stamped(&suspect) || (looks_guilty(&suspect) && !only_one) {
                holding.settle(suspect.receipt, stamp(suspect));
            } else {
                holding.isolating = true;
                holding.suspects.push(suspect);
            }
        }
    }

    pub(super) async fn try_suspects_forever(self: Arc<Self>, isolation: Isolation) {
        loop {
            self.signals.suspects.notified().await;
            while self.still_has_suspects() {
                let _alone = match isolation.try_lock() {
                    Ok(alone) => alone,
                    Err(_) => {
                        self.change(|holding| holding.clear_counts_of_suspects(0));
                        isolation.lock().await
                    }
                };
                self.try_one().await;
            }
        }
    }

    fn still_has_suspects(self: &Arc<Self>) -> bool {
        self.change(|holding| {
            holding.isolating = !holding.suspects.is_empty();
            self.open_slots(holding);
            holding.isolating
        })
    }

    async fn try_one(self: &Arc<Self>) {
        let all_quiet = || self.until(|h| (h.running + h.unsettled() == 0).then_some(()));
        all_quiet().await;
        if self.holding.lock().suspects.iter().any(|suspect| suspect.redeliveries > 0) {
            tokio::time::sleep(GRACE).await;
        }
        self.change(|holding| {
            holding.suspects.sort_by_key(|suspect| std::cmp::Reverse(suspect.redeliveries));
            holding.clear_counts_of_suspects(1);
        });
        all_quiet().await;
        // What came back after the crash would share the suspect's count. If this fails, so does
        // the next fetch, and that reports it.
        let _ = within(deadline::CALL, self.receiver.flush()).await;
        let Some(first) = self.holding.lock().suspects.first().cloned() else { return };
        let claim = self.claim_trial(&first).await;
        let enough = if claim.is_none() { CRASHES_TO_CONDEMN } else { CRASHES_TO_CONDEMN_UNPROVEN };
        let is_guilty = first.redeliveries >= enough;
        // Dropping would free it, and a task that ends in mid-trial stands for a crash.
        let claim = claim.map(ManuallyDrop::new);
        self.change(|holding| {
            // It is gone if its lease was lost meanwhile.
            if holding.suspects.first().is_none_or(|still| still.receipt != first.receipt) {
                return;
            }
            holding.suspects.remove(0);
            if is_guilty {
                let outcome = self.process.condemn(first.envelope, first.redeliveries);
                holding.settle(first.receipt, outcome);
            } else {
                let (queue, id) = (self.status.name(), first.envelope.id());
                tracing::warn!(queue, id, "running a message alone: workers died while holding it");
                self.open_slot(holding, Some(first));
            }
        });
        self.until(|holding| (holding.running == 0).then_some(())).await;
        drop(claim.map(ManuallyDrop::into_inner));
        all_quiet().await;
    }

    /// Gives none for a first trial, without a store, or if crashes have left every claim taken.
    async fn claim_trial(&self, suspect: &Delivery) -> Option<Claim<'_>> {
        if suspect.redeliveries == 0 {
            return None;
        }
        for trial in 1..CRASHES_TO_CONDEMN {
            let mut claim = self.process.trial(&suspect.envelope, trial)?;
            // A store that is down has no evidence to give.
            if !matches!(claim.take(EVIDENCE_KEPT).await, Ok(MarkState::Busy)) {
                return Some(claim);
            }
        }
        None
    }
}

impl Holding {
    /// Stamps again each suspect that has a count, after the first `spared` suspects.
    fn clear_counts_of_suspects(&mut self, spared: usize) {
        let others = spared.min(self.suspects.len())..;
        let counted: Vec<_> = self.suspects.extract_if(others, |s| s.redeliveries > 0).collect();
        counted.into_iter().for_each(|suspect| self.settle(suspect.receipt, stamp(suspect)));
    }
}

fn is_stamped(delivery: &Delivery) -> bool {
    delivery.envelope.headers.get(header::SUSPECT) == Some("true")
}

fn stamp(suspect: Delivery) -> Outcome {
    let id = suspect.envelope.id().map(|id| (header::ID, id));
    let stamp: Headers = id.into_iter().chain([(header::SUSPECT, "true")]).collect();
    let successors = vec![Successor::Retry { after: Duration::ZERO, stamp }];
    Outcome::Replace { original: Box::new(suspect.envelope), successors }
}
