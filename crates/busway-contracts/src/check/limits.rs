//! The keywords that narrow one type without naming further schemas.

use serde_json::Value;

use super::Version;
use super::shape::Shape;

/// The keywords that `fit` compares, beside those here.
const STRUCTURAL: [&str; 8] = [
    "additionalItems",
    "additionalProperties",
    "const",
    "items",
    "patternProperties",
    "properties",
    "required",
    "type",
];

/// Each range's name, the type that it limits, and its keywords.
const RANGES: [(&str, &str, [&str; 2]); 5] = [
    ("range", "integer", ["minimum", "maximum"]),
    ("range", "number", ["minimum", "maximum"]),
    ("length", "string", ["minLength", "maxLength"]),
    ("length", "array", ["minItems", "maxItems"]),
    ("size", "object", ["minProperties", "maxProperties"]),
];

/// How `reader` is stricter than `writer`, which is of the version `written_by`.
pub(super) fn stricter(writer: &Shape, reader: &Shape, written_by: Version) -> Vec<String> {
    let change = |what: &str, how: &str, [written, read]: [String; 2]| match written_by {
        Version::Old => format!("its {what} {how} from {written} to {read}"),
        Version::New => format!("its {what} {how} from {read} to {written}"),
    };
    let mut changes = Vec::new();
    if let Some(&(what, _, keywords)) = RANGES.iter().find(|range| range.1 == writer.kind()) {
        let ([low, high], [lowest, highest]) = (range(writer, keywords), range(reader, keywords));
        if low < lowest || high > highest {
            let how = match written_by {
                _ if low > lowest || high < highest => "changed",
                Version::Old => "narrowed",
                Version::New => "widened",
            };
            changes.push(change(
                what,
                how,
                [writer, reader].map(|shape| describe(shape, keywords)),
            ));
        }
    }
    for (keyword, wanted) in &reader.0 {
        let is_range = RANGES.iter().any(|range| range.2.contains(&keyword.as_str()));
        let is_compared = is_range || STRUCTURAL.contains(&keyword.as_str());
        // serde reads a list with repeats into a set, and only a string has a format to check.
        let is_moot = keyword == "uniqueItems"
            || (writer.kind() != "string" && matches!(keyword.as_str(), "format" | "pattern"));
        if !is_compared && !is_moot && writer.get(keyword) != wanted {
            let text =
                |value: &Value| if value.is_null() { "none".into() } else { value.to_string() };
            changes.push(change(
                &format!("`{keyword}`"),
                "changed",
                [text(writer.get(keyword)), text(wanted)],
            ));
        }
    }
    changes
}

fn range(shape: &Shape, [lowest, highest]: [&str; 2]) -> [f64; 2] {
    let exact = match shape.get("const") {
        Value::String(text) => Some(text.chars().count() as f64),
        other => other.as_f64(),
    };
    let [low, high] = match lowest {
        "minimum" => shape.get("format").as_str().and_then(range_of_format),
        _ => Some([0.0, f64::INFINITY]),
    }
    .unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
    let bound = |keyword| exact.or(shape.get(keyword).as_f64());
    [
        bound(lowest).map_or(low, |own| own.max(low)),
        bound(highest).map_or(high, |own| own.min(high)),
    ]
}

/// schemars gives most of Rust's number types as a format alone.
fn range_of_format(format: &str) -> Option<[f64; 2]> {
    if format == "float" {
        return Some([f32::MIN.into(), f32::MAX.into()]);
    }
    let (sign, bits) = format.split_once("int")?;
    let values = 2f64.powi(if bits.is_empty() { 64 } else { bits.parse().ok()? });
    Some(if sign == "u" { [0.0, values - 1.0] } else { [-values / 2.0, values / 2.0 - 1.0] })
}

fn describe(shape: &Shape, keywords: [&str; 2]) -> String {
    let [low, high] = keywords.map(|keyword| shape.0.get(keyword));
    let bounds = match (low, high) {
        (None, None) => None,
        (Some(low), None) => Some(format!("at least {low}")),
        (None, Some(high)) => Some(format!("at most {high}")),
        (Some(low), Some(high)) => Some(format!("{low}..={high}")),
    };
    match (shape.get("format").as_str(), bounds) {
        (Some(format), Some(bounds)) => format!("{format} ({bounds})"),
        (Some(format), None) => format.to_owned(),
        (None, bounds) => bounds.unwrap_or_else(|| "any".to_owned()),
    }
}
