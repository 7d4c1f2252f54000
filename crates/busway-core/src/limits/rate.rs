//! A rate limit, which holds in every stretch of its period and not only on average.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Limiter;
use super::reserve::KEPT_FOR;
use super::rules::Limit;
use super::waiting::{Appointments, Asked, Asker, Decision};
use crate::gateway::ledger::{Account, Micros, micros};

/// Starts that are close together are counted together, in about this many runs for each period.
const RUNS: u64 = 64;
const HORIZON: Duration = Duration::from_mins(4);
/// A worker takes starts in blocks only while a key uses less than one in this many of its rate.
const BLOCKS_BELOW_ONE_IN: u32 = 16;
const LARGEST_BLOCK: u32 = 256;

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

    fn holding(self, key: &str) -> String {
        format!("{key} is at its rate of {self}")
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

/// Several starts that were counted together.
pub(super) struct Block {
    rate: Rate,
    start: Start,
    count: u32,
}

impl Block {
    pub(super) fn lasts_past(&self, time: Micros) -> bool {
        self.count > 0 && time < self.start.no_later_than
    }

    fn take(&mut self) -> Start {
        self.count -= 1;
        self.start
    }
}

impl Limiter {
    pub(super) async fn take_start(
        self: &Arc<Self>,
        Limit { key, record, .. }: &Limit,
        rate: Rate,
        leeway: Duration,
        asker: &Asker,
    ) -> Asked<Start> {
        let now = self.now();
        let fits = |block: &&mut Block| block.rate == rate && block.lasts_past(now);
        let kept = self.reserve.lock().starts.get_mut(record).filter(fits).map(Block::take);
        if let Some(start) = kept {
            return Ok(Ok(start));
        }
        let (leeway, asker) = (micros(leeway.max(rate.leeway())), asker.clone());
        let decision =
            self.starts.update(record, move |it, now| it.take(rate, leeway, &asker, now)).await?;
        Ok(decision.or_held(|| rate.holding(key)).map(|mut block| {
            let start = block.take();
            if block.count > 0 {
                self.keep(|reserve| _ = reserve.starts.insert(record.clone(), block));
            }
            start
        }))
    }

    /// Asks a rate that others are waiting for whether it would say no, and takes nothing.
    pub(super) async fn look_at_contended_rate(
        &self,
        Limit { key, record, .. }: &Limit,
        rate: Rate,
        asker: &Asker,
    ) -> Asked<()> {
        let is_contended = |it: &Starts| it.appointments.are_pending(self.now());
        if asker.times_held > 0 || !self.starts.remembers(record, is_contended) {
            return Ok(Ok(()));
        }
        let asker = asker.clone();
        let wait =
            self.starts.update(record, move |it, now| it.hold_back(rate, &asker, now)).await?;
        Ok(wait.map_or(Decision::Go(()), Decision::Wait).or_held(|| rate.holding(key)))
    }
}

impl Starts {
    fn take(&mut self, rate: Rate, leeway: Micros, asker: &Asker, now: Micros) -> Decision<Block> {
        if let Some(wait) = self.hold_back(rate, asker, now) {
            return Decision::Wait(wait);
        }
        let is_contended = self.appointments.are_pending(now);
        // A block counts for up to two periods, which a key that needs its rate would feel.
        let share = rate.count / BLOCKS_BELOW_ONE_IN;
        let block = (share / 8).min(LARGEST_BLOCK);
        let (count, lasts) = match block > 1 && !is_contended && self.used() + block <= share {
            true => (block, leeway.max(micros(KEPT_FOR.min(rate.period)))),
            false => (1, leeway),
        };
        self.count(rate, now + lasts, count);
        let room = if is_contended { 0 } else { rate.count - self.used() };
        let start = Start { no_later_than: now + lasts, room: room as usize };
        Decision::Go(Block { rate, start, count })
    }

    /// How long the message has to wait, unless it could start now.
    fn hold_back(&mut self, rate: Rate, asker: &Asker, now: Micros) -> Option<Micros> {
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
            self.count(rate, latest, 1);
        }
    }

    fn count(&mut self, rate: Rate, from: Micros, count: u32) {
        let (end, span) = (from + micros(rate.period), micros(rate.period) / RUNS);
        let place = self.runs.partition_point(|run| run.ends.0 <= end);
        match self.runs.range_mut(..place).next_back().filter(|run| end <= run.ends.0 + span) {
            Some(run) => (run.ends.1, run.count) = (run.ends.1.max(end), run.count + count),
            None => self.runs.insert(place, Run { ends: (end, end), count }),
        }
    }
}

impl Account for Starts {
    const KIND: &str = "rate";

    fn kept_until(&self) -> Micros {
        self.runs.iter().map(|run| run.ends.1).fold(self.appointments.last(), Micros::max)
    }
}
