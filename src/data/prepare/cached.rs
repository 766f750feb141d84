//! A request → a data set in the cache.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::built::{Built, BuiltRanking};
use super::inspection::Inspection;
use super::training_table::OpenTable;
use super::{sparse, statistics, table};
use crate::data::columns::encoder::{ENCODER_FILE, Encoder};
use crate::data::disk::cache;
use crate::data::encoded::dataset::{Dataset, Log, Rows, Schema, SourceFile, Summary};
use crate::data::encoded::{checks, manifest, store};
use crate::data::fetch::inputs::{self, Input};
use crate::data::fetch::known::{self, Known};
use crate::data::read::format::format_of;
use crate::data::spec::{Format, Holdout, Request};
use crate::files::{self, Checksum, Versioned};

/// Raise this when the same files and settings come to be encoded otherwise, so that caches rebuild.
const ENCODING_VERSION: u32 = 12;
const INSPECTION_FILE: &str = "inspection.json";

#[derive(Debug)]
pub struct Prepared {
    pub dataset: Dataset,
    /// Only a table has one.
    pub inspection: Option<Inspection>,
    /// Where [`Dataset::open`] finds it.
    pub folder: PathBuf,
    /// The files that it was made from.
    pub sources: Vec<PathBuf>,
}

impl Prepared {
    fn open(folder: &Path) -> Result<Self> {
        let mut dataset = Dataset::open(folder)?;
        Encoder::verify(&folder.join(ENCODER_FILE))?;
        let inspection_file = folder.join(INSPECTION_FILE);
        let inspection = inspection_file.exists().then(|| Inspection::load(&inspection_file)).transpose()?;
        dataset.summary.notes.splice(..0, inspection.iter().flat_map(|inspection| inspection.notes.clone()));
        Ok(Self { dataset, inspection, folder: folder.to_owned(), sources: Vec::new() })
    }

    /// Stores what [`Encoder::open`] and [`Log::open`] need in a folder.
    pub fn save_columns(&self, destination: &Path) -> Result<()> {
        if self.dataset.log.is_some() {
            Log::copy(&self.folder, destination)?;
        }
        files::write_with(&destination.join(ENCODER_FILE), |copy| {
            std::io::copy(&mut File::open(self.folder.join(ENCODER_FILE))?, copy)?;
            Ok(())
        })
    }
}

impl Request {
    /// The files of the three splits, which are downloaded if they are a known data set's and are missing.
    pub(super) fn inputs(&self, notify: &dyn Fn(&str)) -> Result<Vec<Input>> {
        self.check()?;
        match self.known()? {
            Some(known) => known.inputs(self.data_dir.as_deref(), self.data.task, notify),
            None => inputs::listed(&self.data, &self.base),
        }
    }

    pub(super) fn known(&self) -> Result<Option<&'static Known>> {
        self.data.name.as_deref().map(known::find).transpose()
    }

    /// The format, if it is libFM's or libFFM's.
    pub(super) fn sparse_format(&self, inputs: &[Input]) -> Result<Option<Format>> {
        let format = format_of(&inputs[0].path, &(&self.data).into())?;
        Ok(matches!(format, Format::Libfm | Format::Libffm).then_some(format))
    }

    fn cache_key(&self, files: &[SourceFile]) -> Result<String> {
        let version = (env!("CARGO_PKG_VERSION"), ENCODING_VERSION);
        let key = blake3::hash(&serde_json::to_vec(&(
            version,
            &self.data,
            self.data.holdout,
            &self.columns,
            files,
        ))?);
        Ok(key.to_hex()[..32].to_owned())
    }

    /// The files that its paths stand for.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        Ok(inputs::listed(&self.data, &self.base)?.into_iter().map(|input| input.path).collect())
    }

    /// A table's columns, or `None` for data that is not a table.
    pub fn column_names(&self, notify: &dyn Fn(&str)) -> Result<Option<Vec<String>>> {
        let inputs = self.inputs(notify)?;
        let names = || Ok(OpenTable::new(self, &inputs)?.hints.into_keys().collect());
        self.sparse_format(&inputs)?.is_none().then(names).transpose()
    }

    /// Reads a table and infers its kinds. Unlike [`prepare`], it needs no label.
    pub fn inspect(&self, notify: &dyn Fn(&str)) -> Result<Inspection> {
        let inputs = self.inputs(notify)?;
        OpenTable::new(self, &inputs)?.read(self)?.inspection()
    }
}

/// Each fold's data at the first share of the training rows, then at the next. Without `folds` there is one fold.
pub fn prepare_all(request: &Request, train_shares: &[f64], notify: &dyn Fn(&str)) -> Result<Vec<Prepared>> {
    let prepare_one = |(index, (&train_share, fold)): (usize, (&f64, usize))| {
        let mut request = request.clone();
        request.data.holdout = Holdout::Fold { fold, train_share };
        let prepared = prepare(&request, if index == 0 { notify } else { &|_| {} });
        if train_share < 1.0 {
            prepared.with_context(|| format!("at train_share = {train_share}"))
        } else {
            prepared
        }
    };
    request.check()?;
    train_shares.iter().cartesian_product(0..request.data.fold_count()).enumerate().map(prepare_one).collect()
}

/// Encodes the data, unless the cache has it. `notify` takes licence terms and progress.
pub fn prepare(request: &Request, notify: &dyn Fn(&str)) -> Result<Prepared> {
    let inputs = request.inputs(notify)?;
    let mut sources = inputs.clone();
    for side in &request.data.join {
        sources.extend(inputs::expand(&side.path, &request.base, 0)?);
    }
    let describe = |input: &Input| {
        anyhow::Ok(SourceFile { path: input.shown.clone(), checksum: cache::checksum(&input.path)? })
    };
    let files: Vec<SourceFile> = sources.iter().map(describe).try_collect()?;
    let prepared = cache::entry(&request.cache_key(&files)?, Prepared::open, |folder| {
        let built = build(request, &inputs, files.clone(), folder, notify);
        for (source, file) in sources.iter().zip(&files) {
            ensure!(
                cache::checksum(&source.path)? == file.checksum,
                "{} changed while it was being read; run again once it is complete, or use a copy",
                source.path.display()
            );
        }
        built
    })?;
    Ok(Prepared { sources: sources.into_iter().map(|source| source.path).collect(), ..prepared })
}

fn build(
    request: &Request,
    inputs: &[Input],
    files: Vec<SourceFile>,
    folder: &Path,
    notify: &dyn Fn(&str),
) -> Result<()> {
    let data = &request.data;
    let known = request.known()?;
    let first = inputs[0].path.file_name().unwrap_or_default().to_string_lossy();
    let name = known.map_or(first.as_ref(), |known| known.name).to_owned();
    notify(&format!("Encoding {name}"));
    // Statistics are added to rows that are written without them first.
    let scratch = cache::scratch()?;
    let plain = if request.columns.statistics.is_empty() { folder } else { scratch.path() };
    let mut built = match request.sparse_format(inputs)? {
        Some(format) => {
            if let Some(key) = data.table_key(&request.columns) {
                bail!("`{key}` is for tables, and {} is libFM or libFFM text", inputs[0].path.display());
            }
            sparse::build(request, inputs, format, known.map_or(&[], |known| known.fields), plain)?
        }
        None => {
            ensure!(data.fields.is_none(), "data.fields is for libFM text, and {name} is a table");
            table::build(request, inputs, plain)?
        }
    };
    if let Some(keys) = built.keys.take() {
        let splits = store::open_splits(plain, &built.shapes)?;
        statistics::add(&mut built, keys, &splits, folder)?;
    }
    let Built { encoder, shapes, columns, positive, notes, inspection, test_rows, ranking, .. } = built;
    encoder.save(&folder.join(ENCODER_FILE))?;
    inspection.map(|inspection| inspection.save(&folder.join(INSPECTION_FILE))).transpose()?;

    let splits = store::open_splits(folder, &shapes)?;
    let [train, valid, _] = &splits;
    let mut schema = schema_of(&encoder, train)?;
    let mut giveaways = Vec::new();
    if let Some(BuiltRanking { item_fields, positive_share }) = ranking {
        let label_deviation = (positive_share * (1.0 - positive_share)).sqrt();
        schema = Schema {
            item_fields,
            label_range: (0.0, 1.0),
            label_mean: positive_share,
            label_deviation,
            ..schema
        };
    } else {
        checks::require_varied_labels(&splits[..if data.holdout == Holdout::Nothing { 1 } else { 3 }])?;
        giveaways =
            checks::giveaways(schema.fields.as_deref().unwrap_or_default(), train, valid, schema.label_mean);
    }
    let origin = known
        .map(|known| known.notes(inputs.iter().map(|input| &input.path)))
        .transpose()?
        .unwrap_or_default();
    // Generated rows are drawn independently, so those that recur are no copies.
    let notes = if known.is_some_and(|known| known.is_generated()) { Vec::new() } else { notes };

    let notes = [origin, notes, giveaways].concat();
    let test_rows =
        Some(Checksum::of_parts([test_rows.as_str().as_bytes(), bytemuck::cast_slice(&splits[2].labels)]));
    let summary =
        Summary { test_rows, name, rows: splits.each_ref().map(Rows::len), columns, files, positive, notes };
    manifest::seal(folder, schema, summary, shapes)
}

fn schema_of(encoder: &Encoder, train: &Rows) -> Result<Schema> {
    let mean = train.mean_of_labels(|label| label);
    Ok(Schema {
        task: encoder.label.task,
        feature_count: encoder.feature_count(),
        fields: encoder.fields(),
        vocabulary: encoder.vocabulary_hash(),
        label_range: train
            .labels
            .iter()
            .copied()
            .minmax()
            .into_option()
            .context("no row is left to train on")?,
        label_mean: mean as f32,
        item_fields: Vec::new(),
        label_deviation: train.mean_of_labels(|label| (label - mean).powi(2)).sqrt() as f32,
    })
}
