use busway::Error;

use super::{Run, Verdict, ensure};
use crate::stage::record::Source;
use crate::workload::{Kind, Task};

/// A caller is told what became of its request. Only a fault may cost it the reply.
pub(super) fn replies_are_true(run: &Run<'_>) -> Verdict {
    for job in run.case.jobs.iter().filter(|job| job.kind == Kind::Request) {
        let (task, reply) =
            (Task { job: job.number, second: false }, run.record.replies.get(&job.number));
        let is_noted = |other: Task| run.is_noted(other, Source::Handler);
        let is_true = match reply {
            Some(Ok(number)) => *number == job.number && is_noted(task),
            Some(Err(Error::RequestFailed { .. })) => run.is_dead(task) || !run.case.is_calm(),
            Some(Err(Error::RequestSkipped { .. })) => {
                let mut tasks = run.case.jobs.iter().flat_map(|job| job.tasks());
                run.was_swallowed(task)
                    || tasks.any(|other| run.repeats(task, other) && is_noted(other))
            }
            Some(Err(_)) | None => !run.case.is_calm(),
        };
        ensure!(is_true, "the caller of {job} got {reply:?}");
    }
    Ok(())
}
