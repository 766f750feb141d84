//! A text file as numbered lines, whatever its compression and line ends.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

const LONGEST_LINE: usize = 64 << 20;

/// A file's bytes, after gzip or zstd.
pub fn decompressed(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    Ok(match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(file)?),
        _ => Box::new(file),
    })
}

pub struct Lines {
    reader: BufReader<Box<dyn Read + Send>>,
    /// The file, as messages name it.
    pub file: String,
    /// The number of the current line, counted from 1.
    pub number: u64,
    /// The current line, without its end.
    pub line: String,
    after_return: bool,
}

impl Lines {
    pub fn open(path: &Path, encoding: Option<&str>) -> Result<Self> {
        let file = path.display().to_string();
        let text = DecodeReaderBytesBuilder::new()
            .encoding(encoding.and_then(|label| encoding_rs::Encoding::for_label(label.as_bytes())))
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(decompressed(path).with_context(|| format!("cannot read {file}"))?);
        let reader = BufReader::with_capacity(1 << 18, Box::new(text) as Box<dyn Read + Send>);
        Ok(Self { reader, file, number: 0, line: String::new(), after_return: false })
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
                self.place()
            );
            if end.is_some() || taken == 0 {
                break;
            }
        }
        self.line = String::from_utf8(bytes).ok().with_context(|| {
            format!(
                "{}: this is not UTF-8 text; save the file as UTF-8, or set `encoding`, as in \
                 data.encoding = \"windows-1252\"",
                self.place()
            )
        })?;
        Ok(true)
    }

    /// `file:line`.
    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.number)
    }
}

/// A user's text, short and printable enough for a message.
pub fn excerpt(text: &str) -> String {
    let start = text.chars().take(40).map(|letter| if letter.is_control() { ' ' } else { letter });
    start.chain(text.chars().nth(40).map(|_| '…')).collect()
}
