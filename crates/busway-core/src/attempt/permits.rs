//! An endpoint's concurrency limits its handlers, not the round trips before and after them. An
//! attempt that only waits for the broker or the store "stands aside": it stops counting against
//! the limit, so that others start and those round trips carry larger batches.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use crate::error::BoxError;
use crate::failure::try_again_soon;

/// How many attempts may stand aside for each that may run.
const ASIDE_PER_HANDLER: usize = 8;

/// An attempt that waits this long for a permit is postponed, so that another worker can run it.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Permits {
    concurrency: usize,
    aside: AtomicUsize,
    /// Set if attempts stand aside before their handler, and so need a permit to run it.
    semaphore: Option<Semaphore>,
}

impl Permits {
    pub(crate) fn new(concurrency: usize, claims_first: bool) -> Self {
        let semaphore = (claims_first && concurrency > 1).then(|| Semaphore::new(concurrency));
        Self { concurrency, aside: AtomicUsize::new(0), semaphore }
    }

    /// How many attempts may be under way beyond the concurrency. With a concurrency of one there
    /// are none, so that each message's sends are stored before the next begins.
    pub(crate) fn extra(&self) -> usize {
        self.aside.load(Ordering::Relaxed).min((self.concurrency - 1) * ASIDE_PER_HANDLER)
    }

    /// Stops counting an attempt whose handler has returned, until the guard is dropped.
    pub(crate) fn after_handler(&self) -> Aside<'_> {
        self.aside.fetch_add(1, Ordering::Relaxed);
        Aside(&self.aside)
    }

    /// Stops counting an attempt before its handler runs, if a permit will limit it later.
    pub(crate) fn before_handler(&self) -> Option<Aside<'_>> {
        self.semaphore.is_some().then(|| self.after_handler())
    }

    pub(crate) fn queues(&self) -> bool {
        self.semaphore.is_some()
    }

    pub(crate) async fn take(
        &self,
        stop: &CancellationToken,
    ) -> Result<Option<SemaphorePermit<'_>>, BoxError> {
        let Some(permits) = &self.semaphore else { return Ok(None) };
        if let Ok(permit) = permits.try_acquire() {
            return Ok(Some(permit));
        }
        let waiting =
            tokio::time::timeout(LONGEST_WAIT, stop.run_until_cancelled(permits.acquire()));
        match Box::pin(waiting).await {
            Ok(Some(Ok(permit))) => Ok(Some(permit)),
            _ => Err(try_again_soon("the worker has no handler free")),
        }
    }
}

pub(crate) struct Aside<'a>(&'a AtomicUsize);

impl Drop for Aside<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
