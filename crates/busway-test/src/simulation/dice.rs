//! Every choice of one run. Each seed has rates of its own, and some faults not at all, since a
//! rare sequence is hidden when everything goes wrong at once.

use std::time::Duration;

use parking_lot::Mutex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

/// One more, and a message could be dead-lettered for killing workers, as it should be.
const MAX_CRASHES: u32 = 4;

/// Few enough for a call that is tried again to succeed within its deadline.
const MAX_ERRORS: u32 = 6;

#[derive(Clone, Copy)]
pub(super) enum Fault {
    Duplicate,
    Delay,
    Shuffle,
    Lag,
    Error,
    Restart,
    Crash,
}

pub(super) struct Dice(Mutex<State>);

struct State {
    random: Xoshiro256PlusPlus,
    /// The chance of each fault, and how many more there may be.
    faults: [(f64, u32); 7],
}

impl Dice {
    pub(super) fn new(seed: u64) -> Self {
        // The clock draws its ids from the seed itself.
        let mut random = Xoshiro256PlusPlus::seed_from_u64(!seed);
        let mut rate =
            |highest: f64| highest * [0.0, 0.1, 0.3, 1.0][random.random_range(0..4u8) as usize];
        let faults = [
            (rate(0.5), u32::MAX),
            (rate(0.5), u32::MAX),
            (rate(1.0), u32::MAX),
            (rate(0.7), u32::MAX),
            (rate(0.2), MAX_ERRORS),
            (rate(0.3), 2),
            (rate(0.3), MAX_CRASHES),
        ];
        Self(Mutex::new(State { random, faults }))
    }

    pub(super) fn strikes(&self, fault: Fault) -> bool {
        let State { random, faults } = &mut *self.0.lock();
        let (chance, left) = &mut faults[fault as usize];
        let strikes = *left > 0 && random.random_bool(*chance);
        *left -= u32::from(strikes);
        strikes
    }

    /// A whole number of milliseconds, as likely to be of one order of magnitude as of another.
    pub(super) fn time_up_to(&self, longest: Duration) -> Duration {
        let (random, longest) = (&mut self.0.lock().random, longest.as_millis() as u64);
        let halvings = random.random_range(0..=longest.ilog2());
        Duration::from_millis(random.random_range(1..=longest >> halvings))
    }

    pub(super) fn shuffle<T>(&self, items: &mut [T]) {
        items.shuffle(&mut self.0.lock().random);
    }
}
