use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::names;
use crate::envelope::{Headers, MAX_DELAY, MAX_HEADER_BYTES};
use crate::transport::{Due, QueueName};

/// What the caller asked for, beyond the message itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(crate) to: Option<QueueName>,
    pub(crate) due: Due,
    pub(crate) schedule_key: Option<String>,
    pub(crate) expires_in: Option<Duration>,
    pub(crate) headers: Headers,
    /// Headers under names that are refused to the application.
    pub(crate) own_headers: Headers,
}

impl Options {
    pub(super) fn check(&self, now: SystemTime) -> Result<(), String> {
        if let Some(endpoint) = &self.to {
            names::check_endpoint(endpoint)?;
        }
        if let Some(key) = &self.schedule_key {
            names::check_key("schedule key", key)?;
        }
        if self.due.delay(now) > MAX_DELAY {
            return Err("the delay is longer than the limit of ten years".to_owned());
        }
        if self.headers.size() > MAX_HEADER_BYTES {
            return Err("the headers are longer than the limit of 32 KiB".to_owned());
        }
        self.headers.iter().try_for_each(|(name, value)| names::check_header(name, value))
    }

    /// These options, with each that `own` sets in its place.
    pub(super) fn overlaid(&self, own: Self) -> Self {
        let mut both = self.clone();
        both.headers.merge(&own.headers);
        both.own_headers.merge(&own.own_headers);
        Self {
            to: own.to.or(both.to),
            due: if own.due == Due::Now { both.due } else { own.due },
            schedule_key: own.schedule_key,
            expires_in: own.expires_in.or(both.expires_in),
            ..both
        }
    }

    pub(super) fn set_delay(&mut self, delay: Duration) {
        self.due = if delay.is_zero() { Due::Now } else { Due::After(delay) };
    }

    pub(super) fn set_time(&mut self, time: SystemTime) {
        self.due = Due::At(time.max(UNIX_EPOCH));
    }

    pub(super) fn expiry(&self, now: SystemTime) -> Option<SystemTime> {
        let due = match self.due {
            Due::At(time) => time,
            due => now + due.delay(now),
        };
        // Headers hold whole milliseconds, and a message must not expire early.
        let life = self.expires_in?.min(MAX_DELAY * 100) + Duration::from_nanos(999_999);
        Some(due + life)
    }
}
