//! `--output`: a table that never takes the place of an input or of a result.

use std::fs::OpenOptions;
use std::io::{ErrorKind, IsTerminal, Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use itertools::Itertools;
use polars::prelude::{DataFrame, ParquetWriter, Series};

use super::messages::{note, show};
use crate::report::table::{Cell, Table};
use crate::report::terminal;
use crate::spreadsheet::quoted;
use crate::sweep::{Folder, Results};
use crate::{data, files};

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;
/// The rows of a table that are shown beside the output.
const ROWS_SHOWN: usize = 15;

#[derive(Args, Debug)]
pub struct Output {
    /// Where to write CSV. Predictions and recommendations are Parquet if the name ends in .parquet [default: standard output]
    #[arg(long = "output", short = 'o', value_name = "FILE")]
    pub path: Option<PathBuf>,
}

impl Output {
    /// Fails if writing would destroy one of `inputs`, what the run read, or a file of any results folder.
    pub fn check(&self, inputs: &[PathBuf], results: &Results) -> Result<()> {
        let Some(path) = self.path.as_ref().filter(|path| path.is_file()) else { return Ok(()) };
        let (run, target) = (&results.run, path.canonicalize()?);
        let is_it = |other: &Path| files::is_same_file(other, path);
        let has_training_rows =
            || data::checksum(path).is_ok_and(|own| run.data.files.iter().any(|file| file.checksum == own));
        let objection = if inputs.iter().any(|input| is_it(input)) {
            "an input of this command"
        } else if target.extension().is_some_and(|extension| extension == "toml") {
            "an experiment file"
        } else if target.ancestors().skip(1).any(|root| Folder::new(root).owns(&target)) {
            "part of a results folder"
        } else if run.inputs.iter().any(|input| is_it(&results.folder.root().join(input)))
            || has_training_rows()
        {
            "a file that the model was trained from"
        } else if target.metadata()?.permissions().readonly() {
            "read-only"
        } else {
            return Ok(());
        };
        bail!("the output would replace {}, which is {objection}; choose another name", path.display())
    }

    pub fn is_parquet(&self) -> bool {
        let extension = self.path.as_ref().and_then(|path| path.extension());
        extension.is_some_and(|own| ["parquet", "pq"].iter().any(|known| own.eq_ignore_ascii_case(known)))
    }

    /// As Parquet or as CSV, by the file's name.
    pub fn write_columns(&self, columns: Vec<Series>) -> Result<()> {
        let rows = columns[0].len();
        if self.is_parquet() {
            let mut frame = DataFrame::new(rows, columns.into_iter().map(Into::into).collect())?;
            return self.write(|out| Ok(ParquetWriter::new(out).finish(&mut frame).map(drop)?));
        }
        let texts: Vec<Series> = columns.iter().map(data::as_text).try_collect()?;
        let mut cells: Vec<_> = texts.iter().map(|text| text.str().map(|text| text.iter())).try_collect()?;
        let are_numbers = columns.iter().map(|column| column.dtype().is_float()).collect_vec();
        self.write_csv(|csv| {
            csv.write_record(columns.iter().map(|column| quoted(column.name())))?;
            for _ in 0..rows {
                for (cells, &is_number) in cells.iter_mut().zip(&are_numbers) {
                    let cell = cells.next().flatten().unwrap_or_default();
                    if is_number { csv.write_field(cell) } else { csv.write_field(quoted(cell)) }?;
                }
                csv.write_record(None::<&[u8]>)?;
            }
            Ok(())
        })
    }

    pub fn write_table(&self, table: &Table) -> Result<()> {
        let text = |cell: &Cell| {
            cell.number.map_or_else(|| quoted(&cell.text), |number| (number as f32).to_string())
        };
        self.write_csv(|csv| {
            csv.write_record(table.columns.iter().map(|column| &column.title))?;
            table.rows.iter().try_for_each(|cells| csv.write_record(cells.iter().map(text)))
        })
    }

    /// Shows a table's first rows where they do not mix with the output.
    pub fn show_beside(&self, mut table: Table) {
        table.rows.truncate(ROWS_SHOWN);
        (if self.path.is_some() { show } else { note })(&terminal::table(&table));
    }

    pub fn write_csv(
        &self,
        fill: impl FnOnce(&mut csv::Writer<&mut dyn Write>) -> csv::Result<()>,
    ) -> Result<()> {
        ensure!(!self.is_parquet(), "this command writes CSV; give --output a name that ends in .csv");
        self.write(|out| {
            let mut writer = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(out);
            match fill(&mut writer).and_then(|()| Ok(writer.flush()?)) {
                // A reader that has gone, such as `head`, is no reason to fail.
                Err(error) if matches!(error.kind(), csv::ErrorKind::Io(error) if error.kind() == ErrorKind::BrokenPipe) => {
                    Ok(())
                }
                written => Ok(written?),
            }
        })
    }

    /// A file gets all of it or none.
    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        match &self.path {
            None if stdout().is_terminal() => {
                let mut text = Vec::new();
                write(&mut text).map(|()| show(&String::from_utf8_lossy(&text)))
            }
            None => write(&mut stdout().lock()),
            Some(path) if is_stream(path) => {
                let stream = OpenOptions::new().append(true).open(path);
                write(&mut stream.with_context(|| format!("cannot write {}", path.display()))?)
            }
            Some(path) => files::write_with(&link_target(path), write),
        }
    }
}

/// A pipe, a device or an open descriptor is written to, not replaced.
fn is_stream(path: &Path) -> bool {
    let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|name| path.starts_with(name));
    is_descriptor || (path.exists() && !path.is_file())
}

/// Unlike `canonicalize`, this also follows a link to a file that is yet to be written.
fn link_target(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS).last().unwrap_or_default()
}
