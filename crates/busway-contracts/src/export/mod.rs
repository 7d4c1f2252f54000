//! From message types and endpoints to a document.

mod document;
mod schemas;

use std::any::{TypeId, type_name};
use std::collections::{BTreeMap, BTreeSet};

use busway_core::endpoint::Endpoint;
use busway_core::message::{Kind, Message};
use schemars::JsonSchema;
use serde_json::Value;

use schemas::Describe;

/// A service's messages and endpoints, to be exported as AsyncAPI 3.
///
/// ```
/// use busway::contracts::Contract;
/// use busway::prelude::*;
/// use schemars::JsonSchema;
///
/// #[derive(Serialize, Deserialize, JsonSchema, Command)]
/// struct ChargeCard { cents: u64 }
///
/// #[derive(Serialize, Deserialize, JsonSchema, Event)]
/// struct CardCharged { cents: u64 }
///
/// let billing = Endpoint::new("billing").handle(async |_: ChargeCard| {});
/// let document = Contract::new("Billing", "1.4.0")
///     .endpoint(&billing)
///     .message::<ChargeCard>()
///     .sends::<CardCharged>()
///     .export()?;
/// println!("{document:#}");
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Debug)]
#[must_use = "a contract does nothing until it is exported"]
pub struct Contract {
    title: String,
    version: String,
    /// The wire names that each endpoint has handlers for.
    endpoints: BTreeMap<String, BTreeSet<&'static str>>,
    /// By wire name.
    types: BTreeMap<&'static str, MessageType>,
    sent: BTreeSet<&'static str>,
    problems: BTreeSet<String>,
}

#[derive(Debug)]
struct MessageType {
    rust_type: (TypeId, &'static str),
    kind: Kind,
    aliases: &'static [&'static str],
    former_names: Vec<&'static str>,
    body: Describe,
    reply: Option<Describe>,
}

/// Each reason why a contract cannot be exported, with its fix.
#[derive(Debug, thiserror::Error)]
#[error("the contract cannot be exported:\n- {}", .0.join("\n- "))]
pub struct ExportError(Vec<String>);

impl Contract {
    /// The contract of the service with this name and version.
    pub fn new(title: impl Into<String>, version: impl Into<String>) -> Self {
        let (endpoints, types, sent, problems) = Default::default();
        Self { title: title.into(), version: version.into(), endpoints, types, sent, problems }
    }

    /// Adds an endpoint. The type of each message that it takes needs adding too.
    pub fn endpoint(mut self, endpoint: &Endpoint) -> Self {
        self.endpoints
            .entry(endpoint.name().to_owned())
            .or_default()
            .extend(endpoint.message_names());
        self
    }

    /// Adds a type that an endpoint handles, or that another type is upcast from.
    pub fn message<M: Message<Reply: JsonSchema> + JsonSchema>(mut self) -> Self {
        let has_reply = TypeId::of::<M::Reply>() != TypeId::of::<()>();
        let added = MessageType {
            rust_type: (TypeId::of::<M>(), type_name::<M>()),
            kind: M::KIND,
            aliases: M::ALIASES,
            former_names: M::former_names(),
            body: schemas::describe::<M>,
            reply: has_reply.then_some(schemas::describe::<M::Reply>),
        };
        if let Some(other) = self.types.insert(M::NAME, added)
            && other.rust_type.0 != TypeId::of::<M>()
        {
            self.problems.insert(shared_name(other.rust_type.1, type_name::<M>(), M::NAME));
        }
        self
    }

    /// Adds a type that the service sends or publishes.
    pub fn sends<M: Message<Reply: JsonSchema> + JsonSchema>(mut self) -> Self {
        self.sent.insert(M::NAME);
        self.message::<M>()
    }

    /// The document. Print it with `{:#}` for indented JSON.
    pub fn export(mut self) -> Result<Value, ExportError> {
        self.find_problems();
        if self.problems.is_empty() {
            Ok(document::write(&self))
        } else {
            Err(ExportError(self.problems.into_iter().collect()))
        }
    }

    fn find_problems(&mut self) {
        let mut owners = BTreeMap::new();
        for (name, message) in &self.types {
            let owner = message.rust_type.1;
            for wire_name in message.aliases.iter().chain([name]) {
                let other = owners.insert(*wire_name, owner).filter(|other| *other != owner);
                self.problems.extend(other.map(|other| shared_name(other, owner, wire_name)));
            }
        }
        for (endpoint, names) in &self.endpoints {
            let missing = names.iter().filter(|name| !self.types.contains_key(*name));
            self.problems.extend(missing.map(|name| {
                format!("`{endpoint}` handles `{name}`: add its type with `.message::<..>()`")
            }));
        }
        for (name, message) in &self.types {
            let missing = message.former_names.iter().filter(|name| !owners.contains_key(*name));
            self.problems.extend(missing.map(|older| {
                format!("`{name}` is upcast from `{older}`: add that type with `.message::<..>()`")
            }));
        }
    }
}

fn shared_name(first: &str, second: &str, wire_name: &str) -> String {
    format!("`{first}` and `{second}` share the wire name `{wire_name}`: add only one")
}
