//! The JSON Schema of experiment files, for editors.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::ensemble::Ensemble;
use super::entry::{StartKeys, SweepKeys};
use super::file::FileKeys;
use super::outside::Outside;
use super::repeat::Repeat;
use crate::models::{Registered, Registry};
use crate::train::TrainSettings;

type Properties = Map<String, Value>;

/// Every type is written in place, so that properties can move from one schema to another.
fn generator() -> SchemaGenerator {
    SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator()
}

fn properties(mut schema: Schema) -> Properties {
    if let Some(Value::Object(properties)) = schema.remove("properties") { properties } else { Map::new() }
}

fn properties_of<T: JsonSchema>() -> Properties {
    properties(generator().into_root_schema_for::<T>())
}

/// The schema of each key that is the kind's own.
pub fn own_keys(kind: &Registered) -> Properties {
    properties((kind.schema)(generator()))
}

/// The keys that a kind takes, but for those of a sweep.
fn settings(kind: &Registered) -> Properties {
    let mut keys = own_keys(kind);
    keys.extend(properties_of::<TrainSettings>());
    if kind.defaults.contains_key("embedding_size") {
        keys.extend(properties_of::<StartKeys>());
    }
    keys
}

/// A table in which each of `settings` may be set or swept.
fn sweepable(mut settings: Properties) -> Value {
    let mut sweep = properties_of::<SweepKeys>();
    for section in ["grid", "random"] {
        sweep[section]["propertyNames"] = json!({ "enum": Vec::from_iter(settings.keys()) });
    }
    settings.extend(sweep);
    json!({ "type": "object", "properties": settings, "additionalProperties": false })
}

/// It checks names, types and ranges. What depends on several keys is left to `repro run --dry-run`.
pub fn json_schema(registry: &Registry) -> Value {
    let kinds = registry.kinds();
    let case = |kind: &Registered| {
        let mut table = sweepable(settings(kind));
        table["properties"]["kind"] = json!({ "const": kind.name });
        json!({ "if": { "properties": { "kind": { "const": kind.name } }, "required": ["kind"] }, "then": table })
    };
    let mut shared: Properties = kinds.iter().flat_map(settings).collect();
    // Each kind has its own.
    shared.values_mut().filter_map(Value::as_object_mut).for_each(|key| drop(key.shift_remove("default")));

    let mut schema = generator().into_root_schema_for::<FileKeys>().to_value();
    schema["properties"]["train"] = sweepable(shared);
    let of_a_kind = json!({
        "required": ["kind"],
        "properties": { "kind": { "enum": Vec::from_iter(kinds.iter().map(|kind| kind.name)) } },
        "allOf": Vec::from_iter(kinds.iter().map(case)),
    });
    let others = [
        ("best_of", Repeat::json_schema(&mut generator())),
        ("ensemble", Ensemble::json_schema(&mut generator())),
        ("predictions", Outside::json_schema(&mut generator())),
    ];
    schema["properties"]["models"]["additionalProperties"] = others.into_iter().fold(of_a_kind, |otherwise, (key, own)| {
        json!({ "type": "object", "if": { "required": [key] }, "then": own, "else": otherwise })
    });
    schema
}
