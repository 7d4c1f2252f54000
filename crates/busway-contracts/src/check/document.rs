//! The parts of a document that a comparison needs.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{CheckError, Version};
use crate::extension;

const MAX_HOPS: usize = 16;

/// What a handler with no reply answers a request with.
static NO_REPLY: LazyLock<Value> = LazyLock::new(|| json!({ "payload": { "type": "null" } }));

pub(super) struct Document<'a> {
    pub(super) source: Source<'a>,
    /// By wire name.
    pub(super) messages: BTreeMap<&'a str, Message<'a>>,
    /// The reply to each wire name, by the endpoint that takes it, or by none where it is sent.
    pub(super) operations: BTreeMap<(Option<&'a str>, &'a str), Body<'a>>,
}

pub(super) struct Message<'a> {
    pub(super) kind: &'a str,
    pub(super) is_alias: bool,
    pub(super) body: Body<'a>,
}

#[derive(Clone, Copy)]
pub(super) struct Body<'a> {
    pub(super) read: &'a Value,
    pub(super) written: &'a Value,
}

/// A whole document, which references point into.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    root: &'a Value,
    pub(super) version: Version,
}

impl<'a> Document<'a> {
    pub(super) fn read(root: &'a Value, version: Version) -> Result<Self, CheckError> {
        let source = Source { root, version };
        let is_asyncapi = root["asyncapi"].as_str().is_some_and(|text| text.starts_with("3."));
        let listed = root["components"]["messages"].as_object().filter(|_| is_asyncapi);
        let listed = listed.ok_or_else(|| source.foreign("AsyncAPI 3 messages"))?;
        let mut document = Self { source, messages: BTreeMap::new(), operations: BTreeMap::new() };
        for message in listed.values() {
            let message = source.follow(message)?;
            let (kind, body) = (source.text(message, extension::KIND)?, source.body(message)?);
            let is_alias = message.get(extension::ALIAS_OF).is_some();
            document
                .messages
                .insert(source.text(message, "name")?, Message { kind, is_alias, body });
        }
        for (_, operation) in root["operations"].as_object().into_iter().flatten() {
            document.read_operation(source.follow(operation)?)?;
        }
        Ok(document)
    }

    fn read_operation(&mut self, operation: &'a Value) -> Result<(), CheckError> {
        let source = self.source;
        let endpoint = match source.text(operation, "action")? {
            "receive" => Some(source.text(source.follow(&operation["channel"])?, "address")?),
            _ => None,
        };
        let reply = operation.pointer("/reply/messages/0").unwrap_or(&NO_REPLY);
        let reply = source.body(source.follow(reply)?)?;
        for message in operation["messages"].as_array().into_iter().flatten() {
            let name = source.text(source.follow(message)?, "name")?;
            self.operations.insert((endpoint, name), reply);
        }
        Ok(())
    }
}

impl<'a> Source<'a> {
    /// What a `$ref` points to.
    pub(super) fn target(self, reference: &Value) -> Result<&'a Value, CheckError> {
        let pointer = reference.as_str().and_then(|text| text.strip_prefix('#'));
        let pointer = pointer.map(|pointer| percent_decode_str(pointer).decode_utf8_lossy());
        let target = pointer.and_then(|pointer| self.root.pointer(&pointer));
        target.ok_or_else(|| self.error(format_args!("refers to {reference}, which is not in it")))
    }

    pub(super) fn error(self, problem: impl Display) -> CheckError {
        CheckError { version: self.version, problem: problem.to_string() }
    }

    fn follow(self, mut value: &'a Value) -> Result<&'a Value, CheckError> {
        for _ in 0..MAX_HOPS {
            let Some(reference) = value.get("$ref") else { return Ok(value) };
            value = self.target(reference)?;
        }
        Err(self.error("has references that go in a circle"))
    }

    fn body(self, message: &'a Value) -> Result<Body<'a>, CheckError> {
        let read = message.get("payload").ok_or_else(|| self.foreign("a `payload`"))?;
        Ok(Body { read, written: message.get(extension::WRITTEN).unwrap_or(read) })
    }

    fn text(self, object: &'a Value, field: &str) -> Result<&'a str, CheckError> {
        object[field].as_str().ok_or_else(|| self.foreign(format_args!("`{field}`")))
    }

    fn foreign(self, missing: impl Display) -> CheckError {
        self.error(format_args!("lacks {missing}: give one that `Contract::export` wrote"))
    }
}
