//! The export, and the check on documents that it wrote.
#![allow(clippy::unwrap_used, dead_code)]

mod bodies;
mod documents;
mod export;
mod names;

use busway::contracts::{Contract, check};
use serde_json::Value;

/// Derives all that a message needs, on each item.
macro_rules! with_schema {
    ($($item:item)*) => {
        $(#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)] $item)*
    };
}
use with_schema;

fn contract() -> Contract {
    Contract::new("Shop", "1.0.0")
}

fn breaks(old: &Value, new: &Value) -> Vec<String> {
    check(old, new).unwrap().iter().map(ToString::to_string).collect()
}
