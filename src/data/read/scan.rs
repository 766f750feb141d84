//! A table of many files, as one stream of batches.

use anyhow::{Result, ensure};
use itertools::Itertools;
use polars::prelude::{DataType, NamedFrom, Series};

use super::file::TableFile;
use super::frame::Hint;
use super::names;
use super::origins::quoted_list;
use super::settings::{Expected, ReadSettings};
use crate::data::fetch::inputs::Input;

pub struct Scan<'a> {
    pub inputs: &'a [Input],
    settings: ReadSettings,
    /// Its names are those of the first training file, which a file with no header is taken to have.
    expected: Expected,
    /// A column that a file with no header may lack: the label, in rows to be predicted.
    omissible: Option<String>,
    first: TableFile,
}

/// A column to be read.
#[derive(Clone)]
pub struct Wanted {
    pub name: String,
    /// Whether it is blank, and no error, where a file lacks it.
    pub is_optional: bool,
    /// Whether its values are known to be categories, so that `1.10` must not become 1.1.
    pub is_category: bool,
}

/// The wanted columns of some consecutive rows.
pub struct Rows {
    /// The index of their file among the inputs.
    pub file: usize,
    pub columns: Vec<Series>,
    pub lines: Vec<u64>,
}

/// Where one file has a wanted column.
enum Source {
    Position(usize),
    /// In its folder's name, or nowhere.
    Constant(Option<String>),
}

impl<'a> Scan<'a> {
    /// A table whose first file gives the columns. `mentioned` are names that the settings have.
    pub fn open(inputs: &'a [Input], settings: ReadSettings, mentioned: &Expected) -> Result<Self> {
        let first = TableFile::open(&inputs[0].path, &settings, mentioned)?;
        Ok(Self { inputs, settings, expected: Expected::names(&first.names), omissible: None, first })
    }

    /// Rows to be predicted, by a model that was trained on the `expected` columns.
    pub fn open_new_rows(
        inputs: &'a [Input],
        settings: ReadSettings,
        expected: Expected,
        label: Option<String>,
    ) -> Result<Self> {
        let mut first = TableFile::open(&inputs[0].path, &settings, &expected)?;
        align(&mut first, &settings, &expected, label.as_deref())?;
        Ok(Self { inputs, settings, expected, omissible: label, first })
    }

    pub fn first_file(&self) -> &TableFile {
        &self.first
    }

    /// The first file's columns, and then those of its folders.
    pub fn columns(&self) -> Vec<(String, Hint)> {
        let own = self.first.names.iter().cloned().zip(self.first.hints.iter().copied());
        let partitions = self.inputs[0].partitions().into_iter().map(|(name, _)| (name, Hint::None));
        own.chain(partitions).unique_by(|(name, _)| name.clone()).collect()
    }

    pub fn is_unusable(&self, name: &str) -> bool {
        self.first
            .names
            .iter()
            .zip(&self.first.hints)
            .any(|(own, hint)| own == name && *hint == Hint::Unusable)
    }

    pub fn has(&self, name: &str) -> bool {
        source(&self.first, &self.inputs[0], name).is_some()
    }

    /// Gives `take` each batch until it returns false. Returns notes on what was passed over.
    pub fn run(self, wanted: &[Wanted], mut take: impl FnMut(Rows) -> bool) -> Result<Vec<String>> {
        let Self { inputs, settings, expected, omissible, first } = self;
        let mut opened = Some(first);
        let mut notes = Vec::new();
        let mut extra_columns = Vec::new();
        for (index, input) in inputs.iter().enumerate() {
            let mut file =
                opened.take().map_or_else(|| TableFile::open(&input.path, &settings, &expected), Ok)?;
            align(&mut file, &settings, &expected, omissible.as_deref())?;
            let sources: Vec<Source> =
                wanted.iter().map(|column| locate(&file, input, column)).try_collect()?;
            let position = |source: &Source| if let Source::Position(at) = source { Some(*at) } else { None };
            let mut positions = sources.iter().filter_map(position).sorted().dedup().collect_vec();
            if positions.is_empty() {
                // Some column must tell the number of rows.
                positions.push(0);
            }
            while let Some(batch) = file.reader.next_batch(&positions)? {
                let rows = batch.lines.len();
                let column = |source: &Source| match source {
                    Source::Position(at) => batch.frame.columns()
                        [positions.partition_point(|other| other < at)]
                    .as_materialized_series()
                    .clone(),
                    Source::Constant(Some(value)) => {
                        Series::new("".into(), [value.as_str()]).new_from_index(0, rows)
                    }
                    Source::Constant(None) => Series::full_null("".into(), rows, &DataType::String),
                };
                let columns = sources.iter().map(column).collect();
                if rows > 0 && !take(Rows { file: index, columns, lines: batch.lines }) {
                    return Ok(notes);
                }
            }
            let remarks = file.reader.remarks();
            notes.extend(
                (!remarks.is_empty()).then(|| format!("In {}: {}.", input.shown, remarks.join(", "))),
            );
            if input.split == 0 && expected.as_trained.is_none() {
                extra_columns.extend(
                    file.names.into_iter().filter(|name| names::position(&expected.names, name).is_none()),
                );
            }
        }
        if !extra_columns.is_empty() {
            let extra = quoted_list(extra_columns.iter().unique());
            notes.push(format!("Left out, since the first file ({}) lacks them: {extra}.", inputs[0].shown));
        }
        Ok(notes)
    }
}

/// Gives a file the expected names by position, if it has none, or if the training file's were not its own.
fn align(
    file: &mut TableFile,
    settings: &ReadSettings,
    expected: &Expected,
    omissible: Option<&str>,
) -> Result<()> {
    let header = &expected.names;
    let is_short = file.names.len() < header.len();
    let needed = || header.iter().filter(|name| Some(name.as_str()) != omissible);
    let kept = if is_short { needed().cloned().collect_vec() } else { header.clone() };
    let fits = kept.len() == file.names.len();
    let was_renamed = names::are_numbered(header)
        || expected.as_trained.as_ref().is_some_and(|trained| trained.names.is_some());
    let lacks_names = || needed().any(|name| names::position(&file.names, name).is_none());
    if settings.names.is_some() || (file.has_header && !(was_renamed && fits && lacks_names())) {
        return Ok(());
    }
    ensure!(
        fits,
        "{} has {} columns and no header, and the training data has {}; give it a header, or set `names`",
        file.shown,
        file.names.len(),
        header.len()
    );
    file.names = kept;
    Ok(())
}

fn source(file: &TableFile, input: &Input, name: &str) -> Option<Source> {
    let in_folder = || input.partitions().into_iter().rfind(|(key, _)| key == name);
    let own = names::position(&file.names, name).map(Source::Position);
    own.or_else(|| in_folder().map(|(_, value)| Source::Constant(Some(value))))
}

fn locate(file: &TableFile, input: &Input, column: &Wanted) -> Result<Source> {
    let found = source(file, input, &column.name).or(column.is_optional.then_some(Source::Constant(None)));
    found.ok_or_else(|| names::absence(&file.names, &column.name, &file.shown))
}
