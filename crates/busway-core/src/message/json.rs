//! A message's body. Whatever `encode` accepts, `decode` gives back equal.

use std::sync::LazyLock;

use bytes::Bytes;
use memchr::memmem::Finder;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde::de::value::{self, UnitDeserializer};

use super::arena;
use super::finite::Finite;
use crate::envelope::{DeadReason, MAX_BODY_BYTES};
use crate::error::BoxError;
use crate::failure::{Advice, advise};

/// The deepest nesting that serde_json reads.
const MAX_DEPTH: usize = 127;

pub(super) const SHARED_NAME: &str = "two types in this program share that wire name: give one \
    another with `#[message(name = \"..\")]`";

pub(crate) fn encode<M: Serialize>(message: &M) -> Result<Bytes, String> {
    arena::collect(|body| write(message, body))
}

pub(crate) fn encode_text<M: Serialize>(message: &M) -> Result<String, String> {
    let mut body = Vec::new();
    write(message, &mut body)?;
    String::from_utf8(body).map_err(|error| error.to_string())
}

fn write<M: Serialize>(message: &M, body: &mut Vec<u8>) -> Result<(), String> {
    static NULL: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("null"));

    serde_json::to_writer(&mut *body, message).map_err(|error| error.to_string())?;
    check_size(body)?;
    check_depth(body)?;
    if NULL.find(body).is_some() {
        message.serialize(Finite).map_err(|error| error.to_string())?;
    }
    Ok(())
}

/// Reads a body, and tells one that no worker could read from one of the wrong shape.
pub fn decode<M: DeserializeOwned>(body: &[u8]) -> Result<M, BoxError> {
    let malformed = |problem| advise(DeadReason::Malformed, Advice::GiveUp, problem);
    let text = text(body).map_err(malformed)?;
    let decoded = serde_json::from_str(text).or_else(|error| match text.trim() {
        // serde writes a unit struct as `null`, which no other sender would think of.
        "{}" => M::deserialize(UnitDeserializer::<value::Error>::new()).map_err(|_| error),
        _ => Err(error),
    });
    decoded.map_err(|error| match check(body) {
        Err(problem) => malformed(problem),
        Ok(()) if is_shared_name(&error) => {
            advise(DeadReason::WrongShape, Advice::Climb, format!("{error}: {SHARED_NAME}"))
        }
        // A newer worker may know this shape.
        Ok(()) => advise(DeadReason::WrongShape, Advice::Climb, error),
    })
}

/// Whether typetag failed to read a box because two types have its wire name.
pub(super) fn is_shared_name(error: &impl ToString) -> bool {
    error.to_string().starts_with("non-unique tag")
}

/// Says why no handler of any version could read `body`.
pub(crate) fn check(body: &[u8]) -> Result<(), String> {
    serde_json::from_str::<serde::de::IgnoredAny>(text(body)?)
        .map_err(|error| format!("the body is not JSON: {error}"))?;
    check_depth(body)
}

fn text(body: &[u8]) -> Result<&str, String> {
    check_size(body)?;
    str::from_utf8(body).map_err(|error| format!("the body is not JSON: {error}"))
}

fn check_size(body: &[u8]) -> Result<(), String> {
    match body.len() {
        ..=MAX_BODY_BYTES => Ok(()),
        size => Err(format!("the body is {size} bytes, and the limit is 8 MiB")),
    }
}

fn check_depth(json: &[u8]) -> Result<(), String> {
    if memchr::memchr2_iter(b'[', b'{', json).nth(MAX_DEPTH).is_none() {
        return Ok(());
    }
    let (mut depth, mut in_string, mut bytes) = (0_usize, false, json.iter());
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(format!("the body is nested more than {MAX_DEPTH} levels deep"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::{Value, json};

    use super::*;

    fn nested(depth: usize) -> Value {
        (0..depth).fold(json!("[\"{"), |inner, _| json!([inner]))
    }

    #[test]
    fn the_deepest_body_that_is_sent_can_be_read() {
        let body = encode(&nested(MAX_DEPTH)).unwrap();
        assert_eq!(decode::<Value>(&body).unwrap(), nested(MAX_DEPTH));
        assert!(encode(&nested(MAX_DEPTH + 1)).unwrap_err().contains("nested"));
    }

    #[test]
    fn an_empty_object_stands_for_a_unit_struct_and_for_nothing_else() {
        #[derive(serde::Deserialize)]
        struct Sweep;
        #[derive(serde::Deserialize)]
        struct Maybe(#[expect(dead_code)] Option<()>);
        assert!(decode::<Sweep>(b"{}\r\n").is_ok() && decode::<Sweep>(br#"{"a":1}"#).is_err());
        assert!(decode::<Maybe>(b"{}").is_err());
    }

    #[test]
    fn a_float_that_json_would_turn_into_null_is_refused() {
        assert!(encode(&Some(f64::NAN)).unwrap_err().contains("NaN"));
        let map = BTreeMap::from([("rates", vec![(1, f32::INFINITY)])]);
        assert!(encode(&map).unwrap_err().contains("inf"));
        assert_eq!(encode(&(None::<f64>, 1.5, u128::MAX)).unwrap().first(), Some(&b'['));
    }
}
