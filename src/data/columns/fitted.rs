//! A table's fitted columns, as they are stored with a model.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::field::{Block, Field, FieldRole, Slot};
use super::scales::Scaling;
use super::vocabulary::{RareValues, Vocabulary};
use crate::data::read::cast::times::Style;
use crate::data::read::dictionary::Strings;
use crate::data::read::join::SideTable;
use crate::data::read::settings::ReadSettings;
use crate::data::spec::{Decimal, Pooling};

const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[derive(Debug, Serialize, Deserialize)]
pub struct TableColumns {
    /// The columns of the first training file.
    pub header: Vec<String>,
    pub reading: ReadSettings,
    pub roles: Roles,
    pub decimal: Option<Decimal>,
    /// data.missing.
    pub missing: Vec<String>,
    pub sides: Vec<SideTable>,
    pub fields: Vec<FittedField>,
    /// How each column of the statistics groups rows. These are no features, and keep even the rarest category.
    #[serde(default)]
    pub keys: Vec<FittedField>,
    pub vocabularies: Vec<Vocabulary>,
    /// For each vocabulary, unless it is of format 1.
    pub rare: Vec<RareValues>,
    pub conventions: Conventions,
}

/// How a model of format 1 read its training rows, and so must read new ones. None holds for a later model.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Conventions {
    /// Numbers are rounded to 32 bits before they are scaled or bucketed.
    pub single_precision: bool,
    /// Values are hashed as they are spelt, and brackets in a vocabulary are part of its values.
    pub verbatim: bool,
    /// The zoned times of a Parquet file are read in UTC.
    pub parquet_in_utc: bool,
}

impl Conventions {
    pub fn rounded(self, number: f64) -> f64 {
        if self.single_precision { f64::from(number as f32) } else { number }
    }

    pub fn rounded_edges(self, edges: &[f64]) -> Vec<f64> {
        edges.iter().map(|&edge| self.rounded(edge)).collect()
    }

    pub fn rounded_scaling(self, scaling: &Scaling) -> Scaling {
        Scaling { bounds: (self.rounded(scaling.bounds.0), self.rounded(scaling.bounds.1)), ..*scaling }
    }
}

/// The columns that are not features.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Roles {
    pub label: Option<String>,
    /// data.positive.
    pub positive: Option<String>,
    pub weight: Option<String>,
    pub group: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FittedField {
    pub name: String,
    pub column: String,
    /// As the summary shows it.
    pub kind: String,
    pub transform: Transform,
    /// The feature of its slot 0.
    pub first: u32,
    pub linear: bool,
    pub embedded: bool,
    #[serde(default)]
    pub role: FieldRole,
    /// The least and greatest training number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<(f64, f64)>,
    /// The offset from UTC that all its times had. Times in another zone are moved to that clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock: Option<i32>,
    /// The offsets that its times had, if there were several, as under daylight saving.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offsets: Vec<i32>,
}

/// How one cell becomes entries of a field. In all but `Categories`, slot 0 is for a missing value.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transform {
    /// `vocabulary` is an index in the list that all fields share.
    Categories {
        vocabulary: usize,
        separator: Option<String>,
        pooling: Pooling,
    },
    /// Slot 1, with the scaled number as its value.
    Scaled(Scaling),
    /// Slot 1 + how many of these edges the number reaches.
    Buckets(Vec<f64>),
    Hour(Style),
    Weekday(Style),
    /// As `Buckets`, of the seconds since 1970 on the time's clock.
    Period(Style, Vec<f64>),
}

impl Transform {
    pub fn reads_numbers(&self) -> bool {
        matches!(self, Self::Scaled(_) | Self::Buckets(_))
    }

    pub fn size(&self, vocabularies: &[Vocabulary]) -> u32 {
        match self {
            Self::Categories { vocabulary, .. } => vocabularies[*vocabulary].size(),
            Self::Scaled(_) => 2,
            Self::Buckets(edges) | Self::Period(_, edges) => 2 + edges.len() as u32,
            Self::Hour(_) => 25,
            Self::Weekday(_) => 8,
        }
    }

    /// What a slot stands for.
    fn meaning(&self, slot: u32, vocabularies: &[Vocabulary]) -> Slot {
        let bucket = |edges: &[f64], index: usize, show: fn(f64) -> String| {
            let low = index.checked_sub(1).map_or("-inf".to_owned(), |before| show(edges[before]));
            let high = edges.get(index).map_or("inf".to_owned(), |&edge| show(edge));
            Slot::Value(format!("[{low}, {high})"))
        };
        match (self, slot.checked_sub(1).map(|index| index as usize)) {
            (Self::Categories { vocabulary, .. }, index) => match &vocabularies[*vocabulary] {
                Vocabulary::Listed(values) => {
                    index.map_or(Slot::Unseen, |index| Slot::Value(values.get(index as u32).into()))
                }
                Vocabulary::Hashed(_) => Slot::Value(format!("hash {slot}")),
            },
            (_, None) => Slot::Missing,
            (Self::Scaled(_), _) => Slot::Number,
            (Self::Buckets(edges), Some(index)) => bucket(edges, index, show_number),
            (Self::Period(_, edges), Some(index)) => bucket(edges, index, show_time),
            (Self::Hour(_), Some(hour)) => Slot::Value(hour.to_string()),
            (Self::Weekday(_), Some(day)) => Slot::Value(WEEKDAYS[day].to_owned()),
        }
    }
}

/// Seven digits tell small edges apart, and exported vectors know them by these names.
fn show_number(edge: f64) -> String {
    if edge.abs() < 1e4 { (edge as f32).to_string() } else { edge.to_string() }
}

fn show_time(seconds: f64) -> String {
    let time = chrono::DateTime::from_timestamp_micros((seconds * 1e6) as i64);
    time.map_or(seconds.to_string(), |time| time.naive_utc().to_string())
}

impl TableColumns {
    pub fn fields_and_keys(&self) -> impl Iterator<Item = &FittedField> {
        self.fields.iter().chain(&self.keys)
    }

    /// The values that have slots of their own, if the field has such a list.
    pub fn listed_values(&self, field: &FittedField) -> Option<&Strings> {
        let Transform::Categories { vocabulary, .. } = field.transform else { return None };
        if let Vocabulary::Listed(values) = &self.vocabularies[vocabulary] { Some(values) } else { None }
    }

    /// Whether each field, as read from a file, can encode a value.
    pub fn is_sound(&self) -> bool {
        let can_encode = |field: &FittedField| match &field.transform {
            Transform::Categories { vocabulary, .. } => {
                !matches!(self.vocabularies.get(*vocabulary), None | Some(Vocabulary::Hashed(0)))
            }
            Transform::Scaled(Scaling { bounds: (low, high), .. }) => low <= high,
            _ => true,
        };
        self.fields_and_keys().all(can_encode) && self.sides.iter().all(SideTable::is_sound)
    }

    /// Whether the field reads numbers from a column whose words another field has as categories.
    pub fn is_second_form(&self, field: &FittedField) -> bool {
        self.fields.iter().any(|other| {
            other.column == field.column && matches!(other.transform, Transform::Categories { .. })
        })
    }

    pub fn blocks(&self) -> Vec<Block> {
        let block = |fitted: &FittedField| {
            let features = fitted.first..fitted.first + fitted.transform.size(&self.vocabularies);
            let field = Field {
                name: fitted.name.clone(),
                features,
                linear: fitted.linear,
                embedded: fitted.embedded,
                role: fitted.role,
                sources: Vec::from_iter((fitted.column != fitted.name).then(|| fitted.column.clone())),
            };
            Block { field, kind: fitted.kind.clone() }
        };
        self.fields.iter().map(block).collect()
    }

    /// A shared vocabulary goes by the name of its first column.
    /// A hashed column of more than `most` slots gives only its last, which tells its size.
    pub fn slots(&self, most: u32) -> impl Iterator<Item = (&str, Slot)> {
        let fields = self.fields.iter().unique_by(|field| field.first);
        fields.flat_map(move |FittedField { name, transform, .. }| {
            let size = transform.size(&self.vocabularies);
            let is_hashed = matches!(transform, Transform::Categories { vocabulary, .. }
                if matches!(self.vocabularies[*vocabulary], Vocabulary::Hashed(_)));
            let first = if is_hashed && size > most { size - 1 } else { 0 };
            (first..size).map(|slot| (name.as_str(), transform.meaning(slot, &self.vocabularies)))
        })
    }
}
