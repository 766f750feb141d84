//! The columns that describe an item, and so change with it.

use anyhow::Result;
use hashbrown::HashMap;
use itertools::Itertools;

use crate::data::read::join::SideTable;
use crate::data::read::load::LoadedTable;
use crate::data::spec::{NegativeSpec, Scheme};

/// The item, and the columns that must change with it lest a mismatch give a negative away.
pub fn item_columns(
    table: &LoadedTable,
    spec: &NegativeSpec,
    sides: &[SideTable],
    items: &[u32],
    training: &[u32],
) -> Result<Vec<String>> {
    let mut columns = vec![spec.item.0.clone()];
    match (&spec.item_columns, spec.scheme) {
        (Some(given), _) => columns.extend(given.iter().map(|name| name.0.clone())),
        (None, Scheme::NfmPaper) => {}
        (None, Scheme::WithinSplit) => {
            let is_joined =
                |name: &str| sides.iter().flat_map(|side| &side.columns).any(|column| column.name == name);
            for (name, column) in
                table.columns.iter().filter(|(name, _)| **name != spec.user.0 && !is_joined(name))
            {
                if decides(items, &column.category_codes()?, training) {
                    columns.push(name.clone());
                }
            }
        }
    }
    for side in sides {
        if columns.contains(&side.on) {
            columns.extend(side.columns.iter().map(|column| column.name.clone()));
        }
    }
    Ok(columns.into_iter().unique().collect())
}

/// Whether keys recur, and each always has the same cell.
pub fn decides(keys: &[u32], cells: &[u32], rows: &[u32]) -> bool {
    let mut first_cells = HashMap::new();
    let is_same = |&row: &u32| {
        *first_cells.entry(keys[row as usize]).or_insert(cells[row as usize]) == cells[row as usize]
    };
    rows.iter().all(is_same) && rows.len() - first_cells.len() >= 10
}
