//! How workers hold messages, recover and stop.

use std::time::Duration;

use super::{Run, Verdict, ensure};
use crate::case::{LEASE, SHUTDOWN};
use crate::options::{Ordered, Packing};
use crate::stage::record::{Call, Source};
use crate::workload::messages::SECRET;

/// No two calls for one message run side by side, unless it has a copy and they take no claim.
pub(super) fn one_worker_at_a_time(run: &Run<'_>) -> Verdict {
    // A worker sees that its lease has gone only at its next try to renew it. Where a deploy adds
    // `.ordered()`, the first ordered worker takes over what the others hold, at any time in a lease.
    let takes_over = run.case.ever::<Ordered>() && !run.case.always::<Ordered>();
    let grace = run.stage.time(LEASE) / if takes_over { 2 } else { 4 };
    // A message leaves a pack or a line by being sent again, and RabbitMQ retries by sending too.
    let is_resent =
        run.case.ever::<Packing>() || run.case.ever::<Ordered>() || !run.stage.is_simulated();
    let may_have_copy = |call: &Call| {
        !run.case.is_calm() && (is_resent || run.record.stored.get(&call.task.job) != Some(&1))
    };
    for first in run.record.calls.iter().filter(|call| call.source == Source::Handler) {
        for second in run.calls(first.task, first.source).filter(|call| call.began > first.began) {
            let ended = [first.ended, second.ended].into_iter().flatten().min();
            let overlaps = ended.is_none_or(|ended| ended > second.began + grace);
            let is_excused = may_have_copy(first) && !(first.is_marked && second.is_marked);
            ensure!(!overlaps || is_excused, "these ran side by side: {first:?} and {second:?}");
        }
    }
    Ok(())
}

/// A worker is not ready while an outage keeps it from working, and is ready again afterwards.
pub(super) fn workers_heal(run: &Run<'_>) -> Verdict {
    let record = run.record;
    ensure!(record.falsely_ready.is_empty(), "ready though stuck: {:?}", record.falsely_ready);
    ensure!(record.unready.is_empty(), "not ready at the end: {:?}", record.unready);
    Ok(())
}

/// A stop keeps to its time, and hands everything back. An attempt that it cost would fail
/// `poison_is_contained`.
pub(super) fn stopping_is_free(run: &Run<'_>) -> Verdict {
    for stop in &run.record.stops {
        ensure!(stop.result.is_ok(), "a worker failed: {stop:?}");
        // A real clock would measure the machine's load.
        let in_time = stop.during.end - stop.during.start <= run.stage.time(SHUTDOWN + 1);
        ensure!(in_time || !run.stage.is_simulated(), "a stop took too long: {stop:?}");
        let could_hand_back =
            run.stage.is_simulated() && run.case.faults.iter().all(|it| it.is_gentle());
        ensure!(stop.held == 0 || !could_hand_back, "a stopped worker kept messages: {stop:?}");
    }
    Ok(())
}

/// A fetch leaves a worker with no more than it can run, what waits for the broker or the store
/// beside that, and what it has lately finished.
pub(super) fn bounded(run: &Run<'_>) -> Verdict {
    const LATELY: Duration = Duration::from_millis(300);
    const PER_SLOT: usize = 9;
    let slots = run.case.deployments.iter().map(|options| options.concurrency()).max().unwrap_or(0);
    // An endpoint with limits also holds the messages that it is moving into the store.
    let most = slots * PER_SLOT + if run.case.ever::<crate::options::Limits>() { 512 } else { 0 };
    let fetches = run.record.fetches.iter().filter(|fetch| fetch.brought > 0 && fetch.held > most);
    for fetch in fetches.filter(|fetch| !run.was_cut_off(fetch.process)) {
        let lately = fetch.at.saturating_sub(LATELY)..fetch.at;
        let own = run.record.finishes.iter().filter(|(_, process)| *process == fetch.process);
        let finished = own.filter(|(at, _)| lately.contains(at)).count();
        ensure!(
            fetch.held <= most + finished * 2,
            "at {:.3?} a worker with {slots} slots held {} messages",
            fetch.at,
            fetch.held
        );
    }
    Ok(())
}

/// No body and no password is in the log, in `Debug` output or in a dead letter's headers.
pub(super) fn discreet(run: &Run<'_>) -> Verdict {
    let headers =
        run.record.letters.iter().map(|letter| format!("{:?}\n", letter.envelope().headers));
    let headers: String = headers.collect();
    for text in [&run.record.printed, &headers] {
        ensure!(
            !text.contains(SECRET),
            "a body was shown: {:?}",
            text.lines().find(|line| line.contains(SECRET))
        );
        // A short password, such as `guest`, is also the user's name.
        let is_shown = |password: &String| password.len() > 12 && text.contains(password);
        ensure!(!run.stage.passwords().iter().any(is_shown), "a password was shown");
    }
    Ok(())
}
