use std::error::Error as StdError;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use super::Ladder;
use crate::envelope::{DeadReason, Envelope};
use crate::failure::{Failure, chain};

/// A failed attempt, as a retry policy sees it.
///
/// ```
/// # use busway::prelude::*;
/// # use std::io;
/// let ladder = Ladder::default();
/// let files = Endpoint::new("files").retry_with(move |failed| match failed.error::<io::Error>() {
///     Some(error) if error.kind() == io::ErrorKind::PermissionDenied => None,
///     _ => ladder.wait_after(failed.attempt()),
/// });
/// ```
pub struct FailedAttempt<'a> {
    pub(crate) attempt: u32,
    pub(crate) envelope: &'a Envelope,
    pub(crate) failure: &'a Failure,
}

impl FailedAttempt<'_> {
    /// Which attempt failed, from 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The message.
    pub fn envelope(&self) -> &Envelope {
        self.envelope
    }

    /// The kind of failure.
    pub fn reason(&self) -> DeadReason {
        self.failure.reason
    }

    /// The failure's text, cut to 2 KiB.
    pub fn text(&self) -> &str {
        &self.failure.text
    }

    /// The handler's error or the first of its sources that is an `E`.
    ///
    /// `anyhow` hides the type of its outermost error, so there give the error a `.context(..)`.
    pub fn error<E: StdError + 'static>(&self) -> Option<&E> {
        chain(self.failure.error.as_deref()?).find_map(|error| error.downcast_ref())
    }
}

brief_debug!(FailedAttempt<'a>, |it| attempt = it.attempt, reason = it.reason());

type Decide = dyn Fn(&FailedAttempt<'_>) -> Option<Duration> + Send + Sync;

/// Decides how long a failed message waits for its next attempt, and whether it has one.
#[derive(Clone)]
pub(crate) enum RetryPolicy {
    Ladder(Ladder),
    Custom(Arc<Decide>),
}

impl RetryPolicy {
    pub(crate) fn wait_after(&self, failed: &FailedAttempt<'_>) -> Option<Duration> {
        match self {
            Self::Ladder(ladder) => ladder.wait_after(failed.attempt),
            // A policy that panics costs the message its retries, and must not stop the worker.
            Self::Custom(decide) => catch_unwind(AssertUnwindSafe(|| decide(failed))).ok()?,
        }
    }

    /// The waits that are known before any message has failed.
    pub(crate) fn known_waits(&self) -> &[Duration] {
        match self {
            Self::Ladder(ladder) => ladder.waits(),
            Self::Custom(_) => &[],
        }
    }
}
