//! Telling a file's format from its content.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use regex::Regex;

use super::lines::Lines;
use super::settings::ReadSettings;
use super::sparse;
use crate::data::disk::compression::first_bytes;
use crate::data::spec::Format;

const SAMPLE_LINES: usize = 20;
const UNPACK: &str = "unpack it, and name the files in it";
const CONVERT: &str = "save the table as Parquet or CSV";

/// Formats that are refused by name: the offset of a signature, the signature, the name and the remedy.
const REFUSED: [(usize, &[u8], &str, &str); 14] = [
    (0, b"PK\x03\x04", "a zip archive or an Excel workbook", "unpack it, or save the sheet as CSV"),
    (0, b"\xd0\xcf\x11\xe0", "an Excel workbook", "save the sheet as CSV"),
    (257, b"ustar", "a tar archive", UNPACK),
    (0, b"7z\xbc\xaf", "a 7z archive", UNPACK),
    (0, b"Rar!\x1a", "a RAR archive", UNPACK),
    (0, b"\x04\x22\x4d\x18", "compressed with LZ4", "unpack it"),
    (0, b"FEA1\0", "a Feather file of version 1", CONVERT),
    (0, b"\xff\xff\xff\xff", "an Arrow stream", CONVERT),
    (0, b"Obj\x01", "an Avro file", CONVERT),
    (0, b"SQLite format 3\0", "an SQLite database", CONVERT),
    (0, b"\x89HDF", "an HDF5 file", CONVERT),
    (0, b"\x93NUMPY", "a NumPy array", CONVERT),
    (0, b"\x80\x04", "a Python pickle", CONVERT),
    (0, b"\x80\x05", "a Python pickle", CONVERT),
];

/// A label with its weight and tag, and then a bar with a namespace, or with several features.
static VOWPAL_WABBIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"^[-+\d.]+ ([\d.]+ )*('?[^\s|,;]+ ?)?\|([A-Za-z_]\S* +[^\s|]| +[^\s|]+ +[^\s|]| +[^\s|:]+:[-\d.]+$)",
    )
    .expect("a valid pattern")
});

/// The format that the settings give, or else the one that the content shows.
pub fn format_of(path: &Path, settings: &ReadSettings) -> Result<Format> {
    match settings.format {
        Some(format) => Ok(format),
        None => binary_format(path)?.map_or_else(|| text_format(path, settings), Ok),
    }
}

/// `None` for text.
pub fn binary_format(path: &Path) -> Result<Option<Format>> {
    let start = first_bytes(path, 512)?;
    for (offset, signature, name, remedy) in REFUSED {
        let is_it = start.get(offset..).is_some_and(|rest| rest.starts_with(signature));
        ensure!(!is_it, "{} is {name}, which repro does not read; {remedy}", path.display());
    }
    Ok(match start.as_slice() {
        [b'P', b'A', b'R', b'1', 0..=0x1f, ..] => Some(Format::Parquet),
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => Some(Format::Feather),
        [b'O', b'R', b'C', ..] if start.contains(&0) => {
            bail!("{} is an ORC file, which repro does not read; {CONVERT}", path.display())
        }
        _ => None,
    })
}

fn text_format(path: &Path, settings: &ReadSettings) -> Result<Format> {
    let mut lines = Lines::open(path, settings)?;
    let mut sample = Vec::new();
    while sample.len() < SAMPLE_LINES && lines.advance()? {
        if !sparse::is_blank_or_comment(&lines.line) {
            sample.push(lines.line.trim().to_owned());
        }
    }
    let is_object = |line: &&String| line.starts_with('{') && line.ends_with('}') && line.contains('"');
    if 2 * sample.iter().filter(is_object).count() > sample.len() && !sample[0].starts_with('[') {
        return Ok(Format::Jsonl);
    }
    if sample.is_empty() {
        return Ok(Format::Csv);
    }
    let refuse = |name: &str, remedy: &str| {
        bail!(
            "{} is {name}, which repro does not read; {remedy}. If it is a table, set format = \"csv\"",
            lines.file
        )
    };
    let opening: String =
        sample.iter().flat_map(|line| line.chars()).filter(|&letter| letter != ' ').take(2).collect();
    match opening.as_str() {
        "{\"" | "[{" | "[[" => {
            refuse("one JSON document", "write it as JSON Lines, with an object on each line")
        }
        _ if sample.iter().all(|line| VOWPAL_WABBIT.is_match(line)) => refuse("Vowpal Wabbit text", CONVERT),
        _ if sample.iter().any(|line| line.to_lowercase().starts_with("@relation")) => {
            refuse("ARFF text", CONVERT)
        }
        _ => Ok(sparse::detect(&sample).unwrap_or(Format::Csv)),
    }
}
