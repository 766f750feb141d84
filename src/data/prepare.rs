//! A request → a data set in the cache.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::encoder::{Built, ENCODER_FILE};
use super::inputs::{self, Input};
use super::known::{self, Known};
use super::{
    Dataset, Format, Request, Rows, Schema, SourceFile, Summary, cache, checks, sparse, store, table,
};
use crate::files::{self, Versioned};

/// Raise this when the same files and settings come to be encoded otherwise, so that caches rebuild.
const ENCODING_VERSION: u32 = 7;

#[derive(Debug)]
pub struct Prepared {
    pub dataset: Dataset,
    /// Where [`Dataset::open`] finds it.
    pub folder: PathBuf,
}

impl Prepared {
    fn open(folder: &Path) -> Result<Self> {
        let dataset = Dataset::open(folder)?;
        // The file's only line break is its last byte.
        let (mut encoder, mut last) = (File::open(folder.join(ENCODER_FILE))?, [0]);
        encoder.seek(SeekFrom::End(-1)).and_then(|_| encoder.read_exact(&mut last))?;
        ensure!(last == *b"\n", "{} is truncated", folder.display());
        Ok(Self { dataset, folder: folder.to_owned() })
    }

    /// Stores what [`super::Encoder::open`] needs in a folder.
    pub fn save_columns(&self, destination: &Path) -> Result<()> {
        files::write_with(&destination.join(ENCODER_FILE), |copy| {
            std::io::copy(&mut File::open(self.folder.join(ENCODER_FILE))?, copy)?;
            Ok(())
        })
    }
}

impl Request {
    pub(super) fn check(&self) -> Result<()> {
        let mistakes = self.data.mistakes(&self.columns);
        let lines = mistakes.iter().map(|(key, message)| format!("{}: {message}", key.join("."))).join("\n");
        ensure!(mistakes.is_empty(), "{lines}");
        Ok(())
    }

    /// The files of the three splits, which are downloaded if they are a known data set's and are missing.
    pub(super) fn inputs(&self, notify: &dyn Fn(&str)) -> Result<Vec<Input>> {
        match self.known()? {
            Some(known) => known.inputs(self.data_dir.as_deref(), self.data.task, notify),
            None => inputs::listed(&self.data, &self.base),
        }
    }

    pub(super) fn format(&self, inputs: &[Input]) -> Result<Format> {
        let detect = || inputs::detect_format(&inputs[0].path, self.data.encoding.as_deref());
        self.data.format.map_or_else(detect, Ok)
    }

    fn known(&self) -> Result<Option<&'static Known>> {
        self.data.name.as_deref().map(known::find).transpose()
    }
}

/// Encodes the data, unless the cache has it. `notify` takes licence terms and progress.
pub fn prepare(request: &Request, notify: &dyn Fn(&str)) -> Result<Prepared> {
    request.check()?;
    let inputs = request.inputs(notify)?;
    let mut sources = inputs.clone();
    for side in &request.data.join {
        sources.extend(inputs::expand(&side.path, &request.base, 0)?);
    }
    let describe = |input: &Input| {
        anyhow::Ok(SourceFile { path: input.shown.clone(), checksum: cache::checksum(&input.path)? })
    };
    let files: Vec<SourceFile> = sources.iter().map(describe).try_collect()?;
    let version = (env!("CARGO_PKG_VERSION"), ENCODING_VERSION);
    let key = blake3::hash(&serde_json::to_vec(&(version, &request.data, &request.columns, &files))?);
    cache::entry(&key.to_hex()[..32], Prepared::open, |folder| build(request, &inputs, files, folder, notify))
}

fn build(
    request: &Request,
    inputs: &[Input],
    files: Vec<SourceFile>,
    folder: &Path,
    notify: &dyn Fn(&str),
) -> Result<()> {
    let Request { data, columns, .. } = request;
    let known = request.known()?;
    let first = inputs[0].path.file_name().unwrap_or_default().to_string_lossy();
    let name = known.map_or(first.as_ref(), |known| known.name).to_owned();
    notify(&format!("Encoding {name}"));
    let scratch = cache::scratch()?;
    let Built { encoder, shapes, notes } = match request.format(inputs)? {
        format @ (Format::Libfm | Format::Libffm) => {
            if let Some(key) = data.table_key(columns) {
                bail!("`{key}` is for tables, and {} is libFM or libFFM text", inputs[0].path.display());
            }
            sparse::build(
                data,
                inputs,
                format,
                known.map_or(&[], |known| known.fields),
                scratch.path(),
                folder,
            )?
        }
        Format::Csv | Format::Parquet => {
            ensure!(data.fields.is_none(), "data.fields is for libFM text, and {name} is a table");
            table::build(request, inputs, folder)?
        }
    };
    let mut stored = encoder.to_json()?;
    stored.push(b'\n');
    files::write(&folder.join(ENCODER_FILE), &stored)?;

    let [train, valid, test] = store::open_splits(folder, &shapes)?;
    let (low, high) =
        train.labels.iter().copied().minmax().into_option().context("no row is left to train on")?;
    ensure!(low < high, "every training row has the label {low}, so there is nothing to learn");
    let mut vocabulary = blake3::Hasher::new();
    for (column, slot) in encoder.slots() {
        [column, slot.kind(), slot.value()]
            .iter()
            .for_each(|part| _ = vocabulary.update(part.as_bytes()).update(&[0xff]));
    }
    let mean = mean_of_labels(&train, |label| label);
    let schema = Schema {
        task: encoder.label.task,
        feature_count: encoder.feature_count(),
        fields: encoder.fields(),
        vocabulary: vocabulary.finalize().to_hex()[..32].to_owned(),
        label_range: (low, high),
        label_mean: mean as f32,
        label_deviation: mean_of_labels(&train, |label| (label - mean).powi(2)).sqrt() as f32,
    };
    let origin = known
        .map(|known| known.notes(inputs.iter().map(|input| &input.path)))
        .transpose()?
        .unwrap_or_default();
    // Generated rows are drawn independently, so those that recur are no copies.
    let notes = if known.is_some_and(|known| known.is_generated()) { Vec::new() } else { notes };
    let fields = schema.fields.as_deref().unwrap_or_default();
    let summary = Summary {
        name,
        rows: [train.len(), valid.len(), test.len()],
        columns: encoder.summarise(&[&valid, &test]),
        files,
        notes: [origin, notes, checks::giveaways(fields, &train, &valid, schema.label_mean)].concat(),
    };
    store::seal(folder, schema, summary, shapes)
}

fn mean_of_labels(rows: &Rows, term: impl Fn(f64) -> f64) -> f64 {
    let weight = |row: usize| rows.weights.as_ref().map_or(1.0, |weights| f64::from(weights[row]));
    let total: f64 = (0..rows.len()).map(|row| weight(row) * term(rows.labels[row].into())).sum();
    total / (0..rows.len()).map(weight).sum::<f64>()
}
