//! Telling a text table's separator, and which line, if any, is its header.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::names::plain;
use super::numbers::is_number;
use super::records::Records;
use super::source::{Reading, untyped};
use crate::data::text::Lines;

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
}

impl Sample {
    fn read(path: &Path, reading: &Reading, separator: &str, expected: &[String]) -> Result<Self> {
        let mut records = Records::new(Lines::open(path, reading.encoding.as_deref())?, separator);
        let mut rows = Vec::new();
        while rows.len() < SAMPLE_ROWS {
            match records.cells() {
                Ok(Some(cells)) if cells.iter().all(String::is_empty) => {}
                Ok(Some(cells)) => rows.push(Row { line: records.line, cells }),
                Err(error) if rows.is_empty() => return Err(error),
                // The error comes again when the rows are read, if this is the right separator.
                Ok(None) | Err(_) => break,
            }
        }
        ensure!(!rows.is_empty(), "{}:1: the file is empty", path.display());
        let counts = rows.iter().map(|row| row.cells.len()).counts();
        let (agreeing, width) =
            counts.into_iter().map(|(width, count)| (count, width)).max().unwrap_or_default();
        let matches =
            |row: &Row| row.cells.iter().filter(|cell| expected.contains(&plain(untyped(cell).0))).count();
        let candidates = rows.iter().take(MOST_TITLE_ROWS).enumerate();
        let named = candidates.filter(|(_, row)| matches(row) > 0 && row.extent() >= width.min(2));
        let named = named.min_by_key(|(_, row)| std::cmp::Reverse(matches(row))).map(|(at, _)| at);
        Ok(Self { separator: separator.to_owned(), rows, width, agreeing, named })
    }

    /// The first row with a name for every column in use. pandas leaves the first column's blank.
    fn first_full_row(&self) -> Option<usize> {
        let body = self.rows.iter().filter(|row| row.cells.len() == self.width);
        let used = (0..self.width)
            .filter(|&column| body.clone().any(|row| !row.cell(column).is_empty()))
            .collect_vec();
        let is_full = |row: &Row| {
            row.extent() <= self.width && used.iter().skip(1).all(|&column| !row.cell(column).is_empty())
        };
        self.rows.iter().take(MOST_TITLE_ROWS).position(is_full)
    }

    /// Whether a row stands out from those below it as names do from numbers; `None` if all is text.
    fn heads_numbers(&self, at: usize) -> Option<bool> {
        let (row, body) = (&self.rows[at], &self.rows[at + 1..]);
        let (mut names, mut numbers) = (0, 0);
        for column in (0..self.width).filter(|&column| !super::numbers::is_missing(row.cell(column))) {
            let filled =
                body.iter().map(|row| row.cell(column)).filter(|cell| !super::numbers::is_missing(cell));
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

    fn find_header(&self, reading: &Reading) -> Option<usize> {
        let full = self.first_full_row();
        let first = self.rows.iter().position(|row| row.cells.len() == self.width);
        let mut candidates = [full, first].into_iter().flatten();
        match reading.header {
            Some(false) => None,
            Some(true) => self.named.or(full).or(first),
            None => self.named.or_else(|| {
                let is_first_text = |at| Some(at) == first && reading.names.is_none() && !self.recurs(at);
                candidates.find(|&at| self.heads_numbers(at).unwrap_or_else(|| is_first_text(at)))
            }),
        }
    }
}

/// `expected` are names that the header, if there is one, is likely to hold.
pub fn detect(path: &Path, reading: &Reading, expected: &[String]) -> Result<Dialect> {
    let expected = expected.iter().filter(|name| !is_number(name)).map(|name| plain(name)).collect_vec();
    let read = |separator: &str| Sample::read(path, reading, separator, &expected);
    let sample = match reading.separator.as_deref() {
        Some("\\t" | "tab") => read("\t")?,
        Some(separator) => read(separator)?,
        None => {
            let parted = SEPARATORS.iter().rev().filter_map(|separator| read(separator).ok());
            let parted = parted.filter(|sample| sample.width > 1);
            let spaced = || {
                read(" ")
                    .ok()
                    .filter(|sample| sample.width > 1 && 10 * sample.agreeing > 9 * sample.rows.len())
            };
            let best = parted.max_by_key(|sample| (sample.named.is_some(), sample.agreeing));
            best.or_else(spaced).map_or_else(|| read(","), Ok)?
        }
    };
    let Some(at) = sample.find_header(reading) else {
        let first = sample.rows.iter().find(|row| !row.cell(0).starts_with('#')).unwrap_or(&sample.rows[0]);
        let is_counted =
            sample.width > 2 && (0..).zip(&first.cells).all(|(number, cell)| *cell == number.to_string());
        if is_counted && reading.header.is_none() {
            bail!(
                "{}:{}: 0, 1, 2… may be a header or a row; set `header = true` or `header = false`",
                path.display(),
                first.line
            );
        }
        return Ok(Dialect {
            first_line: first.line,
            separator: sample.separator,
            width: sample.width,
            header: None,
        });
    };
    // Some programs end only the header, or only the rows, with a separator.
    let (row, body) = (&sample.rows[at], &sample.rows[at + 1..]);
    let is_padded =
        row.extent() <= sample.width && body.iter().all(|other| other.extent() <= row.cells.len());
    let width = if is_padded { sample.width } else { row.cells.len() };
    let header = (0..width).map(|column| row.cell(column).to_owned()).collect();
    Ok(Dialect { first_line: row.line, separator: sample.separator, width, header: Some(header) })
}
