//! Finds the message that kills the process, without blaming its neighbours.
//!
//! The broker counts deliveries, and a crash adds one to every message that the worker held. So a
//! message that was held through two crashes is only a suspect. A worker holds fewer suspects at a
//! time with each further crash, which lets the harmless ones finish in a few rounds. Any that is
//! left gets a trial: it runs with no other message in the worker.

use std::time::Duration;

use crate::envelope::{Envelope, Headers, header};
use crate::transport::{Delivery, Outcome, Successor};

pub(super) const TO_SUSPECT: u32 = 2;
pub(super) const TO_RUN_ALONE: u32 = 4;

/// Adds the broker's count of deliveries to the message's own count of crashes, and gives the sum.
pub(super) fn count(Delivery { envelope, redeliveries, .. }: &mut Delivery) -> u32 {
    let crashes = match envelope.crashes() {
        // Crashes before the first trial are capped, so that they do not count as failed trials.
        earlier @ ..TO_RUN_ALONE => earlier.saturating_add(*redeliveries).min(TO_RUN_ALONE),
        earlier => earlier.saturating_add(*redeliveries),
    };
    if *redeliveries > 0 {
        envelope.headers.set(header::CRASHES, crashes);
    }
    crashes
}

/// How many suspects a worker may hold at once, if one of them has this many crashes.
pub(super) fn company(crashes: u32, concurrency: usize) -> usize {
    let half = concurrency.div_ceil(2);
    if crashes == TO_SUSPECT { half } else { half.isqrt() }
}

/// Requeues a suspect with its crash count in a header, since the broker's count restarts at zero.
pub(super) fn copy(suspect: Envelope, after: Duration) -> Outcome {
    let mut stamp = Headers::from_iter(suspect.id().map(|id| (header::ID, id)));
    stamp.set(header::CRASHES, suspect.crashes());
    Outcome::Replace {
        original: Box::new(suspect),
        successors: vec![Successor::Retry { after, stamp }],
    }
}
