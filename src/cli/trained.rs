//! The arguments that name a trained model.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::messages::note;
use crate::sweep::Results;
use crate::workflow::{Chosen, Need};

#[derive(Args, Debug)]
pub struct ModelArguments {
    /// A results folder
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// A model's name in the experiment [default: the best on validation that the command can use]
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
}

impl ModelArguments {
    pub fn results(&self) -> Result<Results> {
        let results = Results::load(&self.folder)?;
        let records = results.folder.records();
        ensure!(records.is_dir(), "{} is missing; copy the whole results folder", records.display());
        if let Some(record) = results.lost.first() {
            bail!("{} is missing, so the best model is unknown; run the experiment again", record.display());
        }
        Ok(results)
    }

    pub fn choose<'a>(&self, results: &'a Results, need: Need) -> Result<Chosen<'a>> {
        Chosen::new(results, self.model.as_deref(), need, &note)
    }
}
