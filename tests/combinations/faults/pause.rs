use std::ops::Range;
use std::sync::Arc;

use busway::async_trait;

use super::{Fault, spell};
use crate::case::{Case, LEASE, Ticks};
use crate::checks::{Run, Verdict, ensure};
use crate::dice::Dice;
use crate::stage::Cluster;
use crate::stage::record::At;
use crate::workload::messages::SUBJECT;

/// An operator pauses the endpoint.
#[derive(Debug)]
pub(crate) struct Pause(pub(crate) Range<Ticks>);

struct Paused(Range<At>);

pub(super) fn draw(dice: &mut Dice, case: &mut Case) {
    if dice.one_in(6) {
        case.faults.push(Arc::new(Pause(spell(dice))));
    }
}

#[async_trait]
impl Fault for Pause {
    async fn strike(&self, cluster: &Cluster) {
        let stage = &cluster.stage;
        stage.until(self.0.start).await;
        cluster.admin.set_paused(SUBJECT, true).await.expect("no fault reaches the operator");
        let paused = stage.record().tell("the endpoint is paused");
        stage.until(self.0.end).await;
        let resumed = stage.record().tell("the endpoint is resumed");
        stage.record().keep(Paused(paused..resumed));
        cluster.admin.set_paused(SUBJECT, false).await.expect("no fault reaches the operator");
    }

    fn is_gentle(&self) -> bool {
        true
    }

    /// What is sent once the workers have heard stays in the queue: it neither runs nor moves into
    /// the store.
    fn check(&self, run: &Run<'_>) -> Verdict {
        let record = run.record;
        let Some(Paused(paused)) = record.facts().next() else { return Ok(()) };
        let heard = paused.start + run.stage.time(LEASE)..paused.end;
        let came_since =
            |job| record.sent.get(&job).is_some_and(|sent| heard.contains(&sent.began));
        let ran =
            record.calls.iter().find(|call| came_since(call.task.job) && call.began < heard.end);
        ensure!(ran.is_none(), "a job ran while its endpoint was paused: {ran:?}");
        let moved = record.appends.iter().find(|at| heard.contains(at));
        ensure!(moved.is_none(), "messages moved into the store during the pause, at {moved:.3?}");
        Ok(())
    }
}
