use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Settings go by the environment, because other users can read a command line.
pub(crate) const SETTINGS_VARIABLE: &str = "BUSWAY_WORKER_SETTINGS";

/// How a scripted worker is set up.
#[derive(Clone, Serialize, Deserialize)]
#[expect(missing_debug_implementations, reason = "the URLs hold passwords")]
pub struct Settings {
    /// The broker.
    pub url: String,
    /// The store, if it is not the broker's own.
    pub store: Option<String>,
    /// Each endpoint's concurrency.
    pub concurrency: usize,
    /// Each endpoint's lease.
    pub lease: Duration,
    /// Each endpoint's safety poll.
    pub poll: Duration,
    /// Each endpoint's shutdown timeout.
    pub shutdown_timeout: Duration,
    /// The waits of each endpoint's ladder.
    pub ladder: Vec<Duration>,
    /// Whether the endpoints are idempotent.
    pub idempotent: bool,
    /// How often the main endpoint has a recurring message, if it has one.
    pub tick: Option<Duration>,
    /// Whether the endpoints also handle transfers, which needs PostgreSQL as the store.
    pub banks: bool,
    /// How the third endpoint runs, if it does. It needs a store.
    pub line: Option<Line>,
    /// If it is set, the worker also has the limited endpoint, and this says whether it has its limits.
    pub limits: Option<bool>,
    /// Whether each job waits for an [`Order::End`] before it follows its script.
    pub holds: bool,
    /// Whether to log how each attempt ends, and not only trouble.
    pub logs_attempts: bool,
    /// Whether to acknowledge a job first and do it later, which a soak must find out.
    pub acks_early: bool,
    /// Whether to take more and more memory, which a soak must find out.
    pub leaks: bool,
}

impl Settings {
    /// Busway's defaults, but for times short enough that a fault has played out in seconds.
    pub fn new(url: String, store: Option<String>) -> Self {
        Self {
            url,
            store,
            concurrency: 64,
            lease: Duration::from_secs(2),
            poll: Duration::from_secs(5),
            shutdown_timeout: Duration::from_secs(4),
            ladder: vec![Duration::from_millis(100), Duration::from_millis(400)],
            idempotent: false,
            tick: None,
            banks: false,
            line: None,
            limits: None,
            holds: false,
            logs_attempts: false,
            acks_early: false,
            leaks: false,
        }
    }
}

/// How the third endpoint runs its jobs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Line {
    /// In the order of their keys.
    Ordered,
    /// Side by side, which a soak must find out.
    Unordered,
}

/// What a running worker can be told.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    /// Ends the hold on the job with this number, now or when it comes.
    End(u64, Ending),
    /// Cancels the message that is scheduled under this number, and reports whether that won.
    Cancel(u64),
    /// Kills the process this long after the next handler of a transfer has returned.
    CrashAtCommit(Duration),
    /// Reports the processor time that the process has used.
    ReportCpu,
}

/// How a hold ends.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Ending {
    /// The job follows its script.
    Proceed,
    /// The attempt fails.
    Fail,
    /// The attempt fails, and no other is to follow.
    FailForGood,
}
