//! Reading libFM, libSVM and libFFM text.

use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashMap;

use crate::data::inputs::Input;
use crate::data::labels::truth;
use crate::data::places::Places;
use crate::data::spill::Spill;
use crate::data::text::{Lines, excerpt};
use crate::data::{Array, Format};

/// A feature as the file writes it: its field, which is 0 in libFM, and its index.
pub type Key = (u32, u64);

/// Rows whose features are numbered in order of appearance.
pub struct Staged {
    pub keys: Vec<Key>,
    pub codes: Array<u32>,
    pub values: Array<f32>,
    starts: Array<u64>,
    /// NaN for a row without one.
    pub labels: Array<f32>,
    pub places: Places,
    /// The rows of the files given for each split.
    pub counts: [usize; 3],
}

impl Staged {
    pub fn entries(&self, row: usize) -> std::ops::Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }
}

/// A line's words, without its comment and query id.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let content = line.split_once('#').map_or(line, |(content, _)| content);
    content.split_ascii_whitespace().filter(|word| !word.starts_with("qid:"))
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
pub fn detect(mut lines: Lines) -> Result<Option<Format>> {
    let (mut seen, mut votes) = (0, [(0, Format::Libfm), (0, Format::Libffm)]);
    while seen < 20 && lines.advance()? {
        // A label alone is a row with no features, and says nothing about the format.
        let is_label = |word: &&str| number(word).or_else(|| truth(word)).is_some();
        let mut words = words(&lines.line).peekable();
        words.next_if(is_label);
        let words: Vec<&str> = words.take(4).collect();
        seen += usize::from(!words.is_empty());
        for (count, format) in &mut votes {
            let fitting = words.iter().filter(|word| entry(word, *format).is_some()).count();
            *count += usize::from(fitting > 0 && words.iter().all(|word| word.contains(':')));
        }
    }
    Ok(votes.into_iter().find(|(count, _)| 2 * count > seen).map(|(_, format)| format))
}

pub fn stage(
    inputs: &[Input],
    format: Format,
    encoding: Option<&str>,
    needs_labels: bool,
    scratch: &Path,
) -> Result<Staged> {
    let (mut codes, mut values) = (Spill::new(scratch.join("codes")), Spill::new(scratch.join("values")));
    let (mut starts, mut labels) = (Spill::new(scratch.join("starts")), Spill::new(scratch.join("labels")));
    let (mut keys, mut known) = (Vec::new(), HashMap::<Key, u32>::new());
    let (mut places, mut counts) = (Places::default(), [0; 3]);
    let form = if format == Format::Libffm { "field:index:value" } else { "index:value" };
    starts.push(0)?;
    for input in inputs {
        let mut lines = Lines::open(&input.path, encoding)?;
        places.begin_file(lines.file.clone());
        while lines.advance()? {
            let mut words = words(&lines.line).peekable();
            let Some(&first) = words.peek() else { continue };
            labels.push(match words.next_if(|word| !word.contains(':')) {
                Some(label) => number(label).or_else(|| truth(label)).with_context(|| {
                    format!("{}: the label `{}` is not a finite number", lines.place(), excerpt(label))
                })?,
                None if needs_labels => {
                    bail!(
                        "{}: the label is missing; the line begins with `{}`",
                        lines.place(),
                        excerpt(first)
                    )
                }
                None => f32::NAN,
            })?;
            for word in words {
                let Some((key, value)) = entry(word, format) else {
                    let rule = "with a whole index of 0 or more and a finite value, such as 0.5";
                    bail!("{}: `{}` is not {form}, {rule}", lines.place(), excerpt(word));
                };
                codes.push(*known.entry(key).or_insert_with(|| {
                    keys.push(key);
                    keys.len() as u32 - 1
                }))?;
                values.push(value)?;
            }
            starts.push(codes.len() as u64)?;
            places.push(lines.number);
            counts[input.split] += 1;
        }
    }
    for input in inputs {
        ensure!(counts[input.split] > 0, "{}:1: the file has no rows", input.path.display());
    }
    Ok(Staged {
        keys,
        codes: codes.finish()?,
        values: values.finish()?,
        starts: starts.finish()?,
        labels: labels.finish()?,
        places,
        counts,
    })
}
