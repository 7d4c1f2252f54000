//! Every message arrives, and at its time.

use std::time::Duration;

use super::{Run, Verdict, ensure};
use crate::case::LADDER;
use crate::stage::record::{Fate, Source};
use crate::workload::DISTANT;

/// A send tries a dead broker for ten seconds, and may first wait for sends that came before it.
const LONGEST_SEND: Duration = Duration::from_secs(60);

/// A few waits may end as the last messages settle. A worker that polls would make far more.
const MOST_IDLE_FETCHES: usize = 6;

/// A send returns, and what it says of the message is true.
pub(super) fn accepted_means_stored(run: &Run<'_>) -> Verdict {
    ensure!(run.record.all_sent, "a send never returned");
    for (job, sent) in &run.record.sent {
        ensure!(sent.ended - sent.began < LONGEST_SEND, "the send of job {job} hung: {sent:?}");
    }
    for job in run.case.jobs.iter().filter(|job| job.delay != Some(DISTANT)) {
        let (fate, is_stored) = (run.fate(job), run.record.stored.contains_key(&job.number));
        ensure!(fate != Fate::Accepted || is_stored, "the broker never got the accepted {job}");
        ensure!(fate != Fate::NotSent || !is_stored, "the broker got the unsent {job}");
    }
    Ok(())
}

/// Each accepted message has had its effect or is a dead letter, unless the application said no.
pub(super) fn at_least_once(run: &Run<'_>) -> Verdict {
    let noted = run.arrivals().filter(|(_, call)| call.source == Source::Handler);
    let noted: Vec<_> = noted.map(|(_, call)| call.task).collect();
    for task in run.accepted().filter(|job| job.delay != Some(DISTANT)).flat_map(|job| job.tasks())
    {
        let is_done = noted.contains(&task) || noted.iter().any(|other| run.repeats(task, *other));
        ensure!(
            is_done || run.is_dead(task) || run.was_swallowed(task),
            "{task} has had no effect, and is no dead letter"
        );
    }
    Ok(())
}

/// No delay and no rung is cut short. A message that waited behind a distant one would never run,
/// which `at_least_once` sees.
pub(super) fn never_early(run: &Run<'_>) -> Verdict {
    for call in &run.record.calls {
        let job = run.case.job(call.task.job);
        if let (Some(delay), Some(sent)) = (job.delay, run.record.sent.get(&job.number)) {
            let due = sent.began + run.stage.time(delay);
            ensure!(
                call.began + SLACK >= due,
                "{job} was due at {due:.3?}, and ran at {:.3?}",
                call.began
            );
        }
        if call.source == Source::Handler && call.attempt > 1 {
            let rung = run.stage.time(LADDER[(call.attempt as usize - 2).min(LADDER.len() - 1)]);
            let before =
                run.calls(call.task, call.source).find(|other| other.attempt == call.attempt - 1);
            ensure!(
                before.is_none_or(|before| call.began + SLACK >= before.began + rung),
                "attempt {} at {} came before its rung had passed",
                call.attempt,
                call.task
            );
        }
    }
    Ok(())
}

/// The record moves times on by nanoseconds to keep them apart.
const SLACK: Duration = Duration::from_micros(50);

/// The queue is drained, in a calm case with no help from the poll, and idle workers then wait.
pub(super) fn no_sleeping_on_a_backlog(run: &Run<'_>) -> Verdict {
    let depth = run.record.depth;
    let has_distant = run.case.jobs.iter().any(|job| job.delay == Some(DISTANT));
    let delayed = depth.delayed.filter(|_| !has_distant);
    let left = depth.ready + depth.in_flight.unwrap_or(0) + delayed.unwrap_or(0);
    ensure!(left == 0, "messages are left: {depth:?}");
    let fetches =
        run.record.fetches.iter().filter(|fetch| run.record.idle.contains(&fetch.at)).count();
    let most = MOST_IDLE_FETCHES * run.case.workers as usize;
    ensure!(fetches <= most || !run.case.is_calm(), "idle workers fetched {fetches} times");
    Ok(())
}
