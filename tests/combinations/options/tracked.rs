use std::time::Duration;

use busway::{BusBuilder, JobState};

use super::Feature;
use crate::checks::{Run, Verdict, ensure};
use crate::dice::Dice;
use crate::stage::record::{Fate, Source};
use crate::workload::DISTANT;

/// Commands are sent as tracked jobs, and workers keep history.
#[derive(Debug)]
pub(crate) struct Tracked;

impl Feature for Tracked {
    fn draw(dice: &mut Dice) -> Option<Self> {
        dice.one_in(3).then_some(Self)
    }

    fn bus(&self, bus: BusBuilder) -> BusBuilder {
        bus.history(Duration::from_hours(1))
    }

    /// At the end, each job's status says what became of it.
    fn check(&self, run: &Run<'_>) -> Verdict {
        for status in &run.record.statuses {
            let Some(&job) = run.record.jobs_by_id.get(&status.id) else { continue };
            let mut calls = run.record.calls.iter().filter(|call| call.task.job == job);
            let has_succeeded = calls.any(|call| call.succeeded && call.source != Source::Reaction);
            let is_dead = run.record.letters.iter().any(|letter| letter.id() == status.id);
            let is_true = match status.state {
                JobState::Done => {
                    has_succeeded || run.record.swallowed.iter().any(|it| it.1.job == job)
                }
                JobState::Failed => is_dead,
                JobState::Skipped => true,
                JobState::Waiting => {
                    run.case.job(job).delay == Some(DISTANT)
                        || run.record.sent[&job].fate != Fate::Accepted
                }
                _ => false,
            };
            ensure!(is_true, "job {job} ends as {:?}", status.state);
        }
        Ok(())
    }
}
