use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::time::Duration;

use super::Work;

/// Finds work that waits and makes no progress.
///
/// For each kind of [`Work`] it follows the messages that were waiting at one moment, until all have
/// ended, and then takes those that wait by then. So newer messages cannot hide one that is stuck.
#[derive(Debug)]
pub(super) struct StallAudit {
    limit: Duration,
    cohorts: BTreeMap<Work, Cohort>,
    stalls: u32,
    longest: Option<(Duration, Work)>,
}

#[derive(Debug, Default)]
struct Cohort {
    numbers: HashSet<u64>,
    /// The time without an excuse since one of them ended.
    idle: Duration,
    /// How many cohorts of this kind have ended.
    generation: u64,
}

/// A moment in a [`StallAudit`], by which to tell later that what was waiting then has ended.
#[derive(Debug)]
pub(super) struct Mark(BTreeMap<Work, u64>);

impl StallAudit {
    /// An audit that counts a stall after this long without progress.
    pub(super) fn new(limit: Duration) -> Self {
        Self { limit, cohorts: BTreeMap::new(), stalls: 0, longest: None }
    }

    /// Notes what is waiting, `passed` after the last look. For each stall that has just reached the
    /// limit, it gives the kind and how many messages are stuck.
    ///
    /// An excuse stops the clock and does not set it back, so a stall that outlasts faults is found.
    pub(super) fn look(
        &mut self,
        passed: Duration,
        waiting: impl IntoIterator<Item = (Work, u64)>,
        is_excused: impl Fn(Work) -> bool,
    ) -> Vec<(Work, usize)> {
        let mut by_kind = BTreeMap::<_, HashSet<_>>::new();
        for (work, number) in waiting {
            self.cohorts.entry(work).or_default();
            by_kind.entry(work).or_default().insert(number);
        }
        let mut found = Vec::new();
        for (&work, cohort) in &mut self.cohorts {
            let (waiting, before) =
                (by_kind.remove(&work).unwrap_or_default(), cohort.numbers.len());
            cohort.numbers.retain(|number| waiting.contains(number));
            if cohort.numbers.is_empty() {
                let generation = cohort.generation + 1;
                *cohort = Cohort { numbers: waiting, idle: Duration::ZERO, generation };
            } else if cohort.numbers.len() < before {
                cohort.idle = Duration::ZERO;
            } else if !is_excused(work) {
                if cohort.idle < self.limit && cohort.idle + passed >= self.limit {
                    self.stalls += 1;
                    found.push((work, before));
                }
                cohort.idle += passed;
                self.longest = self.longest.max(Some((cohort.idle, work)));
            }
        }
        found
    }

    /// How many stalls it has found.
    pub(super) fn stalls(&self) -> u32 {
        self.stalls
    }

    pub(super) fn mark(&self) -> Mark {
        Mark(self.cohorts.iter().map(|(&work, cohort)| (work, cohort.generation)).collect())
    }

    /// Whether all that waited at `mark` has ended, apart from what is excused or has stalled.
    pub(super) fn is_past(&self, mark: &Mark, is_excused: impl Fn(Work) -> bool) -> bool {
        mark.0.iter().all(|(&work, generation)| {
            let cohort = &self.cohorts[&work];
            // The cohort after the marked one has whatever that one was too early to include.
            cohort.generation >= generation + 2 || cohort.idle >= self.limit || is_excused(work)
        })
    }
}

impl fmt::Display for StallAudit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<24}{}", "stalls", self.stalls)?;
        match self.longest {
            Some((idle, work)) => write!(f, " ({work} stood still longest, for {idle:.1?})"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn look(audit: &mut StallAudit, numbers: impl IntoIterator<Item = u64>, is_excused: bool) {
        audit
            .look(SECOND, numbers.into_iter().map(|number| (Work::Events, number)), |_| is_excused);
    }

    #[test]
    fn neither_a_slow_backlog_nor_an_empty_queue_is_a_stall() {
        let mut audit = StallAudit::new(3 * SECOND);
        (0..100).for_each(|second| look(&mut audit, second / 3..20, false));
        assert_eq!(audit.stalls(), 0);
    }

    #[test]
    fn one_stuck_message_is_one_stall_however_many_pass_it() {
        let mut audit = StallAudit::new(3 * SECOND);
        (1..100).for_each(|second| look(&mut audit, [0, second], false));
        assert_eq!(audit.stalls(), 1);
    }

    #[test]
    fn an_excuse_stops_the_clock_and_does_not_set_it_back() {
        let mut audit = StallAudit::new(3 * SECOND);
        (0..3).for_each(|_| look(&mut audit, [0], false));
        (0..100).for_each(|_| look(&mut audit, [0], true));
        assert_eq!(audit.stalls(), 0);
        look(&mut audit, [0], false);
        assert_eq!(audit.stalls(), 1);
    }

    #[test]
    fn a_mark_is_past_only_when_all_that_waited_then_has_ended() {
        let mut audit = StallAudit::new(3 * SECOND);
        look(&mut audit, [0], false);
        look(&mut audit, [0, 1], false);
        let mark = audit.mark();
        look(&mut audit, [1, 2], false);
        assert!(!audit.is_past(&mark, |_| false));
        look(&mut audit, [3], false);
        assert!(audit.is_past(&mark, |_| false));
    }
}
