use std::sync::Arc;

use busway::Endpoint;

use super::Feature;
use crate::checks::{Run, Verdict, ensure};
use crate::dice::Dice;
use crate::stage::Process;
use crate::workload::{Job, Kind};

#[derive(Debug)]
pub(crate) struct Ordered;

impl Feature for Ordered {
    fn draw(dice: &mut Dice) -> Option<Self> {
        dice.one_in(3).then_some(Self)
    }

    fn endpoint(&self, endpoint: Endpoint, _: &Arc<Process>) -> Endpoint {
        endpoint.ordered()
    }

    /// No job begins until each that was sent before it under its key is over.
    fn check(&self, run: &Run<'_>) -> Verdict {
        if !run.case.always::<Self>() {
            return Ok(());
        }
        let has_a_place = |job: &&Job| {
            job.partition_key.is_some() && job.delay.is_none() && job.kind != Kind::Request
        };
        let jobs: Vec<_> = run.accepted().filter(has_a_place).collect();
        for (place, later) in jobs.iter().enumerate() {
            let first_call = run.record.calls.iter().find(|call| call.task.job == later.number);
            let Some(call) = first_call else { continue };
            let ahead = jobs[..place].iter().filter(|job| job.partition_key == later.partition_key);
            for task in ahead.flat_map(|job| job.tasks()) {
                let was_over =
                    run.reports(task).any(|report| report.is_final() && report.at < call.began);
                ensure!(was_over, "job {} began before {task} was over", later.number);
            }
        }
        Ok(())
    }
}
