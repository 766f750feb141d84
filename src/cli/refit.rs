//! `repro refit`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::console::Console;
use super::messages::show;
use super::options::DataDir;
use super::trained::ModelArguments;
use crate::models::Registry;
use crate::report::terminal;
use crate::sweep::Folder;
use crate::text::{counted, plain};
use crate::workflow::{Need, refit};

/// Train the best model again on all rows, for the epochs that it needed
///
/// Validation and test rows train too, so there is no test score. The new folder is for `predict`, `explain` and
/// `export`.
#[derive(Args, Debug)]
#[command(after_help = "Example:\n  repro refit results/clicks --out results/clicks-final")]
pub struct RefitArguments {
    #[command(flatten)]
    model: ModelArguments,
    /// The folder for the new model
    #[arg(long, value_name = "NEW")]
    out: PathBuf,
    #[command(flatten)]
    data_dir: DataDir,
}

pub fn execute(registry: &Registry, arguments: &RefitArguments) -> Result<()> {
    let results = arguments.model.results()?;
    let model = arguments.model.choose(&results, Need::Scores)?;
    let rows =
        refit(registry, &Console, &model, &Folder::new(&arguments.out), arguments.data_dir.path.clone())?;
    show(&terminal::wrapped(&plain(&format!(
        "Trained {} on all {}, so it has no score on held-out rows. `repro predict {}` uses it.",
        model.plan().model,
        counted(rows, "row"),
        arguments.out.display()
    ))));
    Ok(())
}
