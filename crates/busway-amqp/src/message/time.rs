//! Encodes the `time` header without a header table, which slows both clients and the broker.
//!
//! AMQP's timestamp has the seconds, and a UUIDv7 made in that second has the milliseconds.

use jiff::Timestamp;
use jiff::fmt::StdIoWrite;
use jiff::fmt::temporal::DateTimePrinter;
use lapin::BasicProperties;
use uuid::Uuid;

/// A time in RFC 3339, to the millisecond.
pub(super) struct TimeText([u8; 24]);

impl TimeText {
    /// The time that a message's timestamp and id give together.
    pub(super) fn of(properties: &BasicProperties) -> Option<Self> {
        let seconds = (*properties.timestamp())?;
        let exact = id_millis(properties).filter(|millis| millis / 1000 == seconds);
        Self::at(exact.or(seconds.checked_mul(1000))?)
    }

    fn at(millis: u64) -> Option<Self> {
        const PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(3));
        let time = Timestamp::from_millisecond(millis.try_into().ok()?).ok()?;
        let mut text = [0; 24];
        PRINTER.print_timestamp(&time, StdIoWrite(&mut text[..])).ok()?;
        Some(Self(text))
    }

    pub(super) fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

/// The timestamp with which `properties` would give back exactly `time`, if there is one.
pub(super) fn exact_seconds(properties: &BasicProperties, time: &str) -> Option<u64> {
    let millis = id_millis(properties)?;
    (TimeText::at(millis)?.0 == time.as_bytes()).then_some(millis / 1000)
}

pub(super) fn seconds(time: &str) -> Option<u64> {
    time.parse::<Timestamp>().ok()?.as_second().try_into().ok()
}

fn id_millis(properties: &BasicProperties) -> Option<u64> {
    let id = Uuid::try_parse(properties.message_id().as_ref()?.as_str()).ok()?;
    (id.get_version_num() == 7).then_some(id.as_u64_pair().0 >> 16)
}
