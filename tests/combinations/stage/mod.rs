//! What runs a case: a sender, a sink and some workers, each as if in a process of its own.

mod call;
mod cluster;
mod link;
mod logs;
mod play;
mod process;
mod reader;
pub(crate) mod record;
mod servers;
mod table;

use std::ops::Range;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

use crate::case::{Case, Ticks};
use crate::dice::Dice;
use record::Record;
use servers::Site;

pub(crate) use call::Running;
pub(crate) use cluster::Cluster;
pub(crate) use link::{Moment, Step};
pub(crate) use play::{Failure, play};
pub(crate) use process::Process;
pub(crate) use servers::{Server, Servers};
pub(crate) use table::{Ledger, Table};

/// What all the processes of one run share.
pub(crate) struct Stage {
    pub(crate) case: Case,
    site: Site,
    tick: Duration,
    dice: Mutex<Dice>,
    record: Mutex<Record>,
}

impl Stage {
    fn new(case: Case, site: Site) -> Self {
        // The core has waits of its own, which a longer tick puts in another light.
        let is_long = site.is_simulated() && case.seed % 2 == 1;
        let tick = Duration::from_millis(if is_long { 1000 } else { 100 });
        let (dice, record) = (Mutex::new(Dice::new(case.seed, "run")), Mutex::default());
        Self { case, site, tick, dice, record }
    }

    pub(crate) fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock()
    }

    pub(crate) fn dice(&self) -> MutexGuard<'_, Dice> {
        self.dice.lock()
    }

    pub(crate) fn is_simulated(&self) -> bool {
        self.site.is_simulated()
    }

    pub(crate) fn passwords(&self) -> Vec<String> {
        self.site.passwords()
    }

    pub(crate) fn time(&self, ticks: Ticks) -> Duration {
        self.tick * ticks
    }

    /// Whether the case has begun, and the time is in `ticks`.
    pub(crate) fn is_within(&self, ticks: &Range<Ticks>) -> bool {
        let elapsed = self.record().began.map(|began| began.elapsed());
        elapsed.is_some_and(|now| (self.time(ticks.start)..self.time(ticks.end)).contains(&now))
    }

    pub(crate) async fn until(&self, at: Ticks) {
        let began = self.record().began.unwrap_or_else(Instant::now);
        tokio::time::sleep_until(began + self.time(at)).await;
    }

    pub(crate) async fn sleep(&self, ticks: Ticks) {
        if ticks > 0 {
            tokio::time::sleep(self.time(ticks)).await;
        }
    }
}
