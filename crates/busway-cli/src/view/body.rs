use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use serde::de::IgnoredAny;

/// Deeper levels share an indent, so that the text grows no faster than the JSON.
const DEEPEST_INDENT: usize = 16;

/// A body, byte for byte. It stays a string, since most readers of JSON round large numbers.
#[derive(Serialize)]
pub(crate) enum Body {
    #[serde(rename = "body")]
    Text(String),
    #[serde(rename = "body_base64")]
    Bytes(String),
}

impl Body {
    pub(super) fn new(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Self::Text(text.to_owned()),
            Err(_) => Self::Bytes(BASE64_STANDARD.encode(bytes)),
        }
    }
}

/// Spreads JSON over lines, and leaves other text alone.
///
/// Parsing and printing it would change what an operator came to see: the digits of numbers, the
/// order of keys, and keys that come twice.
pub(crate) fn indent(text: &str) -> String {
    if serde_json::from_str::<IgnoredAny>(text).is_err() {
        return text.to_owned();
    }
    let (mut spread, mut depth, mut in_string) = (String::new(), 0, false);
    let mut chars = text.chars();
    while let Some(next) = chars.next() {
        if !in_string && next.is_ascii_whitespace() {
            continue;
        }
        if !in_string {
            let has_opened = depth > 0 && spread.ends_with(['{', '[']);
            let closes = matches!(next, '}' | ']');
            depth -= usize::from(closes);
            if has_opened != closes || spread.ends_with(',') {
                spread.push('\n');
                spread.extend(std::iter::repeat_n("  ", depth.min(DEEPEST_INDENT)));
            }
        }
        spread.push(next);
        match (next, in_string) {
            ('"', _) => in_string = !in_string,
            ('\\', true) => spread.extend(chars.next()),
            ('{' | '[', false) => depth += 1,
            (':', false) => spread.push(' '),
            _ => {}
        }
    }
    spread
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indenting_matches_serde_json() {
        let value = serde_json::json!({"a": [1, {}, [], [[2]], "x\\\",{ "], "b": {"c": null}});
        assert_eq!(indent(&value.to_string()), format!("{value:#}"));
    }

    #[test]
    fn indenting_keeps_digits_order_and_other_text() {
        let spread = indent(r#"{"z":340282366920938463463374607431768211455, "a":1.10}"#);
        assert_eq!(
            spread,
            "{\n  \"z\": 340282366920938463463374607431768211455,\n  \"a\": 1.10\n}"
        );
        assert_eq!(indent("}{ no"), "}{ no");
    }
}
