use std::sync::Arc;

use busway_faults::script::{Record, Run, State, Step};
use parking_lot::Mutex;

/// What one worker, or all the workers of a stage, have reported.
#[derive(Clone, Default)]
pub(crate) struct Journal(Arc<Mutex<Vec<Record>>>);

impl Journal {
    pub(super) fn add(&self, record: Record) {
        self.0.lock().push(record);
    }

    pub(crate) fn pick<T>(&self, pick: impl Fn(&Record) -> Option<T>) -> Vec<T> {
        self.0.lock().iter().filter_map(pick).collect()
    }

    pub(crate) fn runs<T>(&self, pick: impl Fn(&Run) -> Option<T>) -> Vec<T> {
        self.pick(|record| if let Record::Run(run) = record { pick(run) } else { None })
    }

    /// The numbers of the jobs that have reached `state`, in order and as often as they did.
    pub(crate) fn jobs(&self, state: State) -> Vec<u64> {
        self.numbers(Step::Job, state)
    }

    pub(crate) fn numbers(&self, step: Step, state: State) -> Vec<u64> {
        let mut numbers =
            self.runs(|run| (run.step == step && run.state == state).then_some(run.number));
        numbers.sort_unstable();
        numbers
    }

    pub(crate) fn has_done(&self, jobs: impl IntoIterator<Item = u64>) -> bool {
        let done = self.jobs(State::Succeeded);
        jobs.into_iter().all(|number| done.binary_search(&number).is_ok())
    }

    pub(crate) fn highest_attempt(&self) -> Option<u32> {
        self.runs(|run| Some(run.attempt)).into_iter().max()
    }

    pub(crate) fn early(&self) -> Vec<(u64, Option<i64>)> {
        self.runs(|run| run.is_early().then_some((run.number, run.lateness)))
    }

    pub(crate) fn health(&self) -> String {
        let texts = self.pick(|record| match record {
            Record::Health(text) => Some(text.clone()),
            _ => None,
        });
        texts.last().cloned().unwrap_or_default()
    }

    pub(crate) fn is_healthy(&self) -> bool {
        self.health().lines().map(|line| line.ends_with(": consuming")).eq([true, true])
    }

    pub(crate) fn log(&self) -> String {
        let lines = self.pick(|record| match record {
            Record::Log(line) => Some(line.clone()),
            _ => None,
        });
        lines.join("\n")
    }

    pub(super) fn print_tail(&self) {
        let records = self.0.lock();
        for record in &records[records.len().saturating_sub(60)..] {
            println!("{record:?}");
        }
    }
}
