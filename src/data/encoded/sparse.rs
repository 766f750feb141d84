//! Encoding libFM and libFFM rows.

use std::path::Path;

use anyhow::{Result, bail};

use super::dataset::{ColumnSummary, Rows};
use super::store::{Shape, write_rows};
use crate::data::columns::sparse::SparseColumns;
use crate::data::read::labels::LabelRule;
use crate::data::read::sparse::SparseRows;

/// Writes the `chosen` rows.
pub fn write(
    columns: &SparseColumns,
    rows: &SparseRows,
    chosen: &[u32],
    label: &LabelRule,
    stem: &Path,
) -> Result<Shape> {
    let firsts = columns.firsts();
    let located = columns.locate(&rows.keys);
    let field_count = columns.lack_of_fields().is_none().then_some(firsts.len());
    write_rows(stem, field_count, chosen.len(), |range, chunk| {
        let mut entries = Vec::new();
        for row in chosen[range].iter().map(|&row| row as usize) {
            let span = rows.entries(row);
            let has_positions = columns.positional_width() == Some(span.len());
            for (position, entry) in span.enumerate() {
                let code = rows.codes[entry] as usize;
                let Some((field, feature)) =
                    located[code].or_else(|| has_positions.then(|| (position, firsts[position])))
                else {
                    bail!("{}: {}", rows.origins.of(row), columns.homeless(rows.keys[code]));
                };
                entries.push((field, feature, rows.values[entry]));
            }
            entries.sort_by_key(|entry| entry.0);
            entries.drain(..).for_each(|(field, feature, value)| chunk.push(field, feature, value));
            chunk.end_row(label.apply(rows.labels[row]));
        }
        Ok(())
    })
}

/// Each field's size, and how much of it in `splits` falls in its slot for unseen indices.
pub fn summarise(columns: &SparseColumns, splits: &[&Rows]) -> Vec<ColumnSummary> {
    let firsts = columns.firsts();
    let mut unseen = vec![0u64; firsts.len()];
    let mut all = vec![0u64; firsts.len()];
    for rows in splits {
        for (entry, &feature) in rows.features.iter().enumerate() {
            let field = rows.field(entry).map_or(0, usize::from);
            unseen[field] += u64::from(feature == firsts[field]);
            all[field] += 1;
        }
    }
    let summaries = columns.blocks().into_iter().enumerate().map(|(field, block)| ColumnSummary {
        features: block.field.features.len() as u32,
        name: block.field.name,
        kind: block.kind,
        unseen_rate: unseen[field] as f64 / all[field].max(1) as f64,
        rare_rate: Some(0.0),
    });
    summaries.collect()
}
