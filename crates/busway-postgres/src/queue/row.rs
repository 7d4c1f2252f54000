//! From a row to a delivery, and from a receipt back to its row.

use std::borrow::Cow;
use std::fmt;

use busway_core::Bytes;
use busway_core::envelope::{Envelope, Headers, MAX_BODY_BYTES};
use busway_core::transport::{Delivery, Receipt};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use sqlx::postgres::{PgBindIterExt, PgRow};
use sqlx::{Postgres, Row, SqlStr, Type, ValueRef};

use super::spelling;
use crate::database::{Jsonb, Query, Timestamp};

/// Reads a row that starts with `msg_id, enqueued_at, read_ct, message, headers`.
pub(super) fn delivery(row: &PgRow) -> sqlx::Result<Delivery> {
    let id: i64 = row.try_get_unchecked(0)?;
    let Timestamp(enqueued_at) = row.try_get_unchecked(1)?;
    let reads: i32 = row.try_get_unchecked(2)?;
    let entry = u128::from(id as u64) << 64 | u128::from(enqueued_at as u64);
    let redeliveries = reads.saturating_sub(1).max(0) as u32;
    Ok(Delivery::new(envelope(row, 3)?, Receipt::new(entry, reads as u64), redeliveries))
}

pub(crate) fn msg_id(receipt: &Receipt) -> i64 {
    (receipt.entry >> 64) as i64
}

pub(crate) fn enqueued_at(receipt: &Receipt) -> Timestamp {
    Timestamp(receipt.entry as i64)
}

/// Binds the ids, enqueue times and read counts of `receipts` as `$1`, `$2` and `$3`.
pub(super) fn query_on<'a>(
    sql: &SqlStr,
    receipts: impl Iterator<Item = &'a Receipt> + Clone,
) -> Query {
    sqlx::query(sql.clone())
        .bind(receipts.clone().map(msg_id).bind_iter())
        .bind(receipts.clone().map(enqueued_at).bind_iter())
        .bind(receipts.map(|receipt| receipt.turn as i32).bind_iter())
}

/// Reads the body in `column`, and the object of headers in the next.
pub fn envelope(row: &PgRow, column: usize) -> sqlx::Result<Envelope> {
    let json = if *row.try_get_raw(column + 1)?.type_info() == <str as Type<Postgres>>::type_info()
    {
        row.try_get_unchecked(column + 1)?
    } else {
        row.try_get_unchecked::<Jsonb<'_>, _>(column + 1)?.0
    };
    let (headers, spelling) = serde_json::Deserializer::from_slice(json)
        .deserialize_map(HeadersVisitor(Headers::with_capacity(json.len())))
        .map_err(|cause| sqlx::Error::Decode(cause.into()))?;

    let value = row.try_get_raw(column)?;
    let is_jsonb = *value.type_info() != <[u8] as Type<Postgres>>::type_info();
    let stored = match (value.is_null(), is_jsonb) {
        (true, _) => &[],
        (false, true) => row.try_get_unchecked::<Jsonb<'_>, _>(column)?.0,
        (false, false) => row.try_get_unchecked(column)?,
    };
    let body = match spelling.and_then(|spelling| spelling::restore(stored, &spelling)) {
        Some(sent) => sent.into(),
        // The spaces that `jsonb` prints can take a body past the limit.
        None if is_jsonb && stored.len() > MAX_BODY_BYTES => {
            spelling::without_spaces(stored).into()
        }
        None => Bytes::copy_from_slice(stored),
    };
    Ok(Envelope { headers, body })
}

/// A string, which is copied only if it holds an escape.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Gives a value that is not a string as its JSON, and leaves out a null. The body's
/// [spelling] is kept apart from the headers.
struct HeadersVisitor(Headers);

impl<'de> Visitor<'de> for HeadersVisitor {
    type Value = (Headers, Option<Cow<'de, str>>);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of headers")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut spelling = None;
        while let Some((Text(name), value)) = map.next_entry::<Text<'de>, &'de RawValue>()? {
            match value.get() {
                // A long spelling is stored in the header's name, with a null value.
                "null" => {
                    let long = name.strip_prefix(spelling::HEADER);
                    spelling = long.map(|long| long.to_owned().into()).or(spelling);
                }
                json if json.starts_with('"') => {
                    let Text(text) = serde_json::from_str(json).unwrap_or(Text(json.into()));
                    if name == spelling::HEADER {
                        spelling = Some(text);
                    } else {
                        self.0.push(&name, &text);
                    }
                }
                json => self.0.push(&name, json),
            }
        }
        Ok((self.0, spelling))
    }
}
