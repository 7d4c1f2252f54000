use async_nats::{Message, Subject};
use busway_core::envelope::{Envelope, header};

use crate::wire;

/// A message that a consumer has delivered.
pub(crate) struct Pulled {
    pub(crate) message: Message,
    pub(crate) ack: Subject,
    deliveries: u64,
    pub(crate) sequence: u64,
    /// Counts the deliveries of its consumer.
    pub(crate) position: u64,
    /// When it was stored, in nanoseconds since 1970 by the server's clock.
    pub(crate) stored: u64,
}

impl Pulled {
    /// The subject is `$JS.ACK.stream.consumer` and five numbers. Newer servers may put a domain
    /// and an account before the stream.
    pub(crate) fn new(message: Message, ack: Subject) -> Self {
        let names = if ack.bytes().filter(|byte| *byte == b'.').count() > 8 { 6 } else { 4 };
        let mut numbers = ack.split('.').skip(names).map(|token| token.parse().unwrap_or(0));
        let [deliveries, sequence, position, stored] =
            [(); 4].map(|()| numbers.next().unwrap_or(0));
        Self { message, ack, deliveries, sequence, position, stored }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        Some(self.message.headers.as_ref()?.get(name)?.as_str())
    }

    /// The count that a release carried over.
    pub(crate) fn earlier_redeliveries(&self) -> u32 {
        self.header(wire::REDELIVERIES).and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    pub(crate) fn redeliveries(&self) -> u32 {
        let counted = u32::try_from(self.deliveries.saturating_sub(1)).unwrap_or(u32::MAX);
        counted.saturating_add(self.earlier_redeliveries())
    }

    pub(crate) fn envelope(&self) -> Envelope {
        let mut headers = wire::decode(self.message.headers.as_ref());
        if headers.get(header::ID).is_none() {
            match self.header("Nats-Msg-Id") {
                Some(id) => headers.push(header::ID, id),
                None => headers.set(header::ID, format_args!("{}-{}", self.stored, self.sequence)),
            }
        }
        Envelope { headers, body: self.message.payload.clone() }
    }
}
