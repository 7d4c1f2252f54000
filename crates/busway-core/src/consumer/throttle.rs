//! Holding back: a consumer lets its handlers finish, hands back the rest, and fetches nothing.

use super::holding::Holding;
use super::{Consumer, Process};

/// How far a circuit breaker holds a consumer back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Throttle {
    #[default]
    None,
    /// The circuit is open, but the consumer fetches messages for the breaker to set aside.
    SettingAside,
    OneAtATime,
    Full,
}

impl<P: Process> Consumer<P> {
    pub(crate) fn set_paused(&self, paused: bool) {
        self.hold_back(|holding| {
            holding.paused = paused;
            self.status.set_paused(paused, holding.running > 0);
        });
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
            holding.release_unwanted();
        });
    }
}

impl Holding {
    /// How many messages the consumer wants to hold, apart from those that have finished.
    pub(super) fn wanted(&self) -> usize {
        match self.throttle {
            _ if self.is_held_back() || self.isolation.is_some() => 0,
            Throttle::OneAtATime => 1,
            _ if self.suspects.is_empty() => self.window.size(),
            _ => self.company,
        }
    }

    /// Hands back what has not started, if nothing may start. A suspect on trial is then the only
    /// message that a crash is counted against.
    pub(super) fn release_unwanted(&mut self) {
        if self.wanted() == 0 {
            let accused = self.accused.as_ref().map(|accused| accused.receipt.clone());
            let kept = accused.filter(|_| !self.is_held_back());
            self.release_unstarted(|receipt| Some(receipt) != kept.as_ref());
        }
    }

    fn is_held_back(&self) -> bool {
        self.paused || self.stopping || self.throttle == Throttle::Full
    }
}
