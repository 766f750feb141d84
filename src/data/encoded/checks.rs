//! Signs that a score on this data would mislead.

use anyhow::{Result, bail, ensure};
use hashbrown::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::dataset::{Layout, Rows};
use crate::data::columns::field::{Field, FieldRole};
use crate::data::draws::spread;
use crate::data::split::assign::SPLIT_TITLES;

/// The rows of a split that a check looks at.
const SAMPLE: usize = 100_000;
/// Fewer shared rows than this share can't move a score.
const HARMLESS_SHARE: f64 = 0.005;
/// A column gives the label away when it alone explains this much of the label's variance.
const GIVEAWAY: f64 = 0.9;

/// No score means anything on a split whose labels are all the same.
pub fn require_varied_labels(splits: &[Rows]) -> Result<()> {
    for (split, rows) in splits.iter().enumerate() {
        let Ok(label) = rows.labels.iter().all_equal_value() else { continue };
        ensure!(split > 0, "every training row has the label {label}, so there is nothing to learn");
        bail!(
            "all {} {} rows have the label {label}, so models can't be compared on them; give that split more rows, \
             or rows of each class",
            rows.len(),
            SPLIT_TITLES[split]
        );
    }
    Ok(())
}

/// Notes on validation and test rows that an earlier split has too. `hashes` takes a split and indices in it.
pub fn shared_rows(sizes: [usize; 3], hashes: impl Fn(usize, &[usize]) -> Vec<u64> + Sync) -> Vec<String> {
    let sample = |split| hashes(split, &spread(sizes[split], SAMPLE).collect_vec());
    let samples = [Vec::new(), sample(1), sample(2)];
    let held_out: hashbrown::HashSet<u64> = samples.iter().flatten().copied().collect();
    let mut notes = Vec::new();
    for earlier in 0..2 {
        let all = (0..sizes[earlier])
            .into_par_iter()
            .chunks(2048)
            .flat_map_iter(|indices| hashes(earlier, &indices));
        let found: std::collections::HashSet<u64> = all.filter(|row| held_out.contains(row)).collect();
        for later in earlier + 1..3 {
            let shared = samples[later].iter().filter(|row| found.contains(*row)).count();
            let share = shared as f64 / samples[later].len() as f64;
            if share >= HARMLESS_SHARE {
                let (percent, title) = (100.0 * share, SPLIT_TITLES[later]);
                notes.push(format!("{percent:.1}% of {title} rows are also {} rows", SPLIT_TITLES[earlier]));
            }
        }
    }
    if notes.is_empty() {
        return notes;
    }
    let consequence = "If they are copies, and not repeated events, the scores are too good.";
    vec![format!("Rows are shared between splits, label included: {}. {consequence}", notes.join("; "))]
}

/// Notes on fields whose mean training label for each value predicts the validation labels almost exactly.
pub fn giveaways(fields: &[Field], train: &Rows, valid: &Rows, label_mean: f32) -> Vec<String> {
    // What a row has in a field: its features, with their values rounded.
    let key = |rows: &Rows, row: usize, field: usize| {
        let span = rows.entries(row);
        let span = match &rows.layout {
            Layout::Ragged { fields: Some(fields), .. } => {
                let before =
                    |field| fields[span.clone()].partition_point(|&other| usize::from(other) < field);
                span.start + before(field)..span.start + before(field + 1)
            }
            _ => span.start + field..span.start + field + 1,
        };
        span.fold(0u64, |key, at| {
            let value = (rows.value(at) * 8.0).floor() as i32;
            key.rotate_left(7) ^ (u64::from(rows.features[at]) << 32 | u64::from(value as u32))
        })
    };
    let error = |row: usize, guess: f64| (f64::from(valid.labels[row]) - guess).powi(2);
    let checked = spread(valid.len(), SAMPLE / 10);
    let baseline: f64 = checked.clone().map(|row| error(row, label_mean.into())).sum();
    let note = |(at, field): (usize, &Field)| {
        let mut sums: HashMap<u64, (f64, f64)> = HashMap::new();
        for row in spread(train.len(), SAMPLE / 2) {
            let (sum, count) = sums.entry(key(train, row, at)).or_default();
            (*sum, *count) = (*sum + f64::from(train.labels[row]), *count + 1.0);
        }
        let guess =
            |row| sums.get(&key(valid, row, at)).map_or(label_mean.into(), |(sum, count)| sum / count);
        let explained = 1.0 - checked.clone().map(|row| error(row, guess(row))).sum::<f64>() / baseline;
        (explained >= GIVEAWAY && checked.len() >= 10).then(|| {
            format!(
                "`{}` gives the label away: it alone explains {:.0}% of the label's variance on validation rows. \
                 If it is known only after the label, add it to columns.ignore.",
                field.name,
                100.0 * explained
            )
        })
    };
    // A column's other forms would only repeat what is said of it.
    let is_column =
        |(_, field): &(usize, &Field)| !matches!(field.role, FieldRole::Statistic | FieldRole::Bucketed);
    fields.par_iter().enumerate().filter(is_column).filter_map(note).collect()
}
