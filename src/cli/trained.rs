//! What `predict`, `explain` and `export` share: a model from a results folder, new rows, and CSV output.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use itertools::Itertools;

use super::data::request_with;
use super::note;
use crate::data::{ColumnSummary, Encoded, Encoder};
use crate::experiment::PlannedTrial;
use crate::experiment::source::suggestion;
use crate::files;
use crate::models::Registry;
use crate::report::text::plain;
use crate::sweep::{Results, selection};
use crate::train::{Predictor, Weights};

#[derive(Args, Debug)]
pub struct ModelArguments {
    /// A results folder
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// A model's name in the experiment [default: the best on validation]
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// Where to write the CSV [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Args, Debug)]
pub struct RowArguments {
    /// Rows with the training data's columns: a file, a folder of parts or a pattern
    pub data: String,
    /// Say how the file is written, as in data.encoding=latin1
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

pub struct Trained {
    pub results: Results,
    pub plan: PlannedTrial,
    pub weights: Weights,
    pub encoder: Encoder,
}

impl ModelArguments {
    /// The model's best trial. With `needs_embeddings`, the default passes over models that have none.
    pub fn load(&self, needs_embeddings: bool) -> Result<Trained> {
        let results = Results::load(&self.folder)?;
        let (folder, monitor) = (self.folder.display(), results.run.monitor);
        let names = results.trials.iter().map(|trial| trial.plan.model.as_str()).unique().collect_vec();
        let named = |name: &String| {
            let alike = names.iter().find(|own| own.eq_ignore_ascii_case(name));
            let found = names.iter().find(|own| **own == name).or(alike);
            found.with_context(|| {
                format!("{folder} has no model `{name}`; {}", suggestion(name, names.iter().copied()))
            })
        };
        let named = self.model.as_ref().map(named).transpose()?;
        let fits = |plan: &PlannedTrial| match named {
            Some(name) => plan.model == *name,
            None => !needs_embeddings || plan.settings.contains_key("embedding_size"),
        };
        let ranking = selection::ranking(&results.trials, monitor);
        let best = ranking
            .iter()
            .find(|point| fits(&point.trials[0].plan))
            .and_then(|point| point.best_trial(monitor));
        let (trial, record) =
            best.and_then(|trial| Some((trial, trial.record.as_ref()?))).with_context(|| {
                let which = match named {
                    Some(name) => format!("`{name}`"),
                    None if needs_embeddings => "a model with embeddings".to_owned(),
                    None => "any model".to_owned(),
                };
                format!("no trial of {which} has finished well in {folder}")
            })?;
        let weights = Weights::load(&results.weights_file(record)).with_context(|| {
            format!("{folder} lacks the weights of {}; run the experiment again", trial.plan.label())
        })?;
        let score = record.outcome.valid[&monitor];
        note(&plain(&format!("Using {} (validation {} {score:.4})", trial.plan.label(), monitor.title())));
        let (plan, encoder) = (trial.plan.clone(), results.encoder()?);
        Ok(Trained { results, plan, weights, encoder })
    }

    /// Fails early if the output would take the place of `data`.
    pub fn protect(&self, data: &str) -> Result<()> {
        let output = self.output.as_ref().and_then(|output| output.canonicalize().ok());
        ensure!(
            output.is_none() || output != Path::new(data).canonicalize().ok(),
            "--output would replace {data}"
        );
        Ok(())
    }

    /// A file gets all of the CSV or none of it.
    pub fn write_csv(
        &self,
        fill: impl FnOnce(&mut csv::Writer<&mut dyn Write>) -> csv::Result<()>,
    ) -> Result<()> {
        let write = |out: &mut dyn Write| {
            let mut writer = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(out);
            match fill(&mut writer).and_then(|()| Ok(writer.flush()?)) {
                // A reader that has gone, such as `head`, is no reason to fail.
                Err(error) if matches!(error.kind(), csv::ErrorKind::Io(error) if error.kind() == ErrorKind::BrokenPipe) => {
                    Ok(())
                }
                written => Ok(written?),
            }
        };
        match &self.output {
            None => write(&mut std::io::stdout().lock()),
            // A pipe or a device is written to, not replaced.
            Some(path) if path.exists() && !path.is_file() => write(
                &mut std::fs::File::create(path)
                    .with_context(|| format!("cannot write {}", path.display()))?,
            ),
            Some(path) => files::write_with(path, write),
        }
    }
}

impl Trained {
    pub fn predictor(&self, registry: &Registry) -> Result<Predictor> {
        Predictor::new(registry, &self.results.run.schema, self.plan.setup(), &self.weights)
    }

    /// Encodes new rows, and says how much of each column the model has not seen.
    pub fn encode(&self, arguments: &RowArguments) -> Result<Encoded> {
        let request = request_with(serde_json::json!({ "path": arguments.data }), &arguments.set)?;
        let encoded = self.encoder.encode(&request.data)?;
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
        Ok(encoded)
    }
}
