//! A hook for tests and audits, which sees how each attempt ended.

use std::time::Duration;

use crate::envelope::{DeadReason, Envelope};

/// How one attempt, or a message that reached no handler, ended. The broker is told afterwards.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Report<'a> {
    /// The endpoint.
    pub endpoint: &'a str,
    /// The handler's name, unless the message reached none.
    pub handler: Option<&'a str>,
    /// The message.
    pub envelope: &'a Envelope,
    /// How it ended.
    pub ending: Ending<'a>,
}

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending<'a> {
    /// The handler succeeded.
    Handled,
    /// A handler, a layer or `skip_if` said so, or its saga has moved on.
    Skipped,
    /// It had been handled before.
    Duplicate,
    /// It could not run now, and is tried again without using up a retry.
    Postponed {
        /// Why.
        error: &'a str,
    },
    /// It failed, and is tried again or passed to `on_exhausted`.
    Retried {
        /// The failure's text.
        error: &'a str,
        /// How long it waits.
        after: Duration,
    },
    /// It is dead-lettered.
    Dead {
        /// The kind of failure.
        reason: DeadReason,
        /// The failure's text.
        error: &'a str,
    },
}

pub(crate) type Observer = Box<dyn Fn(Report<'_>) + Send + Sync>;

impl Ending<'_> {
    /// The word for each ending in metrics, in the order of [`index`](Self::index).
    pub(crate) const WORDS: [&'static str; 6] =
        ["handled", "skipped", "duplicate", "postponed", "retried", "dead"];

    pub(crate) fn index(self) -> usize {
        match self {
            Self::Handled => 0,
            Self::Skipped => 1,
            Self::Duplicate => 2,
            Self::Postponed { .. } => 3,
            Self::Retried { .. } => 4,
            Self::Dead { .. } => 5,
        }
    }
}
