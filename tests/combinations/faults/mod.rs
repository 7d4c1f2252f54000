//! What goes wrong while a case runs. Each file draws one kind of fault, and brings it about.

mod crash;
mod full_queue;
mod noise;
mod outage;
mod pause;
mod poison;
mod redeploy;
mod rename;
mod replay;
mod restart;

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;
use std::time::Duration;

use busway::async_trait;
use busway::transport::Outgoing;

use crate::case::{BUSY, Case, Ticks};
use crate::checks::{Run, Verdict};
use crate::dice::Dice;
use crate::stage::{Cluster, Moment, Process};

pub(crate) use crash::Crash;
pub(crate) use full_queue::FullQueue;
pub(crate) use noise::Noise;
pub(crate) use outage::Outage;
pub(crate) use pause::Pause;
pub(crate) use redeploy::Redeploy;
pub(crate) use rename::Renamed;

/// Adds the fault to the case, if the seed has it.
type Draw = fn(&mut Dice, &mut Case);

/// Every fault, under the name that its dice are seeded with.
const ALL: &[(&str, Draw)] = &[
    ("crash", crash::draw),
    ("full queue", full_queue::draw),
    ("noise", noise::draw),
    ("outage", outage::draw),
    ("pause", pause::draw),
    ("poison", poison::draw),
    ("redeploy", redeploy::draw),
    ("rename", rename::draw),
    ("replay", replay::draw),
    ("restart", restart::draw),
];

#[async_trait]
pub(crate) trait Fault: Any + Debug + Send + Sync {
    /// Runs beside the workload. The run does not end before this has.
    async fn strike(&self, _cluster: &Cluster) {}

    /// How long a call is held up on its way there or back.
    fn lag(&self, _process: &Process) -> Duration {
        Duration::ZERO
    }

    /// Whether a call fails on its way there or back.
    fn cuts(&self, _process: &Process, _moment: Moment) -> bool {
        false
    }

    /// How many copies of a message the broker stores. With none, it turns the message away.
    fn copies(&self, _process: &Process, _message: &Outgoing) -> usize {
        1
    }

    /// Changes a message on its way to the broker, which only a broker that cheats does.
    fn tamper(&self, _message: &mut Outgoing) {}

    /// Whether it fails no call and kills no worker.
    fn is_gentle(&self) -> bool {
        false
    }

    /// What must hold under this fault, beyond the twelve guarantees.
    fn check(&self, _run: &Run<'_>) -> Verdict {
        Ok(())
    }
}

pub(crate) fn draw(case: &mut Case) {
    ALL.iter().for_each(|(name, draw)| draw(&mut Dice::new(case.seed, name), case));
}

/// A stretch of time that may be shorter or longer than a lease and a timeout.
fn spell(dice: &mut Dice) -> Range<Ticks> {
    let start = dice.within(0..BUSY);
    start..start + dice.pick(&[5, 15, 40, 80, 140])
}
