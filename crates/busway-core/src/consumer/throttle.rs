//! Holding back: a consumer lets its handlers finish, hands back the rest, and fetches nothing.

use super::holding::Holding;
use super::{Consumer, Process};

/// How far a circuit breaker holds a consumer back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Throttle {
    #[default]
    None,
    OneAtATime,
    Full,
}

impl<P: Process> Consumer<P> {
    pub(crate) fn set_paused(&self, paused: bool) {
        self.status.set_paused(paused);
        self.hold_back(|holding| holding.paused = paused);
    }

    pub(crate) fn set_throttle(&self, throttle: Throttle) {
        self.status.set_circuit_open(throttle != Throttle::None);
        self.hold_back(|holding| holding.throttle = throttle);
    }

    pub(super) fn hold_back(&self, change: impl FnOnce(&mut Holding)) {
        self.change(|holding| {
            let wanted_before = holding.wanted();
            change(holding);
            if holding.wanted() != wanted_before {
                // Here and not at the next fetch, since a wait from before may still be under way.
                self.receiver.set_window(holding.wanted());
            }
            if holding.wanted() == 0 {
                holding.release_unstarted(|_| true);
            }
        });
    }
}

impl Holding {
    /// How many messages the consumer wants to hold, apart from those that have finished.
    pub(super) fn wanted(&self) -> usize {
        match self.throttle {
            _ if self.paused || self.stopping => 0,
            Throttle::Full => 0,
            Throttle::OneAtATime => 1,
            Throttle::None => self.window.size(),
        }
    }
}
