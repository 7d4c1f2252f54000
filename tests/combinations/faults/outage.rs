use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use busway::{EndpointState, async_trait};

use super::{Fault, spell};
use crate::case::{Case, Ticks};
use crate::dice::Dice;
use crate::stage::{Cluster, Moment, Process};

/// A little over the longest pause between calls that keep failing.
const BETWEEN_TRIES: Duration = Duration::from_millis(2200);

/// The core tries a call for ten seconds before it counts it as failed.
const TIME_TO_NOTICE: Duration = Duration::from_secs(11);

/// Every call on the store, or on the broker, fails for a while.
#[derive(Debug)]
pub(crate) struct Outage {
    pub(crate) of_store: bool,
    pub(crate) during: Range<Ticks>,
    /// Whether it cuts off only the first worker, so that others can take over its messages.
    pub(crate) of_one_worker: bool,
}

pub(super) fn draw(dice: &mut Dice, case: &mut Case) {
    for (of_store, one_in) in [(true, 4), (false, 6)] {
        if dice.one_in(one_in) {
            case.faults.push(Arc::new(Outage {
                of_store,
                during: spell(dice),
                of_one_worker: dice.one_in(3),
            }));
        }
    }
}

#[async_trait]
impl Fault for Outage {
    /// Just before it ends, it notes each worker that has long been failing and says that it is ready.
    async fn strike(&self, cluster: &Cluster) {
        let stage = &cluster.stage;
        stage.until(self.during.end - 1).await;
        for process in (0..stage.case.workers).map(|worker| cluster.worker(worker)) {
            let Some(health) = process.health() else { continue };
            let is_paused =
                health.endpoints().iter().any(|it| matches!(it.state, EndpointState::Paused));
            let says_ready = health.is_ready() && !is_paused;
            let mut record = stage.record();
            let now = record.now();
            let own = record.cuts.iter().rev().filter(|cut| cut.process == process.number);
            let mut failing_since = now;
            for cut in own.filter(|cut| self.cuts_step(cut.moment)) {
                if cut.at + BETWEEN_TRIES > failing_since {
                    failing_since = cut.at;
                }
            }
            if says_ready && now - failing_since > TIME_TO_NOTICE && self.hits(&process) {
                record.falsely_ready.push(format!("{process} under {self:?}"));
            }
        }
        stage.until(self.during.end).await;
    }

    fn cuts(&self, process: &Process, moment: Moment) -> bool {
        self.hits(process) && self.cuts_step(moment) && process.stage.is_within(&self.during)
    }
}

impl Outage {
    fn hits(&self, process: &Process) -> bool {
        !self.of_one_worker || process.worker() == Some(0)
    }

    fn cuts_step(&self, moment: Moment) -> bool {
        matches!(moment, Moment::Before(step) if step.is_on_store() == self.of_store)
    }
}
