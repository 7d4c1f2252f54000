use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use crate::script::{AT_ONCE, PER_SECOND, Run};

const SECOND: u64 = 1_000_000;
/// No job works for this long. A longer run was in a worker that stood still, and whose permit
/// rightly went to another.
const LONGEST_RUN: u64 = SECOND / 2;

/// Checks that the jobs of the limited endpoint keep to their limits, across all workers.
#[derive(Default)]
pub(super) struct LimitAudit {
    jobs: HashSet<u64>,
    /// When each run began and ended, for even jobs and for odd ones.
    runs: [Vec<Range<u64>>; 2],
}

impl LimitAudit {
    pub(super) fn expect(&mut self, number: u64) {
        self.jobs.insert(number);
    }

    pub(super) fn note_run(&mut self, run: &Run) {
        if self.jobs.contains(&run.number) {
            let runs = &mut self.runs[(run.number % 2) as usize];
            let place = runs.partition_point(|earlier| earlier.start <= run.span.start);
            runs.insert(place, run.span.clone());
        }
    }

    /// How many runs began when a limit had no room for them.
    pub(super) fn over_a_limit(&self) -> usize {
        let is_over = |runs: &[Range<u64>], place: usize| {
            let now = runs[place].start;
            let recent = || runs[..place].iter().rev().take_while(|it| it.start + SECOND > now);
            let running = recent().filter(|it| it.end > now && it.end - it.start < LONGEST_RUN);
            recent().count() >= PER_SECOND as usize || running.count() >= AT_ONCE
        };
        self.runs.iter().map(|runs| (0..runs.len()).filter(|at| is_over(runs, *at)).count()).sum()
    }
}

impl fmt::Display for LimitAudit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let runs = self.runs.iter().map(Vec::len).sum::<usize>();
        write!(f, "{:<24}{} of {runs} limited runs", "over a limit", self.over_a_limit())
    }
}
