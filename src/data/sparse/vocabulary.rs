//! Numbering a sparse file's features densely, field by field.

use std::path::Path;

use anyhow::{Result, ensure};
use hashbrown::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::read::{Key, Staged};
use crate::data::encoder::{Block, MOST_FIELDS, Slot};
use crate::data::labels::LabelRule;
use crate::data::store::{Shape, write_rows};
use crate::data::{Field, Format};

/// How an entry's field is known.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FieldRule {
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
pub struct Vocabulary {
    pub(super) format: Format,
    rule: FieldRule,
    /// Each field's name and training indices, ascending; one list in all when there are no fields.
    /// A field's first feature stands for unseen indices, and the others for these.
    lists: Vec<(String, Vec<u64>)>,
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
fn positions(staged: &Staged) -> Result<Vec<Option<usize>>, String> {
    let width = staged.entries(0).len();
    let mut positions = vec![None; staged.keys.len()];
    for row in 0..staged.labels.len() {
        let codes = &staged.codes[staged.entries(row)];
        if codes.len() != width || width > MOST_FIELDS {
            let place = staged.places.of(row);
            let file = place.rsplit(std::path::MAIN_SEPARATOR).next().unwrap_or_default();
            return Err(format!("the first row has {width} entries and {file} has {}", codes.len()));
        }
        for (position, &code) in codes.iter().enumerate() {
            if *positions[code as usize].get_or_insert(position) != position {
                return Err(format!("index {} is at two positions", staged.keys[code as usize].1));
            }
        }
    }
    Ok(positions)
}

impl Vocabulary {
    pub(super) fn fit(
        staged: &Staged,
        training: &[u32],
        format: Format,
        ranges: Option<&IndexMap<String, [u64; 2]>>,
        names: &[&str],
    ) -> Result<Self> {
        ensure!(!staged.keys.is_empty(), "{}: no row has a feature", staged.places.of(0));
        let mut by_position = Vec::new();
        let (rule, names): (_, Vec<String>) = if format == Format::Libffm {
            ensure!(ranges.is_none(), "data.fields is for libFM text; libFFM text names its own fields");
            let numbers: Vec<u32> = staged.keys.iter().map(|key| key.0).unique().sorted().collect();
            let names = numbers.iter().map(|number| format!("field_{number}")).collect();
            (FieldRule::Numbered(numbers), names)
        } else if let Some(ranges) = ranges {
            (FieldRule::Ranges(ranges.values().copied().collect()), ranges.keys().cloned().collect())
        } else {
            match positions(staged) {
                Ok(found) => {
                    by_position = found;
                    let name =
                        |at: usize| names.get(at).map_or(format!("field_{}", at + 1), |&name| name.into());
                    (FieldRule::Position, (0..staged.entries(0).len()).map(name).collect())
                }
                Err(cause) => (FieldRule::Unknown(cause), vec!["features".to_owned()]),
            }
        };
        ensure!(
            names.len() <= MOST_FIELDS,
            "the data has {} fields; the limit is {MOST_FIELDS}",
            names.len()
        );

        let mut is_trained = vec![false; staged.keys.len()];
        for &code in training.iter().flat_map(|&row| &staged.codes[staged.entries(row as usize)]) {
            is_trained[code as usize] = true;
        }
        let mut lists: Vec<(String, Vec<u64>)> = names.into_iter().map(|name| (name, Vec::new())).collect();
        for (code, &key) in staged.keys.iter().enumerate().filter(|(code, _)| is_trained[*code]) {
            // An index of no field is refused when its row is written, where its line is known.
            if let Some(field) = by_position.get(code).copied().unwrap_or_else(|| rule.field_of(key)) {
                lists[field].1.push(key.1);
            }
        }
        lists.iter_mut().for_each(|(_, indices)| indices.sort_unstable());
        Ok(Self { format, rule, lists })
    }

    /// Each list's first feature.
    fn firsts(&self) -> Vec<u32> {
        let sizes = self.lists.iter().map(|(_, indices)| indices.len() as u32 + 1);
        sizes.scan(0, |next, size| Some(std::mem::replace(next, *next + size))).collect()
    }

    pub fn fields(&self) -> Result<Vec<Field>, String> {
        if let FieldRule::Unknown(cause) = &self.rule {
            return Err(format!(
                "the libFM rows have no fields, because {cause}; give each field's first and last index, \
                 as in data.fields = {{ user = [0, 99], item = [100, 599] }}"
            ));
        }
        let field =
            |block: Block| Field { name: block.name, features: block.features, linear: true, embedded: true };
        Ok(self.blocks().into_iter().map(field).collect())
    }

    pub fn blocks(&self) -> Vec<Block> {
        let block = |((name, indices), first): (&(String, Vec<u64>), u32)| Block {
            name: name.clone(),
            kind: "sparse".to_owned(),
            features: first..first + indices.len() as u32 + 1,
            unseen: Some(first),
        };
        self.lists.iter().zip(self.firsts()).map(block).collect()
    }

    pub fn slots(&self) -> impl Iterator<Item = (&str, Slot)> {
        self.lists.iter().flat_map(|(name, indices)| {
            let known = indices.iter().map(|index| Slot::Value(index.to_string()));
            [Slot::Unseen].into_iter().chain(known).map(|slot| (name.as_str(), slot))
        })
    }

    pub(super) fn write(
        &self,
        staged: &Staged,
        rows: &[u32],
        label: LabelRule,
        stem: &Path,
    ) -> Result<Shape> {
        let firsts = self.firsts();
        let mut positions = HashMap::new();
        if matches!(self.rule, FieldRule::Position) {
            for (field, (_, indices)) in self.lists.iter().enumerate() {
                positions.extend(indices.iter().map(|&index| (index, field)));
            }
        }
        let locate = |&key: &Key| {
            let field = positions.get(&key.1).copied().or_else(|| self.rule.field_of(key))?;
            let place = self.lists[field].1.binary_search(&key.1).map_or(0, |place| place as u32 + 1);
            Some((field, firsts[field] + place))
        };
        let located: Vec<Option<(usize, u32)>> = staged.keys.iter().map(locate).collect();
        write_rows(stem, self.fields().ok().map(|fields| fields.len()), rows.len(), |range, chunk| {
            let mut entries = Vec::new();
            for row in rows[range].iter().map(|&row| row as usize) {
                let span = staged.entries(row);
                let has_positions = matches!(self.rule, FieldRule::Position) && span.len() == firsts.len();
                for (position, at) in span.enumerate() {
                    let code = staged.codes[at] as usize;
                    let Some((field, feature)) =
                        located[code].or_else(|| has_positions.then(|| (position, firsts[position])))
                    else {
                        anyhow::bail!("{}: {}", staged.places.of(row), self.homeless(staged.keys[code]));
                    };
                    entries.push((field, feature, staged.values[at]));
                }
                entries.sort_by_key(|entry| entry.0);
                entries.drain(..).for_each(|(field, feature, value)| chunk.push(field, feature, value));
                chunk.end_row(label.apply(staged.labels[row]));
            }
            Ok(())
        })
    }

    /// Why a feature has no field.
    fn homeless(&self, (field, index): Key) -> String {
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
