//! The safetensors files that hold weights and checkpoints: `f32` matrices by name, a note, and a checksum.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors, View};
use tch::{Kind, Tensor};
use xxhash_rust::xxh3::xxh3_64;

use crate::data::Array;
use crate::files::{self, Checksum, damaged};

const FORMAT: u32 = 2;

/// A tensor that is fetched only while it is written, so that a large model is not held twice over.
pub struct Lazy<'a> {
    shape: Vec<usize>,
    fetch: Box<dyn Fn() -> Tensor + 'a>,
}

impl<'a> Lazy<'a> {
    pub fn new(shape: &[i64], fetch: impl Fn() -> Tensor + 'a) -> Self {
        Self { shape: shape.iter().map(|&size| size as usize).collect(), fetch: Box::new(fetch) }
    }
}

impl View for Lazy<'_> {
    fn dtype(&self) -> Dtype {
        Dtype::F32
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn data(&self) -> Cow<'_, [u8]> {
        let (tensor, mut bytes) = ((self.fetch)(), vec![0; self.data_len()]);
        tensor.copy_data_u8(&mut bytes, tensor.numel());
        bytes.into()
    }

    fn data_len(&self) -> usize {
        self.shape.iter().product::<usize>() * size_of::<f32>()
    }
}

pub fn write(path: &Path, note: &str, tensors: Vec<(String, Lazy)>) -> Result<()> {
    let checksum = checksum(FORMAT, note, &tensors);
    let metadata = [("format", FORMAT.to_string()), ("note", note.to_owned()), ("checksum", checksum)];
    let metadata = HashMap::from(metadata.map(|(key, value)| (key.to_owned(), value)));
    files::write(path, &safetensors::serialize(tensors, Some(metadata))?)
}

/// Format 1's covers the note and the values. Format 2's covers names and shapes too.
fn checksum(format: u32, note: &str, tensors: &[(String, impl View)]) -> String {
    if format == 1 {
        let parts = tensors.iter().map(|(_, view)| xxh3_64(&view.data()));
        return format!("{:016x}", parts.fold(xxh3_64(note.as_bytes()), u64::wrapping_add));
    }
    let describe = |(name, view): &(String, _)| {
        format!("{name} {:?} {}\n", View::shape(view), Checksum::of(&View::data(view)).as_str())
    };
    let lines = tensors.iter().map(describe).sorted();
    Checksum::of_parts(lines.chain([note.to_owned()])).as_str().to_owned()
}

/// A mapped file whose header has been read.
pub struct TensorFile<'a> {
    path: &'a Path,
    bytes: Array<u8>,
    format: u32,
    checksum: String,
    /// Not verified until the tensors are.
    pub note: String,
}

impl<'a> TensorFile<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let size = path.metadata().with_context(|| format!("cannot read {}", path.display()))?.len();
        let bytes = Array::<u8>::map(path, size as usize)?;
        let header = SafeTensors::read_metadata(&bytes).with_context(|| damaged(path))?.1;
        let entry = |key: &str| {
            header.metadata().as_ref().and_then(|all| all.get(key).cloned()).with_context(|| damaged(path))
        };
        let format = entry("format")?.parse().with_context(|| damaged(path))?;
        files::require_known_format(path, format, FORMAT)?;
        Ok(Self { path, bytes, format, checksum: entry("checksum")?, note: entry("note")? })
    }

    pub fn verified(&self) -> Result<Vec<(String, TensorView<'_>)>> {
        let views = SafeTensors::deserialize(&self.bytes).with_context(|| damaged(self.path))?.tensors();
        let are_floats = views.iter().all(|(_, view)| view.dtype() == Dtype::F32);
        ensure!(are_floats && self.checksum == checksum(self.format, &self.note, &views), damaged(self.path));
        Ok(views)
    }

    pub fn tensors(&self) -> Result<IndexMap<String, Tensor>> {
        let tensor = |(name, view): (String, TensorView)| {
            let shape = view.shape().iter().map(|&size| size as i64).collect_vec();
            let tensor = Tensor::f_from_data_size(view.data(), &shape, Kind::Float);
            Ok((name, tensor.with_context(|| damaged(self.path))?))
        };
        self.verified()?.into_iter().map(tensor).collect()
    }
}
