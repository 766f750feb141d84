//! The forms that a key's value may take, for the structs that list a table's keys.
//!
//! Most tables are read one key at a time, so that one mistake does not hide the next. Their struct gives the reader
//! the valid names, and editors the JSON Schema.

use indexmap::IndexMap;
use schemars::{JsonSchema, schema_for};
use serde_json::{Map, Value};

/// The names of a type's keys.
pub fn key_names<T: JsonSchema>() -> Vec<String> {
    let schema = schema_for!(T);
    schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys).cloned().collect()
}

#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code)]
pub enum Either<A, B> {
    First(A),
    Second(B),
}

pub type OneOrMore<T> = Either<T, Vec<T>>;
pub type Selectors = Either<OneOrMore<String>, IndexMap<String, String>>;
/// A distance, or a share such as "5%".
pub type Distance = Either<f64, String>;
