//! A message as it travels: a JSON body, with text headers beside it.

mod dead_reason;
mod derived;
pub mod header;
mod headers;
mod priority;

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use jiff::Timestamp;

pub use dead_reason::DeadReason;
pub use headers::Headers;
pub use priority::Priority;

/// The largest body that is sent or handled: 8 MiB.
pub const MAX_BODY_BYTES: usize = 8 << 20;

/// The most that a sender's header names and values may add up to: 32 KiB.
pub const MAX_HEADER_BYTES: usize = 32 << 10;

/// The longest delay: ten years.
pub const MAX_DELAY: Duration = Duration::from_secs(3653 * 24 * 60 * 60);

/// A message as a transport sees it.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Envelope {
    /// The metadata. [`header`] has the names that Busway uses.
    pub headers: Headers,
    /// The message's JSON. What a foreign sender wrote may be any bytes.
    pub body: Bytes,
}

impl Envelope {
    /// The message's wire name.
    pub fn message_type(&self) -> Option<&str> {
        self.headers.get(header::TYPE)
    }

    /// The message's id.
    pub fn id(&self) -> Option<&str> {
        self.headers.get(header::ID)
    }

    /// Whether a worker must store this before it can remove a message that it holds: a handler
    /// sent it, or it is a retry or a dead letter. A broker that is full drains only if it still
    /// takes these.
    pub fn continues_work(&self) -> bool {
        [header::CAUSATION_ID, header::ATTEMPTS, header::CRASHES, header::DOOMED]
            .iter()
            .any(|name| self.headers.get(name).is_some())
    }

    /// The number in a counter header, or zero.
    pub(crate) fn count(&self, name: &str) -> u32 {
        self.headers.get(name).and_then(|count| count.trim().parse().ok()).unwrap_or(0)
    }

    /// How many workers have died while they held the message, as far as its headers tell.
    pub(crate) fn crashes(&self) -> u32 {
        let uncounted = if self.headers.get(header::SUSPECT) == Some("true") { 2 } else { 0 };
        self.count(header::CRASHES).max(uncounted)
    }

    /// The time in a header, if it holds one.
    pub fn time(&self, name: &str) -> Option<SystemTime> {
        self.headers.get(name)?.trim().parse::<Timestamp>().ok()?.try_into().ok()
    }

    /// The bytes in the body and the headers together.
    pub fn size(&self) -> usize {
        self.body.len() + self.headers.size()
    }
}

// Bodies and users' headers may hold secrets, so they stay out of logs.
brief_debug!(Envelope, |it| type = it.message_type(), id = it.id(), body_bytes = it.body.len());
