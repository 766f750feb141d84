//! Separated text as records with their lines. `csv_core` cuts them, once a line is standard CSV.

use std::borrow::Cow;
use std::cell::OnceCell;

use anyhow::{Result, ensure};
use csv_core::ReadRecordResult;
use itertools::Itertools;
use regex::{Captures, Regex};

use super::lines::{LONGEST_LINE, Lines};

/// Stands for a separator that is not one byte. It is ASCII's unit separator.
const STAND_IN: &str = "\x1f";

/// The cells of one row, without their quotes.
#[derive(Clone, Default, PartialEq)]
pub struct Record {
    text: String,
    ends: Vec<usize>,
}

impl Record {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn cell(&self, position: usize) -> &str {
        let start = position.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start..self.ends[position]]
    }

    pub fn trimmed_cells(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|position| self.cell(position).trim())
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }
}

pub struct Records {
    pub lines: Lines,
    pub record: Record,
    /// The line on which the record begins.
    pub line: u64,
    standardiser: Standardiser,
    cutter: csv_core::Reader,
}

impl Records {
    /// A space as `separator` stands for any run of spaces.
    pub fn new(lines: Lines, separator: &str) -> Self {
        let standardiser = Standardiser { separator: separator.to_owned(), patterns: OnceCell::new() };
        let cutter = csv_core::ReaderBuilder::new().delimiter(standardiser.delimiter().as_bytes()[0]).build();
        Self { lines, record: Record::default(), line: 0, standardiser, cutter }
    }

    /// Moves to the next record; false at the end of the file. An empty line is one blank cell.
    pub fn advance(&mut self) -> Result<bool> {
        if !self.lines.advance()? {
            return Ok(false);
        }
        self.line = self.lines.number;
        let mut text = std::mem::take(&mut self.record.text).into_bytes();
        text.clear();
        self.record.ends.clear();
        // Files that were joined end to end have a byte-order mark before each header.
        let first = self.standardiser.standardise(self.lines.line.trim_start_matches('\u{feff}'));
        let first = if first.is_empty() { "\"\"" } else { &first };
        let mut is_complete = feed(&mut self.cutter, first, &mut text, &mut self.record.ends);
        while !is_complete {
            let goes_on = text.len() <= LONGEST_LINE && self.lines.advance()?;
            ensure!(
                goes_on && self.standardiser.patterns().continuation.is_match(&self.lines.line),
                "{}:{}: a quote opens here and is not closed; close it, or remove it",
                self.lines.file,
                self.line
            );
            let reopened = format!("\"{}", self.lines.line);
            let next = self.standardiser.standardise(&reopened);
            is_complete = feed(&mut self.cutter, &next[1..], &mut text, &mut self.record.ends);
        }
        self.record.text = String::from_utf8(text)?;
        Ok(true)
    }
}

/// Gives the cutter a line and its end. False if a quoted cell goes on.
fn feed(cutter: &mut csv_core::Reader, line: &str, text: &mut Vec<u8>, ends: &mut Vec<usize>) -> bool {
    let mut text_length = text.len();
    let mut cell_count = ends.len();
    text.resize(text_length + line.len() + 2, 0);
    ends.resize(ends.capacity().max(cell_count + 8), 0);
    let mut is_complete = false;
    for mut input in [line.as_bytes(), b"\n"] {
        while !input.is_empty() {
            let (result, read, written, ended) =
                cutter.read_record(input, &mut text[text_length..], &mut ends[cell_count..]);
            input = &input[read..];
            text_length += written;
            cell_count += ended;
            is_complete = result == ReadRecordResult::Record;
            if result == ReadRecordResult::OutputEndsFull {
                ends.resize(2 * ends.len(), 0);
            }
        }
    }
    text.truncate(text_length);
    ends.truncate(cell_count);
    is_complete
}

/// Rewrites what RFC 4180 lacks: long separators, spaces around quotes, and a quote that is part of the text, as
/// in `"Weird Al" Yankovic`.
struct Standardiser {
    separator: String,
    /// Most files have no quotes, and never need them.
    patterns: OnceCell<Patterns>,
}

struct Patterns {
    standard_line: Regex,
    cell: Regex,
    /// A line that begins within a quoted cell, and either stays in it or closes it at a cell's end.
    continuation: Regex,
}

impl Standardiser {
    fn delimiter(&self) -> &str {
        if self.separator.len() == 1 && self.separator != " " { &self.separator } else { STAND_IN }
    }

    fn patterns(&self) -> &Patterns {
        self.patterns.get_or_init(|| {
            let compile = |pattern: String| Regex::new(&pattern).expect("the separator is escaped");
            let separator =
                if self.separator == " " { " +".to_owned() } else { regex::escape(&self.separator) };
            let delimiter = regex::escape(self.delimiter());
            let inside = r#"(?:[^"]|"")*"#;
            Patterns {
                standard_line: compile(format!(r#"^(?:(?:"{inside}"|[^"{delimiter}]*)(?:{delimiter}|$))*$"#)),
                cell: compile(format!(
                    r#"(?: *(?<quoted>"{inside}(?:"|$)) *?|(?<bare>.*?))(?<end>{separator}|$)"#
                )),
                continuation: compile(format!(r#"^{inside}(?:$|" *(?:{separator}|$))"#)),
            }
        })
    }

    #[inline]
    fn standardise<'a>(&self, line: &'a str) -> Cow<'a, str> {
        let has_quotes = memchr::memchr(b'"', line.as_bytes()).is_some();
        let is_one_byte = self.delimiter() == self.separator;
        match (has_quotes, self.separator.as_str()) {
            (false, _) if is_one_byte => line.into(),
            (false, " ") => line.split(' ').filter(|cell| !cell.is_empty()).join(STAND_IN).into(),
            (false, separator) => line.replace(separator, STAND_IN).into(),
            (true, _) if is_one_byte && self.patterns().standard_line.is_match(line) => line.into(),
            (true, " ") => self.quote_every_cell(line.trim()),
            (true, _) => self.quote_every_cell(line),
        }
    }

    fn quote_every_cell<'a>(&self, line: &'a str) -> Cow<'a, str> {
        self.patterns().cell.replace_all(line, |cell: &Captures| {
            let end = if cell["end"].is_empty() { "" } else { self.delimiter() };
            match cell.name("quoted") {
                Some(quoted) => format!("{}{end}", quoted.as_str()),
                None => format!("\"{}\"{end}", cell["bare"].replace('"', "\"\"")),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::data::read::settings::ReadSettings;

    fn read(text: &[u8], separator: &str) -> Result<Vec<Vec<String>>> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(file.path(), text)?;
        let mut records = Records::new(Lines::open(file.path(), &ReadSettings::default())?, separator);
        let mut rows = Vec::new();
        while records.advance()? {
            rows.push(records.record.trimmed_cells().map(String::from).collect());
        }
        Ok(rows)
    }

    #[test]
    fn irregular_lines_give_the_cells_that_their_writer_meant() {
        let lines = [
            (r#""Al" Y, "a,b" ,5" disk,"#, ","),
            (r#""Al" Y::"a,b"::5" disk::"#, "::"),
            (r#" """Al"" Y"   a,b "5"" disk" "" "#, " "),
        ];
        for (line, separator) in lines {
            assert_eq!(
                read(line.as_bytes(), separator).unwrap(),
                [["\"Al\" Y", "a,b", "5\" disk", ""]],
                "{line}"
            );
        }
    }

    #[test]
    fn a_stray_quote_does_not_swallow_the_rows_up_to_the_next() {
        let error = read(b"a,1\n\"b,2\nc,3\n\"d\",4\n", ",").unwrap_err();
        assert!(error.to_string().contains(":2: a quote opens here"), "{error}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn whatever_a_csv_writer_writes_is_read_back(
            rows in prop::collection::vec(prop::collection::vec("[a,é\"\n ]{0,6}", 12), 1..8)
        ) {
            let mut writer = csv::Writer::from_writer(Vec::new());
            rows.iter().for_each(|row| writer.write_record(row).unwrap());
            let trimmed = rows.iter().map(|row| row.iter().map(|cell| cell.trim()).collect_vec()).collect_vec();
            prop_assert_eq!(read(&writer.into_inner().unwrap(), ",").unwrap(), trimmed);
        }
    }
}
