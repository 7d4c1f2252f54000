use super::QueueName;
use crate::backend::Due;
use crate::envelope::{Envelope, Priority, header};

/// An envelope on its way to the broker.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outgoing {
    /// Where it goes.
    pub destination: Destination,
    /// When it may first be delivered.
    pub due: Due,
    /// The message. It has a type and, unless it is a reply, an id. No header holds a NUL.
    pub envelope: Envelope,
    relayed: bool,
}

impl Outgoing {
    /// An envelope for `destination`, which may not be delivered before `due`.
    pub fn new(destination: Destination, due: Due, envelope: Envelope) -> Self {
        Self { destination, due, envelope, relayed: false }
    }

    /// The same, for another destination.
    pub fn to(self, destination: Destination) -> Self {
        Self { destination, ..self }
    }

    /// The same, due at another time.
    pub fn with_due(self, due: Due) -> Self {
        Self { due, ..self }
    }

    /// Whether it comes from the store. A server that is both broker and store may be full of such
    /// messages, and drains only if it still takes them.
    pub fn is_relayed(&self) -> bool {
        self.relayed
    }

    /// Whether it goes to an [inbox](Destination::Inbox).
    pub fn is_reply(&self) -> bool {
        matches!(self.destination, Destination::Inbox(_))
    }

    /// Sends a command that has a priority to its endpoint's queue for that priority.
    pub(crate) fn by_priority(mut self) -> Self {
        if let (Destination::Queue(queue), priority @ (Priority::High | Priority::Low)) =
            (&mut self.destination, self.envelope.priority())
        {
            *queue = priority.queue_of(queue).as_str().into();
        }
        self
    }

    /// A waiting list stores only envelopes, so a command carries its endpoint in a header.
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
        Self { destination, due: Due::Now, envelope, relayed: true }
    }
}

/// Where an envelope goes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Destination {
    /// Into one queue.
    Queue(QueueName),
    /// Into each queue that subscribes to exactly the envelope's type, with no wildcards.
    Subscribers,
    /// Into the queue that a receiver with [`Access::Inbox`](crate::transport::Access::Inbox)
    /// opened under this name. A reply is always due now, and need not be durable. One whose inbox
    /// is gone is dropped, and is no error. A batch holds either replies alone, or none.
    Inbox(QueueName),
}

impl Destination {
    /// The queue's name, or `None` for an event's subscribers.
    pub fn queue(&self) -> Option<&str> {
        match self {
            Self::Queue(name) | Self::Inbox(name) => Some(name),
            Self::Subscribers => None,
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
