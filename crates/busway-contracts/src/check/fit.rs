//! Whether all that one version writes fits the schema by which the other reads.
//!
//! A writer is taken to write only the fields that it declares, as serde does.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::document::Source;
use super::shape::{MAX_DEPTH, Shape, alternatives};
use super::{CheckError, Version, limits};

/// A type that is used in many places could otherwise be reported by more paths than can be read.
const MAX_MISFITS: usize = 100;

const ANYTHING: &Value = &Value::Bool(true);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Misfit {
    pub(super) field: String,
    pub(super) change: String,
}

type Misfits = Result<Vec<Misfit>, CheckError>;

pub(super) struct Comparison<'a> {
    writer: Source<'a>,
    reader: Source<'a>,
    /// A pair that is still being compared is here as fitting, which ends a type's recursion.
    known: HashMap<(Value, Value), Vec<Misfit>>,
    /// The pairs that were found to fit, in order.
    fitting: Vec<(Value, Value)>,
    depth: usize,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(writer: Source<'a>, reader: Source<'a>) -> Self {
        Self { writer, reader, known: HashMap::new(), fitting: Vec::new(), depth: 0 }
    }

    pub(super) fn misfits(&mut self, written: &Value, read: &Value) -> Misfits {
        // What a recursive type was found to have depends on where it was entered.
        self.known.clear();
        self.fitting.clear();
        self.schemas(written, read)
    }

    fn schemas(&mut self, written: &Value, read: &Value) -> Misfits {
        let pair = (written.clone(), read.clone());
        if let Some(known) = self.known.get(&pair) {
            return Ok(known.clone());
        }
        if self.depth >= MAX_DEPTH * 2 {
            return Err(self.writer.error(format_args!("nests over {} types deep", self.depth)));
        }
        self.known.insert(pair.clone(), Vec::new());
        let (fitted_before, mut misfits) = (self.fitting.len(), BTreeSet::new());
        let readers = alternatives(read, self.reader)?;
        let readers: Vec<_> = readers.iter().map(|shape| (shape.variant(), shape)).collect();
        self.depth += 1;
        let writers = alternatives(written, self.writer)?;
        for writer in &writers {
            misfits.extend(self.choice(writer, writers.len() > 1, &readers)?);
        }
        self.depth -= 1;
        if misfits.is_empty() {
            self.fitting.push(pair);
            return Ok(Vec::new());
        }
        // They may have fitted only on the assumption that this pair does.
        self.fitting.drain(fitted_before..).for_each(|assumed| _ = self.known.remove(&assumed));
        let misfits: Vec<_> = misfits.into_iter().take(MAX_MISFITS).collect();
        self.known.insert(pair, misfits.clone());
        Ok(misfits)
    }

    /// A shape must fit one of the reader's. If none does, the nearest says why.
    fn choice(
        &mut self,
        writer: &Shape,
        has_siblings: bool,
        readers: &[(Option<String>, &Shape)],
    ) -> Misfits {
        let (kind, variant) = (writer.kind(), writer.variant());
        // A closed struct with one field looks like a variant, and is one only among others.
        let is_enum = has_siblings || readers.len() > 1 || kind != "object";
        let takes_kind = |reader: &Shape| {
            [kind, "any"].contains(&reader.kind()) || (kind, reader.kind()) == ("integer", "number")
        };
        let candidates = readers.iter().filter(|(name, reader)| {
            let is_another = is_enum && variant.is_some() && name.is_some() && *name != variant;
            let is_other_value =
                reader.0.get("const").is_some_and(|c| writer.0.get("const") != Some(c));
            takes_kind(reader) && !is_another && !is_other_value
        });
        let mut nearest: Option<Vec<Misfit>> = None;
        for (_, reader) in candidates {
            let misfits = self.shapes(writer, reader)?;
            if misfits.is_empty() {
                return Ok(misfits);
            }
            nearest = nearest.filter(|other| other.len() <= misfits.len()).or(Some(misfits));
        }
        Ok(nearest.unwrap_or_else(|| here(self.no_match(kind, variant, readers))))
    }

    fn no_match(
        &self,
        kind: &str,
        variant: Option<String>,
        readers: &[(Option<String>, &Shape)],
    ) -> String {
        let has_variants = readers.iter().any(|(name, _)| name.is_some());
        let kinds = BTreeSet::from_iter(readers.iter().map(|(_, reader)| reader.kind()));
        let read = match Vec::from_iter(kinds).join(" or ") {
            _ if readers.is_empty() => "nothing".to_owned(),
            _ if has_variants => "an enum".to_owned(),
            kinds => kinds,
        };
        match (variant.filter(|_| has_variants), self.writer.version) {
            (Some(name), Version::Old) => format!("the variant `{name}` was removed"),
            (Some(name), Version::New) => format!("the variant `{name}` was added"),
            (None, Version::Old) => format!("it could be {kind}, and must now be {read}"),
            (None, Version::New) => format!("it had to be {read}, and can now be {kind}"),
        }
    }

    fn shapes(&mut self, writer: &Shape, reader: &Shape) -> Misfits {
        let limits = limits::stricter(writer, reader, self.writer.version);
        let mut misfits: Vec<_> = limits.into_iter().flat_map(here).collect();
        match writer.kind() {
            _ if reader.0.is_empty() => {}
            "object" => misfits.extend(self.objects(writer, reader)?),
            "array" => misfits.extend(self.arrays(writer, reader)?),
            _ => {}
        }
        Ok(misfits)
    }

    fn objects(&mut self, writer: &Shape, reader: &Shape) -> Misfits {
        let mut misfits = Vec::new();
        let is_old = self.writer.version == Version::Old;
        for name in reader.required().filter(|name| writer.required().all(|own| own != *name)) {
            let change = match (is_old, writer.get("properties").get(name).is_some()) {
                (true, false) => "it is new and required: give it `#[serde(default)]`",
                (true, true) => "it was optional, and is now required",
                (false, false) => "it was required, and is removed",
                (false, true) => "it was required, and may now be left out",
            };
            misfits.extend(within(&format!(".{name}"), here(change.to_owned())));
        }
        for (name, written) in writer.properties() {
            let found = match reader.get("properties").get(name).or(other_fields(reader)) {
                Some(Value::Bool(false)) => {
                    let change = if is_old { "removed" } else { "new" };
                    here(format!("it is {change}, and unknown fields are refused"))
                }
                read => self.schemas(written, read.unwrap_or(ANYTHING))?,
            };
            misfits.extend(within(&format!(".{name}"), found));
        }
        if let Some(written) = other_fields(writer) {
            let found = self.schemas(written, other_fields(reader).unwrap_or(ANYTHING))?;
            misfits.extend(within(".*", found));
            // A map's entry may have the name of one of the reader's fields.
            for (name, read) in reader.properties() {
                if writer.get("properties").get(name).is_none() {
                    misfits.extend(within(&format!(".{name}"), self.schemas(written, read)?));
                }
            }
            let (wanted, given) = (key_pattern(reader), key_pattern(writer));
            if written != false && wanted.is_some() && wanted != given {
                misfits.extend(here("the type of its keys changed".to_owned()));
            }
        }
        Ok(misfits)
    }

    fn arrays(&mut self, writer: &Shape, reader: &Shape) -> Misfits {
        let places = |shape: &Shape| shape.get("items").as_array().map(Vec::len);
        let (count, mut misfits) = (places(writer).or(places(reader)).unwrap_or(0), Vec::new());
        for place in 0..count {
            let found = self.schemas(item(writer, place), item(reader, place))?;
            misfits.extend(within(&format!("[{place}]"), found));
        }
        if writer.get("maxItems").as_u64().is_none_or(|most| most > count as u64) {
            for place in count..=places(reader).unwrap_or(0).max(count) {
                let found = self.schemas(item(writer, place), item(reader, place))?;
                misfits.extend(within("[]", found));
            }
        }
        Ok(misfits)
    }
}

/// The schema of a map's values, or `false` for a struct that refuses unknown fields.
fn other_fields(shape: &Shape) -> Option<&Value> {
    let by_pattern = shape.get("patternProperties").as_object().and_then(|all| all.values().next());
    by_pattern.or(shape.0.get("additionalProperties"))
}

fn key_pattern(shape: &Shape) -> Option<&String> {
    shape.get("patternProperties").as_object()?.keys().next()
}

fn item(shape: &Shape, place: usize) -> &Value {
    match shape.0.get("items") {
        Some(Value::Array(tuple)) => tuple.get(place).or(shape.0.get("additionalItems")),
        each => each,
    }
    .unwrap_or(ANYTHING)
}

fn here(change: String) -> Vec<Misfit> {
    vec![Misfit { field: String::new(), change }]
}

fn within(step: &str, mut misfits: Vec<Misfit>) -> Vec<Misfit> {
    misfits.iter_mut().for_each(|misfit| misfit.field.insert_str(0, step));
    misfits
}
