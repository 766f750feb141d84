//! `repro data split`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use itertools::Itertools;

use super::messages::{note, show};
use crate::data::{self, Columns, Holdout, Request, SPLIT_NAMES};
use crate::experiment::shipped;
use crate::files;
use crate::sweep::{Folder, Results};
use crate::workflow::requests::{request_of, stored_request};

/// Write the rows of each split, to train your own model on
///
/// train.csv, valid.csv and test.csv each have a `row` column. A model with `predictions` refers to it.
#[derive(Args, Debug)]
#[command(after_help = "Example:\n  repro data split sweep.toml --out splits")]
pub struct SplitArguments {
    /// An experiment file, or a results folder
    #[arg(value_name = "FILE|DIR")]
    experiment: PathBuf,
    /// Where to write them. With folds, each gets a folder in it: fold1, fold2 and so on
    #[arg(long, value_name = "FOLDER")]
    out: PathBuf,
    /// Override a key of the experiment file with a TOML value
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl SplitArguments {
    fn request(&self, data_dir: Option<PathBuf>) -> Result<Request> {
        if !self.experiment.is_dir() {
            let source = shipped::open(&self.experiment, &self.set)?;

            return Ok(Request { data_dir, ..request_of(&source)? });
        }
        ensure!(
            self.set.is_empty(),
            "--set is for an experiment file, and {} is a folder",
            self.experiment.display()
        );
        let results = Results::load(&self.experiment)?;
        ensure!(
            !results.run.is_refit,
            "{} was trained on all rows, so it has no splits",
            self.experiment.display()
        );
        let request = Request { data_dir, ..stored_request(&results)? };
        let today = data::prepare(&request, &note)?.dataset;
        ensure!(
            results.run.had(&today),
            "the data of {} has changed or is split otherwise now, so these would not be its rows; run it again",
            self.experiment.display()
        );
        Ok(request)
    }
}

pub fn execute(arguments: &SplitArguments, data_dir: Option<PathBuf>) -> Result<()> {
    let mut request = arguments.request(data_dir)?;
    let folds = request.data.fold_count();
    let name = |fold: usize, split: &str| {
        if folds == 1 { format!("{split}.csv") } else { format!("fold{}/{split}.csv", fold + 1) }
    };
    let names =
        (0..folds).cartesian_product(SPLIT_NAMES).map(|(fold, split)| name(fold, split)).collect_vec();
    let folder = Folder::new(&arguments.out);
    for fold in 0..folds {
        request.data.holdout = Holdout::of_fold(fold);
        let rows = request.split_rows(Columns::All, &note)?;
        folder.require_apart_from(&request.files()?)?;
        folder.claim(&names.iter().map(String::as_str).collect_vec())?;
        for (index, split) in SPLIT_NAMES.into_iter().enumerate() {
            let path = folder.root().join(name(fold, split));
            files::write_with(&path, |out| rows.write_csv(index, out))?;
            show(&path.display().to_string());
        }
    }
    Ok(())
}
