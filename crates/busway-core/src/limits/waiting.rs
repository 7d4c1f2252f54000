//! How long a message that a limit holds back is to sleep.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::gateway::ledger::Micros;
use crate::store::BrokerError;

/// A limit's answer to a message.
pub(super) enum Decision<T> {
    Go(T),
    /// Ask again after this long.
    Wait(Micros),
}

impl<T> Decision<T> {
    pub(super) fn or_held(self, reason: impl FnOnce() -> String) -> Result<T, Held> {
        match self {
            Self::Go(granted) => Ok(granted),
            Self::Wait(wait) => Err(Held { reason: reason(), wait: Duration::from_micros(wait) }),
        }
    }
}

/// Why a message may not run yet, and when it is to ask again.
pub(super) struct Held {
    pub(super) reason: String,
    pub(super) wait: Duration,
}

/// What came of asking the store for a limit.
pub(super) type Asked<T> = Result<Result<T, Held>, BrokerError>;

/// What a limit needs to know of the message that asks.
#[derive(Clone)]
pub(super) struct Asker {
    /// The line in which it waits for its limits.
    pub(super) line: String,
    /// Whether it is in that line now. If not, it first has to get to the front of it.
    pub(super) is_in_line: bool,
    /// How often it has been held back since its last attempt.
    pub(super) times_held: u32,
    /// A random number for this attempt.
    pub(super) owner: u64,
}

/// Hands out times to come back. Many lines can wait for one limit, and if all woke whenever it had
/// room, each would be fetched once for every other. So they wake in turn.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Appointments {
    next_free: Micros,
}

impl Appointments {
    /// Whether messages that came earlier have a time that is still ahead.
    pub(super) fn are_pending(self, now: Micros) -> bool {
        self.next_free > now
    }

    /// Gives the wait until the next free time from `earliest` on, and takes `spacing` from there.
    /// None is booked past `horizon`, so that a limit which grows is soon used in full.
    pub(super) fn book(
        &mut self,
        asker: &Asker,
        (now, earliest): (Micros, Micros),
        (spacing, horizon): (Micros, Micros),
    ) -> Micros {
        let time = self.next_free.max(earliest).max(now);
        if !asker.is_in_line {
            return 0;
        }
        if time > earliest.max(now) + horizon {
            return earliest.saturating_sub(now) + horizon / 2 + asker.owner % (horizon / 2);
        }
        self.next_free = time + spacing;
        time - now
    }

    pub(super) fn last(self) -> Micros {
        self.next_free
    }
}
