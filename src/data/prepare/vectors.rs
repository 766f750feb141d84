//! Reading a user's embeddings, in the form that `repro export` writes.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::data::columns::encoder::Encoder;
use crate::data::columns::field::Slot;
use crate::data::fetch::inputs::Input;
use crate::data::read::cast::text::category;
use crate::data::read::frame::Hint;
use crate::data::read::load::load;
use crate::data::read::names;
use crate::data::read::origins::excerpt;
use crate::data::read::scan::{Scan, Wanted};
use crate::data::read::settings::{Expected, ReadSettings};
use crate::spreadsheet;

/// The columns in front of a vector. Only the first two must be there.
pub const VECTOR_KEYS: [&str; 4] = ["column", "value", "slot", "linear"];

/// The slots of the rows that belong to no feature: the global bias, and what the score is multiplied by.
pub const GLOBAL_SLOTS: [&str; 2] = ["bias", "unit"];

pub struct Vectors {
    pub size: usize,
    /// `size` for each feature; NaN for a feature that the file lacks.
    pub values: Vec<f32>,
    /// How many of the file's rows are those of a feature, and how many rows it has.
    pub matched: (usize, usize),
}

/// A row of the file.
struct Entry {
    column: String,
    value: String,
    /// The kind of slot; empty for a value.
    slot: String,
    vector: Vec<f32>,
    origin: String,
}

impl Encoder {
    pub fn read_vectors(&self, path: &Path) -> Result<Vectors> {
        let entries = read_entries(path)?;
        // Any column of a shared vocabulary may name it.
        let fields = self.blocks().into_iter().map(|block| block.field).collect_vec();
        let firsts: HashMap<&str, u32> =
            fields.iter().map(|field| (field.name.as_str(), field.features.start)).collect();
        let slots = self.slots().collect_vec();
        let features: HashMap<(u32, &str, &str), usize> = slots
            .iter()
            .enumerate()
            .map(|(feature, (name, slot))| ((firsts[name.as_ref()], slot.kind(), slot.value()), feature))
            .collect();
        let size = entries[0].vector.len();
        let mut vectors =
            Vectors { size, values: vec![f32::NAN; slots.len() * size], matched: (0, entries.len()) };
        for Entry { column, value, slot, vector, origin } in &entries {
            let kind = if slot.is_empty() { Slot::Value(String::new()).kind() } else { slot };
            let first = spellings(column).find_map(|name| firsts.get(name.as_str()));
            let find = |value: String| features.get(&(*first?, kind, value.as_str())).copied();
            let Some(feature) = spellings(value).find_map(find) else { continue };
            let own = &mut vectors.values[feature * size..][..size];
            ensure!(own[0].is_nan(), "{origin}: `{}` has a vector already", excerpt(value));
            ensure!(
                vector.iter().all(|number| number.is_finite()),
                "{origin}: a number is blank or not finite"
            );
            own.copy_from_slice(vector);
            vectors.matched.0 += 1;
        }
        ensure!(
            vectors.matched.0 > 0,
            "no row of {} has a column and a value of the training data, whose columns are {}",
            path.display(),
            fields.iter().map(|field| &field.name).join(", ")
        );
        Ok(vectors)
    }
}

fn spellings(cell: &str) -> impl Iterator<Item = String> {
    let text = spreadsheet::unquoted(cell);
    [text.to_owned(), category(text).into_owned()].into_iter()
}

fn read_entries(path: &Path) -> Result<Vec<Entry>> {
    let inputs = [Input { path: path.into(), shown: path.display().to_string(), split: 0 }];
    let scan = Scan::open(&inputs, ReadSettings::default(), &Expected::names(VECTOR_KEYS))?;
    let file = scan.first_file();
    let key = |name| names::find(&file.names, name, &file.shown).map(|position| file.names[position].clone());
    let keys = [Some(key("column")?), Some(key("value")?), key("slot").ok(), key("linear").ok()];
    let is_key = |name: &String| keys.iter().flatten().contains(name);
    let axes =
        file.names.iter().zip(&file.hints).filter(|(name, hint)| !is_key(name) && **hint != Hint::Index);
    let axes = axes.map(|(name, _)| name.clone()).collect_vec();
    ensure!(!axes.is_empty(), "{} has no columns of numbers after `column` and `value`", file.shown);

    let wanted = |name: &String| Wanted { name: name.clone(), is_optional: false, is_category: is_key(name) };
    let table = load(scan, &keys[..3].iter().flatten().chain(&axes).map(wanted).collect_vec(), &[], None)?;
    let marks = table.decimal_marks(&axes, None)?;
    let numbers = |name: &String| {
        table.columns[name].numbers(marks[name], false).map(|numbers| table.columns[name].per_row(&numbers))
    };
    let axes: Vec<Vec<f64>> = axes.iter().map(numbers).try_collect()?;
    let cells = |key: &Option<String>| {
        let Some(column) = key.as_ref().map(|name| &table.columns[name]) else {
            return anyhow::Ok(vec![String::new(); table.rows()]);
        };
        let texts = column.texts()?;
        Ok(column.codes.iter().map(|&code| texts.get(code).to_owned()).collect())
    };
    let rows = itertools::izip!(0.., cells(&keys[0])?, cells(&keys[1])?, cells(&keys[2])?);
    let entry = |(row, column, value, slot): (usize, _, _, _)| {
        let vector = axes.iter().map(|axis| axis[row] as f32).collect();
        Entry { column, value, slot, vector, origin: table.origins.of(row) }
    };
    let entries = rows.map(entry).filter(|entry| !GLOBAL_SLOTS.contains(&entry.slot.as_str())).collect_vec();
    ensure!(!entries.is_empty(), "{} has no vectors", path.display());
    Ok(entries)
}
