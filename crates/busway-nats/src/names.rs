//! The names of Busway's streams and subjects.

use busway_core::transport::BrokerError;

/// The name of the one consumer of a queue's stream, and that of the delayed stream.
pub(crate) const CONSUMER: &str = "workers";

/// Stands for a queue in the subject of a delayed event. A queue's name has no capitals.
pub(crate) const SUBSCRIBERS: &str = "EVENTS";

/// The prefix holds neither `_` nor `.`, so the names under two prefixes never meet.
#[derive(Debug)]
pub(crate) struct Names {
    pub(crate) prefix: String,
}

/// One of Busway's streams.
#[derive(Clone, Copy)]
pub(crate) enum Stream<'a> {
    Queue(&'a str),
    Delayed,
    Dead,
    Registry,
}

impl Names {
    pub(crate) fn stream(&self, stream: Stream<'_>) -> String {
        match stream {
            Stream::Queue(queue) => format!("{}_queue_{queue}", self.prefix),
            Stream::Delayed => format!("{}_delayed", self.prefix),
            Stream::Dead => format!("{}_dead", self.prefix),
            Stream::Registry => format!("{}_registry", self.prefix),
        }
    }

    /// The subjects that a stream stores.
    pub(crate) fn subjects(&self, stream: Stream<'_>) -> String {
        match stream {
            Stream::Queue(queue) => self.queue(queue),
            Stream::Delayed => self.delayed("*"),
            Stream::Dead => self.dead("*"),
            Stream::Registry => format!("{}.registry", self.prefix),
        }
    }

    pub(crate) fn queue(&self, queue: &str) -> String {
        [&self.prefix, ".queue.", queue].concat()
    }

    pub(crate) fn delayed(&self, queue: &str) -> String {
        [&self.prefix, ".delayed.", queue].concat()
    }

    pub(crate) fn dead(&self, queue: &str) -> String {
        [&self.prefix, ".dead.", queue].concat()
    }

    pub(crate) fn inbox(&self, inbox: &str) -> String {
        [&self.prefix, ".inbox.", inbox].concat()
    }

    /// Where a pause or a resumption is announced.
    pub(crate) fn pauses(&self) -> String {
        format!("{}.pauses", self.prefix)
    }
}

/// Refuses a name that would be more than one plain token of a subject.
pub(crate) fn check(name: &str) -> Result<(), BrokerError> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    if (1..=128).contains(&name.len()) && name.bytes().all(is_plain) {
        return Ok(());
    }
    Err(BrokerError::refused(format_args!("{name:?} cannot be the name of a queue on NATS")))
}
