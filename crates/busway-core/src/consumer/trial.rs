//! Runs a suspect alone (a trial), and dead-letters it if it keeps killing the process.
//!
//! A count of crashes also grows when a worker loses its broker, or dies while it prepares a trial.
//! So if there is a store, each trial holds a claim in it that only a crash leaves behind. Such
//! leftover claims prove that the suspect causes the crashes.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

use super::state::State;
use super::{Consumer, Process, crashes, slots};
use crate::backend::deadline::{self, within};
use crate::envelope::Envelope;
use crate::gateway::{Claim, ClaimState};

const CRASHES_TO_CONDEMN: u32 = 7;
/// The limit without proof, because a store may lose its claims, as an in-memory one does.
const CRASHES_TO_CONDEMN_UNPROVEN: u32 = 12;
/// How many trials must have left their claims behind.
const PROOFS: u32 = 2;
/// Longer than a supervisor waits to restart a process.
const PROOF_KEPT: Duration = Duration::from_hours(24);

pub(super) async fn run(consumer: Arc<Consumer<impl Process>>) {
    loop {
        consumer.signals.trial.notified().await;
        try_accused(&consumer).await;
        consumer.change(State::end_trial);
    }
}

async fn try_accused(consumer: &Arc<Consumer<impl Process>>) {
    let all_quiet = || consumer.until(|it| (it.running() + it.unsettled() == 0).then_some(()));
    all_quiet().await;
    // A crash would be counted against whatever the broker has still pushed to us. If this fails, so
    // does the next fetch, and that reports it.
    let _ = within(deadline::CALL, consumer.receiver.flush()).await;
    let Some(accused) = consumer.state.lock().accused().clone() else { return };
    let crashes = accused.envelope.crashes();
    let claim = claim_trial(&consumer.process, &accused.envelope).await;
    let enough = if claim.is_none() { CRASHES_TO_CONDEMN } else { CRASHES_TO_CONDEMN_UNPROVEN };
    // Dropping would free the claim, which must stay if this task is killed during the trial.
    let claim = claim.map(ManuallyDrop::new);
    let sentence = match crashes >= enough {
        true => Some(consumer.process.condemn(accused.envelope.clone(), crashes).await),
        false => None,
    };
    consumer.change(|state| match (state.accused().take(), sentence) {
        // The suspect was released meanwhile: its lease was lost, or a brake was applied.
        (None, _) => {}
        (Some(guilty), Some(outcome)) => state.settle(guilty.receipt, outcome),
        (Some(accused), None) => {
            let (queue, id) = (consumer.status.name(), accused.envelope.id());
            tracing::warn!(queue, id, "running a message alone: workers died while holding it");
            slots::open(consumer, state, Some(accused));
        }
    });
    consumer.until(|state| (state.running() == 0).then_some(())).await;
    drop(claim.map(ManuallyDrop::into_inner));
    all_quiet().await;
}

/// Returns `None` for a first trial, without a store, or if crashes have left every claim taken.
async fn claim_trial<'a>(process: &'a impl Process, accused: &Envelope) -> Option<Claim<'a>> {
    if accused.crashes() == crashes::TO_RUN_ALONE {
        return None;
    }
    for trial in 1..=PROOFS {
        let mut claim = process.trial(accused, trial)?;
        // If the store is down, nothing is proven, so the trial goes ahead.
        if !matches!(claim.take(PROOF_KEPT).await, Ok(ClaimState::Busy)) {
            return Some(claim);
        }
    }
    None
}
