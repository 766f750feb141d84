//! The settings and grids that `compare` tunes, sized to the data.

use serde_json::{Value, json};

use crate::data::Dataset;

pub fn for_data(_data: &Dataset, _shared: Option<&Value>) -> Value {
    json!({"train": {"epochs": 2}, "models": {"lr": {"kind": "lr"}}})
}
