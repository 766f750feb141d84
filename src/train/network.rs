//! A model with its parameters' values, for a stack of trials.

use anyhow::{Result, ensure};
use itertools::Itertools;
use tch::Tensor;

use super::{Engine, Feed, TrainSettings, Weights};
use crate::data::Schema;
use crate::files::Checksum;
use crate::models::{Builder, Model, Registry, Settings};
use crate::ops::{Blueprint, Evaluated, Graph, Pass, Store};

/// Few enough that a layer's output stays in the cache.
pub(super) const KERNEL_EVALUATION_ROWS: usize = 256;
/// Enough to make a GPU launch worth its cost.
pub(super) const EXPRESSION_EVALUATION_ROWS: usize = 2048;

/// All that defines a trial, but for its data and its start.
#[derive(Clone, Copy, Debug)]
pub struct Setup<'a> {
    /// A kind's identity, or its name.
    pub kind: &'a str,
    /// Model and training keys together; those left out take their defaults.
    pub settings: &'a Settings,
    pub seed: u64,
}

/// One trial's model, before it has any values.
pub(super) struct Built {
    model: Box<dyn Model>,
    pub graph: Graph,
    pub blueprint: Blueprint,
    pub settings: TrainSettings,
    /// As the trial sees it.
    pub schema: Schema,
    pub is_floor: bool,
    /// The kind's own keys.
    keys: Settings,
}

impl Built {
    fn stack_key(&self) -> Checksum {
        // A raw expression may hold any key's value.
        let computes = self.graph.description().unwrap_or_else(|| format!("{:?}", self.keys));
        Checksum::of(
            format!("{computes} {:?} {:?}", self.blueprint.parameters, self.settings.shared()).as_bytes(),
        )
    }
}

impl Setup<'_> {
    pub(super) fn build(&self, registry: &Registry, schema: &Schema) -> Result<Built> {
        let kind = registry.identified(self.kind).or_else(|_| registry.get(self.kind))?;
        let (mut keys, settings) = ((kind.resolve)(self.settings)?, TrainSettings::resolve(self.settings)?);
        settings.check()?;
        let mut blueprint = Blueprint::default();
        let schema = settings.view(schema)?;
        let model = (kind.build)(
            &keys,
            &mut Builder::new(&schema, settings.initialisation(&schema), &mut blueprint),
        )?;
        let twice = blueprint.parameters.iter().map(|own| &own.name).duplicates().join("`, `");
        ensure!(
            twice.is_empty(),
            "two parameters are named `{twice}`; build each layer in a scope of its own"
        );
        let graph = Pass::record(&blueprint.parameters, |pass| model.score(pass))?;
        ensure!(
            graph.output_shape() == [1],
            "its score has the shape {:?}, and must be [1]",
            graph.output_shape()
        );
        keys.insert("kind".into(), kind.identity.as_str().into());
        Ok(Built { model, graph, blueprint, settings, schema, is_floor: kind.is_floor, keys })
    }

    /// How many numbers a feature has in the table `embeddings`. In FFM that is not the embedding size.
    pub fn embedding_width(&self, registry: &Registry, schema: &Schema) -> Result<Option<usize>> {
        let parameters = self.build(registry, schema)?.blueprint.parameters;
        Ok(parameters.iter().find(|own| own.name == "embeddings").map(|own| own.shape[1]))
    }

    /// Equal for trials that can share a stack: their graphs and parameters agree, and so does how they train.
    pub fn stack_key(&self, registry: &Registry, schema: &Schema) -> Result<Checksum> {
        Ok(self.build(registry, schema)?.stack_key())
    }
}

pub struct Network {
    pub model: Box<dyn Model>,
    pub graph: Graph,
    pub store: Store,
    /// Each trial's.
    pub settings: Vec<TrainSettings>,
    pub engine: Engine,
    /// The model scores in this unit of the label.
    pub label_unit: f32,
    /// As the trials see it. Their rows must be fed with this one.
    pub schema: Schema,
    pub is_floor: bool,
}

impl Network {
    /// With initial values. The setups must have one [`Setup::stack_key`].
    pub fn new(registry: &Registry, schema: &Schema, setups: &[Setup], engine: Engine) -> Result<Self> {
        let mut built: Vec<Built> = setups.iter().map(|setup| setup.build(registry, schema)).try_collect()?;
        ensure!(
            built.len() == 1 || built.iter().map(Built::stack_key).all_equal(),
            "stacked trials differ in shape"
        );
        let seeded = built.iter().zip(setups).map(|(own, setup)| (&own.blueprint, setup.seed)).collect_vec();
        let mut store = Store::new(&seeded, engine.device());
        store.precision = built[0].settings.precision;
        let settings = built.iter().map(|own| own.settings.clone()).collect_vec();
        let Built { model, graph, schema, is_floor, .. } = built.swap_remove(0);
        Ok(Self {
            model,
            graph,
            store,
            label_unit: settings[0].label_unit(&schema),
            settings,
            engine,
            schema,
            is_floor,
        })
    }

    pub fn has_attention(&self) -> bool {
        self.graph.has_attention()
    }

    /// Each trial's score for each of the feed's rows.
    pub fn scores(&self, feed: &mut Feed) -> Vec<Vec<f32>> {
        let mut batches = Vec::new();
        self.evaluate(feed, |batch| batches.push(batch.scores));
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
    pub(super) fn evaluate(&self, feed: &mut Feed, mut visit: impl FnMut(Evaluated)) {
        let (rows, size) = (
            feed.len(),
            if self.engine == Engine::Kernels { KERNEL_EVALUATION_ROWS } else { EXPRESSION_EVALUATION_ROWS },
        );
        for start in (0..rows).step_by(size) {
            visit(self.graph.evaluate(&self.store, feed.batch(start..rows.min(start + size))));
        }
    }

    /// One trial's values, on the CPU.
    pub fn weights(&self, trial: usize, schema: &Schema) -> Weights {
        let own =
            self.store.parameters().map(|(declaration, all)| (declaration.name.clone(), all.trial(trial)));
        Weights { vocabulary: schema.vocabulary.clone(), tensors: own.collect() }
    }
}
