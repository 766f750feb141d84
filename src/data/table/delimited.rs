//! CSV and its kin. Records are checked here, where their lines are known.

use std::path::Path;

use anyhow::{Result, bail};

use super::cut::cut;
use super::dialect::{self, Dialect};
use super::records::{BETWEEN, Records, cells_of};
use super::source::{Batch, Reading};
use crate::data::text::Lines;

const BATCH_BYTES: usize = 2 << 20;

pub struct Delimited {
    pub dialect: Dialect,
    records: Records,
    title_rows: usize,
    empty_rows: usize,
    /// Joined part files repeat theirs.
    repeated_headers: usize,
    /// The header as a record.
    header: Option<Vec<u8>>,
    /// How many rows begin with "Total", and the last row's line if it is one of them.
    totals: (usize, Option<u64>),
}

fn is_blank(byte: &u8) -> bool {
    *byte == BETWEEN || byte.is_ascii_whitespace()
}

fn is_total(record: &[u8]) -> bool {
    let first = record.split(|&byte| byte == BETWEEN).map(<[u8]>::trim_ascii).find(|cell| !cell.is_empty());
    let words = ["total", "total:", "totals", "grand total", "sum"];
    first.is_some_and(|cell| words.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes())))
}

impl Delimited {
    pub fn open(path: &Path, reading: &Reading, expected: &[String]) -> Result<Self> {
        let dialect = dialect::detect(path, reading, expected)?;
        let mut lines = Lines::open(path, reading.encoding.as_deref())?;
        let mut title_rows = 0;
        while lines.number + 1 < dialect.first_line && lines.advance()? {
            title_rows += usize::from(lines.line.contains(char::is_alphanumeric));
        }
        let mut records = Records::new(lines, &dialect.separator);
        let mut header = dialect.header.is_some().then(Vec::new);
        if let Some(header) = &mut header {
            records.read(header)?;
        }
        Ok(Self {
            dialect,
            records,
            title_rows,
            empty_rows: 0,
            repeated_headers: 0,
            header,
            totals: (0, None),
        })
    }

    pub fn next_batch(&mut self, positions: &[usize]) -> Result<Option<Batch>> {
        let width = self.dialect.width;
        let mut text = Vec::with_capacity(BATCH_BYTES + 4096);
        let mut lines = Vec::new();
        while text.len() < BATCH_BYTES {
            let start = text.len();
            let Some(cells) = self.records.read(&mut text)? else {
                self.check_last_row()?;
                break;
            };
            let record = &text[start..];
            if record.iter().all(is_blank) {
                self.empty_rows += usize::from(cells > 1);
                text.truncate(start);
            } else if self.header.as_deref() == Some(record) {
                self.repeated_headers += 1;
                text.truncate(start);
            } else {
                if cells != width {
                    bail!(self.ragged(record));
                }
                let is_total = is_total(record);
                self.totals = (self.totals.0 + usize::from(is_total), is_total.then_some(self.records.line));
                text.push(BETWEEN);
                lines.push(self.records.line);
            }
        }
        if lines.is_empty() {
            return Ok(None);
        }
        let columns = cut(String::from_utf8(text)?, width, positions, lines.len());
        Ok(Some(Batch { columns, lines }))
    }

    fn ragged(&self, record: &[u8]) -> String {
        let Dialect { separator, width, header, .. } = &self.dialect;
        let (cells, others) =
            (cells_of(record).len(), if header.is_some() { "the header has" } else { "others have" });
        let remedy = if cells > *width {
            format!("put quotes around a cell that holds {separator:?}")
        } else {
            format!("complete the row or remove it, or set `separator` if it is not {separator:?}")
        };
        let place = format!("{}:{}", self.records.lines.file, self.records.line);
        format!("{place}: this row has {cells} cells, and {others} {width}; {remedy}")
    }

    fn check_last_row(&self) -> Result<()> {
        match self.totals {
            (1, Some(line)) => bail!(
                "{}:{line}: the last row is a total, not an example; remove it",
                self.records.lines.file
            ),
            _ => Ok(()),
        }
    }

    pub fn skipped(&self) -> Vec<String> {
        let kinds = [
            (self.title_rows, "line", " above the table"),
            (self.empty_rows, "empty row", ""),
            (self.repeated_headers, "repeated header", ""),
        ];
        let kinds = kinds.into_iter().filter(|(count, ..)| *count > 0);
        kinds
            .map(|(count, what, place)| format!("{count} {what}{}{place}", if count > 1 { "s" } else { "" }))
            .collect()
    }
}
