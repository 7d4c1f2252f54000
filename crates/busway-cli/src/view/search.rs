//! Finding rows by any text that they show.

use serde::Serialize;
use serde_json::Value;

/// Text to look for, in any letter case. Everything matches empty text.
#[derive(Clone, Default)]
pub(crate) struct Search(String);

impl Search {
    pub(crate) fn new(text: &str) -> Self {
        Self(text.trim().to_lowercase())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn finds(&self, row: &impl Serialize) -> bool {
        self.is_empty() || serde_json::to_value(row).is_ok_and(|row| self.is_in(&row))
    }

    fn is_in(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => text.to_lowercase().contains(&self.0),
            Value::Array(items) => items.iter().any(|item| self.is_in(item)),
            Value::Object(fields) => fields.values().any(|field| self.is_in(field)),
            _ => false,
        }
    }
}
