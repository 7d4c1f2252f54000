use std::fmt::{self, Display};

/// The kind of failure that made a dead letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeadReason {
    /// The handler returned an error on its last attempt.
    Failed,
    /// The handler returned a [`permanent`](crate::failure::permanent) error.
    Permanent,
    /// The handler panicked on its last attempt.
    Panicked,
    /// The handler outran its timeout on its last attempt.
    TimedOut,
    /// The process kept dying while the message ran alone.
    Crashed,
    /// The message was past its expiry time.
    Expired,
    /// No worker of the endpoint had a handler for it.
    Unhandled,
    /// Its JSON did not have the shape of the handler's type.
    WrongShape,
    /// It had no type, was not JSON, or was past a limit.
    Malformed,
    /// Its saga had already finished.
    Late,
}

impl DeadReason {
    /// Every reason.
    pub const ALL: [Self; 10] = [
        Self::Failed,
        Self::Permanent,
        Self::Panicked,
        Self::TimedOut,
        Self::Crashed,
        Self::Expired,
        Self::Unhandled,
        Self::WrongShape,
        Self::Malformed,
        Self::Late,
    ];

    /// The word for it in the `busway-dead-reason` header.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Permanent => "permanent",
            Self::Panicked => "panicked",
            Self::TimedOut => "timed-out",
            Self::Crashed => "crashed",
            Self::Expired => "expired",
            Self::Unhandled => "unhandled",
            Self::WrongShape => "wrong-shape",
            Self::Malformed => "malformed",
            Self::Late => "late",
        }
    }

    pub(crate) fn parse(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|reason| reason.as_str() == word)
    }
}

impl Display for DeadReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
