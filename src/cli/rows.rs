//! The new rows that a trained model is given.

use std::fs::File;
use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use itertools::Itertools;

use super::messages::note;

use crate::data::{self, ColumnSummary, Encoded, Request};
use crate::text::plain;
use crate::workflow::requests::request_with;

const STANDARD_INPUT: &str = "/dev/stdin";

#[derive(Args, Debug)]
pub struct RowArguments {
    /// Rows with the training data's columns: a file, a folder of parts, a pattern, or - for standard input
    pub data: String,
    /// Say how the file is written, as in data.encoding=latin1
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

impl RowArguments {
    fn is_standard_input(&self) -> bool {
        ["-", STANDARD_INPUT].contains(&self.data.as_str())
    }

    /// The files that the rows of `request` come from.
    pub fn files(&self, request: &Request) -> Result<Vec<PathBuf>> {
        if self.is_standard_input() { Ok(vec![STANDARD_INPUT.into()]) } else { request.files() }
    }

    /// Gives `work` the request for the rows. Standard input is copied to a file first, since it is read twice.
    pub fn with_request<T>(&self, work: impl FnOnce(&Request) -> Result<T>) -> Result<T> {
        let request = |path: &str| request_with(serde_json::json!({ "path": path }), &self.set);
        if !self.is_standard_input() {
            return work(&request(&self.data)?);
        }
        ensure!(
            !std::io::stdin().is_terminal(),
            "standard input is a terminal; pipe rows into it, or name a file"
        );
        let folder = data::scratch()?;
        let copy = folder.path().join("standard input");
        std::io::copy(&mut std::io::stdin(), &mut File::create(&copy)?)
            .context("cannot copy standard input")?;
        let hidden = format!("{}/", folder.path().display());
        work(&request(&copy.to_string_lossy())?)
            .map_err(|error| anyhow!(format!("{error:#}").replace(&hidden, "")))
    }
}

/// Says how much of each column the model has not seen.
pub fn remark_on(encoded: &Encoded) {
    encoded.notes.iter().for_each(|line| note(&plain(line)));
    let unseen: fn(&ColumnSummary) -> f64 = |column| column.unseen_rate;
    let are_apart = encoded.columns.iter().all(|column| column.rare_rate.is_some());
    let rates = [
        (if are_apart { "Unseen" } else { "Rare or unseen" }, unseen),
        ("Rare", |column| column.rare_rate.unwrap_or(0.0)),
    ];
    for (title, rate) in rates {
        let affected = encoded.columns.iter().filter(|column| rate(column) > 0.0);
        let listed =
            affected.map(|column| format!("{} {:.2}%", column.name, 100.0 * rate(column))).join(", ");
        if !listed.is_empty() {
            note(&plain(&format!("{title} in training: {listed}")));
        }
    }
}
