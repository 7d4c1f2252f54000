use std::sync::Arc;

use busway::async_trait;

use super::Fault;
use crate::case::{BUSY, Case, Ticks};
use crate::dice::Dice;
use crate::stage::{Cluster, Moment, Step};
use busway_test::tap::StoreCall::{Append, Begin, Claim, Commit, Mark};

/// A worker dies, and tells the broker nothing.
#[derive(Debug)]
pub(crate) struct Crash {
    pub(crate) at: Ticks,
    pub(crate) worker: u32,
    /// If set, the worker lives on until it next gets this far.
    pub(crate) moment: Option<Moment>,
}

pub(super) fn draw(dice: &mut Dice, case: &mut Case) {
    for _ in 0..dice.pick(&[0, 0, 0, 1, 2, 4]) {
        let of_store = Step::Store(dice.pick(&[Claim, Mark, Append, Begin, Commit]));
        let step = dice.pick(&[Step::Send, Step::Settle, of_store, of_store]);
        let moment = dice.pick(&[None, Some(Moment::Before(step)), Some(Moment::After(step))]);
        case.faults.push(Arc::new(Crash {
            at: dice.within(0..BUSY),
            worker: dice.within(0..3),
            moment,
        }));
    }
}

#[async_trait]
impl Fault for Crash {
    async fn strike(&self, cluster: &Cluster) {
        cluster.stage.until(self.at).await;
        let process = cluster.worker(self.worker);
        match self.moment {
            Some(moment) => process.crash_at(moment),
            None => process.crash("by a fault"),
        }
    }
}
