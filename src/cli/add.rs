//! `repro add`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::console::Console;
use super::ending::conclude;
use super::options::DataDir;
use crate::models::Registry;
use crate::sweep::Results;
use crate::workflow::{Addition, add};

/// Add a model that was trained elsewhere to a run's report, by its predictions
///
/// `repro data split DIR` writes the rows to train it on. Nothing is trained here.
#[derive(Args, Debug)]
#[command(after_help = "Example:\n  repro add results/sweep MyNet 'mine/seed{seed}.csv' --seeds 1,2,3")]
pub struct AddArguments {
    /// A results folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// What to call the model
    name: String,
    /// A file with the columns `row` and `prediction`. {seed} and {fold} in its path stand for each
    #[arg(value_name = "FILE")]
    predictions: PathBuf,
    /// The seeds that there is a file for
    #[arg(long, value_delimiter = ',', default_value = "1")]
    seeds: Vec<u64>,
    #[command(flatten)]
    data_dir: DataDir,
}

pub fn execute(registry: &Registry, arguments: &AddArguments) -> Result<ExitCode> {
    let AddArguments { folder, name, predictions, seeds, data_dir } = arguments;
    let results = Results::load(folder)?;
    let conclusion =
        add(registry, &Console, &results, &Addition { name, predictions, seeds }, data_dir.path.clone())?;
    Ok(conclude(&conclusion, &results.folder, false))
}
