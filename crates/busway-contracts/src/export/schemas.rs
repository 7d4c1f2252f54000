//! The JSON Schemas of bodies. A type has two, since serde may write less or more than it reads.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use crate::extension;

/// Gives the fields of an AsyncAPI message that describe its body.
pub(super) type Describe = fn(&mut Schemas) -> Value;

pub(super) struct Schemas {
    read: SchemaGenerator,
    written: SchemaGenerator,
}

impl Schemas {
    pub(super) fn new() -> Self {
        let within = |section: &str| {
            let path = format!("/components/{section}");
            SchemaSettings::draft07().with(|settings| settings.definitions_path = path.into())
        };
        Self {
            read: within("schemas").for_deserialize().into_generator(),
            written: within(extension::WRITTEN).for_serialize().into_generator(),
        }
    }

    /// A document's components, with all that the descriptions refer to.
    pub(super) fn into_components(mut self) -> Value {
        let mut components = json!({ "schemas": self.read.take_definitions(true) });
        let written = self.written.take_definitions(true);
        if !written.is_empty() {
            components[extension::WRITTEN] = written.into();
        }
        components
    }
}

pub(super) fn describe<T: JsonSchema>(schemas: &mut Schemas) -> Value {
    let mut fields = json!({ "payload": schema_of::<T>(&mut schemas.read) });
    let alone = |settings: SchemaSettings| settings.into_generator().into_root_schema_for::<T>();
    let draft = SchemaSettings::draft07;
    if alone(draft().for_serialize()) != alone(draft().for_deserialize()) {
        fields[extension::WRITTEN] = schema_of::<T>(&mut schemas.written);
    }
    fields
}

fn schema_of<T: JsonSchema>(generator: &mut SchemaGenerator) -> Value {
    let mut schema = generator.subschema_for::<T>();
    // One that stands inline is not among the definitions, which are turned into draft 7 later.
    generator.transforms_mut().for_each(|transform| transform.transform(&mut schema));
    schema.into()
}
