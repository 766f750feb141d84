//! The fitted feature columns: how one cell becomes entries of a field.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::dictionary::{Dictionary, Strings};
use super::times::Style;
use crate::data::Slot;
use crate::data::spec::Pooling;

const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Vocabulary {
    /// Slot 0 is for rare and unseen values, and the others are for these.
    Listed(Strings),
    /// A value's slot is its XXH3 hash modulo this.
    Hashed(u32),
}

impl Vocabulary {
    /// A function from a value to its slot.
    pub fn finder(&self) -> impl Fn(&str) -> u32 {
        let known =
            if let Self::Listed(values) = self { Dictionary::from(values) } else { Dictionary::default() };
        move |value| match self {
            Self::Listed(_) => known.find(value).map_or(0, |code| code + 1),
            Self::Hashed(slots) => (xxh3_64(value.as_bytes()) % u64::from(*slots)) as u32,
        }
    }
}

/// The values in a cell: the cell itself if there is no separator.
pub fn values<'a>(cell: &'a str, separator: Option<&'a str>) -> impl Iterator<Item = &'a str> {
    let parted = separator.into_iter().flat_map(move |separator| cell.split(separator)).map(str::trim);
    parted.filter(|value| !value.is_empty()).chain(separator.is_none().then_some(cell))
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scaling {
    pub is_log: bool,
    /// Numbers are clipped to these first.
    pub bounds: (f32, f32),
    pub mean: f64,
    pub deviation: f64,
}

impl Scaling {
    #[inline]
    pub fn apply(&self, number: f32) -> f64 {
        let clipped = f64::from(number.clamp(self.bounds.0, self.bounds.1));
        let value = if self.is_log { clipped.abs().ln_1p().copysign(clipped) } else { clipped };
        (value - self.mean) / self.deviation
    }
}

/// In all but `Categories`, slot 0 is for a missing value.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transform {
    /// `vocabulary` is a place in the list that all fields share.
    Categories {
        vocabulary: usize,
        separator: Option<String>,
        pooling: Pooling,
    },
    /// Slot 1, with the scaled number as its value.
    Scaled(Scaling),
    /// Slot 1 + how many of these edges the number reaches.
    Buckets(Vec<f32>),
    Hour(Style),
    Weekday(Style),
}

impl Transform {
    pub fn is_numeric(&self) -> bool {
        matches!(self, Self::Scaled(_) | Self::Buckets(_))
    }

    pub fn size(&self, vocabularies: &[Vocabulary]) -> u32 {
        match self {
            Self::Categories { vocabulary, .. } => match &vocabularies[*vocabulary] {
                Vocabulary::Listed(values) => 1 + values.len() as u32,
                Vocabulary::Hashed(slots) => *slots,
            },
            Self::Scaled(_) => 2,
            Self::Buckets(edges) => 2 + edges.len() as u32,
            Self::Hour(_) => 25,
            Self::Weekday(_) => 8,
        }
    }

    /// What a slot stands for.
    pub fn meaning(&self, slot: u32, vocabularies: &[Vocabulary]) -> Slot {
        match (self, slot.checked_sub(1).map(|at| at as usize)) {
            (Self::Categories { vocabulary, .. }, at) => match &vocabularies[*vocabulary] {
                Vocabulary::Listed(values) => {
                    at.map_or(Slot::Unseen, |at| Slot::Value(values.get(at as u32).into()))
                }
                Vocabulary::Hashed(_) => Slot::Value(format!("hash {slot}")),
            },
            (_, None) => Slot::Missing,
            (Self::Scaled(_), _) => Slot::Number,
            (Self::Buckets(edges), Some(at)) => {
                let low = at.checked_sub(1).map_or(f32::NEG_INFINITY, |before| edges[before]);
                Slot::Value(format!("[{low}, {})", edges.get(at).unwrap_or(&f32::INFINITY)))
            }
            (Self::Hour(_), Some(hour)) => Slot::Value(hour.to_string()),
            (Self::Weekday(_), Some(day)) => Slot::Value(WEEKDAYS[day].to_owned()),
        }
    }
}
