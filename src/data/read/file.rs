//! One file of a table: its reader, and its columns' names.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use regex::Regex;

use super::arrow::ArrowFile;
use super::delimited::Delimited;
use super::dialect;
use super::format::{binary_format, format_of};
use super::frame::{Hint, Reader};
use super::json_lines::JsonLines;
use super::lines::Lines;
use super::names::without_type;
use super::origins::excerpt;
use super::settings::{Expected, ReadSettings};
use crate::data::spec::Format;

const MOST_COLUMNS: usize = 10_000;

/// The names that pandas, pyarrow, Dask and readr give to an index that had none.
static INDEX_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(Unnamed: 0(\.\d+)*|__index_level_\d+__|__null_dask_index__|\.\.\.1)$")
        .expect("a valid pattern")
});

pub struct TableFile {
    /// The file, as messages name it.
    pub shown: String,
    /// A column without a name has its number.
    pub names: Vec<String>,
    pub hints: Vec<Hint>,
    /// Whether the file has names of its own.
    pub has_header: bool,
    /// Whether the file is from a country where `1.234` may be over a thousand.
    pub has_semicolons: bool,
    pub reader: Box<dyn Reader>,
}

impl TableFile {
    pub fn open(path: &Path, settings: &ReadSettings, expected: &Expected) -> Result<Self> {
        let shown = path.display().to_string();
        let settings = &chosen(path, settings, expected)?;
        let mut has_header = true;
        let mut has_semicolons = false;
        let (header, reader): (Vec<(String, Hint)>, Box<dyn Reader>) = match format_of(path, settings)? {
            Format::Csv => {
                let dialect = dialect::detect(path, settings, expected)?;
                has_header = dialect.header.is_some();
                has_semicolons = dialect.separator == ";";
                let names = dialect.header.clone().unwrap_or_else(|| vec![String::new(); dialect.width]);
                let header =
                    names.iter().map(|name| without_type(name)).map(|(name, hint)| (name.to_owned(), hint));
                let keeps_empty_rows = expected.as_trained.is_some();
                (header.collect(), Box::new(Delimited::open(path, settings, dialect, keeps_empty_rows)?))
            }
            format @ (Format::Parquet | Format::Feather) => {
                let file = if format == Format::Parquet {
                    ArrowFile::parquet(path)?
                } else {
                    ArrowFile::feather(path)?
                };
                (file.header(), Box::new(file))
            }
            Format::Jsonl => {
                let file = JsonLines::open(path, settings, MOST_COLUMNS)?;
                (file.keys.iter().map(|key| (key.clone(), Hint::None)).collect(), Box::new(file))
            }
            Format::Libfm | Format::Libffm => {
                bail!(
                    "{shown} is libFM or libFFM text, and a table is needed; if it is one, set format = \"csv\""
                )
            }
        };
        ensure!(
            header.len() <= MOST_COLUMNS,
            "{shown} has {} columns, and the limit is {MOST_COLUMNS}",
            header.len()
        );
        let (names, hints) = header.into_iter().unzip();
        let mut file = Self { shown, names, hints, has_header, has_semicolons, reader };
        file.name_columns(settings.names.as_deref())?;
        Ok(file)
    }

    fn name_columns(&mut self, given: Option<&[String]>) -> Result<()> {
        let Self { shown, names, hints, .. } = self;
        if let Some(given) = given {
            ensure!(
                given.len() == names.len(),
                "{shown} has {} columns, and `names` has {}",
                names.len(),
                given.len()
            );
            // A header that has these names already may have them in another order.
            if !given.iter().all(|name| names.contains(name)) {
                *names = given.to_vec();
            }
        }
        let first_named = names.iter().position(|name| !name.trim().is_empty()).unwrap_or(0);
        for (position, name) in names.iter_mut().enumerate() {
            if position < first_named || INDEX_NAME.is_match(name) {
                hints[position] = Hint::Index;
            }
            *name = if name.trim().is_empty() { (position + 1).to_string() } else { name.trim().to_owned() };
        }
        if let Some(name) = names.iter().duplicates().next() {
            bail!(
                "{shown} has two columns named `{}`; rename one, or name them all with `names`",
                excerpt(name)
            );
        }
        Ok(())
    }
}

/// The settings to read with. New rows may be written as the training rows were, or in plain UTF-8.
fn chosen(path: &Path, given: &ReadSettings, expected: &Expected) -> Result<ReadSettings> {
    let mut settings = given.clone();
    let Some(trained) = &expected.as_trained else { return Ok(settings) };
    if binary_format(path)?.is_some() {
        return Ok(settings);
    }
    if settings.encoding.is_none() && trained.encoding.is_some() && !is_utf8(path) {
        settings.encoding.clone_from(&trained.encoding);
    }
    if trained.format == Some(Format::Csv) && !matches!(format_of(path, &settings), Ok(Format::Jsonl)) {
        settings.format.get_or_insert(Format::Csv);
    }
    Ok(settings)
}

fn is_utf8(path: &Path) -> bool {
    let read_through = || {
        let mut lines = Lines::open(path, &ReadSettings::default())?;
        while lines.advance()? {
            // UTF-16 without a mark passes for UTF-8 with many zeros.
            ensure!(!lines.line.contains('\0'));
        }
        Ok(())
    };
    read_through().is_ok()
}
