//! What `predict`, `explain` and `export` share: a model from a results folder, and new rows.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use itertools::Itertools;

use super::data::request_with;
use super::note;
use super::output::Output;
use crate::data::{ColumnSummary, Encoded, Encoder, Request};
use crate::experiment::source::suggestion;
use crate::experiment::{PlannedTrial, neutral_values};
use crate::models::Registry;
use crate::report::text::{counted, plain};
use crate::sweep::{Results, selection};
use crate::train::{Predictor, Setup, Weights};

#[derive(Args, Debug)]
pub struct ModelArguments {
    /// A results folder
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// A model's name in the experiment [default: the best on validation]
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args, Debug)]
pub struct RowArguments {
    /// Rows with the training data's columns: a file, a folder of parts or a pattern
    pub data: String,
    /// Say how the file is written, as in data.encoding=latin1
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

impl RowArguments {
    fn request(&self) -> Result<Request> {
        request_with(serde_json::json!({ "path": self.data }), &self.set)
    }
}

pub struct Trained {
    pub results: Results,
    pub plan: PlannedTrial,
    pub weights: Weights,
    pub encoder: Encoder,
}

impl ModelArguments {
    /// The model's best trial. With `needs_embeddings`, the default passes over models that have none.
    /// It fails early if the output would replace `rows` or another file of value.
    pub fn load(&self, rows: Option<&RowArguments>, needs_embeddings: bool) -> Result<Trained> {
        let results = Results::load(&self.folder)?;
        let records = results.folder.records();
        ensure!(records.is_dir(), "{} is missing; copy the whole results folder", records.display());
        let inputs = rows.map(|rows| rows.request()?.files()).transpose()?;
        self.output.check(&inputs.unwrap_or_default(), &results)?;
        if let Some(record) = results.lost.first() {
            bail!("{} is missing, so the best model is unknown; run the experiment again", record.display());
        }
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
        let pending =
            results.trials.iter().filter(|trial| trial.record.is_none() && fits(&trial.plan)).count();
        if pending > 0 {
            note(&format!("Warning: it is the best so far, with {} still to run", counted(pending, "trial")));
        }
        let (plan, encoder) = (trial.plan.clone(), results.encoder()?);
        Ok(Trained { results, plan, weights, encoder })
    }
}

impl Trained {
    pub fn predictor(&self, registry: &Registry) -> Result<Predictor> {
        // It may have been trained before some keys were added.
        let mut settings = neutral_values(registry.identified(self.plan.setup().kind)?);
        settings.extend(self.plan.settings.clone());
        let setup = Setup { settings: &settings, ..self.plan.setup() };
        Predictor::new(registry, &self.results.run.schema, setup, &self.weights)
    }

    /// Encodes new rows, and says how much of each column the model has not seen.
    pub fn encode(&self, arguments: &RowArguments) -> Result<Encoded> {
        let encoded = self.encoder.encode(&arguments.request()?.data)?;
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
