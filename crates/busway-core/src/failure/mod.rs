//! Why an attempt failed, and what a handler can ask to happen next.

mod cause;

use std::error::Error as StdError;
use std::fmt::{Display, Write};
use std::sync::Arc;
use std::time::Duration;

use crate::envelope::{DeadReason, Headers};
use crate::error::BoxError;
use crate::transport::{BrokerError, BrokerErrorKind};

pub use cause::{Cause, Erased, Text, Typed};

/// The most of an error's text that rides in a header.
const MAX_TEXT_BYTES: usize = 2048;

/// Marks an error as one that no retry can mend, so that its message is dead-lettered at once.
///
/// ```
/// # use busway::prelude::*;
/// fn check(cents: u64) -> Result<(), BoxError> {
///     if cents == 0 {
///         return Err(busway::permanent("nothing to charge"));
///     }
///     Ok(())
/// }
/// ```
///
/// `.map_err(busway::permanent)?` works in a handler that returns a `BoxError` or uses `anyhow`.
pub fn permanent<C: Cause<K>, K>(cause: C) -> C::Advised {
    cause.advised(|error| advised(DeadReason::Permanent, Advice::GiveUp, error))
}

/// Asks for the next attempt after `delay`, in place of the ladder's own wait. It still uses up one
/// retry.
pub fn retry_after<C: Cause<K>, K>(delay: Duration, cause: C) -> C::Advised {
    cause.advised(|error| advised(DeadReason::Failed, Advice::ClimbAfter(delay), error))
}

/// Puts the message back in the broker for `delay`, at no cost in attempts. Meanwhile it holds no
/// slot, and nothing that this attempt sent or wrote is kept.
///
/// ```
/// # use busway::prelude::*;
/// # use std::time::Duration;
/// fn check(shop_is_open: bool) -> Result<(), BoxError> {
///     if shop_is_open { Ok(()) } else { Err(busway::postpone(Duration::from_mins(10))) }
/// }
/// ```
pub fn postpone(delay: Duration) -> BoxError {
    advise(DeadReason::Failed, Advice::Postpone(delay), format!("postponed for {delay:?}"))
}

/// Acknowledges the message as no longer wanted, and logs the reason. Nothing that this attempt
/// sent or wrote is kept, and it leaves no mark.
pub fn skip(reason: impl Display) -> BoxError {
    advise(DeadReason::Failed, Advice::Skip, reason.to_string())
}

/// An error that is not the message's fault, so it is tried again soon without using up a retry.
pub(crate) fn try_again_soon(why: impl Into<BoxError>) -> BoxError {
    advise(DeadReason::Failed, Advice::Postpone(Duration::from_secs(1)), why)
}

/// A store's error uses up a retry only if the store refused what the attempt asked of it.
pub(crate) fn store_failure(error: BrokerError) -> BoxError {
    if error.kind() == BrokerErrorKind::Refused { error.into() } else { try_again_soon(error) }
}

/// What should follow a failed attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Advice {
    /// Retry after the ladder's next wait.
    Climb,
    /// Use up the ladder's next retry, but with this wait in place of its own.
    ClimbAfter(Duration),
    /// Try again after this wait without using up a retry, because the message is not at fault.
    Postpone(Duration),
    /// The dead-letter queue.
    GiveUp,
    /// Nothing: the message is acknowledged.
    Skip,
}

/// A failed attempt.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) reason: DeadReason,
    pub(crate) advice: Advice,
    /// Fit for a header: short, and free of NUL.
    pub(crate) text: String,
    /// The error that was returned, unless the failure was a panic, a timeout or the like.
    pub(crate) error: Option<Arc<dyn StdError + Send + Sync>>,
    /// The value for the `busway-first-setback` header, if a circuit breaker wants that set.
    pub(crate) setback: Option<u64>,
    /// The headers to set on a message that a limit holds back. Its wait gets no jitter.
    pub(crate) held: Option<Box<Headers>>,
}

impl Failure {
    pub(crate) fn new(reason: DeadReason, advice: Advice, text: impl Display) -> Self {
        let mut text = text.to_string().replace('\0', "\u{fffd}");
        if text.len() > MAX_TEXT_BYTES {
            text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES - '…'.len_utf8()));
            text.push('…');
        }
        Self { reason, advice, text, error: None, setback: None, held: None }
    }

    /// The text, unless it may quote the message's body.
    pub(crate) fn loggable_text(&self) -> &str {
        match self.reason {
            DeadReason::WrongShape => "the body does not have the shape of the handler's type",
            _ => &self.text,
        }
    }
}

impl From<BoxError> for Failure {
    fn from(error: BoxError) -> Self {
        let error = match error.downcast::<Self>() {
            Ok(failure) => return *failure,
            Err(error) => error,
        };
        let mut text = String::new();
        for cause in chain(&*error).map(ToString::to_string) {
            // Many errors repeat their source in their own text.
            if !text.ends_with(&cause) {
                let separator = if text.is_empty() { "" } else { ": " };
                let _ = write!(text, "{separator}{cause}");
            }
        }
        let advice_in = |error: &(dyn StdError + 'static)| {
            let advised = error.downcast_ref::<Advised>().map(|it| (it.reason, it.advice));
            advised.or(error.downcast_ref::<Self>().map(|it| (it.reason, it.advice)))
        };
        let (reason, advice) =
            chain(&*error).find_map(advice_in).unwrap_or((DeadReason::Failed, Advice::Climb));
        Self { error: Some(error.into()), ..Self::new(reason, advice, text) }
    }
}

/// A batch's failure reaches each of its messages as an error, through their layers.
impl StdError for Failure {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(self.error.as_deref()?)
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

/// An error and its sources, up to a limit, because a faulty chain may never end.
pub(crate) fn chain<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| error.source()).take(32)
}

/// Attaches advice to an error, so that it passes through handlers and layers as a `BoxError`.
pub(crate) fn advise(reason: DeadReason, advice: Advice, error: impl Into<BoxError>) -> BoxError {
    advised(reason, advice, error)
}

fn advised(reason: DeadReason, advice: Advice, error: impl Into<BoxError>) -> Box<AdvisedError> {
    Box::new(AdvisedError(Advised { reason, advice, error: error.into() }))
}

/// An error that says what should follow the attempt, from [`permanent`] or [`retry_after`].
// Wrappers such as `anyhow` hide the type of the error that they hold, but not of its source.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct AdvisedError(#[source] Advised);

#[derive(Debug, thiserror::Error)]
#[error("{error}")]
struct Advised {
    reason: DeadReason,
    advice: Advice,
    #[source]
    error: BoxError,
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn advice_survives_anyhow_and_its_context() {
        let typed = || anyhow::Ok("seven".parse::<u8>().map_err(permanent)?);
        let erased =
            || anyhow::Ok("seven".parse::<u8>().map_err(|it| anyhow!(it)).map_err(permanent)?);
        let text = anyhow!(permanent("invalid digit found in string"));
        for error in [text, typed().unwrap_err(), erased().unwrap_err()] {
            let failure = Failure::from(BoxError::from(error.context("charging order 7")));
            assert_eq!(failure.advice, Advice::GiveUp);
            assert_eq!(failure.text, "charging order 7: invalid digit found in string");
        }
    }

    #[test]
    fn long_text_is_cut_between_characters_and_loses_its_nul() {
        let failure = Failure::from(BoxError::from(format!("\0{}", "é".repeat(500_000))));
        assert!(failure.text.starts_with("\u{fffd}éé") && failure.text.ends_with("é…"));
        assert!(failure.text.len() <= MAX_TEXT_BYTES);
    }
}
