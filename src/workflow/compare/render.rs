//! An experiment as TOML that reads as if a person had written it.

use itertools::Itertools;
use serde_json::{Map, Value};
use toml_edit::Key;

const HEADING: &str = "# Written by `repro compare`, to be edited and given to `repro run`. Checksum ";

/// The text under a comment whose checksum shows whether it is edited later.
pub fn sealed(text: &str) -> String {
    format!("{HEADING}{}\n{text}", &blake3::hash(text.as_bytes()).to_hex()[..8])
}

pub fn is_unedited(file: &str) -> bool {
    file.split_once('\n').is_some_and(|(_, text)| sealed(text) == file)
}

pub fn toml(root: &Map<String, Value>) -> String {
    let (tables, values): (Vec<_>, Vec<_>) = root.iter().partition(|(_, value)| value.is_object());
    let mut text = lines("", values);
    for (name, table) in tables {
        let parts = match name.as_str() {
            "models" => {
                entries(table).map(|(model, table)| (format!("models.{}", Key::new(model)), table)).collect()
            }
            _ => vec![(Key::new(name).to_string(), table)],
        };
        for (heading, body) in parts.into_iter().map(|(heading, table)| (heading, lines("", entries(table))))
        {
            text.extend((!body.is_empty()).then(|| format!("\n[{heading}]\n{body}")));
        }
    }
    text
}

fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// A line for each value, with dotted keys for an inner table's.
fn lines<'a>(prefix: &str, values: impl IntoIterator<Item = (&'a String, &'a Value)>) -> String {
    let line = |(key, value): (&String, &Value)| match value {
        Value::Object(_) => lines(&format!("{prefix}{}.", Key::new(key)), entries(value)),
        Value::Array(tables) if tables.len() > 1 && tables.iter().all(Value::is_object) => {
            let each = tables.iter().flat_map(toml::Value::try_from).map(|table| format!("    {table},\n"));
            format!("{prefix}{} = [\n{}]\n", Key::new(key), each.format(""))
        }
        // `null` is a key that is unset, and TOML has no such value.
        _ => toml::Value::try_from(value)
            .map(|value| format!("{prefix}{} = {value}\n", Key::new(key)))
            .unwrap_or_default(),
    };
    values.into_iter().map(line).join("")
}
