//! CSV and its kin. Rows are checked here, where their lines are known.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use polars::prelude::{DataFrame, IntoColumn, StringChunked};
use polars_arrow::array::MutableBinaryViewArray;

use super::dialect::Dialect;
use super::frame::{Batch, Reader};
use super::lines::{Lines, MOST_BLANK_ROWS, too_many_blanks};
use super::records::{Record, Records};
use super::settings::ReadSettings;

const BATCH_CELLS: usize = 1 << 18;

pub struct Delimited {
    dialect: Dialect,
    records: Records,
    /// Rows to be predicted are never skipped, so that each has its line in the output.
    keeps_empty_rows: bool,
    /// Joined part files repeat it.
    header: Option<Record>,
    title_rows: usize,
    empty_rows: usize,
    repeated_headers: usize,
    /// The lines of the rows that begin with "Total".
    totals: Vec<u64>,
    last_row: u64,
    /// The first line of the first record that has many.
    long_record: Option<(u64, u64)>,
}

impl Delimited {
    pub fn open(
        path: &Path,
        settings: &ReadSettings,
        dialect: Dialect,
        keeps_empty_rows: bool,
    ) -> Result<Self> {
        let mut lines = Lines::open(path, settings)?;
        let mut title_rows = 0;
        while lines.number + 1 < dialect.first_line && lines.advance()? {
            title_rows += usize::from(lines.line.contains(char::is_alphanumeric));
        }
        let mut records = Records::new(lines, &dialect.separator);
        let has_header = dialect.header.is_some() && records.advance()?;
        Ok(Self {
            header: has_header.then(|| records.record.clone()),
            last_row: records.lines.number,
            dialect,
            records,
            keeps_empty_rows,
            title_rows,
            empty_rows: 0,
            repeated_headers: 0,
            totals: Vec::new(),
            long_record: None,
        })
    }

    /// Moves to the next record that is a row of the table.
    fn next_row(&mut self) -> Result<bool> {
        while self.records.advance()? {
            let Records { record, line, lines, .. } = &self.records;
            let fits = record.len() == self.dialect.width;
            if record.is_blank() && !(self.keeps_empty_rows && fits) {
                self.empty_rows += usize::from(record.len() > 1);
                ensure!(line - self.last_row <= MOST_BLANK_ROWS as u64, too_many_blanks(&lines.origin()));
            } else if self.header.as_ref() == Some(record) {
                self.repeated_headers += 1;
            } else if !fits {
                bail!(self.ragged());
            } else {
                self.totals.extend((self.totals.len() < 2 && is_total(record)).then_some(line));
                if lines.number > line + 20 {
                    self.long_record.get_or_insert((*line, lines.number));
                }
                self.last_row = *line;
                return Ok(true);
            }
        }
        ensure!(
            self.totals != [self.last_row],
            "{}:{}: the last row is a total, not an example; remove it",
            self.records.lines.file,
            self.last_row
        );
        Ok(false)
    }

    fn ragged(&self) -> String {
        let Dialect { separator, width, header, .. } = &self.dialect;
        let Records { record, line, lines, .. } = &self.records;
        let others = if header.is_some() { "the header has" } else { "others have" };
        let remedy = if record.len() > *width {
            format!("put quotes around a cell that holds {separator:?}")
        } else {
            format!("complete the row or remove it, or set `separator` if it is not {separator:?}")
        };
        format!("{}:{line}: this row has {} cells, and {others} {width}; {remedy}", lines.file, record.len())
    }
}

impl Reader for Delimited {
    /// Every column is text, since only the whole of it can tell `007` from a number.
    fn next_batch(&mut self, positions: &[usize]) -> Result<Option<Batch>> {
        let most_rows = (BATCH_CELLS / positions.len().max(1)).clamp(256, 1 << 14);
        let mut columns =
            positions.iter().map(|_| MutableBinaryViewArray::<str>::with_capacity(most_rows)).collect_vec();
        let mut lines = Vec::new();
        while lines.len() < most_rows && self.next_row()? {
            for (column, &position) in columns.iter_mut().zip(positions) {
                column.push_value(self.records.record.cell(position));
            }
            lines.push(self.records.line);
        }
        if lines.is_empty() {
            return Ok(None);
        }
        let columns = columns.into_iter().zip(positions).map(|(cells, position)| {
            StringChunked::with_chunk(position.to_string().into(), cells.freeze()).into_column()
        });
        Ok(Some(Batch { frame: DataFrame::new(lines.len(), columns.collect())?, lines }))
    }

    fn remarks(&self) -> Vec<String> {
        let skipped = [
            (self.title_rows, "line", " above the table"),
            (self.empty_rows, "empty row", ""),
            (self.repeated_headers, "repeated header", ""),
        ];
        let describe = |(count, what, position): (usize, &str, &str)| {
            (count > 0)
                .then(|| format!("skipped {count} {what}{}{position}", if count > 1 { "s" } else { "" }))
        };
        let long =
            self.long_record.map(|(first, last)| format!("quotes make one row of lines {first} to {last}"));
        skipped.into_iter().filter_map(describe).chain(long).collect()
    }
}

fn is_total(record: &Record) -> bool {
    let words = ["total", "total:", "totals", "grand total", "sum"];
    let first = record.trimmed_cells().find(|cell| !cell.is_empty());
    first.is_some_and(|cell| words.iter().any(|word| cell.eq_ignore_ascii_case(word)))
}
