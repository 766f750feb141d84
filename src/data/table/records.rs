//! Separated text as records: each is one line, or several where a quoted cell has line breaks.

use anyhow::{Result, ensure};

use crate::data::text::Lines;

/// Stands between the cells of a record, whose quotes are gone. It is ASCII's unit separator.
pub const BETWEEN: u8 = 0x1f;
/// A quoted cell with more lines than this is taken for a quote that was never closed.
const MOST_LINES: u64 = 1000;

pub struct Records {
    pub lines: Lines,
    /// A space stands for any run of spaces.
    separator: String,
    /// The line on which the last record began.
    pub line: u64,
}

impl Records {
    pub fn new(lines: Lines, separator: &str) -> Self {
        Self { lines, separator: separator.to_owned(), line: 0 }
    }

    /// Appends the next record to `out`, and gives its number of cells; `None` at the end of the file.
    pub fn read(&mut self, out: &mut Vec<u8>) -> Result<Option<usize>> {
        if !self.lines.advance()? {
            return Ok(None);
        }
        self.line = self.lines.number;
        let (start, line) = (out.len(), self.lines.line.as_bytes());
        match *self.separator.as_bytes() {
            [separator] if separator != b' ' && memchr::memchr(b'"', line).is_none() => {
                out.extend(line.iter().map(|&byte| if byte == separator { BETWEEN } else { byte }));
            }
            _ => self.unquote(out)?,
        }
        Ok(Some(1 + memchr::memchr_iter(BETWEEN, &out[start..]).count()))
    }

    /// The next record's cells, trimmed.
    pub fn cells(&mut self) -> Result<Option<Vec<String>>> {
        let mut record = Vec::new();
        Ok(self.read(&mut record)?.map(|_| cells_of(&record)))
    }

    fn unquote(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let mut text = std::mem::take(&mut self.lines.line);
        let is_spaced = self.separator == " ";
        let mut at = 0;
        loop {
            at = text.len() - text[at..].trim_start_matches(' ').len();
            let closing = if text[at..].starts_with('"') { self.closing_quote(&mut text, at)? } else { None };
            let searched = closing.unwrap_or(at);
            let end = text[searched..].find(&self.separator).map_or(text.len(), |found| searched + found);
            match closing {
                Some(closing) => out
                    .extend(text[at + 1..closing].split("\"\"").flat_map(|part| part.bytes().chain(*b"\""))),
                None => out.extend(text[at..end].bytes().chain(*b"\"")),
            }
            // Each part was followed by a quote, and the last needs none.
            out.pop();
            if end == text.len() || (is_spaced && text[end..].trim().is_empty()) {
                self.lines.line = text;
                return Ok(());
            }
            out.push(BETWEEN);
            at = end + self.separator.len();
        }
    }

    /// Where the cell that opens with a quote at `open` closes, reading more lines into `text` if need be.
    /// `None` if the quote is part of the text, as in `"Weird Al" Yankovic`.
    fn closing_quote(&mut self, text: &mut String, open: usize) -> Result<Option<usize>> {
        let (mut from, first_line) = (open + 1, self.lines.number);
        let unclosed = |lines: &Lines| {
            format!(
                "{}:{first_line}: a quote opens here and is not closed; close it, or remove it",
                lines.file
            )
        };
        let separators = text.matches(&self.separator).count();
        loop {
            let Some(quote) = text[from..].find('"').map(|found| from + found) else {
                from = text.len();
                let has_more = self.lines.number - first_line < MOST_LINES && self.lines.advance()?;
                // A line that looks like a row of its own must not vanish into a cell.
                let line = &self.lines.line;
                let is_row = separators > 1
                    && line.matches(&self.separator).count() == separators
                    && !line.contains('"');
                ensure!(has_more && !is_row, unclosed(&self.lines));
                text.extend([" ", &self.lines.line]);
                continue;
            };
            let rest = &text[quote + 1..];
            if rest.starts_with('"') {
                from = quote + 2;
            } else if rest.trim().is_empty()
                || [rest, rest.trim_start_matches(' ')].iter().any(|rest| rest.starts_with(&self.separator))
            {
                return Ok(Some(quote));
            } else {
                ensure!(self.lines.number == first_line, unclosed(&self.lines));
                return Ok(None);
            }
        }
    }
}

pub fn cells_of(record: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(record).split(char::from(BETWEEN)).map(|cell| cell.trim().to_owned()).collect()
}
