use busway::{DeadLetter, DeadReason};

use super::{Run, Verdict, ensure};
use crate::case::LADDER;
use crate::options::{Late, Options, Sagas};
use crate::stage::record::{Ending, Source, UNSENDABLE};
use crate::workload::messages::Body;
use crate::workload::{Behaviour, Task};

const ATTEMPTS: u32 = LADDER.len() as u32 + 1;
const MOST_KILLS: usize = 7;

/// A poison message ends as a dead letter with its reason and its body, and no other message pays
/// for it. One that never ended would fail `at_least_once`.
pub(super) fn poison_is_contained(run: &Run<'_>) -> Verdict {
    for letter in &run.record.letters {
        let is_whole = Body::of(letter.envelope()).is_some_and(|body| body == Body::new(body.job));
        ensure!(is_whole, "a dead letter has lost its body: {letter:?}");
    }
    for (task, letter) in run.letters() {
        let (reason, attempts) = (letter.reason(), letter.attempts());
        ensure!(
            is_deserved(run, task, letter),
            "{task} is dead as `{reason}` after {attempts} attempts: {}",
            letter.error()
        );
    }
    for call in run.record.calls.iter().filter(|call| call.source == Source::Handler) {
        let unsendable =
            run.reports(call.task).filter(|it| it.ending == Ending::Unsendable).count() as u32;
        let most = match run.case.job(call.task.job).behaviour_in(call.task) {
            Behaviour::Flaky(failures) => 1 + unsendable + failures,
            Behaviour::Fails | Behaviour::Panics | Behaviour::Hangs => ATTEMPTS,
            _ => 1 + unsendable,
        };
        ensure!(call.attempt <= most, "{} lost an attempt: it is at {}", call.task, call.attempt);
    }
    // An outage keeps the store from giving evidence, and then it takes more crashes.
    if run.case.faults.iter().all(|fault| fault.is_gentle()) {
        for job in &run.case.jobs {
            let kills = run.record.kills.iter().filter(|killer| **killer == job.number).count();
            // Each copy of a message has a count of its own, and ends as a letter of its own.
            let first = Task { job: job.number, second: false };
            let copies = run.letters().filter(|(task, _)| *task == first).count().max(1);
            ensure!(kills <= MOST_KILLS * copies, "{job} killed {kills} workers");
        }
    }
    Ok(())
}

fn is_deserved(run: &Run<'_>, task: Task, letter: &DeadLetter) -> bool {
    let job = run.case.job(task.job);
    let climbed = letter.attempts() == ATTEMPTS;
    match (letter.reason(), job.behaviour_in(task)) {
        (DeadReason::Failed, Behaviour::Fails)
        | (DeadReason::Panicked, Behaviour::Panics)
        | (DeadReason::TimedOut, Behaviour::Hangs) => climbed,
        // Its own failures left it one attempt, and an outage took that.
        (DeadReason::Failed, Behaviour::Flaky(_)) => climbed && letter.error().contains(UNSENDABLE),
        (DeadReason::Permanent, Behaviour::FailsPermanently) => true,
        // An event's handlers run together, so a crash is held against both.
        (DeadReason::Crashed, _) => job.behaviour == Behaviour::Kills,
        (DeadReason::Late, _) => {
            let mut sagas = run.case.deployments.iter().filter_map(Options::get::<Sagas>);
            sagas.any(|sagas| sagas.late == Late::DeadLetter)
        }
        _ => false,
    }
}
