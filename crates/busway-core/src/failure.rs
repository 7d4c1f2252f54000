//! Why an attempt failed, and what a handler can ask to happen next.

use std::error::Error as StdError;
use std::fmt::{Display, Write};
use std::ops::Deref;
use std::time::Duration;

use crate::envelope::DeadReason;
use crate::error::BoxError;
use crate::transport::{BrokerError, BrokerErrorKind};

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

/// Asks for the next attempt after `delay`, in place of the ladder's own wait. It still uses up
/// a rung.
pub fn retry_after<C: Cause<K>, K>(delay: Duration, cause: C) -> C::Advised {
    cause.advised(|error| advised(DeadReason::Failed, Advice::ClimbAfter(delay), error))
}

/// What [`permanent`] and [`retry_after`] take: a text or an error. `Kind` is always inferred.
///
/// A text gives a [`BoxError`], which tells the compiler the error type of a closure. An error gives
/// a `Box<AdvisedError>`, which `?` can also turn into an `anyhow::Error`, as it cannot a `BoxError`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a text nor an error",
    note = "pass a `&str`, a `String`, a `BoxError`, an `anyhow::Error` or any `std::error::Error`"
)]
pub trait Cause<Kind> {
    /// The error that carries the advice.
    type Advised;

    #[doc(hidden)]
    fn advised(self, advise: impl FnOnce(BoxError) -> Box<AdvisedError>) -> Self::Advised;
}

macro_rules! cause {
    ($(#[$doc:meta])* $kind:ident => $advised:ty where $($bound:tt)*) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub enum $kind {}

        impl<C: Into<BoxError> + $($bound)*> Cause<$kind> for C {
            type Advised = $advised;

            fn advised(self, advise: impl FnOnce(BoxError) -> Box<AdvisedError>) -> $advised {
                advise(self.into())
            }
        }
    };
}

cause! {
    /// The kind of [`Cause`] that is a `&str` or a `String`.
    Text => BoxError where AsRef<str> + AsRef<[u8]>
}
cause! {
    /// The kind of [`Cause`] that implements `Error`.
    Typed => Box<AdvisedError> where StdError
}
cause! {
    /// The kind of [`Cause`] that holds any error, as a [`BoxError`] and an `anyhow::Error` do.
    Erased => Box<AdvisedError> where Deref<Target = dyn StdError + Send + Sync>
}

/// An error that is no fault of the message's, which is tried again soon at no rung.
pub(crate) fn postpone(why: impl Into<BoxError>) -> BoxError {
    advise(DeadReason::Failed, Advice::Postpone(Duration::from_secs(1)), why)
}

/// A store's failure costs an attempt only if what the attempt did was at fault.
pub(crate) fn store_failure(error: BrokerError) -> BoxError {
    if error.kind() == BrokerErrorKind::Refused { error.into() } else { postpone(error) }
}

/// What should follow a failed attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Advice {
    /// The ladder's next rung.
    Climb,
    /// The ladder's next rung, with this wait in place of its own.
    ClimbAfter(Duration),
    /// Another try after this wait, at no rung: the message is not at fault.
    Postpone(Duration),
    /// The dead-letter queue.
    GiveUp,
}

/// A failed attempt.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) reason: DeadReason,
    pub(crate) advice: Advice,
    /// Fit for a header: short, and free of NUL.
    pub(crate) text: String,
    /// The value for the `busway-first-setback` header, if a circuit breaker wants that set.
    pub(crate) setback: Option<u64>,
}

impl Failure {
    pub(crate) fn new(reason: DeadReason, advice: Advice, text: impl Display) -> Self {
        let mut text = text.to_string().replace('\0', "\u{fffd}");
        if text.len() > MAX_TEXT_BYTES {
            text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES - '…'.len_utf8()));
            text.push('…');
        }
        Self { reason, advice, text, setback: None }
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
        let first: &(dyn StdError + 'static) = &*error;
        let chain = || std::iter::successors(Some(first), |&error| error.source()).take(32);
        let mut text = String::new();
        for cause in chain().map(ToString::to_string) {
            // Many errors repeat their source in their own text.
            if !text.ends_with(&cause) {
                let separator = if text.is_empty() { "" } else { ": " };
                let _ = write!(text, "{separator}{cause}");
            }
        }
        match chain().find_map(|error| error.downcast_ref::<Advised>()) {
            Some(advised) => Self::new(advised.reason, advised.advice, text),
            None => Self::new(DeadReason::Failed, Advice::Climb, text),
        }
    }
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
