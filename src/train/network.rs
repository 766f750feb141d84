//! A model with its parameters' values, for a stack of trials.

use anyhow::Result;
use tch::Tensor;

use super::{Engine, Feed, TrainSettings, Weights};
use crate::data::Schema;
use crate::models::{Builder, Model, Registry, Settings};
use crate::ops::{Blueprint, Group, Pass, Store};

/// Few enough that a layer's output stays in the cache.
pub(super) const KERNEL_EVALUATION_ROWS: usize = 256;
/// Enough to make a GPU launch worth its cost.
pub(super) const EXPRESSION_EVALUATION_ROWS: usize = 2048;

/// All that defines a trial, but for its data and its start.
#[derive(Clone, Copy, Debug)]
pub struct Setup<'a> {
    pub kind: &'a str,
    /// Model and training keys together; those left out take their defaults.
    pub settings: &'a Settings,
    pub seed: u64,
}

impl Setup<'_> {
    pub(super) fn build(
        &self,
        registry: &Registry,
        schema: &Schema,
    ) -> Result<(Box<dyn Model>, Blueprint, TrainSettings)> {
        let (kind, training) = (registry.get(self.kind)?, TrainSettings::resolve(self.settings)?);
        let mut builder = Builder::new(schema, training.initialisation(schema));
        let model = (kind.build)(&(kind.resolve)(self.settings)?, &mut builder)?;
        Ok((model, builder.finish(), training))
    }

    /// Equal for trials that can share a stack: it leaves out the seed and the rates.
    pub fn shape(&self) -> String {
        let is_rate = |key: &str| key == "learning_rate" || key.ends_with("dropout") || key.ends_with("l2");
        let is_own = |key: &str| {
            is_rate(key) || ["patience", "pretrain", "embeddings", "embeddings_checksum"].contains(&key)
        };
        let shared = self.settings.iter().filter(|(key, _)| !is_own(key));
        shared.fold(self.kind.to_owned(), |shape, (key, value)| format!("{shape} {key}={value}"))
    }
}

pub struct Network {
    pub model: Box<dyn Model>,
    pub store: Store,
    /// Each trial's.
    pub settings: Vec<TrainSettings>,
    pub engine: Engine,
    /// The model scores in this unit of the label.
    pub label_unit: f32,
}

impl Network {
    /// With initial values. The setups must have one [`Setup::shape`].
    pub fn new(registry: &Registry, schema: &Schema, setups: &[Setup], engine: Engine) -> Result<Self> {
        anyhow::ensure!(
            setups.iter().all(|setup| setup.shape() == setups[0].shape()),
            "stacked trials differ in shape"
        );
        let built = setups.iter().map(|setup| setup.build(registry, schema)).collect::<Result<Vec<_>>>()?;
        let (mut models, blueprints, settings): (Vec<_>, Vec<_>, Vec<TrainSettings>) =
            itertools::multiunzip(built);
        let seeded: Vec<_> =
            blueprints.iter().zip(setups).map(|(blueprint, setup)| (blueprint, setup.seed)).collect();
        Ok(Self {
            model: models.swap_remove(0),
            store: Store::new(&seeded, engine.device()),
            label_unit: settings[0].label_unit(schema),
            settings,
            engine,
        })
    }

    pub fn has_attention(&self) -> bool {
        self.store.declarations.iter().any(|declaration| declaration.group == Group::Attention)
    }

    /// Each trial's score for each of the feed's rows.
    pub fn scores(&self, feed: &mut Feed) -> Vec<Vec<f32>> {
        let mut batches = Vec::new();
        self.evaluate(feed, |_, scores| batches.push(scores));
        let all = if batches.is_empty() {
            Tensor::from_slice::<f32>(&[])
        } else {
            Tensor::cat(&batches, 1) * f64::from(self.label_unit)
        };
        let mut flat = vec![0.0; self.store.trials() * feed.len()];
        all.copy_data(&mut flat, all.numel());
        (0..self.store.trials()).map(|trial| flat[trial * feed.len()..][..feed.len()].to_vec()).collect()
    }

    /// Runs an evaluation pass over each batch of the feed.
    pub(super) fn evaluate(&self, feed: &mut Feed, mut visit: impl FnMut(&Pass, Tensor)) {
        let (rows, size) = (
            feed.len(),
            if self.engine == Engine::Kernels { KERNEL_EVALUATION_ROWS } else { EXPRESSION_EVALUATION_ROWS },
        );
        for start in (0..rows).step_by(size) {
            let pass = Pass::evaluation(&self.store, feed.batch(start..rows.min(start + size), false));
            visit(&pass, self.model.score(&pass));
        }
    }

    /// One trial's values, on the CPU.
    pub fn weights(&self, trial: usize, schema: &Schema) -> Weights {
        let own =
            self.store.parameters().map(|(declaration, all)| (declaration.name.clone(), all.trial(trial)));
        Weights { vocabulary: schema.vocabulary.clone(), tensors: own.collect() }
    }
}
