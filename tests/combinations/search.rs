//! Tries many seeds, and makes a case that fails as small as it can.

use std::fmt::Write;
use std::ops::Range;

use parking_lot::Mutex;

use crate::case::Case;
use crate::stage::{Failure, Servers, play};

const SEED_VARIABLE: &str = "BUSWAY_SEED";
const MOST_FAILURES: usize = 12;
/// A story that is longer is shown by its beginning and its end.
const STORY_LINES: usize = 300;

/// Runs `seeds`, or those in `BUSWAY_SEED`, and panics if any breaks a check.
pub(crate) fn try_seeds(servers: Servers, seeds: Range<u64>) {
    let (seeds, reports) = (Mutex::new(chosen_seeds().unwrap_or(seeds)), Mutex::new(Vec::new()));
    let next_seed = || seeds.lock().next().filter(|_| reports.lock().len() < MOST_FAILURES);
    // A case on real servers mostly waits.
    let threads = if servers == Servers::Simulated { 1 } else { 2 };
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while let Some(seed) = next_seed() {
                    let case = Case::draw(seed);
                    if let Err(failure) = play(&case, servers) {
                        let report = report(case, failure, servers);
                        reports.lock().push(report);
                    }
                }
            });
        }
    });
    let (summaries, stories): (Vec<_>, Vec<_>) = reports.into_inner().into_iter().unzip();
    if let Some(story) = stories.first() {
        panic!(
            "{}\nThe first of these went as follows, in seconds:\n{story}",
            summaries.join("\n")
        );
    }
}

/// Runs one case in simulation, and panics if it breaks a check.
#[track_caller]
pub(crate) fn holds(case: Case) {
    if let Err(failure) = play(&case, Servers::Simulated) {
        panic!("the case breaks:\n{}{case}\n{}", problems(&failure), story(&failure));
    }
}

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var(SEED_VARIABLE).ok().filter(|text| !text.is_empty())?;
    let number = |part: &str| {
        part.parse()
            .unwrap_or_else(|_| panic!("{SEED_VARIABLE} is {text:?}: give `17` or `0..5000`"))
    };
    Some(match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    })
}

/// What a seed broke and what it drew, and then its story.
fn report(case: Case, mut failure: Failure, servers: Servers) -> (String, String) {
    let mut summary = format!("\n{SEED_VARIABLE}={} breaks:\n{}", case.seed, problems(&failure));
    let _ = write!(summary, "It drew:\n{case}");
    if servers == Servers::Simulated {
        let small;
        (small, failure) = shrink(case, failure);
        let _ = write!(summary, "This much is enough:\n{small}to break:\n{}", problems(&failure));
    }
    (summary, story(&failure))
}

fn problems(failure: &Failure) -> String {
    let lines = failure.broken.iter().map(|it| format!("  {}: {}\n", it.check, it.problem));
    lines.collect()
}

fn story(failure: &Failure) -> String {
    let mut lines = failure.story.clone();
    if lines.len() > STORY_LINES {
        lines.splice(STORY_LINES * 2 / 3..lines.len() - STORY_LINES / 3, ["...".to_owned()]);
    }
    lines.join("\n")
}

/// Leaves out one thing after another, for as long as the same check fails.
fn shrink(mut case: Case, mut failure: Failure) -> (Case, Failure) {
    let check = failure.broken[0].check.clone();
    let mut next = 0;
    while let Some(smaller) = smaller(&case).into_iter().nth(next) {
        match play(&smaller, Servers::Simulated) {
            Err(still) if still.broken.iter().any(|it| it.check == check) => {
                (case, failure) = (smaller, still)
            }
            _ => next += 1,
        }
    }
    (case, failure)
}

/// The case without each of its parts in turn.
fn smaller(case: &Case) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut without = |change: &dyn Fn(&mut Case)| {
        cases.push(case.clone());
        cases.last_mut().map(change);
    };
    for place in 0..case.faults.len() {
        without(&|case| drop(case.faults.remove(place)));
    }
    for (deployment, options) in case.deployments.iter().enumerate() {
        for place in 0..options.0.len() {
            without(&|case| drop(case.deployments[deployment].0.remove(place)));
        }
    }
    for size in [32, 4, 1].into_iter().filter(|size| *size < case.jobs.len()) {
        for start in (0..case.jobs.len()).step_by(size) {
            without(&|case| drop(case.jobs.drain(start..(start + size).min(case.jobs.len()))));
        }
    }
    if case.workers > 1 {
        without(&|case| case.workers -= 1);
    }
    cases
}
