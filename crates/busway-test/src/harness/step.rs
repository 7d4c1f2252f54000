//! One line of a flow.

use std::fmt::{self, Display};
use std::time::Duration;

use busway::{DeadReason, Envelope, header};

const SHOWN_BODY_CHARS: usize = 120;

#[derive(PartialEq, Eq)]
pub(super) struct Step {
    /// Counted from the start of the test.
    pub(super) at: Duration,
    pub(super) event: Event,
}

#[derive(PartialEq, Eq)]
pub(super) enum Event {
    /// The broker took a message. An event is `to` no one endpoint.
    Sent {
        envelope: Envelope,
        to: Option<String>,
        delay: Duration,
    },
    Attempted {
        envelope: Envelope,
        endpoint: String,
        handler: Option<String>,
        verdict: Verdict,
    },
    Remark(String),
}

#[derive(PartialEq, Eq)]
pub(super) enum Verdict {
    Handled,
    Skipped,
    Duplicate,
    Postponed { error: String },
    Retried { error: String, after: Duration },
    Dead { reason: DeadReason, error: String },
}

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, millis) = (self.at.as_secs(), self.at.subsec_millis());
        let (hours, minutes) = (seconds / 3600, seconds / 60 % 60);
        write!(f, "{hours:>3}:{minutes:02}:{:02}.{millis:03}  {}", seconds % 60, self.event)
    }
}

impl Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sent { envelope, to, delay } => {
                if let Some(source) = envelope.headers.get(header::SOURCE) {
                    write!(f, "{source} ")?;
                }
                match to {
                    Some(endpoint) => write!(f, "sent {} to {endpoint}", Label(envelope))?,
                    None => write!(f, "published {}", Label(envelope))?,
                }
                if !delay.is_zero() {
                    write!(f, ", due in {delay:.1?}")?;
                }
                write!(f, ": {:.SHOWN_BODY_CHARS$}", String::from_utf8_lossy(&envelope.body))
            }
            Self::Attempted { envelope, endpoint, handler, verdict } => {
                let label = Label(envelope);
                f.write_str(endpoint)?;
                if let Some(handler) = handler {
                    write!(f, " ({handler})")?;
                }
                match verdict {
                    Verdict::Handled => write!(f, " handled {label}"),
                    Verdict::Skipped => write!(f, " skipped {label}"),
                    Verdict::Duplicate => write!(f, " skipped {label} as a duplicate"),
                    Verdict::Postponed { error } => write!(f, " postponed {label}: {error}"),
                    Verdict::Retried { error, after } => {
                        write!(f, " failed {label}, and retries in {after:.1?}: {error}")
                    }
                    Verdict::Dead { reason, error } => {
                        write!(f, " dead-lettered {label} as {}: {error}", reason.as_str())
                    }
                }
            }
            Self::Remark(text) => f.write_str(text),
        }
    }
}

/// A message's type, and the end of its id, since ids of one moment begin alike.
pub(crate) struct Label<'a>(pub(crate) &'a Envelope);

impl Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = self.0.id().unwrap_or_default();
        let end = &id[id.floor_char_boundary(id.len().saturating_sub(6))..];
        if let Some(count) = self.0.headers.get(header::PACK) {
            write!(f, "a pack of {count} ")?;
        }
        write!(f, "{} #{end}", self.0.message_type().unwrap_or_default())
    }
}
