//! A trial's parameters by name, and the safetensors files that hold them and checkpoints.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use safetensors::{Dtype, SafeTensors, View};
use tch::{Kind, Tensor};

use crate::data::{Array, Schema};
use crate::files;
use crate::ops::{Declaration, Group, Store};

const FORMAT: &str = "1";

pub struct Weights {
    /// [`Schema::vocabulary`] of the data that they were trained on.
    pub vocabulary: String,
    /// Each is `[rows, columns]`; `embeddings` and `linear` have a row per feature.
    pub tensors: IndexMap<String, Tensor>,
}

impl Weights {
    pub fn save(&self, path: &Path) -> Result<()> {
        write_tensors(path, &self.vocabulary, &self.tensors)
    }

    /// Whether the file is there, at its full length. This reads its header only.
    pub fn is_stored(path: &Path) -> bool {
        read_note(path).is_ok()
    }

    pub fn load(path: &Path) -> Result<Self> {
        read_tensors(path).map(|(vocabulary, tensors)| Self { vocabulary, tensors })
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
    pub fn start(&self, store: &Store, trial: usize, schema: &Schema) -> Result<()> {
        let is_shared =
            |own: &Declaration| matches!(own.group, Group::Bias | Group::Linear | Group::Embeddings);
        self.copy_to(store, trial, schema, |own| is_shared(own) && self.tensors.contains_key(&own.name))
    }

    pub(super) fn copy_to(
        &self,
        store: &Store,
        trial: usize,
        schema: &Schema,
        wanted: impl Fn(&Declaration) -> bool,
    ) -> Result<()> {
        ensure!(self.vocabulary == schema.vocabulary, "the weights were trained on another vocabulary");
        for (Declaration { name, shape, .. }, all) in
            store.tensors().filter(|(declaration, _)| wanted(declaration))
        {
            let values = self.tensors.get(name).with_context(|| format!("the weights lack `{name}`"))?;
            ensure!(
                values.size() == shape.map(|size| size as i64),
                "`{name}` is {:?} in the weights, and the model needs {shape:?}",
                values.size()
            );
            let mut own = all.get(trial as i64);
            if values.isnan().any().int64_value(&[]) == 0 {
                own.copy_(values);
            } else {
                let values = values.to(own.device());
                own.copy_(&own.where_self(&values.isnan(), &values));
            }
        }
        Ok(())
    }
}

/// A tensor that is copied out only while it is written.
struct Lazy<'a>(&'a Tensor, Vec<usize>);

impl View for Lazy<'_> {
    fn dtype(&self) -> Dtype {
        Dtype::F32
    }

    fn shape(&self) -> &[usize] {
        &self.1
    }

    fn data(&self) -> Cow<'_, [u8]> {
        let mut bytes = vec![0; self.data_len()];
        self.0.copy_data_u8(&mut bytes, self.0.numel());
        bytes.into()
    }

    fn data_len(&self) -> usize {
        self.0.numel() * size_of::<f32>()
    }
}

/// Writes `f32` tensors and a note. A checksum goes with them, so that damage is never read as values.
pub(super) fn write_tensors(path: &Path, note: &str, tensors: &IndexMap<String, Tensor>) -> Result<()> {
    let views: Vec<_> = tensors
        .iter()
        .map(|(name, tensor)| (name, Lazy(tensor, tensor.size().iter().map(|&size| size as usize).collect())))
        .collect();
    let sum = checksum(note, views.iter().map(|(_, view)| view.data()));
    let metadata = [("format", FORMAT), ("note", note), ("checksum", &sum)]
        .map(|(key, value)| (key.to_owned(), value.to_owned()));
    files::write(path, &safetensors::serialize(views, Some(HashMap::from(metadata)))?)
}

fn damaged(path: &Path) -> String {
    format!("{} is damaged; delete it and run the experiment again", path.display())
}

/// The mapped file, its note and its checksum.
fn open(path: &Path) -> Result<(Array<u8>, String, String)> {
    let size = std::fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?.len();
    let bytes = Array::<u8>::map(path, size as usize)?;
    let header = SafeTensors::read_metadata(&bytes).with_context(|| damaged(path))?.1;
    let entry = |key: &str| {
        header.metadata().as_ref().and_then(|all| all.get(key).cloned()).with_context(|| damaged(path))
    };
    let format = entry("format")?;
    ensure!(
        format == FORMAT,
        "{} has format {format}, and this repro reads {FORMAT}; upgrade repro",
        path.display()
    );
    Ok((bytes, entry("note")?, entry("checksum")?))
}

pub(super) fn read_note(path: &Path) -> Result<String> {
    open(path).map(|(_, note, _)| note)
}

pub(super) fn read_tensors(path: &Path) -> Result<(String, IndexMap<String, Tensor>)> {
    let ((bytes, note, sum), damaged) = (open(path)?, || damaged(path));
    let file = SafeTensors::deserialize(&bytes).with_context(damaged)?;
    let views = file.tensors();
    ensure!(sum == checksum(&note, views.iter().map(|(_, view)| view.data().into())), damaged());
    let tensor = |(name, view): (String, safetensors::tensor::TensorView)| {
        ensure!(view.dtype() == Dtype::F32, damaged());
        let shape: Vec<i64> = view.shape().iter().map(|&size| size as i64).collect();
        Ok((name, Tensor::f_from_data_size(view.data(), &shape, Kind::Float).with_context(damaged)?))
    };
    Ok((note, views.into_iter().map(tensor).collect::<Result<_>>()?))
}

/// Does not depend on the order of the parts.
fn checksum<'a>(note: &str, parts: impl Iterator<Item = Cow<'a, [u8]>>) -> String {
    use xxhash_rust::xxh3::xxh3_64;
    format!("{:016x}", parts.fold(xxh3_64(note.as_bytes()), |sum, part| sum.wrapping_add(xxh3_64(&part))))
}
