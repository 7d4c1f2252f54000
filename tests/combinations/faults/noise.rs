use std::sync::Arc;
use std::time::Duration;

use busway::transport::Outgoing;

use super::Fault;
use crate::case::{BUSY, Case};
use crate::dice::Dice;
use crate::stage::{Moment, Process};

/// What an ordinary network does now and then.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Noise {
    Lag,
    /// A call fails, before or after it was carried out.
    LostCalls,
    Duplicates,
}

pub(super) fn draw(dice: &mut Dice, case: &mut Case) {
    for noise in [Noise::Lag, Noise::LostCalls, Noise::Duplicates] {
        if dice.one_in(5) {
            case.faults.push(Arc::new(noise));
        }
    }
}

impl Noise {
    fn strikes(self, noise: Self, process: &Process, one_in: u32) -> bool {
        let stage = &process.stage;
        self == noise && stage.is_within(&(0..BUSY * 2)) && stage.dice().one_in(one_in)
    }
}

impl Fault for Noise {
    fn lag(&self, process: &Process) -> Duration {
        let lags = self.strikes(Self::Lag, process, 2);
        Duration::from_millis(if lags { process.stage.dice().pick(&[1, 5, 40]) } else { 0 })
    }

    fn cuts(&self, process: &Process, _: Moment) -> bool {
        self.strikes(Self::LostCalls, process, 12)
    }

    fn copies(&self, process: &Process, _: &Outgoing) -> usize {
        1 + usize::from(self.strikes(Self::Duplicates, process, 3))
    }

    fn is_gentle(&self) -> bool {
        *self == Self::Lag
    }
}
