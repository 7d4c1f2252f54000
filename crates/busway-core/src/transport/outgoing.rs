use std::time::{Duration, SystemTime};

use super::QueueName;
use crate::envelope::{Envelope, header};

/// An envelope on its way to the broker.
#[derive(Clone, Debug)]
pub struct Outgoing {
    /// Where it goes.
    pub destination: Destination,
    /// When it may first be delivered.
    pub due: Due,
    /// The message. It has a type and an id, and no header holds a NUL.
    pub envelope: Envelope,
}

impl Outgoing {
    /// Whether a worker must store this before it can remove a message that it holds: a handler
    /// sent it, or it is a retry or a dead letter. A broker that is full drains only if it still
    /// takes these.
    pub fn continues_work(&self) -> bool {
        [header::CAUSATION_ID, header::ATTEMPTS, header::CRASHES, header::DOOMED]
            .iter()
            .any(|name| self.envelope.headers.get(name).is_some())
    }

    /// A waiting list holds envelopes alone, so a command carries its endpoint in a header.
    pub(crate) fn into_waiting(mut self) -> Envelope {
        if let Destination::Queue(endpoint) = &self.destination {
            self.envelope.headers.push(header::DESTINATION, endpoint);
        }
        self.envelope
    }

    pub(crate) fn from_waiting(mut envelope: Envelope) -> Self {
        let destination = match envelope.headers.get(header::DESTINATION) {
            Some(endpoint) => Destination::Queue(endpoint.into()),
            None => Destination::Subscribers,
        };
        envelope.headers.remove(header::DESTINATION);
        Self { destination, due: Due::Now, envelope }
    }
}

/// Where an envelope goes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Destination {
    /// Into one queue.
    Queue(QueueName),
    /// Into each queue that subscribes to exactly the envelope's type, with no wildcards.
    Subscribers,
}

/// When a message may first be delivered. A transport rounds up, never down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Due {
    /// At once.
    #[default]
    Now,
    /// This long after the broker takes it, by the broker's clock.
    After(Duration),
    /// At this time, which may have passed but is not before 1970.
    At(SystemTime),
}

impl Due {
    /// How long is left to wait, for one whose clock reads `now`.
    pub fn delay(self, now: SystemTime) -> Duration {
        match self {
            Self::Now => Duration::ZERO,
            Self::After(delay) => delay,
            Self::At(time) => time.duration_since(now).unwrap_or_default(),
        }
    }
}

/// What the broker did with an envelope that it accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accepted {
    /// It is stored in every queue that it was meant for.
    Stored,
    /// It is an event to which no queue subscribes.
    NoSubscriber,
}
