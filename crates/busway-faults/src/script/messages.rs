use std::time::{Duration, UNIX_EPOCH};

use busway::prelude::*;

/// The endpoint that a [`Job`] goes to unless it is told otherwise.
pub const MAIN: &str = "faults-main";

/// A second endpoint with the same handlers.
pub const SIDE: &str = "faults-side";

/// A third one, for jobs that keep their order.
pub const LINE: &str = "faults-line";

/// A fourth one, which holds even and odd jobs to [`AT_ONCE`] and [`PER_SECOND`] each.
pub const LIMITED: &str = "faults-limited";

/// How many jobs with one key may run at once in the limited endpoint.
pub const AT_ONCE: usize = 3;

/// How many of them may start in a second.
pub const PER_SECOND: u32 = 25;

/// The time of day in microseconds, which all the processes of a machine agree on.
pub fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}

/// A numbered command that tells its handler what to do.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, Command)]
#[message(name = "faults.job", to = "faults-main")]
pub struct Job {
    /// What its records call it.
    pub number: u64,
    /// What its handler does.
    pub script: Script,
    /// A first attempt before this time is early.
    pub not_before: Option<u64>,
}

/// What a [`Job`]'s handler does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Script {
    /// Succeeds at once.
    Succeed,
    /// Succeeds after this many milliseconds.
    Work(u64),
    /// Fails this many attempts, and succeeds in the next.
    Fail(u32),
    /// Fails every attempt.
    Doomed,
    /// Publishes a [`Notice`] with the job's number.
    Publish,
    /// Kills the worker's process.
    Crash,
}

impl Job {
    /// A job that succeeds at once.
    pub fn new(number: u64) -> Self {
        Self::that(Script::Succeed, number)
    }

    /// A job with a script.
    pub fn that(script: Script, number: u64) -> Self {
        Self { number, script, not_before: None }
    }

    /// A job that is about to be sent with this delay.
    pub fn due_in(delay: Duration, number: u64) -> Self {
        Self { not_before: Some(now() + delay.as_micros() as u64), ..Self::new(number) }
    }
}

/// A numbered event, to which both endpoints subscribe.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, Event)]
#[message(name = "faults.notice")]
pub struct Notice {
    /// What its records call it.
    pub number: u64,
    /// An attempt before this time is early.
    pub not_before: Option<u64>,
}

impl From<Job> for Notice {
    fn from(Job { number, not_before, .. }: Job) -> Self {
        Self { number, not_before }
    }
}

/// A numbered command of a mebibyte, which succeeds if it has arrived whole.
#[derive(Serialize, Deserialize, Command)]
#[message(name = "faults.parcel", to = "faults-main")]
pub(crate) struct Parcel {
    pub(crate) number: u64,
    pub(crate) padding: String,
}

impl Parcel {
    /// The padding compresses well, so a server that goes by the stored size takes it for small.
    pub(crate) fn new(number: u64) -> Self {
        Self { number, padding: format!("{number:032}").repeat(1 << 15) }
    }
}

#[derive(Serialize, Deserialize, Command)]
#[message(name = "faults.tick")]
pub(super) struct Tick;
