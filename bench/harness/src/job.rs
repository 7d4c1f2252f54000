//! What the runner asks of one process.

use std::sync::LazyLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The environment variable that holds the job, as JSON.
pub const JOB_VARIABLE: &str = "BENCH_JOB";

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub transport: Transport,
    /// The broker, as the system reaches it.
    pub url: String,
    /// Where the harness counts what the broker holds. It is never behind a proxy.
    pub probe_url: String,
    /// A Redis, for a system that pairs RabbitMQ with a store.
    pub store_url: Option<String>,
    pub queue: String,
    /// Which of its set-ups the program uses, such as `tuned`. Empty for its defaults.
    pub variant: String,
    pub messages: u64,
    pub load: Load,
    /// Whether this process only leaves the backlog for the one that is measured.
    pub fill: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Memory,
    Redis,
    Amqp,
    Pgmq,
    Nats,
    Sqlite,
}

/// The work, which is the same for every system in a scenario.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Load {
    pub drive: Drive,
    pub body_bytes: usize,
    pub senders: u64,
    pub concurrency: usize,
    pub handler: Handler,
    /// How long each message is held back. The clock leaves this out.
    pub delay: Duration,
}

/// What is timed.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Drive {
    /// Tasks that each await single sends.
    Send,
    /// One call that sends everything.
    Bulk,
    /// A waiting backlog, until the broker holds nothing unsettled. The clock starts with the
    /// worker or, if the handler does any work, at its first call.
    Drain,
    /// An idle worker, from before a bulk send until the broker holds nothing unsettled.
    Flow,
    /// An idle worker and single messages, each from before its send to its handler.
    Latency,
}

/// What the handler does before it counts its message.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Handler {
    Nothing,
    Sleep(Duration),
    /// This many rounds of arithmetic.
    Compute(u32),
}

/// The job of this process.
pub fn job() -> &'static Job {
    static JOB: LazyLock<Job> = LazyLock::new(|| {
        let json = std::env::var(JOB_VARIABLE).expect("this program is started by scripts/bench");
        serde_json::from_str(&json).expect("the runner is built from the same sources")
    });
    &JOB
}
