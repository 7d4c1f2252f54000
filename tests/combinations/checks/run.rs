//! The questions that several checks ask of a record.

use busway::{DeadLetter, Error};

use crate::case::Case;
use crate::stage::Stage;
use crate::stage::record::{Arrival, At, Call, Ending, Fate, Record, Report, Source};
use crate::workload::messages::Body;
use crate::workload::{Job, Kind, Task};

pub(crate) struct Run<'a> {
    pub(crate) stage: &'a Stage,
    pub(crate) case: &'a Case,
    pub(crate) record: &'a Record,
}

impl Run<'_> {
    /// The jobs that the bus has taken on.
    pub(crate) fn accepted(&self) -> impl Iterator<Item = &Job> {
        self.case.jobs.iter().filter(|job| self.fate(job) == Fate::Accepted)
    }

    pub(crate) fn fate(&self, job: &Job) -> Fate {
        let Record { sent, stored, replies, .. } = self.record;
        // A caller does not see when its request is stored, but the tap does.
        match (job.kind, replies.get(&job.number)) {
            (Kind::Request, Some(Err(Error::NotSent(_)))) => Fate::NotSent,
            (Kind::Request, _) if stored.contains_key(&job.number) => Fate::Accepted,
            _ => sent.get(&job.number).map_or(Fate::Unknown, |sent| sent.fate),
        }
    }

    pub(crate) fn calls(&self, task: Task, source: Source) -> impl Iterator<Item = &Call> {
        self.record.calls.iter().filter(move |call| (call.task, call.source) == (task, source))
    }

    pub(crate) fn reports(&self, task: Task) -> impl Iterator<Item = &Report> {
        self.record.reports.iter().filter(move |report| report.task == task)
    }

    /// Each note that reached the sink, with the call that sent it.
    pub(crate) fn arrivals(&self) -> impl Iterator<Item = (&Arrival, &Call)> {
        self.record.arrivals.iter().map(|arrival| (arrival, &self.record.calls[arrival.note.call]))
    }

    /// Whether the sink has handled a note from this source of the task.
    pub(crate) fn is_noted(&self, task: Task, source: Source) -> bool {
        let is_its = |call: &Call| (call.task, call.source) == (task, source);
        self.arrivals().any(|(arrival, call)| arrival.is_fresh && is_its(call))
    }

    /// Each dead letter whose body is a job's, once for each task that it stands for.
    pub(crate) fn letters(&self) -> impl Iterator<Item = (Task, &DeadLetter)> {
        self.record.letters.iter().flat_map(|letter| {
            let job = Body::of(letter.envelope()).map(|body| self.case.job(body.job));
            let is_meant = |task: &Task| {
                letter.handler().is_none_or(|name| *task == Task::new(task.job, name))
            };
            job.into_iter().flat_map(Job::tasks).filter(is_meant).map(move |task| (task, letter))
        })
    }

    pub(crate) fn is_dead(&self, task: Task) -> bool {
        self.letters().any(|(dead, _)| dead == task)
    }

    /// Whether two tasks have one mark.
    pub(crate) fn repeats(&self, a: Task, b: Task) -> bool {
        a.second == b.second && self.case.job(a.job).repeats(self.case.job(b.job))
    }

    /// Whether a layer has passed off a failure of the task, or of one with its mark, as success.
    pub(crate) fn was_swallowed(&self, task: Task) -> bool {
        self.record.swallowed.iter().any(|(_, other)| self.repeats(task, *other))
    }

    /// When a call's worker said that its success stands: its sends, its row and its mark.
    pub(crate) fn upheld_at(&self, call: &Call) -> Option<At> {
        let ended = call.ended.filter(|_| call.succeeded)?;
        let mut own =
            self.reports(call.task).filter(|it| it.process == call.process && it.at > ended);
        let report = own.find(|report| report.ending == Ending::Handled)?;
        let swallowed =
            |(at, task): &(At, Task)| *task == call.task && (ended..report.at).contains(at);
        (!self.record.swallowed.iter().any(swallowed)).then_some(report.at)
    }

    /// Whether a fault has failed any call of this process.
    pub(crate) fn was_cut_off(&self, process: usize) -> bool {
        self.record.cuts.iter().any(|cut| cut.process == process)
    }
}
