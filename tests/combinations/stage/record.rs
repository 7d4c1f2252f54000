//! All that the checks get to see of a run.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::time::Duration;

use busway::transport::Depth;
use busway::{DeadLetter, Error, JobStatus};
use tokio::time::Instant;

use super::Moment;
use crate::workload::Task;
use crate::workload::messages::Note;

/// How the error of an attempt that is [`Ending::Unsendable`] begins.
pub(crate) const UNSENDABLE: &str = "what the handler sent could not be stored";

/// A time since the case began. No two things in a record have the same.
pub(crate) type At = Duration;

#[derive(Default)]
pub(crate) struct Record {
    pub(super) began: Option<Instant>,
    latest: At,
    /// What happened, for whoever reads a failure.
    pub(super) story: Vec<String>,
    /// When a job or a note last moved on.
    pub(crate) last_progress: At,
    /// How many calls have gone to the broker and the store.
    pub(super) traffic: usize,

    pub(crate) all_sent: bool,
    /// The commands and events whose send has returned.
    pub(crate) sent: BTreeMap<u32, Sent>,
    pub(crate) replies: BTreeMap<u32, Result<u32, Error>>,
    /// How many times the broker was seen to store each job.
    pub(crate) stored: BTreeMap<u32, usize>,
    pub(crate) jobs_by_id: BTreeMap<String, u32>,

    pub(crate) calls: Vec<Call>,
    pub(crate) reports: Vec<Report>,
    /// When each attempt ended, and in which process, also for messages that are no jobs.
    pub(crate) finishes: Vec<(At, usize)>,
    pub(crate) swallowed: Vec<(At, Task)>,
    pub(crate) arrivals: Vec<Arrival>,
    /// The job of each call that killed its worker.
    pub(crate) kills: Vec<u32>,

    pub(crate) cuts: Vec<Cut>,
    pub(crate) fetches: Vec<Fetch>,
    /// When messages were moved into the store's lines.
    pub(crate) appends: Vec<At>,
    pub(crate) stops: Vec<Stop>,
    pub(crate) falsely_ready: Vec<String>,
    /// What options and faults keep for their own checks.
    facts: Vec<Box<dyn Any + Send>>,
    /// The log, and the `Debug` form of each bus and worker.
    pub(crate) printed: String,

    /// The calls whose rows are committed.
    pub(crate) rows: Vec<usize>,
    pub(crate) letters: Vec<DeadLetter>,
    pub(crate) statuses: Vec<JobStatus>,
    pub(crate) depth: Depth,
    /// The health of each worker that is not ready.
    pub(crate) unready: Vec<String>,
    /// A stretch at the end, in which the workers had nothing to do.
    pub(crate) idle: Range<At>,
}

#[derive(Debug)]
pub(crate) struct Sent {
    pub(crate) began: At,
    pub(crate) ended: At,
    pub(crate) fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Accepted,
    NotSent,
    Unknown,
}

/// Whose call it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    Handler,
    Layer,
    Reaction,
}

/// One call of the application's code.
#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) task: Task,
    pub(crate) source: Source,
    pub(crate) process: usize,
    pub(crate) attempt: u32,
    /// For a reaction, how often its message has died and been replayed. Each death has a reaction.
    pub(crate) deaths: u32,
    pub(crate) began: At,
    pub(crate) ended: Option<At>,
    pub(crate) succeeded: bool,
    /// Whether it ran under a claim or in a transaction, so that success leaves a mark.
    pub(crate) is_marked: bool,
    pub(crate) wrote_row: bool,
    pub(crate) in_saga: bool,
}

/// How a worker said that an attempt ended.
#[derive(Debug)]
pub(crate) struct Report {
    pub(crate) at: At,
    pub(crate) task: Task,
    pub(crate) process: usize,
    pub(crate) ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Handled,
    /// It was skipped, found to be a duplicate, or dead-lettered.
    Over,
    /// It failed because the broker would not take what it sent, for as long as its timeout.
    Unsendable,
    ToBeContinued,
}

/// A note that reached the sink, which is idempotent.
#[derive(Debug)]
pub(crate) struct Arrival {
    pub(crate) note: Note,
    pub(crate) id: String,
    /// Whether the sink handled it, and did not take it for a duplicate.
    pub(crate) is_fresh: bool,
}

/// A call on the broker or the store that a fault failed.
pub(crate) struct Cut {
    pub(crate) at: At,
    pub(crate) process: usize,
    pub(crate) moment: Moment,
}

/// A worker's fetch or wait for the messages that it is to run.
pub(crate) struct Fetch {
    pub(crate) at: At,
    pub(crate) process: usize,
    pub(crate) brought: usize,
    /// How many of the broker's entries the worker held afterwards.
    pub(crate) held: usize,
}

/// A worker's shutdown.
#[derive(Debug)]
pub(crate) struct Stop {
    pub(crate) during: Range<At>,
    /// How many entries it had neither settled nor handed back.
    pub(crate) held: usize,
    pub(crate) result: Result<(), Error>,
}

impl Record {
    pub(crate) fn now(&mut self) -> At {
        let elapsed = self.began.map(|began| began.elapsed()).unwrap_or_default();
        self.latest = elapsed.max(self.latest + Duration::from_nanos(1));
        self.latest
    }

    pub(crate) fn keep(&mut self, fact: impl Any + Send) {
        self.facts.push(Box::new(fact));
    }

    pub(crate) fn facts<T: Any>(&self) -> impl Iterator<Item = &T> {
        self.facts.iter().filter_map(|fact| fact.downcast_ref())
    }

    /// Adds a line to the story, and gives its time.
    pub(crate) fn tell(&mut self, line: impl Display) -> At {
        let now = self.now();
        self.story.push(format!("{:9.3}  {line}", now.as_secs_f64()));
        now
    }
}

impl Report {
    pub(crate) fn is_final(&self) -> bool {
        matches!(self.ending, Ending::Handled | Ending::Over)
    }
}
