//! Failures, in an operator's words.

use std::fmt::{self, Display};

use busway_core::error::Error;
use busway_core::transport::BrokerErrorKind;

/// Why something was not done. Its kind decides the exit code, or the HTTP status.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(crate) kind: Kind,
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "command"), expect(dead_code))]
pub(crate) enum Kind {
    Other,
    BadInput,
    NotFound,
    Broker,
    PartlyDone,
    Risky,
    Interrupted,
    /// Whoever read the output has had enough, which is no failure.
    ClosedPipe,
}

impl Kind {
    pub(crate) fn because(self, text: impl Display) -> Problem {
        Problem { kind: self, text: text.to_string() }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::NeedsStore(feature) => Kind::BadInput.because(format_args!(
                "{feature} needs a store, and this broker is not one: name the application's \
                 with --store or BUSWAY_STORE"
            )),
            Error::NeedsTransactions(feature) => Kind::BadInput.because(format_args!(
                "{feature} needs PostgreSQL or SQLite as the store: name the application's with \
                 --store or BUSWAY_STORE"
            )),
            Error::Url(_) | Error::BadName(_) | Error::Invalid { .. } => {
                Kind::BadInput.because(error)
            }
            Error::Broker(error) if error.kind() == BrokerErrorKind::Missing => {
                Kind::NotFound.because(format_args!(
                    "{error}\nCheck the URL. If it is right, `busway setup` creates what is missing."
                ))
            }
            _ => Kind::Broker.because(error),
        }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
