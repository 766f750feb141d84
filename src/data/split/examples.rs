//! The examples of one split of a table.

use crate::data::draws::spread;
use crate::files::Checksum;

/// An example takes its item, and what describes the item, from one row, and the rest from another. Only in a
/// sampled negative do the two differ.
#[derive(Default)]
pub struct Examples {
    pub rows: Vec<u32>,
    /// `None` without sampling.
    pub item_rows: Option<Vec<u32>>,
    pub item_columns: Vec<String>,
}

impl Examples {
    pub fn of(rows: Vec<u32>) -> Self {
        Self { rows, ..Self::default() }
    }

    /// The row that gives each example this column.
    pub fn rows_of(&self, column: &str) -> &[u32] {
        let follows_item = self.item_columns.iter().any(|name| name == column);
        self.item_rows.as_ref().filter(|_| follows_item).unwrap_or(&self.rows)
    }

    /// The checksum of which rows they are, counted from row `first`.
    pub fn checksum(&self, first: usize) -> Checksum {
        let rows = self.rows.iter().chain(self.item_rows.iter().flatten());
        let counted: Vec<u32> = rows.map(|row| row.wrapping_sub(first as u32)).collect();
        Checksum::of(bytemuck::cast_slice(&counted))
    }

    /// At most `most` of them, evenly spread.
    pub fn sample(&self, most: usize) -> Self {
        let pick = |rows: &Vec<u32>| spread(rows.len(), most).map(|index| rows[index]).collect();
        Self {
            rows: pick(&self.rows),
            item_rows: self.item_rows.as_ref().map(pick),
            item_columns: self.item_columns.clone(),
        }
    }

    /// From the rows' `labels`. A log of positives has none, and there a sampled example is a negative one.
    pub fn label(&self, example: usize, labels: Option<&[f32]>) -> f32 {
        let row = self.rows[example];
        match (labels, &self.item_rows) {
            (Some(labels), _) => labels[row as usize],
            (None, Some(item_rows)) => f32::from(u8::from(item_rows[example] == row)),
            (None, None) => 0.0,
        }
    }

    /// The rows themselves, without the negatives that were made from them.
    pub fn original_rows(&self) -> Vec<u32> {
        match &self.item_rows {
            Some(item_rows) => self
                .rows
                .iter()
                .zip(item_rows)
                .filter(|(row, item)| row == item)
                .map(|(&row, _)| row)
                .collect(),
            None => self.rows.clone(),
        }
    }
}
