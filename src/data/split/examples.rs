//! The examples of one split of a table.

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
