//! A text file as numbered lines, whatever its compression and line ends.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::settings::ReadSettings;
use crate::data::disk::compression::decompressed;

pub const LONGEST_LINE: usize = 64 << 20;
/// Twice a spreadsheet's rows. A few compressed bytes can hold billions.
pub const MOST_BLANK_ROWS: usize = 1 << 21;

pub struct Lines {
    reader: BufReader<Box<dyn Read + Send>>,
    /// The file, as messages name it.
    pub file: String,
    /// The number of the current line, counted from 1.
    pub number: u64,
    /// The current line, without its end.
    pub line: String,
    after_return: bool,
    blank_run: usize,
    is_side_table: bool,
}

impl Lines {
    pub fn open(path: &Path, settings: &ReadSettings) -> Result<Self> {
        let file = path.display().to_string();
        let label = settings.encoding.as_deref();
        let text = DecodeReaderBytesBuilder::new()
            .encoding(label.and_then(|label| encoding_rs::Encoding::for_label(label.as_bytes())))
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(decompressed(path).with_context(|| format!("cannot read {file}"))?);
        Ok(Self {
            reader: BufReader::with_capacity(1 << 18, Box::new(text)),
            file,
            number: 0,
            line: String::new(),
            after_return: false,
            blank_run: 0,
            is_side_table: settings.is_side_table,
        })
    }

    /// Moves to the next line; false at the end of the file.
    pub fn advance(&mut self) -> Result<bool> {
        let mut bytes = std::mem::take(&mut self.line).into_bytes();
        bytes.clear();
        self.number += 1;
        loop {
            let ahead = self.reader.fill_buf().with_context(|| format!("cannot read {}", self.file))?;
            if ahead.is_empty() && bytes.is_empty() {
                return Ok(false);
            }
            if std::mem::take(&mut self.after_return) && ahead.first() == Some(&b'\n') {
                self.reader.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', ahead);
            let taken = end.unwrap_or(ahead.len());
            bytes.extend_from_slice(&ahead[..taken]);
            self.after_return = ahead.get(taken) == Some(&b'\r');
            self.reader.consume(taken + usize::from(end.is_some()));
            ensure!(
                bytes.len() <= LONGEST_LINE,
                "{}: the line is longer than the limit of 64 MiB",
                self.origin()
            );
            if end.is_some() || taken == 0 {
                break;
            }
        }
        self.blank_run =
            if bytes.trim_ascii_start().is_empty() { self.blank_run + 1 + bytes.len() / 64 } else { 0 };
        ensure!(self.blank_run <= MOST_BLANK_ROWS, too_many_blanks(&self.origin()));
        self.line = String::from_utf8(bytes).ok().with_context(|| self.not_utf8())?;
        Ok(true)
    }

    fn not_utf8(&self) -> String {
        let key = if self.is_side_table { "`encoding` in its [[data.join]]" } else { "data.encoding" };
        format!(
            "{}: this is not UTF-8 text; save the file as UTF-8, or set {key}, such as to \"windows-1252\"",
            self.origin()
        )
    }

    /// `file:line`.
    pub fn origin(&self) -> String {
        format!("{}:{}", self.file, self.number)
    }
}

pub fn too_many_blanks(origin: &str) -> String {
    format!("{origin}: the blank lines here pass the limit of {MOST_BLANK_ROWS} in a row; remove them")
}
