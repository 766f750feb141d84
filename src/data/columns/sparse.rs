//! Numbering a sparse file's features densely, field by field.

use anyhow::{Result, ensure};
use hashbrown::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::field::{Block, Field, MOST_FIELDS, Slot};
use crate::data::read::sparse::{Key, SparseRows};
use crate::data::spec::Format;

/// How an entry's field is known.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FieldRule {
    /// It is the entry's position in its row.
    Position,
    /// Each field has a first and a last index.
    Ranges(Vec<[u64; 2]>),
    /// The file gives one of these numbers.
    Numbered(Vec<u32>),
    /// It is not, for this reason.
    Unknown(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SparseColumns {
    pub format: Format,
    pub rule: FieldRule,
    /// Each field's name and training indices, ascending; one list in all when there are no fields.
    /// A field's first feature stands for unseen indices, and the others for these.
    pub lists: Vec<(String, Vec<u64>)>,
}

impl FieldRule {
    fn field_of(&self, (field, index): Key) -> Option<usize> {
        match self {
            Self::Position => None,
            Self::Ranges(ranges) => ranges.iter().position(|[first, last]| (first..=last).contains(&&index)),
            Self::Numbered(numbers) => numbers.binary_search(&field).ok(),
            Self::Unknown(_) => Some(0),
        }
    }
}

/// Each code's position, if the rows have one length and no feature is at two positions; else why not.
fn positions(rows: &SparseRows) -> Result<Vec<Option<usize>>, String> {
    let width = rows.entries(0).len();
    let mut positions = vec![None; rows.keys.len()];
    for row in 0..rows.labels.len() {
        let codes = &rows.codes[rows.entries(row)];
        if codes.len() != width || width > MOST_FIELDS {
            let origin = rows.origins.of(row);
            let file = origin.rsplit(std::path::MAIN_SEPARATOR).next().unwrap_or_default();
            return Err(format!("the first row has {width} entries and {file} has {}", codes.len()));
        }
        for (position, &code) in codes.iter().enumerate() {
            if *positions[code as usize].get_or_insert(position) != position {
                return Err(format!("index {} is at two positions", rows.keys[code as usize].1));
            }
        }
    }
    Ok(positions)
}

impl SparseColumns {
    pub fn fit(
        rows: &SparseRows,
        training: &[u32],
        format: Format,
        ranges: Option<&IndexMap<String, [u64; 2]>>,
        names: &[&str],
    ) -> Result<Self> {
        ensure!(!rows.keys.is_empty(), "{}: no row has a feature", rows.origins.of(0));
        let mut by_position = Vec::new();
        let (rule, names): (_, Vec<String>) = if format == Format::Libffm {
            ensure!(ranges.is_none(), "data.fields is for libFM text; libFFM text names its own fields");
            let numbers: Vec<u32> = rows.keys.iter().map(|key| key.0).unique().sorted().collect();
            let names = numbers.iter().map(|number| format!("field_{number}")).collect();
            (FieldRule::Numbered(numbers), names)
        } else if let Some(ranges) = ranges {
            (FieldRule::Ranges(ranges.values().copied().collect()), ranges.keys().cloned().collect())
        } else {
            match positions(rows) {
                Ok(found) => {
                    by_position = found;
                    let name =
                        |at: usize| names.get(at).map_or(format!("field_{}", at + 1), |&name| name.into());
                    (FieldRule::Position, (0..rows.entries(0).len()).map(name).collect())
                }
                Err(cause) => (FieldRule::Unknown(cause), vec!["features".to_owned()]),
            }
        };
        ensure!(
            names.len() <= MOST_FIELDS,
            "the data has {} fields; the limit is {MOST_FIELDS}",
            names.len()
        );

        let mut is_trained = vec![false; rows.keys.len()];
        for &code in training.iter().flat_map(|&row| &rows.codes[rows.entries(row as usize)]) {
            is_trained[code as usize] = true;
        }
        let mut lists: Vec<(String, Vec<u64>)> = names.into_iter().map(|name| (name, Vec::new())).collect();
        for (code, &key) in rows.keys.iter().enumerate().filter(|(code, _)| is_trained[*code]) {
            // An index of no field is refused when its row is written, where its line is known.
            if let Some(field) = by_position.get(code).copied().unwrap_or_else(|| rule.field_of(key)) {
                lists[field].1.push(key.1);
            }
        }
        lists.iter_mut().for_each(|(_, indices)| indices.sort_unstable());
        Ok(Self { format, rule, lists })
    }

    /// Each list's first feature.
    pub fn firsts(&self) -> Vec<u32> {
        let sizes = self.lists.iter().map(|(_, indices)| indices.len() as u32 + 1);
        sizes.scan(0, |next, size| Some(std::mem::replace(next, *next + size))).collect()
    }

    /// Why the rows have no fields, with the remedy.
    pub fn lack_of_fields(&self) -> Option<String> {
        let FieldRule::Unknown(cause) = &self.rule else { return None };
        Some(format!(
            "the libFM rows have no fields, because {cause}; give each field's first and last index, \
             as in data.fields = {{ user = [0, 99], item = [100, 599] }}"
        ))
    }

    pub fn blocks(&self) -> Vec<Block> {
        let block = |((name, indices), first): (&(String, Vec<u64>), u32)| Block {
            field: Field {
                name: name.clone(),
                features: first..first + indices.len() as u32 + 1,
                linear: true,
                embedded: true,
                role: Default::default(),
                sources: Vec::new(),
            },
            kind: "sparse".to_owned(),
        };
        self.lists.iter().zip(self.firsts()).map(block).collect()
    }

    pub fn slots(&self) -> impl Iterator<Item = (&str, Slot)> {
        self.lists.iter().flat_map(|(name, indices)| {
            let known = indices.iter().map(|index| Slot::Value(index.to_string()));
            [Slot::Unseen].into_iter().chain(known).map(|slot| (name.as_str(), slot))
        })
    }

    /// The field and feature of each of these keys, where the key alone tells them.
    pub fn locate(&self, keys: &[Key]) -> Vec<Option<(usize, u32)>> {
        let firsts = self.firsts();
        let mut positions = HashMap::new();
        if matches!(self.rule, FieldRule::Position) {
            for (field, (_, indices)) in self.lists.iter().enumerate() {
                positions.extend(indices.iter().map(|&index| (index, field)));
            }
        }
        let locate = |&key: &Key| {
            let field = positions.get(&key.1).copied().or_else(|| self.rule.field_of(key))?;
            let slot = self.lists[field].1.binary_search(&key.1).map_or(0, |index| index as u32 + 1);
            Some((field, firsts[field] + slot))
        };
        keys.iter().map(locate).collect()
    }

    /// The length of a row in which a new index's position tells its field.
    pub fn positional_width(&self) -> Option<usize> {
        matches!(self.rule, FieldRule::Position).then_some(self.lists.len())
    }

    /// Why a feature has no field.
    pub fn homeless(&self, (field, index): Key) -> String {
        match self.rule {
            FieldRule::Numbered(_) => format!("the model's data had no field {field}"),
            FieldRule::Position => format!(
                "index {index} is new, and its field is unknown because the row does not have {} entries",
                self.lists.len()
            ),
            _ => format!("index {index} is in none of the ranges of data.fields"),
        }
    }
}
