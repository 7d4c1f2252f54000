use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem;

use busway_core::Bytes;
use busway_core::envelope::{Envelope, Headers, header};
use busway_core::transport::BrokerError;
use lapin::BasicProperties;
use lapin::types::{AMQPValue, ShortString, is_sendable_short_string};

use super::time::{self, TimeText};
use super::{Message, reserved};
use crate::error::short;

const PERSISTENT: u8 = 2;

/// The most that a frame's own fields and the properties beside the headers can take.
const BYTES_BESIDE_HEADERS: usize = 2700;

/// How many headers a copy lost because they did not fit in a frame.
const HEADERS_DROPPED: &str = "busway-headers-dropped";

type Setter = fn(BasicProperties, ShortString) -> BasicProperties;

/// A message on its way to the broker.
pub(crate) struct Draft {
    properties: BasicProperties,
    headers: BTreeMap<ShortString, AMQPValue>,
    body: Bytes,
    is_copy: bool,
}

impl Draft {
    pub(crate) fn new(envelope: &Envelope) -> Result<Self, BrokerError> {
        let properties = persistent().with_content_type("application/json".into());
        let body = envelope.body.clone();
        let mut draft = Self { properties, headers: BTreeMap::new(), body, is_copy: false };
        for (name, value) in envelope.headers.iter().filter(|(name, _)| *name != header::TIME) {
            draft.set(name, value)?;
        }
        if let Some(time) = envelope.headers.get(header::TIME) {
            let exact = time::exact_seconds(&draft.properties, time);
            if exact.is_none() {
                draft.set(header::TIME, time)?;
            }
            if let Some(seconds) = exact.or_else(|| time::seconds(time)) {
                draft.properties = draft.properties.with_timestamp(seconds);
            }
        }
        Ok(draft)
    }

    /// Refuses what [`new`](Self::new) would, without building anything.
    pub(crate) fn check(envelope: &Envelope) -> Result<(), BrokerError> {
        let mut names = envelope.headers.iter().map(|(name, _)| reserved::escape(name));
        let unsendable = names.find(|name| !is_sendable_short_string(name));
        unsendable.map_or(Ok(()), |name| short("header name", &name).map(drop))
    }

    /// A copy that is safe to publish, with all that its sender wrote.
    pub(crate) fn copy(message: &Message) -> Self {
        let original = &message.properties;
        let mut properties = persistent();
        let texts: [(_, Setter); _] = [
            (original.content_type(), BasicProperties::with_content_type),
            (original.content_encoding(), BasicProperties::with_content_encoding),
            (original.correlation_id(), BasicProperties::with_correlation_id),
            (original.reply_to(), BasicProperties::with_reply_to),
            (original.message_id(), BasicProperties::with_message_id),
            (original.kind(), BasicProperties::with_type),
            (original.app_id(), BasicProperties::with_app_id),
            (original.cluster_id(), BasicProperties::with_cluster_id),
        ];
        for (value, set) in texts {
            properties = value.iter().cloned().fold(properties, set);
        }
        properties =
            original.priority().iter().copied().fold(properties, BasicProperties::with_priority);
        properties =
            original.timestamp().iter().copied().fold(properties, BasicProperties::with_timestamp);

        let mut headers = BTreeMap::new();
        for (name, value) in message.headers() {
            if reserved::routes(name.as_str()) {
                headers.insert(reserved::escape(name.as_str()).as_ref().into(), value.clone());
            } else if !reserved::is_per_trip(name.as_str()) {
                headers.insert(name.clone(), value.clone());
            }
        }
        // Kept as headers: `expiration` would cut a delay short, and `user_id` close the channel.
        for (name, value) in
            [("busway-expiration", original.expiration()), ("busway-user-id", original.user_id())]
        {
            headers.extend(value.as_ref().map(|value| (name.into(), string(value.as_str()))));
        }
        Self { properties, headers, body: message.body.clone(), is_copy: true }
    }

    /// A copy that stands for the message itself, and so keeps its count of redeliveries.
    pub(crate) fn handed_back(message: &Message) -> Self {
        let mut copy = Self::copy(message);
        if let count @ 1.. = message.redeliveries() {
            copy.steer(reserved::EARLIER_REDELIVERIES, AMQPValue::LongLongInt(count.into()));
        }
        copy
    }

    pub(crate) fn stamp(mut self, headers: &Headers) -> Result<Self, BrokerError> {
        // The time's milliseconds come from the id, so save the time before the id is replaced.
        if headers.get(header::ID).is_some()
            && let Some(time) = TimeText::of(&self.properties)
        {
            self.headers.entry(header::TIME.into()).or_insert_with(|| string(time.as_str()));
        }
        headers.iter().try_for_each(|(name, value)| self.set(name, value))?;
        Ok(self)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), BrokerError> {
        match property(name).filter(|_| is_sendable_short_string(value)) {
            Some(set) => self.properties = set(mem::take(&mut self.properties), value.into()),
            None => {
                let name = short("header name", &reserved::escape(name))?;
                self.headers.insert(name, string(value));
            }
        }
        Ok(())
    }

    pub(crate) fn without(mut self, names: &[&str]) -> Self {
        self.headers.retain(|name, _| !names.contains(&name.as_str()));
        self
    }

    /// Sets a header that is meant for the broker or this transport.
    pub(crate) fn steer(&mut self, name: &'static str, value: AMQPValue) {
        self.headers.insert(name.into(), value);
    }

    /// Builds the message. Its properties must fit in one frame, or the connection is lost.
    pub(crate) fn finish(
        mut self,
        frame_bytes: usize,
    ) -> Result<(BasicProperties, Bytes), BrokerError> {
        let room = frame_bytes.saturating_sub(BYTES_BESIDE_HEADERS);
        let size: usize = self.headers.iter().map(entry_bytes).sum();
        if size > room && !self.is_copy {
            return Err(BrokerError::refused(format_args!(
                "the headers take {size} bytes, and RabbitMQ's frame_max leaves room for {room}: \
                 send fewer, or raise it"
            )));
        }
        if size > room {
            self.shed(size - room);
        }
        if !self.headers.is_empty() {
            self.properties = self.properties.with_headers(self.headers.into());
        }
        Ok((self.properties, self.body))
    }

    /// Drops the largest headers, since a message whose copy is refused could never be settled.
    fn shed(&mut self, mut excess: usize) {
        let mut candidates: Vec<_> = (self.headers.iter())
            .filter(|(name, _)| !reserved::delays(name.as_str()))
            .map(|entry @ (name, _)| (name.clone(), entry_bytes(entry)))
            .collect();
        candidates.sort_by_key(|(name, size)| {
            (name.as_str().starts_with(header::PREFIX), Reverse(*size))
        });
        let mut dropped = 0;
        for (name, size) in candidates {
            self.headers.remove(&name);
            dropped += 1;
            excess = excess.saturating_sub(size);
            if excess == 0 {
                break;
            }
        }
        self.steer(HEADERS_DROPPED, AMQPValue::LongLongInt(dropped));
        tracing::warn!(dropped, "a message's copy lost headers that do not fit in an AMQP frame");
    }
}

fn persistent() -> BasicProperties {
    BasicProperties::default().with_delivery_mode(PERSISTENT)
}

fn property(header: &str) -> Option<Setter> {
    match header {
        header::TYPE => Some(BasicProperties::with_type),
        header::ID => Some(BasicProperties::with_message_id),
        header::CORRELATION_ID => Some(BasicProperties::with_correlation_id),
        header::SOURCE => Some(BasicProperties::with_app_id),
        _ => None,
    }
}

fn string(text: &str) -> AMQPValue {
    AMQPValue::LongString(text.into())
}

fn entry_bytes((name, value): (&ShortString, &AMQPValue)) -> usize {
    1 + name.len() + value_bytes(value)
}

/// A value's encoded size. It is exact except for numbers, which count as the widest kind.
fn value_bytes(value: &AMQPValue) -> usize {
    5 + match value {
        AMQPValue::LongString(text) => text.len(),
        AMQPValue::ByteArray(bytes) => bytes.len(),
        AMQPValue::FieldArray(items) => items.into_iter().map(value_bytes).sum(),
        AMQPValue::FieldTable(table) => table.into_iter().map(entry_bytes).sum(),
        _ => 4,
    }
}
