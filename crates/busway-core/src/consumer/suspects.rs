//! Finds the message that kills the process, without blaming its neighbours.
//!
//! The broker counts deliveries, and a crash adds one to every message that the worker held. So a
//! message that was held through two crashes is only a suspect. A worker holds fewer suspects at a
//! time with each further crash, which lets the innocent ones finish in a few rounds, until what
//! is left runs alone on trial.
//!
//! A count also grows when a worker loses its broker, or dies while it prepares a trial. So where
//! there is a store, a trial holds a claim in it that only a crash leaves behind, and it takes those
//! to condemn a suspect.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

use super::holding::Holding;
use super::{Consumer, Process};
use crate::backend::deadline::{self, within};
use crate::envelope::{Envelope, Headers, header};
use crate::gateway::{Claim, ClaimState};
use crate::transport::{Delivery, Outcome, Successor};

const CRASHES_TO_SUSPECT: u32 = 2;
const CRASHES_TO_RUN_ALONE: u32 = 4;
const CRASHES_TO_CONDEMN: u32 = 7;
/// A store may forget its claims, as one in the process does with each crash.
const CRASHES_TO_CONDEMN_UNPROVEN: u32 = 12;
/// How many trials must have left their claims behind.
const PROOFS: u32 = 2;

/// How long a suspect stays away while another endpoint has one on trial.
const ADJOURNMENT: Duration = Duration::from_secs(1);

/// Longer than a supervisor waits to restart a process.
const EVIDENCE_KEPT: Duration = Duration::from_hours(24);

/// Lets one suspect be on trial at a time among all the endpoints of a bus.
pub(crate) type Isolation = Arc<tokio::sync::Mutex<()>>;

impl<P: Process> Consumer<P> {
    /// Adds the broker's count to each message's own, and takes out the suspects.
    pub(super) fn take_suspects(&self, deliveries: &mut Vec<Delivery>) -> Vec<Delivery> {
        if !self.process.counts_crashes() {
            return Vec::new();
        }
        let is_suspect = |Delivery { envelope, redeliveries, .. }: &mut Delivery| {
            let crashes = match envelope.crashes() {
                // However many came before its first trial, they do not count as trials.
                earlier @ ..CRASHES_TO_RUN_ALONE => {
                    earlier.saturating_add(*redeliveries).min(CRASHES_TO_RUN_ALONE)
                }
                earlier => earlier.saturating_add(*redeliveries),
            };
            if *redeliveries > 0 {
                envelope.headers.set(header::CRASHES, crashes);
            }
            crashes >= CRASHES_TO_SUSPECT && self.settings.isolation.is_some()
        };
        deliveries.extract_if(.., is_suspect).collect()
    }

    pub(super) fn admit_suspects(&self, holding: &mut Holding, suspects: Vec<Delivery>) {
        for suspect in suspects {
            let (receipt, crashes) = (suspect.receipt.clone(), suspect.envelope.crashes());
            if suspect.redeliveries > 0 {
                // The copy also leaves its pack, whose messages would all be counted together.
                holding.settle(receipt, copy(suspect.envelope, Duration::ZERO));
            } else if crashes < CRASHES_TO_RUN_ALONE {
                let half = self.settings.concurrency.div_ceil(2);
                let company = if crashes == CRASHES_TO_SUSPECT { half } else { half.isqrt() };
                holding.admit_in_company(suspect, company);
            } else if holding.isolation.is_some() {
                holding.settle(receipt, Outcome::Release);
            } else if let Some(Ok(alone)) =
                self.settings.isolation.clone().map(tokio::sync::Mutex::try_lock_owned)
            {
                (holding.isolation, holding.accused) = (Some(alone), Some(suspect));
                self.receiver.set_window(0);
                self.signals.suspects.notify_one();
            } else {
                holding.settle(receipt, copy(suspect.envelope, ADJOURNMENT));
            }
        }
    }

    pub(super) async fn try_suspects_forever(self: Arc<Self>) {
        loop {
            self.signals.suspects.notified().await;
            self.try_accused().await;
            self.hold_back(|holding| holding.isolation = None);
        }
    }

    async fn try_accused(self: &Arc<Self>) {
        let all_quiet = || self.until(|h| (h.running + h.unsettled() == 0).then_some(()));
        all_quiet().await;
        // What came back after the crash would share the suspect's count. If this fails, so does
        // the next fetch, and that reports it.
        let _ = within(deadline::CALL, self.receiver.flush()).await;
        let Some(accused) = self.holding.lock().accused.clone() else { return };
        let crashes = accused.envelope.crashes();
        let claim = self.claim_trial(&accused.envelope).await;
        let enough = if claim.is_none() { CRASHES_TO_CONDEMN } else { CRASHES_TO_CONDEMN_UNPROVEN };
        // Dropping would free it, and a task that ends in mid-trial stands for a crash.
        let claim = claim.map(ManuallyDrop::new);
        self.change(|holding| match holding.accused.take() {
            // Its lease was lost meanwhile, or the worker is holding back.
            None => {}
            Some(guilty) if crashes >= enough => {
                holding.settle(guilty.receipt, self.process.condemn(guilty.envelope, crashes));
            }
            Some(accused) => {
                let (queue, id) = (self.status.name(), accused.envelope.id());
                tracing::warn!(queue, id, "running a message alone: workers died while holding it");
                self.open_slot(holding, Some(accused));
            }
        });
        self.until(|holding| (holding.running == 0).then_some(())).await;
        drop(claim.map(ManuallyDrop::into_inner));
        all_quiet().await;
    }

    /// Gives none for a first trial, without a store, or if crashes have left every claim taken.
    async fn claim_trial(&self, accused: &Envelope) -> Option<Claim<'_>> {
        if accused.crashes() == CRASHES_TO_RUN_ALONE {
            return None;
        }
        for trial in 1..=PROOFS {
            let mut claim = self.process.trial(accused, trial)?;
            // A store that is down has no evidence to give.
            if !matches!(claim.take(EVIDENCE_KEPT).await, Ok(ClaimState::Busy)) {
                return Some(claim);
            }
        }
        None
    }
}

impl Holding {
    /// Takes in a suspect that may be held with `company` suspects in all, or hands it back.
    fn admit_in_company(&mut self, suspect: Delivery, company: usize) {
        self.company = if self.suspects.is_empty() { company } else { self.company.min(company) };
        if self.suspects.len() < self.company {
            self.suspects.insert(suspect.receipt.clone());
            self.buffer.push_back(suspect);
        } else {
            self.settle(suspect.receipt, Outcome::Release);
        }
    }
}

/// A copy whose header has the whole count, since the broker's starts afresh.
fn copy(suspect: Envelope, after: Duration) -> Outcome {
    let mut stamp = Headers::from_iter(suspect.id().map(|id| (header::ID, id)));
    stamp.set(header::CRASHES, suspect.crashes());
    Outcome::Replace {
        original: Box::new(suspect),
        successors: vec![Successor::Retry { after, stamp }],
    }
}
