//! A schema as a list of plain alternatives, with no reference or combination at their top.

use serde_json::{Map, Value, json};

use super::CheckError;
use super::document::Source;

pub(super) const MAX_DEPTH: usize = 64;
const MAX_ALTERNATIVES: usize = 10_000;

/// The keywords that allow every value.
const ANNOTATIONS: [&str; 10] = [
    "$comment",
    "$id",
    "$schema",
    "default",
    "deprecated",
    "description",
    "examples",
    "readOnly",
    "title",
    "writeOnly",
];

/// A schema with at most one `type`, and `const` in place of `enum`.
#[derive(Clone, Default)]
pub(super) struct Shape(pub(super) Map<String, Value>);

impl Shape {
    pub(super) fn get(&self, keyword: &str) -> &Value {
        self.0.get(keyword).unwrap_or(&Value::Null)
    }

    /// Its JSON type, or `any`.
    pub(super) fn kind(&self) -> &str {
        match self.0.get("const") {
            Some(Value::Null) => "null",
            Some(Value::Bool(_)) => "boolean",
            Some(Value::Number(number)) if number.is_f64() => "number",
            Some(Value::Number(_)) => "integer",
            Some(Value::String(_)) => "string",
            Some(Value::Array(_)) => "array",
            Some(Value::Object(_)) => "object",
            None => self.get("type").as_str().unwrap_or("any"),
        }
    }

    pub(super) fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.get("properties").as_object().into_iter().flatten()
    }

    pub(super) fn required(&self) -> impl Iterator<Item = &str> {
        self.get("required").as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// The name of the enum variant that it is, in any of serde's tagged forms.
    pub(super) fn variant(&self) -> Option<String> {
        let is_closed = self.get("additionalProperties") == false;
        let tag =
            self.0.get("const").or_else(|| self.properties().find_map(|(_, p)| p.get("const")));
        match (tag, &self.required().collect::<Vec<_>>()[..]) {
            (Some(tag), _) => Some(tag.as_str().map_or_else(|| tag.to_string(), str::to_owned)),
            (None, [only]) if is_closed && self.properties().count() == 1 => {
                Some((*only).to_owned())
            }
            (None, _) => None,
        }
    }

    /// What both allow, unless that is plainly nothing.
    fn and(&self, other: &Self) -> Option<Self> {
        let mut both = self.0.clone();
        for (keyword, theirs) in &other.0 {
            let ours = both.entry(keyword).or_insert_with(|| theirs.clone());
            match (keyword.as_str(), ours, theirs) {
                (_, ours, _) if ours == theirs => {}
                ("type", ours, _) if is_numeric(ours) && is_numeric(theirs) => {
                    *ours = "integer".into()
                }
                ("type" | "const", ..) => return None,
                ("required", Value::Array(ours), Value::Array(more)) => {
                    ours.extend_from_slice(more)
                }
                ("properties", Value::Object(ours), Value::Object(more)) => {
                    for (name, schema) in more {
                        (ours.entry(name))
                            .and_modify(|ours| *ours = json!({ "allOf": [ours.take(), schema] }))
                            .or_insert_with(|| schema.clone());
                    }
                }
                // Ours is the nearer to the field, and refines the type that it refers to.
                _ => {}
            }
        }
        Some(Self(both))
    }
}

fn is_numeric(kind: &Value) -> bool {
    kind == "integer" || kind == "number"
}

/// The shapes that a value of `schema` may have.
pub(super) fn alternatives(schema: &Value, source: Source<'_>) -> Result<Vec<Shape>, CheckError> {
    Expansion { source, work_left: 20 * MAX_ALTERNATIVES }.expand(schema, 0)
}

struct Expansion<'a> {
    source: Source<'a>,
    work_left: usize,
}

impl Expansion<'_> {
    fn expand(&mut self, schema: &Value, depth: usize) -> Result<Vec<Shape>, CheckError> {
        if depth > MAX_DEPTH {
            return Err(self.source.error("has a schema that is made of itself"));
        }
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Bool(true) => return Ok(vec![Shape::default()]),
            Value::Bool(false) => return Ok(Vec::new()),
            other => return Err(self.source.error(format_args!("has {other} as a schema"))),
        };
        let (mut own, mut factors) = (Shape::default(), Vec::new());
        for (keyword, value) in keywords {
            let single =
                |name: &str, value: &Value| Shape(Map::from_iter([(name.into(), value.clone())]));
            match (keyword.as_str(), value) {
                ("$ref", _) => factors.push(self.expand(self.source.target(value)?, depth + 1)?),
                ("allOf", Value::Array(parts)) => factors.extend(self.expand_each(parts, depth)?),
                ("anyOf" | "oneOf", Value::Array(parts)) => {
                    factors.push(self.expand_each(parts, depth)?.concat());
                }
                ("type", Value::Array(kinds)) => {
                    factors.push(kinds.iter().map(|kind| single("type", kind)).collect());
                }
                ("enum", Value::Array(values)) => {
                    factors.push(values.iter().map(|value| single("const", value)).collect());
                }
                _ if ANNOTATIONS.contains(&keyword.as_str()) || keyword.starts_with("x-") => {}
                _ => _ = own.0.insert(keyword.clone(), value.clone()),
            }
        }
        factors.iter().try_fold(vec![own], |shapes, factor| self.product(&shapes, factor))
    }

    fn expand_each(
        &mut self,
        parts: &[Value],
        depth: usize,
    ) -> Result<Vec<Vec<Shape>>, CheckError> {
        parts.iter().map(|part| self.expand(part, depth + 1)).collect()
    }

    fn product(&mut self, ours: &[Shape], theirs: &[Shape]) -> Result<Vec<Shape>, CheckError> {
        let count = ours.len() * theirs.len();
        if count > MAX_ALTERNATIVES || count >= self.work_left {
            let problem = format_args!("has a schema with over {MAX_ALTERNATIVES} alternatives");
            return Err(self.source.error(problem));
        }
        self.work_left -= count + 1;
        Ok(ours.iter().flat_map(|a| theirs.iter().filter_map(|b| a.and(b))).collect())
    }
}
