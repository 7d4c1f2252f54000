//! Reads rows as deliveries. A foreign sender may have written anything into them.

use std::borrow::Cow;
use std::fmt;

use busway_core::Bytes;
use busway_core::envelope::{Envelope, Headers};
use busway_core::transport::{Delivery, Receipt};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use sqlx::Row;
use sqlx::sqlite::SqliteRow;

use crate::database::object;

/// The envelope in a row that begins with `headers, body`.
pub(super) fn envelope(row: &SqliteRow) -> sqlx::Result<Envelope> {
    let body = Bytes::copy_from_slice(row.try_get_unchecked(1)?);
    Ok(Envelope { headers: headers(row.try_get_unchecked(0)?), body })
}

/// The delivery in a row that begins with `headers, body, id, turn, deliveries`.
pub(super) fn delivery(row: &SqliteRow) -> sqlx::Result<Delivery> {
    let number = |column: usize| row.try_get_unchecked::<i64, _>(column);
    let receipt = Receipt::new(number(2)? as u128, number(3)? as u64);
    Ok(Delivery::new(envelope(row)?, receipt, number(4)?.try_into().unwrap_or(0)))
}

pub(super) fn id_and_turn(receipt: &Receipt) -> (i64, i64) {
    (receipt.entry as i64, receipt.turn as i64)
}

/// Receipts as a JSON object from id to turn.
pub(super) fn receipts<'a>(receipts: impl IntoIterator<Item = &'a Receipt>) -> String {
    object(receipts.into_iter().map(id_and_turn))
}

/// The name of a delivery's lease among the renewals.
pub(super) fn lease((id, turn): (i64, i64)) -> String {
    format!("{id}/{turn}")
}

fn headers(json: &[u8]) -> Headers {
    let mut reader = serde_json::Deserializer::from_slice(json);
    reader.deserialize_map(AllText(Headers::with_capacity(json.len()))).unwrap_or_else(|_| {
        let mixed: Map<String, Value> = serde_json::from_slice(json).unwrap_or_default();
        mixed.iter().filter_map(|(name, value)| Some((name, value.as_str()?))).collect()
    })
}

/// Reads headers whose values are all text, with no allocation for each.
struct AllText(Headers);

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Visitor<'de> for AllText {
    type Value = Headers;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of headers")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Headers, A::Error> {
        while let Some((Text(name), Text(value))) = map.next_entry()? {
            self.0.push(&name, &value);
        }
        Ok(self.0)
    }
}
