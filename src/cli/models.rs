//! `repro models`: the kinds of model, and one kind's keys.

use anyhow::{Context, Result};
use clap::Args;
use itertools::Itertools;
use serde_json::Value;

use super::messages::show;
use crate::experiment::{own_keys, show_value};
use crate::models::{Registered, Registry};
use crate::report::table::{Cell, Column, Table};
use crate::report::terminal;
use crate::suggest::suggestion;

/// List the kinds of model, or show one's paper, equation, keys and defaults
#[derive(Args, Debug)]
#[command(after_help = "Examples:\n  repro models\n  repro models dcnv2")]
pub struct ModelsArguments {
    /// A model's `kind` [default: list them all]
    kind: Option<String>,
}

pub fn execute(registry: &Registry, arguments: &ModelsArguments) -> Result<()> {
    let kinds = registry.kinds();
    let Some(name) = &arguments.kind else {
        let rows = kinds.iter().map(|kind| vec![Cell::text(kind.name), Cell::text(kind.paper)]).collect();
        show(&terminal::table(&Table::new(
            "kinds",
            "Kinds of model",
            ["Kind", "Paper"].map(Column::text).into(),
            rows,
        )));
        show("\n`repro models KIND` shows one's equation and keys.");
        return Ok(());
    };
    let kind = registry.get(name).with_context(|| suggestion(name, kinds.iter().map(|kind| kind.name)))?;
    show(&format!("{}: {}\n\n{}\n\n{}", kind.name, kind.paper, kind.equation, keys(kind)));
    Ok(())
}

fn keys(kind: &Registered) -> String {
    let schemas = own_keys(kind);
    let row = |(key, default): (&String, &Value)| {
        let schema = schemas.get(key).unwrap_or(&Value::Null);
        let values =
            schema["enum"].as_array().map(|values| format!("({})", values.iter().map(show_value).join(", ")));
        let meaning = schema["description"].as_str().into_iter().chain(values.as_deref()).join(" ");
        let default = if default.is_null() { String::new() } else { show_value(default) };
        vec![Cell::text(key), Cell::text(default), Cell::text(meaning)]
    };
    let (columns, rows) =
        (["Key", "Default", "Meaning"].map(Column::text), kind.defaults.iter().map(row).collect_vec());
    if rows.is_empty() {
        return "It has no keys of its own.".to_owned();
    }
    terminal::table(&Table::new("keys", "Its keys, beside those of training", columns.into(), rows))
}
