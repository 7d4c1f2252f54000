//! The layout of the AsyncAPI document.

use std::collections::BTreeSet;
use std::fmt::Write;

use busway_core::envelope::header;
use busway_core::message::Kind;
use serde_json::{Value, json};

use super::schemas::{Describe, Schemas};
use super::{Contract, MessageType};
use crate::extension;

/// No endpoint has a dot in its name.
const REPLIES: &str = "busway.replies";

struct Document {
    root: Value,
    schemas: Schemas,
}

pub(super) fn write(contract: &Contract) -> Value {
    let root = json!({
        "asyncapi": "3.0.0",
        "info": { "title": contract.title, "version": contract.version },
        "defaultContentType": "application/json",
        "channels": {},
        "operations": {},
    });
    let mut document = Document { root, schemas: Schemas::new() };
    let mut messages = json!({});
    for (name, message) in &contract.types {
        for wire_name in message.aliases.iter().chain([name]) {
            messages[key(wire_name)] = document.message(wire_name, name, message);
        }
    }
    for (endpoint, names) in &contract.endpoints {
        for name in names {
            document.receives(endpoint, name, &contract.types[name]);
        }
    }
    for name in &contract.sent {
        document.sends(name, &contract.types[name]);
    }
    let Document { mut root, schemas } = document;
    root["components"] = schemas.into_components();
    root["components"]["messages"] = messages;
    root
}

impl Document {
    fn message(&mut self, wire_name: &str, own_name: &str, message: &MessageType) -> Value {
        let mut fields = (message.body)(&mut self.schemas);
        fields["name"] = wire_name.into();
        fields["headers"] = json!({
            "type": "object",
            "properties": { header::TYPE: { "const": wire_name } },
            "required": [header::TYPE],
        });
        fields[extension::KIND] =
            if message.kind == Kind::Event { "event" } else { "command" }.into();
        if wire_name != own_name {
            fields[extension::ALIAS_OF] = own_name.into();
        }
        fields
    }

    fn receives(&mut self, endpoint: &str, name: &str, message: &MessageType) {
        let mut seen = BTreeSet::new();
        let former_names = message.former_names.iter().copied();
        let names = [name].into_iter().chain(former_names).filter(|name| seen.insert(*name));
        let operation = self.operation("receive", &key(endpoint), endpoint.into(), names);
        self.add(&format!("receive.{endpoint}.{name}"), operation, name, message);
    }

    fn sends(&mut self, name: &str, message: &MessageType) {
        let (channel, address) = match message.kind {
            Kind::Command { to: Some(endpoint) } => (endpoint.to_owned(), endpoint.into()),
            Kind::Command { to: None } => (format!("command.{name}"), Value::Null),
            Kind::Event => (format!("event.{name}"), name.into()),
        };
        let operation = self.operation("send", &key(&channel), address, [name]);
        self.add(&format!("send.{name}"), operation, name, message);
    }

    /// Puts the messages in the channel, and gives an operation on them.
    fn operation<'a>(
        &mut self,
        action: &str,
        channel: &str,
        address: Value,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Value {
        let fields = &mut self.root["channels"][channel];
        fields["address"] = address;
        let mut messages = Vec::new();
        for message in names.into_iter().map(key) {
            fields["messages"][&message] = reference(&["components", "messages", &message]);
            messages.push(reference(&["channels", channel, "messages", &message]));
        }
        json!({ "action": action, "channel": reference(&["channels", channel]), "messages": messages })
    }

    fn add(&mut self, id: &str, mut operation: Value, name: &str, message: &MessageType) {
        if let Some(describe) = message.reply {
            operation["reply"] = self.reply(&key(name), describe);
        }
        self.root["operations"][key(id)] = operation;
    }

    fn reply(&mut self, request: &str, describe: Describe) -> Value {
        let channel = &mut self.root["channels"][REPLIES];
        channel["address"] = Value::Null;
        channel["messages"][request] = describe(&mut self.schemas);
        channel["messages"][request]["name"] = header::reply::HANDLED.into();
        json!({
            "address": { "location": format!("$message.header#/{}", header::REPLY_TO) },
            "channel": reference(&["channels", REPLIES]),
            "messages": [reference(&["channels", REPLIES, "messages", request])],
        })
    }
}

fn reference(path: &[&str]) -> Value {
    json!({ "$ref": format!("#/{}", path.join("/")) })
}

/// AsyncAPI allows fewer characters in a key than a wire name may have. Each other byte becomes
/// `--` and its code, and so does a `-` that is before another, so that no two names share a key.
fn key(name: &str) -> String {
    let (bytes, mut key) = (name.as_bytes(), String::new());
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"._".contains(byte);
    for (at, &byte) in bytes.iter().enumerate() {
        if is_plain(&byte) || (byte == b'-' && bytes.get(at + 1).is_none_or(is_plain)) {
            key.push(byte.into());
        } else {
            // Writing to a `String` cannot fail.
            let _ = write!(key, "--{byte:02x}");
        }
    }
    key
}
