//! The categories that have a feature of their own, and finding a value among them.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::data::read::cast::text::{NULL_WORDS, category};
use crate::data::read::dictionary::{Dictionary, Key, Strings};

/// How many rare values a model remembers.
const MOST_RARE: usize = 1 << 14;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Vocabulary {
    /// Slot 0 is for rare and unseen values, and the others are for these.
    Listed(Strings),
    /// A value's slot is its XXH3 hash modulo this.
    Hashed(u32),
}

impl Vocabulary {
    /// The categories with `min_count` rows or more, in their order, and the others.
    pub fn fit(categories: &Strings, counts: &[u32], min_count: Option<u32>) -> (Self, RareValues) {
        let least = min_count.unwrap_or_else(|| default_min_count(counts));
        let counted = || categories.iter().zip(counts);
        let listed = counted().filter(|(_, count)| **count >= least).map(|(name, _)| name).collect();
        let rare = counted().filter(|(_, count)| **count < least).map(|(name, _)| short_hash(name));
        (Self::Listed(listed), RareValues(rare.k_smallest_relaxed(MOST_RARE).collect()))
    }

    pub fn size(&self) -> u32 {
        match self {
            Self::Listed(values) => 1 + values.len() as u32,
            Self::Hashed(slots) => *slots,
        }
    }

    /// The slot of each text. With `hashes_verbatim`, the forms of a category are hashed apart.
    pub fn slots<'a>(&self, texts: impl Iterator<Item = &'a str>, hashes_verbatim: bool) -> Vec<u32> {
        match self {
            Self::Listed(values) => {
                let (known, slots) = with_aliases(values);
                let find = |text: &str| known.find(text).or_else(|| known.find(&category(text)));
                texts.map(|text| find(text).map_or(0, |code| slots[code as usize])).collect()
            }
            Self::Hashed(slots) => {
                let spelling = |text: &'a str| match text {
                    _ if hashes_verbatim => text.into(),
                    _ if NULL_WORDS.contains(&text) => "".into(),
                    _ => category(text),
                };
                texts.map(|text| (xxh3_64(spelling(text).as_bytes()) % u64::from(*slots)) as u32).collect()
            }
        }
    }
}

/// The values and then their other spellings, each with its slot.
fn with_aliases(values: &Strings) -> (Dictionary, Vec<u32>) {
    let mut known = Dictionary::default();
    let codes = known.codes(&values.iter().map(Key::of).collect_vec(), |index| values.get(index as u32));
    let mut slots = vec![0; known.strings.len()];
    codes.iter().zip(1..).for_each(|(&code, slot)| slots[code as usize] = slot);

    // Format 1 stored values as the file spelt them.
    let respelt = values.iter().zip(1..).filter(|(value, _)| category(value) != *value);
    let mut aliases = respelt.map(|(value, slot)| (category(value), slot)).collect_vec();
    if let Some(blank) = NULL_WORDS.iter().find_map(|word| known.find(word)) {
        aliases.extend(NULL_WORDS.map(|word| (word.into(), slots[blank as usize])));
    }
    let other_form = |value: &str| {
        let pairs = [("true", "1"), ("1", "true"), ("false", "0"), ("0", "false")];
        pairs.into_iter().find(|(one, _)| *one == category(value)).map(|(_, other)| other)
    };
    if values.iter().all(|value| other_form(value).is_some() || NULL_WORDS.contains(&value)) {
        aliases.extend(
            values.iter().zip(1..).filter_map(|(value, slot)| Some((other_form(value)?.into(), slot))),
        );
    }
    for (alias, slot) in aliases {
        if known.code(&alias) as usize == slots.len() {
            slots.push(slot);
        }
    }
    (known, slots)
}

/// The share of rows whose value is there once estimates how many new rows will have an unseen one
/// (Good–Turing). Where that matters, rare values are pooled, so that the slot for unseen ones is trained.
fn default_min_count(counts: &[u32]) -> u32 {
    let rows: usize = counts.iter().map(|&count| count as usize).sum();
    let singles = counts.iter().filter(|&&count| count == 1).count();
    match rows {
        _ if singles < 20 || 200 * singles < rows => 1,
        ..1000 => 2,
        1000..1_000_000 => 5,
        _ => 10,
    }
}

/// The least hashes of the values that training had too seldom, ascending. They are all of them, or a fair sample.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RareValues(Vec<u32>);

fn short_hash(category: &str) -> u32 {
    xxh3_64(category.as_bytes()) as u32
}

impl RareValues {
    /// Of values that are not listed, each with its rows: the share of rows whose value is rare, and not unseen.
    pub fn share_among(&self, unlisted: impl Iterator<Item = (String, u64)>) -> f64 {
        let reach = if self.0.len() < MOST_RARE { u32::MAX } else { self.0[self.0.len() - 1] };
        let hashed = unlisted.map(|(text, rows)| (short_hash(&category(&text)), rows));
        let mut sampled = 0;
        let mut rare = 0;
        for (hash, rows) in hashed.filter(|(hash, _)| *hash <= reach) {
            sampled += rows;
            rare += rows * u64::from(self.0.binary_search(&hash).is_ok());
        }
        rare as f64 / sampled.max(1) as f64
    }
}
