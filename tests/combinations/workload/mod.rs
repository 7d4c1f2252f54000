//! The messages of a case, and how their handlers behave.

pub(crate) mod handlers;
pub(crate) mod messages;
pub(crate) mod sender;

use std::fmt::{self, Display};

use crate::case::{BUSY, LADDER, Ticks};
use crate::dice::Dice;

/// A delay that no run waits for. Shorter ones must not wait behind it.
pub(crate) const DISTANT: Ticks = 1_000_000;

/// One message for the endpoint under test.
#[derive(Clone, Debug, Default)]
pub(crate) struct Job {
    pub(crate) number: u32,
    /// When it is sent.
    pub(crate) at: Ticks,
    pub(crate) kind: Kind,
    pub(crate) behaviour: Behaviour,
    pub(crate) partition_key: Option<u32>,
    pub(crate) idempotency_key: Option<u32>,
    pub(crate) delay: Option<Ticks>,
    /// Whether it has a schedule key, and so waits in the store.
    pub(crate) cancellable: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Command,
    Request,
    /// It has two handlers.
    Event,
}

/// What a job's first handler does. An event's second handler always succeeds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Behaviour {
    #[default]
    Succeeds,
    /// It succeeds after longer than the lease.
    Slow,
    /// It fails this many calls, which the ladder outlasts.
    Flaky(u32),
    /// Its first call postpones it.
    Postpones,
    Fails,
    FailsPermanently,
    Panics,
    Hangs,
    Kills,
}

/// One handler's work on one job, which succeeds, retries and is dead-lettered by itself.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub(crate) struct Task {
    pub(crate) job: u32,
    /// Whether it is the work of an event's second handler.
    pub(crate) second: bool,
}

pub(crate) fn draw(seed: u64) -> Vec<Job> {
    let dice = &mut Dice::new(seed, "workload");
    // Each seed leaves some things out, since a rare sequence is hidden when all come at once.
    let [keys, delays, trouble] = [2, 2, 4].map(|times| !dice.one_in(times));
    let mut jobs = Vec::new();
    for _ in 0..dice.within(3..12) {
        let kind = dice.pick(&[Kind::Command, Kind::Command, Kind::Event, Kind::Request]);
        let mut job = Job { at: dice.within(0..BUSY), kind, ..Job::default() };
        job.partition_key = dice.one_in(2).then(|| dice.within(0..2));
        job.idempotency_key = (keys && dice.one_in(3)).then(|| dice.within(0..2));
        if delays && kind != Kind::Request && dice.one_in(3) {
            job.delay = Some(dice.pick(&[1, 7, 30, DISTANT]));
            job.cancellable = dice.one_in(3);
        }
        for _ in 0..dice.pick(&[1, 1, 2, 4]) {
            let behaviour = match dice.within(0..12) {
                0 if trouble => Behaviour::Slow,
                1 | 2 if trouble => Behaviour::Flaky(dice.within(1..LADDER.len() as u32 + 1)),
                3 if trouble => Behaviour::Postpones,
                _ => Behaviour::Succeeds,
            };
            jobs.push(Job { behaviour, ..job.clone() });
        }
    }
    if dice.one_in(12) {
        let backlog = Job { at: dice.within(0..BUSY), ..Job::default() };
        jobs.extend(std::iter::repeat_n(backlog, 120));
    }
    jobs.sort_by_key(|job| job.at);
    jobs.into_iter().zip(0..).map(|(job, number)| Job { number, ..job }).collect()
}

impl Job {
    pub(crate) fn tasks(&self) -> impl Iterator<Item = Task> + use<> {
        let (job, handlers) = (self.number, if self.kind == Kind::Event { 2 } else { 1 });
        [false, true].into_iter().take(handlers).map(move |second| Task { job, second })
    }

    pub(crate) fn behaviour_in(&self, task: Task) -> Behaviour {
        if task.second { Behaviour::Succeeds } else { self.behaviour }
    }

    /// Whether a handler that has completed one of the two is to skip the other.
    pub(crate) fn repeats(&self, other: &Self) -> bool {
        let shares_key =
            self.idempotency_key.is_some() && self.idempotency_key == other.idempotency_key;
        self.number == other.number || (shares_key && self.kind == other.kind)
    }
}

impl Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "job {} at {}: {:?}, {:?}", self.number, self.at, self.kind, self.behaviour)?;
        let settings = [
            ("partition key", self.partition_key),
            ("idempotency key", self.idempotency_key),
            (if self.cancellable { "cancellable delay" } else { "delay" }, self.delay),
        ];
        let mut given = settings.into_iter().filter_map(|(name, value)| Some((name, value?)));
        given.try_for_each(|(name, value)| write!(f, ", {name} {value}"))
    }
}

impl Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "job {}{}", self.job, if self.second { " (second handler)" } else { "" })
    }
}
