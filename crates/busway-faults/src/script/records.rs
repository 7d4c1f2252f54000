use std::io::Write;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// One thing that a worker reports.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Record {
    /// It consumes, and listens for SIGTERM.
    Ready,
    /// A handler has reached a state.
    Run(Run),
    /// It has handled the recurring message that was due at this time.
    Tick(String),
    /// It has cancelled the message under this number, and won or lost.
    Cancel(u64, bool),
    /// Its health has changed to this text.
    Health(String),
    /// It has used this much processor time.
    Cpu(Duration),
    /// It has written this line to its log.
    Log(String),
}

/// One run of one handler.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// The message's number.
    pub number: u64,
    /// The message's id.
    pub id: String,
    /// Which handler.
    pub step: Step,
    /// Which attempt, from 1.
    pub attempt: u32,
    /// For a delayed message or a retry, how many microseconds after its due time it began.
    pub lateness: Option<i64>,
    /// When it began and when it was reported, in microseconds of the time of day.
    pub span: Range<u64>,
    /// How far it has come.
    pub state: State,
}

/// A handler of the scripted worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Step {
    /// The job's, in either endpoint.
    Job,
    /// The notice's, in the main endpoint.
    MainNotice,
    /// The notice's, in the side endpoint.
    SideNotice,
}

/// How far a [`Run`] has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// It waits for an order.
    Held,
    /// It is about to return `Ok`.
    Succeeded,
    /// It is about to return an error.
    Failed,
    /// The worker dropped it before its end.
    Cancelled,
}

impl Run {
    /// Whether it began before it was due.
    pub fn is_early(&self) -> bool {
        self.lateness.is_some_and(i64::is_negative)
    }
}

impl Record {
    /// The line has left the process when this returns, and so before the message is settled.
    pub(super) fn report(&self) {
        let written = serde_json::to_string(self)
            .map(|line| std::io::stdout().write_all((line + "\n").as_bytes()));
        if !matches!(written, Ok(Ok(()))) {
            std::process::exit(1);
        }
    }
}
