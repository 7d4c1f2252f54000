//! The message, the handler, and the tally of what was handled.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::sync::SetOnce;
use tokio::time::{sleep, timeout};

use crate::{Drive, Handler, job};

/// How long a run may make no progress before it fails.
pub(crate) const PATIENCE: Duration = Duration::from_secs(20);

static TALLY: OnceLock<Tally> = OnceLock::new();

#[derive(Clone, Serialize, Deserialize)]
pub struct Payload {
    pub id: u64,
    #[serde(rename = "p")]
    padding: String,
}

/// A message whose JSON has the job's size, when its id has six digits.
pub fn payload(id: u64) -> Payload {
    static PADDING: LazyLock<String> = LazyLock::new(|| {
        let length = job().load.body_bytes.saturating_sub(r#"{"id":123456,"p":""}"#.len());
        // PostgreSQL would compress a regular pattern to nothing.
        (0..length as u64).map(|place| char::from(b'a' + (scramble(place) % 26) as u8)).collect()
    });
    Payload { id, padding: PADDING.clone() }
}

/// The handler of every system.
pub async fn handle(id: u64) {
    tally().begin();
    work().await;
    count(id);
}

/// The handler's work, for a process whose messages are counted in another.
pub async fn work() {
    match job().load.handler {
        Handler::Nothing => {}
        Handler::Sleep(duration) => sleep(duration).await,
        Handler::Compute(rounds) => {
            black_box((0..rounds).fold(0, |value, _| scramble(value)));
        }
    }
}

/// Records that a message was handled.
pub fn count(id: u64) {
    let tally = tally();
    let bit = 1 << (id % 64);
    if tally.seen[id as usize / 64].fetch_or(bit, Relaxed) & bit != 0 {
        tally.repeats.fetch_add(1, Relaxed);
        return;
    }
    if let Some(arrival) = tally.arrivals.get(id as usize) {
        arrival.get_or_init(Instant::now);
    }
    if tally.handled.fetch_add(1, Relaxed) + 1 == tally.expected {
        tally.complete.set(()).ok();
    }
}

fn scramble(value: u64) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn tally() -> &'static Tally {
    TALLY.get().expect("a handler runs only after the worker is started")
}

pub(crate) struct Tally {
    pub(crate) expected: u64,
    pub(crate) first_call: OnceLock<Instant>,
    pub(crate) repeats: AtomicU64,
    /// When each id was handled. Kept only where latency is measured.
    pub(crate) arrivals: Vec<OnceLock<Instant>>,
    seen: Vec<AtomicU64>,
    handled: AtomicU64,
    complete: SetOnce<()>,
}

impl Tally {
    /// Begins to expect each id below `expected`.
    pub(crate) fn expect(expected: u64) -> &'static Self {
        let timed = if job().load.drive == Drive::Latency { expected } else { 0 };
        TALLY.get_or_init(|| Self {
            expected,
            first_call: OnceLock::new(),
            repeats: AtomicU64::new(0),
            arrivals: (0..timed).map(|_| OnceLock::new()).collect(),
            seen: (0..expected.div_ceil(64)).map(|_| AtomicU64::new(0)).collect(),
            handled: AtomicU64::new(0),
            complete: SetOnce::new(),
        })
    }

    fn begin(&self) {
        self.first_call.get_or_init(Instant::now);
    }

    pub(crate) async fn all_handled(&self) -> Result<()> {
        let mut before = 0;
        while timeout(PATIENCE, self.complete.wait()).await.is_err() {
            let handled = self.handled.load(Relaxed);
            ensure!(handled > before, "only {handled} of {} messages were handled", self.expected);
            before = handled;
        }
        Ok(())
    }
}
