//! Telling a text table's separator, and which line, if any, is its header.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::cast::numbers::{is_missing, is_number};
use super::lines::{Lines, MOST_BLANK_ROWS};
use super::names::{plain, without_type};
use super::records::Records;
use super::settings::{Expected, ReadSettings};

/// In a tie the earlier wins: a comma may be a decimal mark, and a bar may part a cell's values.
const SEPARATORS: [&str; 5] = ["\t", "::", ";", ",", "|"];
const SAMPLE_ROWS: usize = 200;
/// How many rows may stand above the header.
const MOST_TITLE_ROWS: usize = 30;

#[derive(Debug)]
pub struct Dialect {
    pub separator: String,
    pub width: usize,
    pub header: Option<Vec<String>>,
    /// The line on which the header, or else the first row, begins.
    pub first_line: u64,
}

struct Row {
    line: u64,
    cells: Vec<String>,
}

impl Row {
    /// Without the blank cells at its end.
    fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

/// A file's first rows, as one separator cuts them.
struct Sample {
    separator: String,
    rows: Vec<Row>,
    /// The most common number of cells, and how many rows have it.
    width: usize,
    agreeing: usize,
    /// The row that holds the most of the expected names.
    named: Option<usize>,
    /// The line of the first row that has separators and nothing else.
    first_blank_row: Option<u64>,
}

impl Sample {
    fn read(path: &Path, settings: &ReadSettings, separator: &str, expected: &[String]) -> Result<Self> {
        let separator = if matches!(separator, "\\t" | "tab") { "\t" } else { separator };
        let mut records = Records::new(Lines::open(path, settings)?, separator);
        let mut rows = Vec::new();
        let mut first_blank_row = None;
        while rows.len() < SAMPLE_ROWS {
            match records.advance() {
                Ok(true) if records.record.is_blank() && records.line < MOST_BLANK_ROWS as u64 => {
                    first_blank_row = first_blank_row.or((records.record.len() > 1).then_some(records.line));
                }
                Ok(true) => {
                    let cells = records.record.trimmed_cells().map(String::from).collect();
                    rows.push(Row { line: records.line, cells });
                }
                Err(error) if rows.is_empty() => return Err(error),
                // The error comes again when the rows are read, if this is the right separator.
                Ok(false) | Err(_) => break,
            }
        }
        ensure!(!rows.is_empty(), "{}:1: the file is empty", path.display());
        let counts = rows.iter().map(|row| row.cells.len()).counts();
        let (agreeing, width) =
            counts.into_iter().map(|(width, count)| (count, width)).max().unwrap_or_default();
        let matches = |row: &Row| {
            row.cells.iter().filter(|cell| expected.contains(&plain(without_type(cell).0))).count()
        };
        let candidates = rows.iter().take(MOST_TITLE_ROWS).enumerate();
        let named = candidates.filter(|(_, row)| matches(row) > 0 && row.extent() >= width.min(2));
        let named = named.min_by_key(|(_, row)| std::cmp::Reverse(matches(row))).map(|(at, _)| at);
        Ok(Self { separator: separator.to_owned(), rows, width, agreeing, named, first_blank_row })
    }

    /// The first row with a name for every column in use. pandas leaves the first column's blank.
    fn first_full_row(&self) -> Option<usize> {
        let body = self.rows.iter().filter(|row| row.cells.len() == self.width);
        let used = (0..self.width)
            .filter(|&column| body.clone().any(|row| !row.cell(column).is_empty()))
            .collect_vec();
        let is_full = |row: &Row| {
            let names_all = used.iter().skip(1).all(|&column| !row.cell(column).is_empty());
            row.extent() <= self.width && (names_all || self.lacks_row_names_heading(row))
        };
        self.rows.iter().take(MOST_TITLE_ROWS).position(is_full)
    }

    /// Whether a row stands out from those below it as names do from numbers; `None` if all is text.
    fn heads_numbers(&self, at: usize) -> Option<bool> {
        let (row, body) = (&self.rows[at], &self.rows[at + 1..]);
        let (mut names, mut numbers) = (0, 0);
        for column in (0..self.width).filter(|&column| !is_missing(row.cell(column))) {
            let filled = body.iter().map(|row| row.cell(column)).filter(|cell| !is_missing(cell));
            let is_numeric = 10 * filled.clone().filter(|cell| is_number(cell)).count() > 9 * filled.count();
            numbers += usize::from(is_number(row.cell(column)));
            names += usize::from(is_numeric && !is_number(row.cell(column)));
        }
        (names + numbers > 0).then_some(names > numbers)
    }

    fn recurs(&self, at: usize) -> bool {
        let (row, body) = (&self.rows[at], &self.rows[at + 1..]);
        (0..row.extent()).any(|column| body.iter().any(|other| other.cell(column) == row.cell(column)))
    }

    /// R's `write.table` has no heading over the row names, which are all different.
    fn lacks_row_names_heading(&self, header: &Row) -> bool {
        let body = self.rows.iter().filter(|row| row.line > header.line);
        let is_shifted = header.extent() + 1 == self.width && header.cells.len() + 1 == self.width;
        is_shifted
            && body.clone().all(|row| row.cells.len() >= self.width)
            && body.clone().any(|row| row.extent() == self.width)
            && body.map(|row| row.cell(0)).all_unique()
    }

    fn find_header(&self, settings: &ReadSettings, expected: &Expected) -> Option<usize> {
        let full = self.first_full_row();
        let first = self.rows.iter().position(|row| row.cells.len() == self.width);
        let as_trained = expected.as_trained.as_ref().and_then(|trained| trained.header);
        let is_header = |&at: &usize| {
            let row = &self.rows[at];
            // A header of numbers is known only by being the training data's.
            let is_known =
                as_trained == Some(true) && row.cells.iter().all(|cell| expected.names.contains(cell));
            let is_first_text = || Some(at) == first && settings.names.is_none() && !self.recurs(at);
            let stands_out = || self.heads_numbers(at).or(as_trained).unwrap_or_else(is_first_text);
            is_known || self.lacks_row_names_heading(row) || stands_out()
        };
        match settings.header {
            Some(false) => None,
            Some(true) => self.named.or(full).or(first),
            None => self.named.or_else(|| [full, first].into_iter().flatten().find(is_header)),
        }
    }

    fn without_header(self, path: &Path, is_stated: bool) -> Result<Dialect> {
        let first = self.rows.iter().find(|row| !row.cell(0).starts_with('#')).unwrap_or(&self.rows[0]);
        let is_counted =
            self.width > 2 && (0..).zip(&first.cells).all(|(number, cell)| *cell == number.to_string());
        if is_counted && !is_stated {
            bail!(
                "{}:{}: 0, 1, 2… may be a header or a row; set `header = true` or `header = false`",
                path.display(),
                first.line
            );
        }
        let first_line = self.first_blank_row.map_or(first.line, |line| line.min(first.line));
        Ok(Dialect { first_line, separator: self.separator, width: self.width, header: None })
    }

    fn with_header(self, at: usize) -> Dialect {
        let row = &self.rows[at];
        let mut header = row.cells.clone();
        // Some programs end only the header, or only the rows, with a separator.
        let is_padded = row.extent() <= self.width
            && self.rows[at + 1..].iter().all(|other| other.extent() <= row.cells.len());
        if self.lacks_row_names_heading(row) {
            header.insert(0, String::new());
        } else if is_padded {
            header.resize(self.width, String::new());
        }
        Dialect { first_line: row.line, separator: self.separator, width: header.len(), header: Some(header) }
    }
}

pub fn detect(path: &Path, settings: &ReadSettings, expected: &Expected) -> Result<Dialect> {
    let names = expected.names.iter().chain(settings.names.iter().flatten());
    let names = names.filter(|name| !is_number(name)).map(|name| plain(name)).collect_vec();
    let read = |separator: &str| Sample::read(path, settings, separator, &names);
    let as_trained = expected.as_trained.clone().unwrap_or_default();
    let sample = match &settings.separator {
        Some(separator) => read(separator)?,
        None => {
            let candidates = as_trained.separator.as_deref().into_iter().chain(SEPARATORS);
            let parted = candidates.rev().filter_map(|separator| read(separator).ok());
            let best = parted
                .filter(|sample| sample.width > 1)
                .max_by_key(|sample| (sample.named.is_some(), sample.agreeing));
            let is_regular =
                |sample: &Sample| sample.width > 1 && 10 * sample.agreeing > 9 * sample.rows.len();
            let spaced = || read(" ").ok().filter(is_regular);
            best.or_else(spaced).map_or_else(|| read(","), Ok)?
        }
    };
    match sample.find_header(settings, expected) {
        Some(at) => Ok(sample.with_header(at)),
        None => sample.without_header(path, settings.header.or(as_trained.header).is_some()),
    }
}
