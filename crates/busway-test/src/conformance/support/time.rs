//! Waiting, without assuming that the machine is fast.

use std::fmt::Debug;
use std::time::{Duration, SystemTime};

use busway::BoxError;
use tokio::time::{Instant, sleep, timeout};

/// How long something that must happen is given.
pub(crate) const PATIENCE: Duration = secs(60);

/// How long to watch for something that must not happen.
pub(crate) const QUIET: Duration = millis(300);

/// A lease that a scenario waits out.
pub(crate) const SHORT_LEASE: Duration = millis(400);

/// A wait that no scenario outlasts.
pub(crate) const AN_HOUR: Duration = secs(3600);

pub(crate) const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(crate) const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Awaits `work`, or says what never came.
pub(crate) async fn patiently<T>(what: &str, work: impl Future<Output = T>) -> Result<T, BoxError> {
    timeout(PATIENCE, work).await.map_err(|_| format!("gave up waiting for {what}").into())
}

/// Looks again and again until what it sees `is_right`.
pub(crate) async fn eventually<T: Debug, E: Into<BoxError>>(
    what: &str,
    mut look: impl AsyncFnMut() -> Result<T, E>,
    is_right: impl Fn(&T) -> bool,
) -> Result<T, BoxError> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let seen = look().await.map_err(Into::into)?;
        if is_right(&seen) {
            return Ok(seen);
        }
        if Instant::now() > deadline {
            return Err(format!("gave up waiting for {what}; last saw {seen:?}").into());
        }
        sleep(millis(20)).await;
    }
}

#[track_caller]
pub(crate) fn assert_not_early(came: SystemTime, due: SystemTime) {
    if let Err(early) = came.duration_since(due) {
        panic!("came {:?} early", early.duration());
    }
}
