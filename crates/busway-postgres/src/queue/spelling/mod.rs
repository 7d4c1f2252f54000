//! Gives a body back byte for byte, though `jsonb` keeps only its value.
//!
//! `jsonb` sorts keys, keeps the last of equal keys, and respells spaces, numbers and escapes. Each
//! of those can change what serde reads. So a header holds what it takes to undo them: the order of
//! the keys for a body in serde's usual spelling, and for any other an `=` and a copy.
//!
//! The column is the source of truth: if somebody edits it, a header that disagrees is ignored.

mod key_order;
mod tokens;

use busway_core::envelope::{Envelope, MAX_HEADER_BYTES};
use serde::ser::{SerializeMap, Serializer};
use serde_json::Value;
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArgumentBuffer, PgHasArrayType, PgTypeInfo};
use sqlx::{Encode, Postgres, Type};

use crate::database::Jsonb;

pub(super) const HEADER: &str = "busway-json";

/// An envelope's headers as a `jsonb` object, with the one that says how its body is spelled.
#[derive(Clone, Copy, Debug)]
pub struct SpelledHeaders<'a>(pub &'a Envelope);

impl Encode<'_, Postgres> for SpelledHeaders<'_> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        let (Envelope { headers, body }, spelling) = (self.0, describe(&self.0.body)?);
        let written = Jsonb(&[]).encode_by_ref(buffer)?;
        let mut serializer = serde_json::Serializer::new(&mut **buffer);
        let mut object = serializer.serialize_map(None)?;
        for (name, value) in headers.iter().filter(|&(name, _)| name != HEADER) {
            object.serialize_entry(name, value)?;
        }
        if spelling.is_empty() && !matches!(body.first(), Some(b'[' | b'{')) {
            // The server prints such a scalar as it is.
        } else if headers.size() + HEADER.len() + spelling.len() <= MAX_HEADER_BYTES {
            object.serialize_entry(HEADER, &spelling)?;
        } else {
            // Workers of version 0.1 would count it against the limit, unless its value is null.
            object.serialize_entry(&format_args!("{HEADER}{spelling}"), &())?;
        }
        object.end()?;
        Ok(written)
    }
}

impl Type<Postgres> for SpelledHeaders<'_> {
    fn type_info() -> PgTypeInfo {
        Jsonb::type_info()
    }
}

impl PgHasArrayType for SpelledHeaders<'_> {
    fn array_type_info() -> PgTypeInfo {
        Jsonb::array_type_info()
    }
}

fn describe(body: &[u8]) -> Result<String, BoxDynError> {
    let spelling = key_order::describe(body).unwrap_or_else(|| [b"=", body].concat());
    Ok(String::from_utf8(spelling)?)
}

/// The body that was sent, given what the server printed and the header. `None` if they disagree.
pub(super) fn restore(printed: &[u8], spelling: &str) -> Option<Vec<u8>> {
    let Some(copy) = spelling.strip_prefix('=') else {
        return key_order::restore(printed, spelling.as_bytes());
    };
    let agree = match (serde_json::from_str(copy), serde_json::from_slice(printed)) {
        (Ok(copy), Ok(printed)) => same_value(&copy, &printed),
        // A number that is too large for a `Value` makes both fail to parse.
        (copy, printed) => copy.is_err() && printed.is_err(),
    };
    agree.then(|| copy.into())
}

/// Leaves out the space that `jsonb` prints after each comma and colon.
pub(super) fn without_spaces(printed: &[u8]) -> Vec<u8> {
    tokens::of(printed).filter(|&token| token != b" ").flatten().copied().collect()
}

fn same_value(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_value(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            let is_in_b = |(key, a)| b.get::<String>(key).is_some_and(|b| same_value(a, b));
            a.len() == b.len() && a.iter().all(is_in_b)
        }
        _ => a == b,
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

    #[test]
    fn the_usual_spelling_costs_a_digit_for_each_key() {
        let sent = br#"{"type":{"b":"\n","a":-0.5},"data":[{"only":1}]}"#;
        assert_eq!(describe(sent).unwrap(), "1010");
        let printed = br#"{"data": [{"only": 1}], "type": {"a": -0.5, "b": "\n"}}"#;
        assert_eq!(restore(printed, "1010").unwrap(), sent);
    }

    #[test]
    fn a_header_that_does_not_fit_the_body_is_ignored() {
        for spelling in ["", "0", "00", "12", "1x", "010", "=", r#"={"a":1,"b":3}"#] {
            assert_eq!(restore(br#"{"a": 1, "b": 2}"#, spelling), None, "{spelling}");
        }
    }
}
