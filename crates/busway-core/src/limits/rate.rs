//! A rate limit, which holds in every stretch of its period and not only on average.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ledger::{Account, Micros, micros};
use super::waiting::{Appointments, Asker, Decision};

/// Starts that are close together are counted together, in about this many runs for each period.
const RUNS: u64 = 64;
const HORIZON: Duration = Duration::from_mins(4);

/// How many attempts may start in any stretch of time of a given length.
///
/// A key that has been idle may use all of them at once. Under a backlog they are spread out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    count: u32,
    period: Duration,
}

impl Rate {
    /// At most `count` in any `period`.
    pub const fn new(count: u32, period: Duration) -> Self {
        Self { count, period }
    }

    /// At most `count` in any second.
    pub const fn per_second(count: u32) -> Self {
        Self::new(count, Duration::from_secs(1))
    }

    /// At most `count` in any minute.
    pub const fn per_minute(count: u32) -> Self {
        Self::new(count, Duration::from_mins(1))
    }

    /// At most `count` in any hour.
    pub const fn per_hour(count: u32) -> Self {
        Self::new(count, Duration::from_hours(1))
    }

    pub(super) fn is_valid(self) -> bool {
        self.count > 0
            && (Duration::from_millis(1)..=Duration::from_hours(366 * 24)).contains(&self.period)
    }

    /// How long after its grant an attempt may take to start, unless the store is slower than that.
    pub(super) fn leeway(self) -> Duration {
        (self.period / 50).min(Duration::from_secs(1))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {:?}", self.count, self.period)
    }
}

/// The starts of one key that still count.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Starts {
    runs: VecDeque<Run>,
    appointments: Appointments,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Run {
    /// When the first of these starts stops counting, and when the last does.
    ends: (Micros, Micros),
    count: u32,
}

/// The right to start one attempt.
#[derive(Clone, Copy)]
pub(super) struct Start {
    /// It counts for a period from this time, so an attempt that is later needs another.
    pub(super) no_later_than: Micros,
    /// How many more may start now.
    pub(super) room: usize,
}

impl Starts {
    pub(super) fn take(
        &mut self,
        rate: Rate,
        leeway: Micros,
        asker: &Asker,
        now: Micros,
    ) -> Decision<Start> {
        if let Some(wait) = self.hold_back(rate, asker, now) {
            return Decision::Wait(wait);
        }
        self.count(rate, now + leeway);
        let room = if self.appointments.are_pending(now) { 0 } else { rate.count - self.used() };
        Decision::Go(Start { no_later_than: now + leeway, room: room as usize })
    }

    /// How long the message has to wait, unless it could start now.
    pub(super) fn hold_back(&mut self, rate: Rate, asker: &Asker, now: Micros) -> Option<Micros> {
        while self.runs.pop_front_if(|run| run.ends.1 <= now).is_some() {}
        let is_full = self.used() >= rate.count;
        let first_end = self.runs.front().filter(|_| is_full).map_or(now, |run| run.ends.1);
        // Some appointments come to nothing, so there are more of them than the rate has starts.
        let spacing = micros(rate.period) * 3 / 4 / u64::from(rate.count);
        // Only a lower rate than this one can have booked so far ahead.
        if self.appointments.last() > first_end + micros(HORIZON) + spacing {
            self.appointments = Appointments::default();
        }
        let others_are_first = asker.times_held == 0 && self.appointments.are_pending(now);
        if !is_full && !others_are_first {
            return None;
        }
        // A message that is only a little early for its appointment does not lose its place.
        if asker.times_held % 2 == 1 {
            return Some(first_end - now);
        }
        Some(self.appointments.book(asker, (now, first_end), (spacing, micros(HORIZON))))
    }

    /// Whether messages are waiting for this rate.
    pub(super) fn is_contended(&self, now: Micros) -> bool {
        self.appointments.are_pending(now)
    }

    fn used(&self) -> u32 {
        self.runs.iter().map(|run| run.count).sum()
    }

    /// Takes back a start that was not used, and says whether it still counted.
    pub(super) fn give_back(&mut self, rate: Rate, start: Start) -> bool {
        let end = start.no_later_than + micros(rate.period);
        let run = self.runs.iter_mut().rfind(|run| (run.ends.0..=run.ends.1).contains(&end));
        let counted = run.map(|run| run.count -= 1).is_some();
        self.runs.retain(|run| run.count > 0);
        counted
    }

    /// Counts a start from `latest`, now that it is known to be no later than that.
    pub(super) fn bring_forward(&mut self, rate: Rate, start: Start, latest: Micros) {
        if self.give_back(rate, start) {
            self.count(rate, latest);
        }
    }

    fn count(&mut self, rate: Rate, from: Micros) {
        let (end, span) = (from + micros(rate.period), micros(rate.period) / RUNS);
        let place = self.runs.partition_point(|run| run.ends.0 <= end);
        match self.runs.range_mut(..place).next_back().filter(|run| end <= run.ends.0 + span) {
            Some(run) => (run.ends.1, run.count) = (run.ends.1.max(end), run.count + 1),
            None => self.runs.insert(place, Run { ends: (end, end), count: 1 }),
        }
    }
}

impl Account for Starts {
    const KIND: &str = "rate";

    fn kept_until(&self) -> Micros {
        self.runs.iter().map(|run| run.ends.1).fold(self.appointments.last(), Micros::max)
    }
}
