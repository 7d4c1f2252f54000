use std::time::{Duration, SystemTime, UNIX_EPOCH};

use busway_core::transport::{BrokerError, Destination, Outgoing};
use lapin::types::{AMQPValue, ShortString};

use crate::delay::{self, Delays};
use crate::error::short;
use crate::message::Draft;
use crate::names;

/// A message with its route.
pub(crate) struct Publication {
    pub(super) exchange: &'static str,
    pub(super) routing_key: ShortString,
    pub(super) draft: Draft,
}

impl Publication {
    pub(crate) fn new(exchange: &'static str, routing_key: ShortString, draft: Draft) -> Self {
        Self { exchange, routing_key, draft }
    }

    /// Routes an outgoing message. If it is a delayed event, it gets the header `event_header`.
    pub(crate) fn outgoing(
        outgoing: &Outgoing,
        delays: Delays,
        now: SystemTime,
        event_header: &'static str,
    ) -> Result<Self, BrokerError> {
        let delay = outgoing.due.delay(now);
        if delay > delays.longest() {
            return Err(BrokerError::refused(format_args!(
                "a delay of {delay:?} is longer than the {:?} that RabbitMQ keeps to with \
                 {delays:?} delays",
                delays.longest(),
            )));
        }
        let mut draft = Draft::new(&outgoing.envelope)?;
        let publication = match &outgoing.destination {
            Destination::Queue(queue) | Destination::Inbox(queue) => Self::to_queue(queue, draft)?,
            Destination::Subscribers => {
                let event = outgoing.envelope.message_type().unwrap_or_default();
                if !delay.is_zero() {
                    draft.steer(event_header, true.into());
                }
                Self { exchange: names::EVENTS, routing_key: short("event type", event)?, draft }
            }
        };
        Ok(publication.after(delay, delays))
    }

    pub(crate) fn to_queue(queue: &str, draft: Draft) -> Result<Self, BrokerError> {
        let routing_key = short("queue name", queue)?;
        Ok(Self { exchange: names::DEFAULT_EXCHANGE, routing_key, draft })
    }

    pub(crate) fn after(mut self, delay: Duration, delays: Delays) -> Self {
        if delay.is_zero() {
            return self;
        }
        if delays == Delays::Cascade {
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
            let due = (now + delay.min(delays.longest())).as_nanos().div_ceil(1_000_000);
            self.draft.steer(delay::DUE_HEADER, AMQPValue::LongLongInt(due as i64));
        }
        self.exchange = delays.spell(delay, |name, value| self.draft.steer(name, value));
        self
    }
}
