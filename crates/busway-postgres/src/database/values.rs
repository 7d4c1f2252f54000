//! Arguments that are written straight into a statement's buffer.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use busway_core::envelope::Headers;
use busway_core::transport::Due;
use serde::Serializer;
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::types::{Oid, PgInterval};
use sqlx::postgres::{PgArgumentBuffer, PgHasArrayType, PgTypeInfo, PgValueRef};
use sqlx::{Decode, Encode, Postgres, Type};

const MICROS_FROM_1970_TO_2000: i64 = 946_684_800_000_000;
/// Stands for any longer time, which PostgreSQL's arithmetic could overflow on.
const TEN_THOUSAND_YEARS: Duration = Duration::from_secs(10_000 * 365 * 24 * 60 * 60);
const JSONB_VERSION: u8 = 1;

/// A larger batch is split, which bounds what the server holds for one statement.
pub const STATEMENT_BYTES: usize = 16 << 20;

/// Splits a batch into the parts that fit one statement each.
pub fn statements<T>(mut batch: &[T], size: fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fitting = batch.iter().take_while(|item| {
            bytes += size(item);
            bytes <= STATEMENT_BYTES
        });
        batch.split_off(..fitting.count().max(1))
    })
}

/// Splits `due` into a time and a delay. The message is due once both have passed.
///
/// Each `place` further back in a batch adds a microsecond, so that due times keep its order.
pub fn due_at(due: Due, place: usize) -> (Timestamp, PgInterval) {
    let (time, delay) = match due {
        Due::Now => (Timestamp::MIN, Duration::ZERO),
        Due::After(delay) => (Timestamp::MIN, delay),
        Due::At(time) => {
            let since_1970 = time.duration_since(UNIX_EPOCH).unwrap_or_default();
            (Timestamp::from_unix(since_1970), Duration::ZERO)
        }
    };
    (time, interval(delay.saturating_add(Duration::from_micros(place as u64))))
}

/// A count as a `LIMIT`.
pub(crate) fn limit(count: usize) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

/// A duration as an `interval`, rounded up.
pub(crate) fn interval(duration: Duration) -> PgInterval {
    PgInterval { months: 0, days: 0, microseconds: micros(duration) }
}

fn micros(duration: Duration) -> i64 {
    duration.min(TEN_THOUSAND_YEARS).as_nanos().div_ceil(1000) as i64
}

/// A `timestamptz` as the server holds it, so that every value fits, the infinities too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub(crate) i64);

impl Timestamp {
    pub(crate) const MIN: Self = Self(i64::MIN);
    pub(crate) const MAX: Self = Self(i64::MAX);

    pub(crate) fn from_unix_seconds(seconds: u64) -> Self {
        Self::from_unix(Duration::from_secs(seconds))
    }

    fn from_unix(since_1970: Duration) -> Self {
        Self(micros(since_1970) - MICROS_FROM_1970_TO_2000)
    }

    /// How long after `earlier` this is, or zero.
    pub fn since(self, earlier: Self) -> Duration {
        let micros = self.0.saturating_sub(earlier.0).max(0);
        Duration::from_micros(micros as u64).min(TEN_THOUSAND_YEARS)
    }

    pub(crate) fn system_time(self) -> SystemTime {
        UNIX_EPOCH + self.since(Self::from_unix_seconds(0))
    }
}

impl Encode<'_, Postgres> for Timestamp {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        Encode::<Postgres>::encode(self.0, buffer)
    }
}

impl Decode<'_, Postgres> for Timestamp {
    fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
        Decode::<Postgres>::decode(value).map(Self)
    }
}

/// The text of a `jsonb`.
#[derive(Clone, Copy)]
#[expect(missing_debug_implementations, reason = "bodies stay out of logs")]
pub struct Jsonb<'a>(pub &'a [u8]);

impl Encode<'_, Postgres> for Jsonb<'_> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        buffer.push(JSONB_VERSION);
        buffer.extend_from_slice(self.0);
        Ok(IsNull::No)
    }
}

impl<'r> Decode<'r, Postgres> for Jsonb<'r> {
    fn decode(value: PgValueRef<'r>) -> Result<Self, BoxDynError> {
        let text = value.as_bytes()?.strip_prefix(&[JSONB_VERSION]);
        Ok(Self(text.ok_or("unknown version of jsonb")?))
    }
}

/// Headers as a `jsonb` object of strings.
#[derive(Clone, Copy, Debug)]
pub struct JsonHeaders<'a>(pub &'a Headers);

impl Encode<'_, Postgres> for JsonHeaders<'_> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        buffer.push(JSONB_VERSION);
        TextHeaders(self.0).encode_by_ref(buffer)
    }
}

/// Headers as the `text` of a JSON object, which unlike `jsonb` can spell a NUL.
#[derive(Clone, Copy, Debug)]
pub struct TextHeaders<'a>(pub &'a Headers);

impl Encode<'_, Postgres> for TextHeaders<'_> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        serde_json::Serializer::new(&mut **buffer).collect_map(self.0.iter())?;
        Ok(IsNull::No)
    }
}

macro_rules! built_in_type {
    ($rust:ty, oid: $oid:literal, array: $array:literal) => {
        impl Type<Postgres> for $rust {
            fn type_info() -> PgTypeInfo {
                PgTypeInfo::with_oid(Oid($oid))
            }
        }

        impl PgHasArrayType for $rust {
            fn array_type_info() -> PgTypeInfo {
                PgTypeInfo::with_oid(Oid($array))
            }
        }
    };
}

built_in_type!(Timestamp, oid: 1184, array: 1185);
built_in_type!(Jsonb<'_>, oid: 3802, array: 3807);
built_in_type!(JsonHeaders<'_>, oid: 3802, array: 3807);
built_in_type!(TextHeaders<'_>, oid: 25, array: 1009);
