//! Messages that can never succeed.

use crate::case::Case;
use crate::dice::Dice;
use crate::workload::Behaviour::{Fails, FailsPermanently, Hangs, Kills, Panics};

pub(super) fn draw(dice: &mut Dice, case: &mut Case) {
    for _ in 0..dice.pick(&[0, 0, 1, 1, 2, 3]) {
        let behaviour = dice.pick(&[Fails, Fails, FailsPermanently, Panics, Hangs, Kills]);
        let first = dice.within(0..case.jobs.len() as u32) as usize;
        // Neighbours are often sent together, or under one idempotency key.
        let victims = case.jobs.iter_mut().skip(first).take(dice.pick(&[1, 2]));
        victims.for_each(|job| job.behaviour = behaviour);
    }
}
