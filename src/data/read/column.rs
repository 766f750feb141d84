//! A whole column: its distinct values, and for each row the index of its value. Casts work on the values, so
//! that each is read once however many rows have it.

use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use itertools::Itertools;
use polars::prelude::{DataType, Float64Chunked, Series, StringChunked};

use super::cast::lists::Lists;
use super::cast::numbers::{self, Evidence};
use super::cast::text::{category, texts};
use super::cast::times::{self, Moment, Style};
use super::dictionary::{Dictionary, Key, Strings};
use super::origins::{Origins, excerpt};
use crate::data::disk::array::Array;
use crate::data::spec::Decimal;

pub struct CodedColumn {
    pub name: String,
    /// A series for each type that the files gave it. A value may stand in them more than once.
    pub values: Vec<Series>,
    pub codes: Arc<Array<u32>>,
    /// Whether its file is from a country where `1.234` may be over a thousand.
    pub has_semicolons: bool,
    /// False if some rows hold structures.
    pub is_usable: bool,
    pub origin: Origin,
}

/// Where a column's values were read.
pub enum Origin {
    Rows(Arc<Origins>),
    /// A side table: `file:line` for the index of a value.
    Values(Box<dyn Fn(usize) -> String + Send + Sync>),
}

/// A column's values, with the forms of one category merged.
pub struct Categories {
    pub names: Strings,
    /// For each value, its index in `names`.
    pub of_value: Vec<u32>,
}

/// How often some rows have each value.
pub struct Tally {
    pub counts: Vec<u32>,
    /// The values that they have, in order of appearance.
    pub order: Vec<u32>,
}

impl CodedColumn {
    pub fn value_count(&self) -> usize {
        self.values.iter().map(|series| series.len()).sum()
    }

    pub fn tally(&self, rows: impl IntoIterator<Item = u32>) -> Tally {
        let mut tally = Tally { counts: vec![0; self.value_count()], order: Vec::new() };
        let codes: &[u32] = &self.codes;
        for row in rows {
            let code = codes[row as usize];
            let count = &mut tally.counts[code as usize];
            if *count == 0 {
                tally.order.push(code);
            }
            *count += 1;
        }
        tally
    }

    /// Each row's entry of something that is known for each value.
    pub fn per_row<T: Copy>(&self, per_value: &[T]) -> Vec<T> {
        self.codes.iter().map(|&code| per_value[code as usize]).collect()
    }

    pub fn texts(&self) -> Result<Texts> {
        let mut all = texts(&self.values[0])?;
        for series in &self.values[1..] {
            all.append(&texts(series)?)?;
        }
        Ok(Texts(all.rechunk().into_owned()))
    }

    /// One value's text.
    pub fn text(&self, mut value: usize) -> String {
        for series in &self.values {
            if value < series.len() {
                let one = texts(&series.slice(value as i64, 1)).ok();
                return one.and_then(|one| one.get(0).map(String::from)).unwrap_or_default();
            }
            value -= series.len();
        }
        String::new()
    }

    /// Whether each value is a blank.
    pub fn blanks(&self) -> Vec<bool> {
        let of_series = |series: &Series| match series.dtype() {
            DataType::String => series
                .str()
                .iter()
                .flat_map(|cells| cells.iter())
                .map(|cell| cell.is_none_or(str::is_empty))
                .collect_vec(),
            DataType::Float64 => series
                .f64()
                .iter()
                .flat_map(|numbers| numbers.iter())
                .map(|number| number.is_none_or(f64::is_nan))
                .collect(),
            _ => series.is_null().iter().flatten().collect(),
        };
        self.values.iter().flat_map(of_series).collect()
    }

    /// How many different values it has, blanks aside.
    pub fn distinct_count(&self) -> Result<usize> {
        if self.values.iter().any(|series| series.dtype().is_float()) {
            let numbers = self.lenient_numbers(Decimal::Point)?;
            let bits = numbers.iter().flatten().filter(|number| !number.is_nan()).map(f64::to_bits);
            return Ok(bits.sorted_unstable().dedup().count());
        }
        Ok(match self.values.as_slice() {
            [only] if !only.dtype().is_list() && matches!(self.origin, Origin::Rows(_)) => {
                self.blanks().into_iter().filter(|is_blank| !is_blank).count()
            }
            _ => self.categories()?.names.iter().filter(|name| !name.is_empty()).count(),
        })
    }

    pub fn categories(&self) -> Result<Categories> {
        let texts = self.texts()?;
        let spellings = texts.iter().map(category).collect_vec();
        let keys = spellings.iter().map(|spelling| Key::of(spelling)).collect_vec();
        let mut dictionary = Dictionary::default();
        let of_value = dictionary.codes(&keys, |value| &spellings[value]);
        Ok(Categories { names: dictionary.strings, of_value })
    }

    /// Each row's index in [`Categories::names`].
    pub fn category_codes(&self) -> Result<Vec<u32>> {
        Ok(self.per_row(&self.categories()?.of_value))
    }

    /// The values that came as text, and so may be written in any way.
    pub fn written(&self) -> impl Iterator<Item = &str> {
        self.values.iter().filter_map(|series| series.try_str()).flat_map(|cells| cells.iter().flatten())
    }

    pub fn decimal_evidence(&self) -> Evidence {
        numbers::evidence(self.written())
    }

    /// NaN where a value is missing, and null where it is no number.
    pub fn lenient_numbers(&self, mark: Decimal) -> Result<Float64Chunked> {
        let mut all = numbers::numbers(&self.values[0], mark)?;
        for series in &self.values[1..] {
            all.append(&numbers::numbers(series, mark)?)?;
        }
        Ok(all)
    }

    /// NaN where a value is missing. A word is an error, unless `allows_words`.
    pub fn numbers(&self, mark: Decimal, allows_words: bool) -> Result<Vec<f64>> {
        let read = |(value, number): (usize, Option<f64>)| {
            let boolean = || self.text(value).to_lowercase().parse::<bool>().ok().map(f64::from);
            number.or(allows_words.then_some(f64::NAN)).or_else(boolean).ok_or_else(|| {
                self.blame_value(
                    value,
                    "is not a number, or has another decimal mark than the others. Correct it; if it means \"no \
                     value\", list it under data.missing; or list the column under columns.categorical",
                )
            })
        };
        self.lenient_numbers(mark)?.iter().enumerate().map(read).collect()
    }

    /// Also gives the style of those that came as text. `pattern` and `usual` are tried before any guess.
    pub fn moments(
        &self,
        pattern: Option<&str>,
        usual: Option<&Style>,
    ) -> Result<(Style, Vec<Option<Moment>>)> {
        let mut style = Style::Unambiguous;
        let mut all = Vec::new();
        for series in &self.values {
            if series.dtype().is_temporal() {
                all.extend(times::typed_moments(series)?);
                continue;
            }
            let (own_style, moments) = times::written_moments(&texts(series)?, pattern, usual)
                .map_err(|misfit| self.blame(all.len() + misfit.index, &misfit.cause))?;
            if own_style != Style::Unambiguous {
                style = own_style;
            }
            all.extend(moments);
        }
        Ok((style, all))
    }

    pub fn lists(&self, separator: &str, is_verbatim: bool) -> Result<Lists> {
        let mut lists = Lists::default();
        self.values.iter().try_for_each(|series| lists.extend(series, separator, is_verbatim))?;
        Ok(lists)
    }

    /// `file:line` of the first row that has this value.
    pub fn origin_of(&self, value: usize) -> String {
        match &self.origin {
            Origin::Rows(origins) => {
                origins.of(self.codes.iter().position(|&code| code as usize == value).unwrap_or(0))
            }
            Origin::Values(origin_of) => origin_of(value),
        }
    }

    /// An error about the first row that has this value.
    pub fn blame(&self, value: usize, cause: &str) -> Error {
        anyhow!("{}: in column `{}`, {cause}", self.origin_of(value), excerpt(&self.name))
    }

    /// As [`Self::blame`], with the value quoted before `predicate`.
    pub fn blame_value(&self, value: usize, predicate: &str) -> Error {
        let text = self.text(value);
        let subject = if text.is_empty() { "a blank".to_owned() } else { format!("`{}`", excerpt(&text)) };
        self.blame(value, &format!("{subject} {predicate}"))
    }
}

/// A column's values as text, which is empty for a null.
pub struct Texts(StringChunked);

impl Texts {
    pub fn get(&self, value: u32) -> &str {
        self.0.downcast_as_array().get(value as usize).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.0.len() as u32).map(|value| self.get(value))
    }
}
