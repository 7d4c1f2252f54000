//! What can go wrong in a call on a bus.

use std::fmt;
use std::time::Duration;

use crate::envelope::DeadReason;
use crate::transport::{BrokerError, BrokerErrorKind};

/// Any error. Handlers may return whatever converts into it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A failure to connect, start, send, cancel or administer.
///
/// Its `Debug` form is its text, so that it reads well when `main` returns it.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL names no broker or store that this build can use.
    #[error("{0}")]
    Url(String),

    /// The broker or the store failed.
    #[error(transparent)]
    Broker(#[from] BrokerError),

    /// The endpoints cannot start. Each problem comes with its fix.
    #[error("the worker cannot start:\n  - {}", .0.join("\n  - "))]
    Start(Vec<String>),

    /// The message or its options cannot be sent as they are. Nothing was sent.
    #[error("{message_type}{} cannot be sent: {problem}", position.map(|p| format!(" at position {p}")).unwrap_or_default())]
    Invalid {
        /// The message's wire name.
        message_type: String,
        /// Its place among the messages of a `send_all` or `publish_all`, from 0.
        position: Option<usize>,
        /// What is wrong.
        problem: String,
    },

    /// A name or a key breaks the rules for it.
    #[error("{0}")]
    BadName(String),

    /// A feature needs a store, and the bus has none.
    #[error(
        "{0} needs a store, and this broker is not one: connect with \
         `busway::connect(url).store(\"postgres://..\")` or `.store(\"redis://..\")`"
    )]
    NeedsStore(&'static str),

    /// A feature needs a store that has transactions, and the bus's has none.
    #[error(
        "{0} needs PostgreSQL or SQLite as the store, as in \
         `busway::connect(url).store(\"postgres://..\")`. `busway::Tx` is for the first, and \
         `busway::sqlite::Tx` for the second"
    )]
    NeedsTransactions(&'static str),

    /// The message is not stored, and can safely be sent again.
    #[error("the message was not sent: {0}")]
    NotSent(BrokerError),

    /// The message may or may not be stored. Sending it again may duplicate it.
    #[error("it is unknown whether the message was sent: {0}")]
    SendUnknown(BrokerError),

    /// Some messages of a `send_all` or `publish_all` are not known to be stored. The rest are.
    #[error("{} of {total} messages were not confirmed; for the first, {cause}", failed.len())]
    PartlySent {
        /// How many were given.
        total: usize,
        /// The positions of those that were not confirmed, ascending.
        failed: Vec<usize>,
        /// Why the first of them was not.
        cause: Box<Error>,
    },

    /// No reply came in time. The request may still be handled.
    #[error("{message_type} got no reply within {timeout:?}, and may still be handled")]
    RequestTimedOut {
        /// The request's wire name.
        message_type: &'static str,
        /// How long the caller waited.
        timeout: Duration,
    },

    /// A request had its final failure.
    #[error("{message_type} failed: {error}")]
    RequestFailed {
        /// The request's wire name.
        message_type: &'static str,
        /// The kind of failure.
        reason: DeadReason,
        /// The failure's text.
        error: String,
    },

    /// A request was acknowledged without its handler running.
    #[error("{message_type} was skipped, as a duplicate or as no longer wanted")]
    RequestSkipped {
        /// The request's wire name.
        message_type: &'static str,
    },

    /// A tracked job is a dead letter.
    #[error("the job {id} failed: {error}")]
    JobFailed {
        /// The job's id.
        id: String,
        /// The failure's text.
        error: String,
    },

    /// A tracked job ended without a result that can be given, or is not known.
    #[error("the job {id} has no result: {why}")]
    NoResult {
        /// The job's id.
        id: String,
        /// Why not.
        why: String,
    },

    /// A `Context` was used to send or cancel after its handler had returned, or in an outer layer.
    #[error(
        "the handler has already returned, or this is an outer layer: work outside an attempt \
         must use a `Bus`"
    )]
    AttemptOver,

    /// The process cannot listen for the signal to stop.
    #[error("cannot listen for a shutdown signal: {0}")]
    Signal(std::io::Error),

    /// A worker's own task panicked. The messages that it held return when their lease ends.
    #[error("the worker stopped unexpectedly: {0}")]
    WorkerPanicked(String),
}

impl Error {
    pub(crate) fn invalid(message_type: &str, problem: impl ToString) -> Self {
        Self::Invalid {
            message_type: message_type.to_owned(),
            position: None,
            problem: problem.to_string(),
        }
    }

    /// Collects one result for each message, or says which message was the first to be invalid.
    pub(crate) fn collect<T>(
        results: impl Iterator<Item = Result<T, Self>>,
    ) -> Result<Vec<T>, Self> {
        let mut all = Vec::with_capacity(results.size_hint().0);
        for result in results {
            all.push(result.map_err(|error| match error {
                Self::Invalid { message_type, problem, .. } => {
                    Self::Invalid { message_type, position: Some(all.len()), problem }
                }
                other => other,
            })?);
        }
        Ok(all)
    }

    pub(crate) fn of_send(cause: BrokerError) -> Self {
        match cause.kind() {
            BrokerErrorKind::Unknown => Self::SendUnknown(cause),
            _ => Self::NotSent(cause),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
