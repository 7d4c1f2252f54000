use std::collections::BTreeMap;
use std::sync::Arc;

use busway::Error;
use busway::prelude::*;

use super::saga::{Counted, Finished, INSTANCES};
use super::{Feature, Sagas};
use crate::case::{Case, Ticks};
use crate::checks::{Run, Verdict, ensure};
use crate::dice::Dice;
use crate::stage::Process;
use crate::workload::handlers::Here;

/// Each step of a saga sets a timeout, in place of the one that the step before it set.
#[derive(Debug)]
pub(crate) struct SagaTimeouts(Ticks);

#[derive(Serialize, Deserialize, Command)]
#[message(name = "saga.alarm")]
struct Alarm {
    instance: String,
    set_by: usize,
}

/// A timeout reached its handler, when the instance's latest step was `latest`.
struct Rang {
    set_by: usize,
    latest: Option<usize>,
}

impl SagaTimeouts {
    /// A deployment without the saga would have no handler for its timeouts.
    fn apply(case: &Case) -> bool {
        case.always::<Sagas>() && case.always::<Self>()
    }

    pub(super) fn set(process: &Process, saga: &mut Saga<Counted>) -> Result<(), Error> {
        let own = process.options.get::<Self>().filter(|_| Self::apply(&process.stage.case));
        let (Some(Self(delay)), Some(&set_by)) = (own, saga.0.last()) else { return Ok(()) };
        let alarm = Alarm { instance: saga.key().to_owned(), set_by };
        saga.set_timeout("alarm", process.stage.time(*delay), alarm)
    }
}

impl Feature for SagaTimeouts {
    fn draw(dice: &mut Dice) -> Option<Self> {
        dice.one_in(2).then(|| Self(dice.pick(&[2, 15])))
    }

    fn endpoint(&self, endpoint: Endpoint, process: &Arc<Process>) -> Endpoint {
        match Self::apply(&process.stage.case) {
            true => endpoint.handle(ring.continues_saga(|alarm| alarm.instance.clone())),
            false => endpoint,
        }
    }

    /// The timeout of an instance's last step rings, unless that finished it, and no stale one does.
    fn check(&self, run: &Run<'_>) -> Verdict {
        if !Self::apply(run.case) {
            return Ok(());
        }
        for Rang { set_by, latest } in run.record.facts() {
            ensure!(*latest == Some(*set_by), "call {set_by}'s timeout rang after {latest:?}");
        }
        let mut last_steps = BTreeMap::new();
        for (arrival, call) in run.arrivals().filter(|(_, call)| call.in_saga) {
            let last = last_steps.entry(call.task.job % INSTANCES).or_default();
            *last = arrival.note.call.max(*last);
        }
        for last in last_steps.into_values() {
            let rang = run.record.facts().any(|Rang { set_by, .. }| *set_by == last);
            let finished = run.record.facts().any(|Finished(call)| *call == last);
            ensure!(rang != finished, "call {last}: finished is {finished}, and rang is {rang}");
        }
        Ok(())
    }
}

async fn ring(Alarm { set_by, .. }: Alarm, here: Here, saga: Saga<Counted>) {
    let mut record = here.stage.record();
    record.last_progress = record.tell(format_args!("the timeout of call {set_by} rings"));
    record.keep(Rang { set_by, latest: saga.0.last().copied() });
}
