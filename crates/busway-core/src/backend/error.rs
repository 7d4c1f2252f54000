use std::fmt::Display;
use std::sync::Arc;

/// A failure of a broker or a store. Its text names the thing and the cause, and no password.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct BrokerError {
    kind: BrokerErrorKind,
    message: Arc<str>,
}

/// What a [`BrokerError`] says about the request, which decides what the core does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BrokerErrorKind {
    /// This request was not carried out and never will be: the fault is in what it holds.
    Refused,
    /// It was not carried out, and may be later: the broker is down, full or turns us away.
    Unavailable,
    /// It was not carried out, because a queue or something else that we declare is not there.
    Missing,
    /// No answer came, so it may or may not have been carried out.
    Unknown,
}

impl BrokerError {
    /// An error of the given kind.
    pub fn new(kind: BrokerErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string().into() }
    }

    /// See [`BrokerErrorKind::Refused`].
    pub fn refused(message: impl Display) -> Self {
        Self::new(BrokerErrorKind::Refused, message)
    }

    /// See [`BrokerErrorKind::Unavailable`].
    pub fn unavailable(message: impl Display) -> Self {
        Self::new(BrokerErrorKind::Unavailable, message)
    }

    /// See [`BrokerErrorKind::Missing`].
    pub fn missing(message: impl Display) -> Self {
        Self::new(BrokerErrorKind::Missing, message)
    }

    /// See [`BrokerErrorKind::Unknown`].
    pub fn unknown(message: impl Display) -> Self {
        Self::new(BrokerErrorKind::Unknown, message)
    }

    /// What the error says about the request.
    pub fn kind(&self) -> BrokerErrorKind {
        self.kind
    }
}
