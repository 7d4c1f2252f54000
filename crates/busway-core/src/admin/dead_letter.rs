use std::time::SystemTime;

use crate::envelope::{DeadReason, Envelope, header};

/// A message that failed for good, with its original bytes.
#[derive(Clone, Debug)]
pub struct DeadLetter(pub(super) Envelope);

impl DeadLetter {
    /// The message, with the headers that tell of its failure.
    pub fn envelope(&self) -> &Envelope {
        &self.0
    }

    /// The message's id.
    pub fn id(&self) -> &str {
        self.0.id().unwrap_or_default()
    }

    /// The message's wire name, if it had one.
    pub fn message_type(&self) -> Option<&str> {
        self.0.message_type()
    }

    /// The kind of failure. A letter that another program put in the queue counts as failed.
    pub fn reason(&self) -> DeadReason {
        let reason = self.0.headers.get(header::DEAD_REASON).and_then(DeadReason::parse);
        reason.unwrap_or(DeadReason::Failed)
    }

    /// The text of the last failure, cut to 2 KiB.
    pub fn error(&self) -> &str {
        self.0.headers.get(header::ERROR).unwrap_or_default()
    }

    /// How many attempts failed.
    pub fn attempts(&self) -> u32 {
        self.0.count(header::ATTEMPTS)
    }

    /// The handler of an event that failed, which is the only one that a replay runs.
    pub fn handler(&self) -> Option<&str> {
        self.0.headers.get(header::HANDLER)
    }

    /// When it was dead-lettered.
    pub fn dead_at(&self) -> Option<SystemTime> {
        self.0.time(header::DEAD_TIME)
    }
}
