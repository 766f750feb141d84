//! libFM, libSVM and libFFM data: rows that already are lists of (feature, value).

mod read;
mod vocabulary;

use std::path::Path;

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::encoder::{Applied, Built, Encoder, Features};
use super::inputs::Input;
use super::labels::LabelRule;
use super::split::{self, Method};
use super::store::SPLIT_NAMES;
use super::{DataSpec, Format, checks};
pub use read::detect;
pub use vocabulary::Vocabulary;

/// Writes the three splits into `folder`. `names` are those of the fields, where positions give them.
pub fn build(
    data: &DataSpec,
    inputs: &[Input],
    format: Format,
    names: &[&str],
    scratch: &Path,
    folder: &Path,
) -> Result<Built> {
    let staged = read::stage(inputs, format, data.encoding.as_deref(), true, scratch)?;
    let label = LabelRule::fit(data, &staged.labels, |row| staged.places.of(row))?;
    let splits = split::assign(data, staged.counts, Method::Random)?;
    let vocabulary = Vocabulary::fit(&staged, &splits[0], format, data.fields.as_ref(), names)?;
    let write =
        |split: usize| vocabulary.write(&staged, &splits[split], label, &folder.join(SPLIT_NAMES[split]));
    let shapes = [write(0)?, write(1)?, write(2)?];
    let row_hash = |split: usize, at: usize| {
        let row = splits[split][at] as usize;
        let parts: [&[u8]; 2] = [
            bytemuck::cast_slice(&staged.codes[staged.entries(row)]),
            bytemuck::cast_slice(&staged.values[staged.entries(row)]),
        ];
        parts.iter().fold(staged.labels[row].to_bits().into(), |hash, part| xxh3_64_with_seed(part, hash))
    };
    let notes = checks::shared_rows(splits.each_ref().map(Vec::len), |split, places| {
        places.iter().map(|&at| row_hash(split, at)).collect()
    });
    Ok(Built { encoder: Encoder { label, features: Features::Sparse(vocabulary) }, shapes, notes })
}

/// Encodes new rows.
pub fn apply(
    vocabulary: &Vocabulary,
    label: LabelRule,
    inputs: &[Input],
    encoding: Option<&str>,
    stem: &Path,
    scratch: &Path,
) -> Result<Applied> {
    let staged = read::stage(inputs, vocabulary.format, encoding, false, scratch)?;
    let rows: Vec<u32> = (0..u32::try_from(staged.labels.len())?).collect();
    let is_labelled = !staged.labels.iter().any(|label| label.is_nan());
    Ok(Applied { shape: vocabulary.write(&staged, &rows, label, stem)?, is_labelled, notes: Vec::new() })
}
