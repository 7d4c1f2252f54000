//! A message's body. Whatever `encode` accepts, `decode` gives back equal.

mod watched;

use std::cell::Cell;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde::de::value::{self, UnitDeserializer};

use super::arena;
use crate::envelope::{DeadReason, MAX_BODY_BYTES};
use crate::error::BoxError;
use crate::failure::{Advice, advise};
use watched::Watched;

/// The deepest nesting that serde_json reads.
const MAX_DEPTH: usize = 127;

pub(super) const SHARED_NAME: &str = "two types in this program share that wire name: give one \
    another with `#[message(name = \"..\")]`";

const UNREADABLE: &str = "inside `flatten` and untagged or internally tagged enums, keys must be \
    text and integers at most 64 bits, and a field that is skipped needs `#[serde(default)]`";

pub(crate) fn encode<M: Serialize + DeserializeOwned>(message: &M) -> Result<Bytes, String> {
    arena::collect(|body| write(message, body))
}

pub(crate) fn encode_text<M: Serialize + DeserializeOwned>(message: &M) -> Result<String, String> {
    let mut body = Vec::new();
    write(message, &mut body)?;
    String::from_utf8(body).map_err(|error| error.to_string())
}

fn write<M: Serialize + DeserializeOwned>(message: &M, body: &mut Vec<u8>) -> Result<(), String> {
    let is_unusual = Cell::new(false);
    let watched = Watched::new(message, &is_unusual);
    serde_json::to_writer(&mut *body, &watched).map_err(|error| error.to_string())?;
    check_size(body)?;
    check_depth(body)?;
    if is_unusual.get() {
        serde_json::from_slice::<M>(body)
            .map_err(|error| format!("serde cannot read it back: {error}; {UNREADABLE}"))?;
    }
    Ok(())
}

/// Reads a body, and tells one that no worker could read from one of the wrong shape.
pub fn decode<M: DeserializeOwned>(body: &[u8]) -> Result<M, BoxError> {
    let body = without_byte_order_mark(body);
    let malformed = |problem| advise(DeadReason::Malformed, Advice::GiveUp, problem);
    let text = text(body).map_err(malformed)?;
    let decoded = serde_json::from_str(text).or_else(|error| {
        // serde expects `null` for a unit struct, but other senders write an empty object.
        if !is_empty_collection(text) {
            return Err(error);
        }
        M::deserialize(UnitDeserializer::<value::Error>::new()).map_err(|_| error)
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

/// Some senders begin UTF-8 with a byte order mark, which is no part of the JSON.
pub(crate) fn without_byte_order_mark(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body)
}

/// Whether this is `{}`, or `[]`, which is how PHP writes an empty object.
fn is_empty_collection(json: &str) -> bool {
    let is_empty_between = |open, close| {
        let inside = json.trim().strip_prefix(open).and_then(|rest| rest.strip_suffix(close));
        inside.is_some_and(|inside| inside.trim().is_empty())
    };
    is_empty_between('{', '}') || is_empty_between('[', ']')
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

    use serde::Deserialize;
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
    fn an_empty_object_or_array_stands_for_a_unit_struct_and_for_nothing_else() {
        #[derive(serde::Deserialize)]
        struct Sweep;
        #[derive(serde::Deserialize)]
        struct Maybe(#[expect(dead_code)] Option<()>);
        assert!(decode::<Sweep>(b"{}\r\n").is_ok() && decode::<Sweep>(br#"{"a":1}"#).is_err());
        assert!(decode::<Sweep>(b"[]").is_ok() && decode::<Sweep>(b"[ ]").is_ok());
        assert!(decode::<Sweep>(b"[1]").is_err() && decode::<Sweep>(b"[}").is_err());
        assert!(decode::<Maybe>(b"{}").is_err() && decode::<Maybe>(b"[]").is_err());
    }

    #[test]
    fn a_byte_order_mark_is_passed_over() {
        assert_eq!(decode::<[u8; 1]>("\u{feff}[7]".as_bytes()).unwrap(), [7]);
    }

    #[derive(Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Tagged<T> {
        Stock { data: T },
    }

    #[derive(Serialize, Deserialize)]
    struct Flat<T> {
        id: u8,
        #[serde(flatten)]
        rest: T,
    }

    #[derive(Serialize, Deserialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tags: Vec<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<u8>,
    }

    #[test]
    fn what_serde_cannot_read_back_is_refused() {
        let numbered = || BTreeMap::from([(5_u32, 2_u32)]);
        for refused in [
            encode(&Tagged::Stock { data: numbered() }),
            encode(&Tagged::Stock { data: BTreeMap::from([(true, 1)]) }),
            encode(&Tagged::Stock { data: u128::MAX }),
            encode(&Flat { id: 1, rest: numbered() }),
            encode(&Flat { id: 1, rest: json!({"id": 2}) }),
            encode(&Sparse { tags: Vec::new(), note: Some(1) }),
        ] {
            assert!(refused.unwrap_err().contains("cannot read it back"));
        }
        assert_eq!(encode(&(numbered(), 7_u128)).unwrap(), r#"[{"5":2},7]"#);
        assert_eq!(encode(&Sparse { tags: vec![1], note: None }).unwrap(), r#"{"tags":[1]}"#);
    }

    #[test]
    fn an_ordinary_body_is_not_read_back() {
        #[derive(Serialize)]
        struct WriteOnly(BTreeMap<String, (u64, Option<f64>)>);
        impl<'de> Deserialize<'de> for WriteOnly {
            fn deserialize<D: serde::Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
                panic!("it was read back")
            }
        }
        let body = encode(&WriteOnly([("5".to_owned(), (1, None))].into())).unwrap();
        assert_eq!(body, r#"{"5":[1,null]}"#);
    }

    #[test]
    fn a_float_that_json_would_turn_into_null_is_refused() {
        assert!(encode(&Some(f64::NAN)).unwrap_err().contains("NaN"));
        let map = BTreeMap::from([("rates".to_owned(), vec![(1, f32::INFINITY)])]);
        assert!(encode(&map).unwrap_err().contains("inf"));
        assert_eq!(encode(&(None::<f64>, 1.5, u128::MAX)).unwrap().first(), Some(&b'['));
    }
}
