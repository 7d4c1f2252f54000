//! Envelopes as AMQP messages, and back.

mod draft;
mod reserved;
#[cfg(test)]
mod tests;
mod time;

use std::borrow::Cow;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use busway_core::Bytes;
use busway_core::envelope::{Envelope, Headers, header};
use busway_core::transport::{Delivery, Receipt};
use lapin::BasicProperties;
use lapin::types::{AMQPValue, ShortString};

use crate::delay;
use time::TimeText;

pub(crate) use draft::Draft;

/// A message as the broker delivered it, with whatever an envelope has no place for.
pub(crate) struct Message {
    properties: BasicProperties,
    body: Bytes,
    redelivered: bool,
}

impl From<lapin::message::Delivery> for Message {
    fn from(delivery: lapin::message::Delivery) -> Self {
        let lapin::message::Delivery { properties, data, redelivered, .. } = delivery;
        Self { properties, body: data.into(), redelivered }
    }
}

impl Message {
    pub(crate) fn delivery(&self, receipt: Receipt) -> Delivery {
        Delivery::new(self.envelope(), receipt, self.redeliveries())
    }

    pub(crate) fn body(&self) -> &[u8] {
        &self.body
    }

    /// How often this very entry went back into its queue.
    pub(crate) fn times_returned(&self) -> u32 {
        if !self.redelivered {
            return 0;
        }
        // RabbitMQ 4.3 counts a consumer timeout only in the second of these.
        self.count(reserved::DELIVERY_COUNT).max(self.count(reserved::ACQUIRED_COUNT)).max(1)
    }

    /// How long a delayed message should still have waited.
    pub(crate) fn time_left(&self) -> Duration {
        let Some(&AMQPValue::LongLongInt(due)) = self.header(delay::DUE_HEADER) else {
            return Duration::ZERO;
        };
        // Our clock may be behind, so also use the time at which the broker ended the last delay.
        let brokers = match self.latest_death("time") {
            Some(AMQPValue::Timestamp(seconds)) => Duration::from_secs(*seconds),
            _ => Duration::ZERO,
        };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().max(brokers);
        let left = Duration::from_millis(due.try_into().unwrap_or(0)).saturating_sub(now);
        if left.is_zero() {
            return left;
        }
        // If more than the whole delay is left, the sender's clock is ahead, so treat it as due.
        let levels = delay::LEVELS.iter().filter(|level| self.header(&level.header).is_some());
        let whole = Duration::from_millis(levels.map(|level| level.millis).sum());
        if left > whole { Duration::ZERO } else { left }
    }

    pub(crate) fn swap_body(&mut self, body: Bytes) -> Bytes {
        std::mem::replace(&mut self.body, body)
    }

    /// Why RabbitMQ itself last moved the message out of a queue.
    pub(crate) fn death_reason(&self) -> Option<Cow<'_, str>> {
        text(self.latest_death("reason")?)
    }

    fn latest_death(&self, field: &str) -> Option<&AMQPValue> {
        let latest = self.header(reserved::DEATHS)?.as_array()?.as_slice().first()?;
        latest.as_field_table()?.inner().get(field)
    }

    fn redeliveries(&self) -> u32 {
        self.times_returned().saturating_add(self.count(reserved::EARLIER_REDELIVERIES))
    }

    pub(crate) fn envelope(&self) -> Envelope {
        let properties = &self.properties;
        let mut headers = Headers::with_capacity(160);
        let native = [
            (header::TYPE, properties.kind()),
            (header::ID, properties.message_id()),
            (header::CORRELATION_ID, properties.correlation_id()),
            (header::SOURCE, properties.app_id()),
        ];
        let native = native.iter().filter_map(|(name, value)| Some((*name, value.as_ref()?)));
        for (name, value) in native.clone() {
            headers.push(name, value.as_str());
        }
        for (name, value) in self.headers() {
            if let Some(name) = reserved::unescape(name.as_str())
                && native.clone().all(|(taken, _)| taken != name)
                && let Some(value) = text(value)
            {
                headers.push(name, &value);
            }
        }
        if headers.get(header::TIME).is_none()
            && let Some(time) = TimeText::of(properties)
        {
            headers.push(header::TIME, time.as_str());
        }
        Envelope { headers, body: self.body.clone() }
    }

    fn headers(&self) -> impl Iterator<Item = (&ShortString, &AMQPValue)> {
        self.properties.headers().iter().flatten()
    }

    fn header(&self, name: &str) -> Option<&AMQPValue> {
        self.properties.headers().as_ref()?.inner().get(name)
    }

    fn count(&self, name: &str) -> u32 {
        self.header(name).and_then(|value| text(value)?.parse().ok()).unwrap_or(0)
    }
}

/// What a handler sees of a header: strings, whole numbers and booleans.
fn text(value: &AMQPValue) -> Option<Cow<'_, str>> {
    let number: i64 = match value {
        AMQPValue::LongString(text) => return str::from_utf8(text.as_bytes()).ok().map(Into::into),
        AMQPValue::Boolean(flag) => return Some(flag.to_string().into()),
        AMQPValue::ShortShortInt(number) => (*number).into(),
        AMQPValue::ShortShortUInt(number) => (*number).into(),
        AMQPValue::ShortInt(number) => (*number).into(),
        AMQPValue::ShortUInt(number) => (*number).into(),
        AMQPValue::LongInt(number) => (*number).into(),
        AMQPValue::LongUInt(number) => (*number).into(),
        AMQPValue::LongLongInt(number) => *number,
        _ => return None,
    };
    Some(number.to_string().into())
}
