//! Reading libFM, libSVM and libFFM text.

use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashMap;

use super::cast::numbers::truth;
use super::lines::Lines;
use super::origins::{Origins, excerpt};
use super::settings::ReadSettings;
use crate::data::disk::array::Array;
use crate::data::disk::spill::Spill;
use crate::data::fetch::inputs::Input;
use crate::data::spec::Format;

/// A feature as the file writes it: its field, which is 0 in libFM, and its index.
pub type Key = (u32, u64);

/// Rows whose features are numbered in order of appearance.
pub struct SparseRows {
    pub keys: Vec<Key>,
    pub codes: Array<u32>,
    pub values: Array<f32>,
    starts: Array<u64>,
    /// NaN for a row without one.
    pub labels: Array<f32>,
    pub origins: Origins,
    /// The rows of the files given for each split.
    pub counts: [usize; 3],
}

impl SparseRows {
    pub fn entries(&self, row: usize) -> std::ops::Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }
}

/// A line's words, without its comment and query id. xLearn allows commas between them.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let content = line.split_once('#').map_or(line, |(content, _)| content);
    content.split([' ', '\t', ',']).filter(|word| !word.is_empty() && !word.starts_with("qid:"))
}

pub fn is_blank_or_comment(line: &str) -> bool {
    words(line).next().is_none()
}

/// In a table, `12:30` or `08:15:00` is a time of day.
fn is_time_of_day(word: &str) -> bool {
    let mut parts = word.split(':');
    let is_hour = parts.next().is_some_and(|hour| hour.len() <= 2);
    is_hour && parts.all(|part| part.len() == 2 && part.parse::<u8>().is_ok_and(|number| number < 60))
}

#[inline]
fn number(text: &str) -> Option<f32> {
    if text == "1" {
        Some(1.0)
    } else {
        fast_float2::parse(text).ok().filter(|value: &f32| value.is_finite())
    }
}

/// The number before a colon, and what follows. Words are too short for a search routine to pay.
#[inline]
fn leading<T: FromStr>(word: &str) -> Option<(T, &str)> {
    let colon = word.bytes().position(|byte| byte == b':')?;
    Some((word[..colon].parse().ok()?, &word[colon + 1..]))
}

#[inline]
fn entry(word: &str, format: Format) -> Option<(Key, f32)> {
    let (field, rest) = if format == Format::Libffm { leading(word)? } else { (0, word) };
    let (index, value) = leading(rest)?;
    Some(((field, index), number(value)?))
}

/// The sparse format that most of the first lines have, if any.
pub fn detect(lines: &[String]) -> Option<Format> {
    let mut seen = 0;
    let mut votes = [(0, Format::Libfm), (0, Format::Libffm)];
    for line in lines {
        // A label alone is a row with no features, and says nothing about the format.
        let is_label = |word: &&str| number(word).or_else(|| truth(word)).is_some();
        let mut words = words(line).peekable();
        words.next_if(is_label);
        let words: Vec<&str> = words.take(4).collect();
        seen += usize::from(!words.is_empty());
        if line.contains(',') && words.iter().all(|word| is_time_of_day(word)) {
            continue;
        }
        for (count, format) in &mut votes {
            let fitting = words.iter().filter(|word| entry(word, *format).is_some()).count();
            *count += usize::from(fitting > 0 && words.iter().all(|word| word.contains(':')));
        }
    }
    votes.into_iter().find(|(count, _)| 2 * count > seen).map(|(_, format)| format)
}

pub fn read(
    inputs: &[Input],
    format: Format,
    settings: &ReadSettings,
    needs_labels: bool,
    scratch: &Path,
) -> Result<SparseRows> {
    let mut codes = Spill::new(scratch.join("codes"));
    let mut values = Spill::new(scratch.join("values"));
    let mut starts = Spill::new(scratch.join("starts"));
    let mut labels = Spill::new(scratch.join("labels"));
    let mut keys = Vec::new();
    let mut known = HashMap::<Key, u32>::new();
    let mut origins = Origins::default();
    let mut counts = [0; 3];
    let form = if format == Format::Libffm { "field:index:value" } else { "index:value" };
    starts.push(0)?;
    for input in inputs {
        let mut lines = Lines::open(&input.path, settings)?;
        origins.begin_file(lines.file.clone());
        while lines.advance()? {
            let mut words = words(&lines.line).peekable();
            let Some(&first) = words.peek() else { continue };
            labels.push(match words.next_if(|word| !word.contains(':')) {
                Some(label) => number(label).or_else(|| truth(label)).with_context(|| {
                    format!("{}: the label `{}` is not a finite number", lines.origin(), excerpt(label))
                })?,
                None if needs_labels => {
                    bail!(
                        "{}: the label is missing; the line begins with `{}`",
                        lines.origin(),
                        excerpt(first)
                    )
                }
                None => f32::NAN,
            })?;
            for word in words {
                let Some((key, value)) = entry(word, format) else {
                    let rule = "with a whole index of 0 or more and a finite value, such as 0.5";
                    bail!("{}: `{}` is not {form}, {rule}", lines.origin(), excerpt(word));
                };
                codes.push(*known.entry(key).or_insert_with(|| {
                    keys.push(key);
                    keys.len() as u32 - 1
                }))?;
                values.push(value)?;
            }
            starts.push(codes.len() as u64)?;
            origins.push(lines.number);
            counts[input.split] += 1;
        }
    }
    for input in inputs {
        ensure!(counts[input.split] > 0, "{}:1: the file has no rows", input.path.display());
    }
    Ok(SparseRows {
        keys,
        codes: codes.finish()?,
        values: values.finish()?,
        starts: starts.finish()?,
        labels: labels.finish()?,
        origins,
        counts,
    })
}
