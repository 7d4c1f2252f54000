//! Taking turns at the file's one write lock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{micros, now, span};

const SHORTEST_REST: Duration = Duration::from_millis(2);
const LONGEST_REST: Duration = Duration::from_millis(110);

/// An application's own connection tries for the lock only every 100 ms, and sqlx gives up after
/// five seconds. So all busy processes also rest together, at the start of each `CYCLE` of the clock.
const COMMON_REST: Duration = Duration::from_millis(200);
const CYCLE: Duration = Duration::from_secs(4);

/// Lets the writer and handlers' transactions ask SQLite for the lock in turn, without polling.
#[derive(Clone)]
pub(crate) struct Turns(Arc<Mutex<Streak>>);

/// A run of turns with no gap in which another process could have taken the lock.
struct Streak {
    began: Instant,
    ended: Instant,
}

pub(crate) struct Turn(OwnedMutexGuard<Streak>);

impl Turns {
    pub(super) fn new() -> Self {
        Self(Arc::new(Mutex::new(Streak { began: Instant::now(), ended: Instant::now() })))
    }

    /// SQLite keeps no line of waiting processes, so a busy one would starve the rest. It therefore
    /// leaves the lock free for a twentieth of the time.
    pub(crate) async fn take(&self) -> Turn {
        let mut streak = Arc::clone(&self.0).lock_owned().await;
        let owed = (streak.ended.saturating_duration_since(streak.began) / 20).min(LONGEST_REST);
        let rested = streak.ended.elapsed();
        if owed >= SHORTEST_REST && rested < owed {
            let common = COMMON_REST.saturating_sub(span(now() % micros(CYCLE)));
            tokio::time::sleep(common.max(owed - rested)).await;
        }
        if owed.max(rested) >= SHORTEST_REST {
            streak.began = Instant::now();
        }
        Turn(streak)
    }
}

impl Turn {
    /// Waits before the next try at a lock that another connection has held since `since`.
    pub(crate) async fn pause(&mut self, since: Instant) {
        let pause = (since.elapsed() / 100).min(Duration::from_millis(10));
        tokio::time::sleep(pause.max(Duration::from_micros(1))).await;
        self.0.began = Instant::now();
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.ended = Instant::now();
    }
}
