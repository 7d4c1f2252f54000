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

use crate::database::{Jsonb, Query, Timestamp};

/// Reads a row that starts with `msg_id, enqueued_at, read_ct, message, headers`.
pub(super) fn delivery(row: &PgRow) -> sqlx::Result<Delivery> {
    let id: i64 = row.try_get_unchecked(0)?;
    let Timestamp(enqueued_at) = row.try_get_unchecked(1)?;
    let reads: i32 = row.try_get_unchecked(2)?;
    let entry = u128::from(id as u64) << 64 | u128::from(enqueued_at as u64);
    Ok(Delivery {
        envelope: envelope(row, 3)?,
        receipt: Receipt { entry, turn: reads as u64 },
        redeliveries: reads.saturating_sub(1).max(0) as u32,
    })
}

pub(super) fn msg_id(receipt: &Receipt) -> i64 {
    (receipt.entry >> 64) as i64
}

/// Binds the ids, enqueue times and read counts of `receipts` as `$1`, `$2` and `$3`.
pub(super) fn query_on(sql: &SqlStr, receipts: impl Iterator<Item = Receipt> + Clone) -> Query {
    sqlx::query(sql.clone())
        .bind(receipts.clone().map(|receipt| msg_id(&receipt)).bind_iter())
        .bind(receipts.clone().map(|receipt| Timestamp(receipt.entry as i64)).bind_iter())
        .bind(receipts.map(|receipt| receipt.turn as i32).bind_iter())
}

/// Reads the body in `column`, and the object of headers in the next.
pub fn envelope(row: &PgRow, column: usize) -> sqlx::Result<Envelope> {
    let value = row.try_get_raw(column)?;
    let body = if value.is_null() {
        Bytes::new()
    } else if *value.type_info() == <[u8] as Type<Postgres>>::type_info() {
        Bytes::copy_from_slice(row.try_get_unchecked(column)?)
    } else {
        match row.try_get_unchecked(column)? {
            Jsonb(json) if json.len() > MAX_BODY_BYTES => without_spaces(json).into(),
            Jsonb(json) => Bytes::copy_from_slice(json),
        }
    };
    let json = if *row.try_get_raw(column + 1)?.type_info() == <str as Type<Postgres>>::type_info()
    {
        row.try_get_unchecked(column + 1)?
    } else {
        row.try_get_unchecked::<Jsonb<'_>, _>(column + 1)?.0
    };
    let headers = serde_json::Deserializer::from_slice(json)
        .deserialize_map(HeadersVisitor(Headers::with_capacity(json.len())))
        .map_err(|cause| sqlx::Error::Decode(cause.into()))?;
    Ok(Envelope { headers, body })
}

/// `jsonb` prints a space after each comma and colon, which can take a body past the limit.
fn without_spaces(json: &[u8]) -> Vec<u8> {
    let (mut in_string, mut escaped) = (false, false);
    let keep = |&byte: &u8| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        in_string || byte != b' '
    };
    json.iter().copied().filter(keep).collect()
}

/// A string, which is copied only if it holds an escape.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Gives a value that is not a string as its JSON, and leaves out a null.
struct HeadersVisitor(Headers);

impl<'de> Visitor<'de> for HeadersVisitor {
    type Value = Headers;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of headers")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Headers, M::Error> {
        while let Some((Text(name), value)) = map.next_entry::<Text<'_>, &RawValue>()? {
            match value.get() {
                "null" => {}
                json if json.starts_with('"') => {
                    let Text(text) = serde_json::from_str(json).unwrap_or(Text(json.into()));
                    self.0.push(&name, &text);
                }
                json => self.0.push(&name, json),
            }
        }
        Ok(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spaces_stay_only_inside_strings() {
        let spaced = br#"{"a b": ["\" ", "\\", 1], "c": " "}"#;
        assert_eq!(without_spaces(spaced), br#"{"a b":["\" ","\\",1],"c":" "}"#);
    }
}
