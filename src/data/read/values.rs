//! Gathering a column's distinct values, batch by batch, and a code for each row.

use std::path::PathBuf;

use anyhow::Result;
use hashbrown::HashMap;
use itertools::Itertools;
use polars::prelude::{
    ArrowDataType, BooleanChunked, DataType, Float64Chunked, IdxCa, IntoSeries, NewChunkedArray,
    PolarsResult, Series, StringChunked,
};
use polars_arrow::array::{Array as _, Float64Array};

use super::cast::numbers::numbers;
use super::cast::text::{category, texts};
use super::dictionary::{Dictionary, Key};
use crate::data::disk::array::Array;
use crate::data::disk::spill::Spill;
use crate::data::spec::Decimal;

/// A column of fractions with more distinct values than this is a measurement, and is not worth a dictionary.
const MANY_VALUES: usize = 1 << 16;

/// The values of one type.
enum Store {
    Text(Dictionary),
    /// Numbers, booleans and times, by their bits.
    Fixed {
        codes: HashMap<Option<u64>, u32>,
        values: Series,
    },
    /// Each row's own.
    Lists(Series),
    /// Each row's own, on disk.
    Measurements(Spill<f64>),
}

pub struct ValueCollector<'a> {
    stem: PathBuf,
    /// data.missing.
    missing: &'a [String],
    may_be_measurement: bool,
    is_measurement: bool,
    /// Part files may differ in a column's type. Measurements have `None` for theirs.
    stores: Vec<(Option<DataType>, Store)>,
    /// Each batch's store and number of rows.
    batches: Vec<(usize, usize)>,
    /// Each row's index within its store.
    codes: Spill<u32>,
    pub is_usable: bool,
}

impl<'a> ValueCollector<'a> {
    /// Its files are named after `stem`.
    pub fn new(stem: PathBuf, missing: &'a [String], may_be_measurement: bool) -> Self {
        Self {
            codes: Spill::new(stem.with_extension("codes")),
            stem,
            missing,
            may_be_measurement,
            is_measurement: false,
            stores: Vec::new(),
            batches: Vec::new(),
            is_usable: true,
        }
    }

    pub fn append(&mut self, batch: &Series) -> Result<()> {
        let simple = simplified(batch)?;
        self.is_usable &= simple.is_some();
        let batch = simple.unwrap_or_else(|| Series::full_null("".into(), batch.len(), &DataType::String));
        let measurements = self.measurements(&batch)?;
        let dtype = measurements.is_none().then(|| batch.dtype().clone());
        let index = self.stores.iter().position(|(own, _)| *own == dtype).unwrap_or(self.stores.len());
        if index == self.stores.len() {
            self.stores.push((dtype.clone(), Store::new(dtype, self.stem.with_extension("numbers"))));
        }
        let codes = self.stores[index].1.append(&measurements.unwrap_or(batch))?;
        self.batches.push((index, codes.len()));
        self.codes.extend(&codes)
    }

    /// The batch as numbers, once the column has shown itself to be a measurement.
    fn measurements(&mut self, batch: &Series) -> Result<Option<Series>> {
        let has_many = self.stores.iter().any(|(_, store)| store.len() > MANY_VALUES);
        let is_text_or_real = batch.dtype().is_string() || batch.dtype().is_float();
        if !(self.may_be_measurement && has_many && is_text_or_real) {
            return Ok(None);
        }
        let batch = without_missing(batch, self.missing)?;
        let has_commas =
            batch.try_str().is_some_and(|cells| cells.iter().flatten().any(|cell| cell.contains(',')));
        let numbers = numbers(&batch, Decimal::Point)?;
        let are_numbers = !has_commas && numbers.null_count() == 0;
        if !self.is_measurement {
            self.is_measurement =
                are_numbers && numbers.iter().flatten().any(|number| number.fract().abs() > 0.0);
            self.may_be_measurement = self.is_measurement;
        }
        Ok((self.is_measurement && are_numbers).then(|| numbers.into_series()))
    }

    /// The values, as a series for each type, and each row's index among them all.
    pub fn finish(self) -> Result<(Vec<Series>, Array<u32>)> {
        let mut codes = self.codes.finish()?;
        if self.stores.len() > 1 {
            let mut shifted = Spill::new(self.stem.with_extension("shifted"));
            let mut rows = codes.iter();
            for (store, count) in self.batches {
                let first: usize = self.stores[..store].iter().map(|(_, store)| store.len()).sum();
                shifted.extend(&rows.by_ref().take(count).map(|code| code + first as u32).collect_vec())?;
            }
            codes = shifted.finish()?;
        }
        let series = |(dtype, store): (Option<DataType>, Store)| match dtype {
            Some(_) => Ok(without_missing(&store.into_series()?, self.missing)?),
            None => store.into_series(),
        };
        Ok((self.stores.into_iter().map(series).try_collect()?, codes))
    }
}

impl Store {
    fn new(dtype: Option<DataType>, file: PathBuf) -> Self {
        match dtype {
            None => Self::Measurements(Spill::new(file)),
            Some(DataType::String) => Self::Text(Dictionary::default()),
            Some(dtype @ DataType::List(_)) => Self::Lists(Series::new_empty("".into(), &dtype)),
            Some(dtype) => {
                Self::Fixed { codes: HashMap::new(), values: Series::new_empty("".into(), &dtype) }
            }
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Text(dictionary) => dictionary.strings.len(),
            Self::Fixed { values, .. } | Self::Lists(values) => values.len(),
            Self::Measurements(numbers) => numbers.len(),
        }
    }

    /// Returns each row's code.
    fn append(&mut self, batch: &Series) -> Result<Vec<u32>> {
        let each_its_own = self.len() as u32..(self.len() + batch.len()) as u32;
        match self {
            Self::Text(dictionary) => return Ok(text_codes(dictionary, batch.str()?)),
            Self::Fixed { codes, values } => return Ok(fixed_codes(codes, values, batch)?),
            Self::Lists(lists) => drop(lists.append(batch)?),
            Self::Measurements(numbers) => numbers.extend(&batch.f64()?.iter().flatten().collect_vec())?,
        }
        Ok(each_its_own.collect())
    }

    fn into_series(self) -> Result<Series> {
        Ok(match self {
            Self::Text(dictionary) => {
                StringChunked::from_iter_values("".into(), dictionary.strings.iter()).into_series()
            }
            Self::Fixed { values, .. } | Self::Lists(values) => values.rechunk(),
            Self::Measurements(numbers) => {
                let mapped = polars_buffer::Buffer::from_owner(numbers.finish()?);
                Float64Chunked::with_chunk("".into(), Float64Array::new(ArrowDataType::Float64, mapped, None))
                    .into_series()
            }
        })
    }
}

fn text_codes(dictionary: &mut Dictionary, cells: &StringChunked) -> Vec<u32> {
    let cells = cells.rechunk();
    let cells = cells.downcast_as_array();
    let text = |row: usize| cells.get(row).unwrap_or_default().trim();
    let key = |(row, view)| {
        Key::of_view(view).filter(|_| cells.is_valid(row)).unwrap_or_else(|| Key::of(text(row)))
    };
    dictionary.codes(&cells.views().iter().enumerate().map(key).collect_vec(), text)
}

fn fixed_codes(
    known: &mut HashMap<Option<u64>, u32>,
    values: &mut Series,
    batch: &Series,
) -> PolarsResult<Vec<u32>> {
    let mut new_rows = Vec::new();
    let code = |(row, bits): (usize, Option<u64>)| {
        let next = known.len() as u32;
        *known.entry(bits).or_insert_with(|| {
            new_rows.push(row as u32);
            next
        })
    };
    let codes = match batch.dtype() {
        DataType::Float64 => {
            batch.f64()?.iter().map(|number| number.map(f64::to_bits)).enumerate().map(code).collect()
        }
        DataType::Decimal(..) => {
            let hash = |digits: i128| xxhash_rust::xxh3::xxh3_64(&digits.to_le_bytes());
            batch.decimal()?.physical().iter().map(|digits| digits.map(hash)).enumerate().map(code).collect()
        }
        DataType::UInt64 => batch.u64()?.iter().enumerate().map(code).collect(),
        _ => {
            let integers = batch.to_physical_repr().cast(&DataType::Int64)?;
            integers
                .i64()?
                .iter()
                .map(|number| number.map(i64::cast_unsigned))
                .enumerate()
                .map(code)
                .collect()
        }
    };
    values.append(&batch.take(&IdxCa::from_vec("".into(), new_rows))?)?;
    Ok(codes)
}

/// The series in one of the few types that casts know, or `None` if it holds structures.
fn simplified(series: &Series) -> PolarsResult<Option<Series>> {
    use DataType::*;
    Ok(Some(match series.dtype() {
        String | Boolean | Int64 | UInt64 | Date | Datetime(..) => series.clone(),
        Extension(..) => return simplified(series.ext()?.storage()),
        Int8 | Int16 | Int32 | UInt8 | UInt16 | UInt32 => series.cast(&Int64)?,
        Float64 => {
            let is_number = series.is_not_nan()?;
            series.zip_with(&is_number, &Series::full_null("".into(), series.len(), &Float64))?
        }
        // Through its shortest decimal, 0.1 is the number that a text file has, and not 0.10000000149.
        Float16 | Float32 => return simplified(&series.cast(&Float32)?.cast(&String)?.cast(&Float64)?),
        Decimal(_, 0) | Categorical(..) | Enum(..) | Time | Null => series.cast(&String)?,
        // As a float, 9.50 would not be the category that a text file has.
        Decimal(..) => series.clone(),
        Binary => series
            .binary()?
            .iter()
            .map(|bytes| bytes.map(bytes_as_text))
            .collect::<StringChunked>()
            .into_series(),
        List(item) | Array(item, _) if !item.is_nested() => series.cast(&List(Box::new(String)))?,
        _ => return Ok(None),
    }))
}

/// Text as it is; other bytes in hex, which for 16 of them is a UUID's usual form.
fn bytes_as_text(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains(|letter: char| letter.is_control() && !letter.is_whitespace()) => {
            text.to_owned()
        }
        _ if bytes.len() == 16 => {
            [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-")
        }
        _ => hex::encode(bytes),
    }
}

/// Null in place of the values that data.missing lists.
fn without_missing(values: &Series, missing: &[String]) -> PolarsResult<Series> {
    if missing.is_empty() || values.dtype().is_list() {
        return Ok(values.clone());
    }
    let words = missing.iter().map(|word| category(word.trim())).collect_vec();
    let is_kept = |text: Option<&str>| {
        let value = category(text.unwrap_or_default().trim());
        !words.iter().any(|word| word.eq_ignore_ascii_case(&value))
    };
    let kept: BooleanChunked = texts(values)?.iter().map(is_kept).collect();
    values.zip_with(&kept, &Series::full_null("".into(), values.len(), values.dtype()))
}
