//! A trial's parameters by name.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use tch::Tensor;

use super::tensor_file::{self, Lazy, TensorFile};
use crate::data::Schema;
use crate::ops::{Declaration, Group, Store};

pub struct Weights {
    /// [`Schema::vocabulary`] of the data that they were trained on.
    pub vocabulary: String,
    /// Each is `[rows, columns]`; `embeddings` and `linear` have a row per feature.
    pub tensors: IndexMap<String, Tensor>,
}

impl Weights {
    pub fn save(&self, path: &Path) -> Result<()> {
        let lazy = self
            .tensors
            .iter()
            .map(|(name, own)| (name.clone(), Lazy::new(&own.size(), || own.shallow_clone())));
        tensor_file::write(path, &self.vocabulary, lazy.collect())
    }

    /// Fails if the file is missing or damaged.
    pub fn verify(path: &Path) -> Result<()> {
        TensorFile::open(path)?.verified().map(drop)
    }

    pub fn load(path: &Path) -> Result<Self> {
        let file = TensorFile::open(path)?;
        Ok(Self { tensors: file.tensors()?, vocabulary: file.note })
    }

    /// Embeddings alone, a row per feature. A NaN leaves the trial that starts from them its own value.
    pub fn of_embeddings(schema: &Schema, values: &[f32]) -> Self {
        let table = Tensor::from_slice(values).view([i64::from(schema.feature_count), -1]);
        Self { vocabulary: schema.vocabulary.clone(), tensors: [("embeddings".to_owned(), table)].into() }
    }

    /// A parameter's values, row after row, if the model has it.
    pub fn values(&self, name: &str) -> Option<Vec<f32>> {
        Vec::try_from(self.tensors.get(name)?.flatten(0, -1)).ok()
    }

    /// Gives a trial the bias, linear weights and embeddings that it has in common with these.
    pub fn start(&self, store: &mut Store, trial: usize, schema: &Schema) -> Result<()> {
        let is_shared =
            |own: &Declaration| matches!(own.group, Group::Bias | Group::Linear | Group::Embeddings);
        self.copy_to(store, trial, schema, |own| is_shared(own) && self.tensors.contains_key(&own.name))
    }

    pub(super) fn copy_to(
        &self,
        store: &mut Store,
        trial: usize,
        schema: &Schema,
        wanted: impl Fn(&Declaration) -> bool,
    ) -> Result<()> {
        ensure!(self.vocabulary == schema.vocabulary, "the weights were trained on another vocabulary");
        for (Declaration { name, shape, .. }, all) in
            store.parameters_mut().filter(|(declaration, _)| wanted(declaration))
        {
            let values = self.tensors.get(name).with_context(|| format!("the weights lack `{name}`"))?;
            ensure!(
                values.size() == shape.map(|size| size as i64),
                "`{name}` is {:?} in the weights, and the model needs {shape:?}",
                values.size()
            );
            if values.isnan().any().int64_value(&[]) == 0 {
                all.assign_trial(trial, values);
            } else {
                all.assign_trial(trial, &all.trial(trial).where_self(&values.isnan(), values));
            }
        }
        Ok(())
    }
}
