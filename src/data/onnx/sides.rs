//! Side tables. Their columns are functions of a key, so they are encoded here, and the graph only looks them up.

use anyhow::Result;
use hashbrown::HashMap;
use itertools::Itertools;

use super::categories::{spellings, text_input};
use super::inputs::Inputs;
use super::slots::{ABSENT, Slots};
use crate::data::columns::fitted::{FittedField, TableColumns};
use crate::data::encoded::lookup::{Lookup, Notation};
use crate::data::read::cast::text::category;
use crate::data::read::load::LoadedTable;
use crate::onnx::Wire;

/// A key that no side table has.
const UNMATCHED: &str = "\0";

/// All that is joined to one column of the main table, with a row for each key and a first one for any other.
pub struct Joined {
    table: LoadedTable,
    /// For each of the graph's rows, its row in `table`.
    rows: Wire,
}

impl Joined {
    pub fn all(columns: &TableColumns, inputs: &mut Inputs) -> Result<Vec<Self>> {
        let joined =
            columns.sides.iter().flat_map(|side| &side.columns).map(|column| &column.name).collect_vec();
        let keys = columns.sides.iter().map(|side| &side.on).filter(|on| !joined.contains(on));
        keys.unique().map(|on| Self::new(columns, on, inputs)).collect()
    }

    fn new(columns: &TableColumns, on: &str, inputs: &mut Inputs) -> Result<Self> {
        let known = columns.sides.iter().filter(|side| side.on == on).flat_map(|side| side.keys.iter());
        let keys = [UNMATCHED].into_iter().chain(known.clone()).map(|key| category(key).into_owned());
        let keys = keys.unique().collect_vec();
        let mut table = LoadedTable::of_texts(on, &keys)?;
        for side in &columns.sides {
            if table.columns.contains_key(&side.on) {
                side.join_to(&mut table, false)?;
            }
        }
        table.columns.shift_remove(on);
        let row_of: HashMap<&str, i64> = keys.iter().map(String::as_str).zip(0..).collect();
        let with_row = |text: String| {
            let row = row_of.get(&*category(&text)).copied().unwrap_or(0);
            (text, row)
        };
        let rows = text_input(inputs, on).look_up(spellings(known).into_iter().map(with_row), 0);
        Ok(Self { table, rows })
    }

    pub fn has(&self, column: &str) -> bool {
        self.table.columns.contains_key(column)
    }

    pub fn slots(&self, columns: &TableColumns, field: &FittedField) -> Result<Slots> {
        let numeric = field.transform.reads_numbers().then_some(&field.column);
        let marks = self.table.decimal_marks(numeric, columns.decimal)?;
        let notation = Notation { marks: &marks, date_format: None };
        Ok(match Lookup::new(columns, field, &self.table.columns[&field.column], &notation)? {
            Lookup::One(slots) => Slots::One(self.rows.pick(&slots.into_iter().map(i64::from).collect_vec())),
            Lookup::Scaled(numbers) => Slots::Scaled(self.rows.pick(&numbers)),
            Lookup::Several { lists, slots, pooling } => {
                let ranges = (0..lists.ends.len()).map(|list| lists.range(list));
                let length = ranges.clone().map(|items| items.len()).fold(1, usize::max);
                let padded = ranges.flat_map(|items| {
                    items.map(|item| i64::from(slots[item as usize])).pad_using(length, |_| ABSENT)
                });
                let table =
                    Wire::constant(self.rows.writer(), &padded.collect_vec(), &[lists.ends.len(), length]);
                Slots::Several(table.gather(0, &self.rows), pooling)
            }
        })
    }
}
