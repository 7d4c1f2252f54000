//! Fairness and limits by key, across all workers: `.fair_by`, `.concurrency_by`, `.rate_by` and
//! `.breaker_by` on a [`Handler`](crate::handler::Handler).
//!
//! An endpoint with limits moves its messages from the broker into lines in the store (`intake`).
//! Only the first message of a line can be fetched, so lines take turns. Before a handler runs, the
//! `gate` asks each limit, whose use is kept in a record. A message that may run leaves
//! its line, which lets the next one up (`turns`). One that may not goes on being the first of a line
//! for exactly its keys, and sleeps there, so those behind it cost nothing.
//!
//! The records alone keep the limits. The lines only make waiting cheap and fair, and a worker's
//! `reserve` only saves round trips.

mod breaker;
mod concurrency;
mod gate;
mod intake;
pub(crate) mod keys;
mod line;
mod pass;
mod paused;
mod rate;
mod reserve;
mod rules;
mod turns;
mod waiting;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::clock::Clock;
use crate::gateway::{Coalescer, ledger};
use crate::send::Sender;

pub(crate) use gate::Gate;
pub(crate) use intake::Intake;
pub use keys::WaitingKey;
pub(crate) use line::first_line;
pub use rate::Rate;
pub use rules::LimitOf;
pub(crate) use rules::{Rule, Rules};
pub(crate) use turns::Limited;

/// What the attempts of one endpoint in one worker share.
pub(crate) struct Limiter {
    /// For an ordered endpoint, whose lines are those of its partition keys, its concurrency.
    ordered: Option<usize>,
    lease: Duration,
    clock: Clock,
    circuits: ledger::Ledger<breaker::Circuit>,
    permits: ledger::Ledger<concurrency::Permits>,
    starts: ledger::Ledger<rate::Starts>,
    reserve: Mutex<reserve::Reserve>,
    paused: paused::PausedKeys,
    turns: turns::Turns,
    changes: Coalescer<turns::Changing>,
}

impl Limiter {
    pub(crate) fn new(
        sender: &Arc<Sender>,
        endpoint: &str,
        lease: Duration,
        ordered: Option<usize>,
    ) -> Arc<Self> {
        let list =
            sender.gateway.store.as_ref().map(|it| it.lines_of(endpoint)).unwrap_or_default();
        Arc::new(Self {
            ordered,
            lease,
            clock: sender.gateway.clock.clone(),
            circuits: ledger::Ledger::new(sender, &list),
            permits: ledger::Ledger::new(sender, &list),
            starts: ledger::Ledger::new(sender, &list),
            reserve: Mutex::default(),
            paused: paused::PausedKeys::default(),
            turns: turns::Turns::default(),
            changes: turns::Changing::coalescer(sender, list),
        })
    }

    fn now(&self) -> ledger::Micros {
        ledger::now(&self.clock)
    }
}
