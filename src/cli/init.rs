//! `repro init`: list the built-in experiments, or write one out to be edited.

use std::path::Path;

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;

use super::messages::show;
use crate::experiment::shipped;
use crate::experiment::source::Source;
use crate::files;

/// List the built-in experiments, or write one to NAME.toml for editing
#[derive(Args, Debug)]
#[command(after_help = "Examples:\n  repro init\n  repro init nfm_frappe")]
pub struct InitArguments {
    /// The experiment to write [default: list them all]
    #[arg(value_parser = PossibleValuesParser::new(shipped::all().map(|(name, _)| name)), hide_possible_values = true)]
    name: Option<String>,
}

pub fn execute(arguments: &InitArguments) -> Result<()> {
    let Some(name) = &arguments.name else { return list() };
    let (file, text) = (format!("{name}.toml"), shipped::text(name)?);
    ensure!(Path::new(&file).symlink_metadata().is_err(), "{file} is there already; move it away first");
    files::write(file.as_ref(), text.as_bytes())?;
    show(&format!("Wrote {file}. Edit it, and run: repro run {file}"));
    Ok(())
}

fn list() -> Result<()> {
    let width = shipped::all().map(|(name, _)| name.len()).max().unwrap_or(0);
    for (name, text) in shipped::all() {
        let title: Option<String> = Source::parse(name.as_ref(), text.to_owned(), &[])?.typed(&["title"]);
        show(&format!("{name:width$}  {}", title.unwrap_or_default()));
    }
    show("\n`repro run NAME` runs one, and `repro init NAME` writes it out for editing.");
    Ok(())
}
