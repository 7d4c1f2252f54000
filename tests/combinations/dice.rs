use std::ops::Range;

use busway::Uuid;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// The choices that a seed makes for one purpose.
///
/// Each option and fault has dice of its own, so that adding one leaves the others as they were.
pub(crate) struct Dice(Xoshiro256PlusPlus);

impl Dice {
    pub(crate) fn new(seed: u64, purpose: &str) -> Self {
        let hash = Uuid::new_v5(&Uuid::from_u64_pair(0, seed), purpose.as_bytes());
        Self(Xoshiro256PlusPlus::seed_from_u64(hash.as_u64_pair().0))
    }

    pub(crate) fn one_in(&mut self, times: u32) -> bool {
        self.0.random_ratio(1, times)
    }

    pub(crate) fn within(&mut self, range: Range<u32>) -> u32 {
        self.0.random_range(range)
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.within(0..choices.len() as u32) as usize]
    }
}
