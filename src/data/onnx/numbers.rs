//! Scaling and bucketing numbers and times. It is done with 64 bits, so that a number at an edge keeps its bucket.

use itertools::Itertools;

use super::categories::text_input;
use super::inputs::Inputs;
use crate::data::columns::fitted::{FittedField, TableColumns};
use crate::data::columns::scales::Scaling;
use crate::data::read::cast::numbers::{Evidence, evidence, parse};
use crate::data::read::cast::times::{DAY, EPOCH_WEEKDAY, HOUR, Style, UNIX_SECONDS, UNIX_UNITS};
use crate::data::read::dictionary::Strings;
use crate::data::spec::Decimal;
use crate::onnx::{Attribute, Type, Wire};

/// Text that casts to a number without overflow.
const PLAIN_NUMBER: &str = r"[+-]?(\d{1,99}(\.\d{0,99})?|\.\d{1,99})([eE][+-]?\d{1,2})?";

/// A column's numbers, with NaN for a missing one.
pub fn numbers(inputs: &mut Inputs, columns: &TableColumns, column: &str) -> Wire {
    let numbers = if inputs.is_text(column) {
        parsed(&text_input(inputs, column), columns, column)
    } else {
        inputs.single(column, Type::Float64, "the number; NaN if it is missing")
    };
    let numbers = without_missing(numbers, columns);
    if columns.conventions.single_precision {
        numbers.cast(Type::Float32).cast(Type::Float64)
    } else {
        numbers
    }
}

/// Plain numbers, and those of the column's categories that are written otherwise, such as `1,5` and `$3`.
fn parsed(texts: &Wire, columns: &TableColumns, column: &str) -> Wire {
    let is_plain = texts.op("RegexFullMatch", &[], vec![("pattern", Attribute::Text(PLAIN_NUMBER.into()))]);
    let plain = is_plain.choose(texts, "0".to_owned()).cast(Type::Float64);
    let plain = is_plain.choose(plain, f64::NAN);

    let fields = columns.fields_and_keys().filter(|field| field.column == column);
    let known = fields
        .filter_map(|field| columns.listed_values(field))
        .flat_map(Strings::iter)
        .unique()
        .collect_vec();
    let mark = columns.decimal.unwrap_or(match evidence(known.iter().copied()) {
        Evidence::Shows(mark) => mark,
        _ => Decimal::Point,
    });
    let read = |text: &str| Some((text.to_owned(), parse(text, mark).filter(|number| !number.is_nan())?));
    let others = known.into_iter().filter_map(read).filter(|(text, number)| text.parse() != Ok(*number));
    let (others, numbers): (Vec<String>, Vec<f64>) = others.unzip();
    if others.is_empty() {
        return plain;
    }
    let found = texts.look_up(others.into_iter().zip(0..), -1);
    found.is_below(0i64).choose(plain, found.pick(&numbers))
}

/// The seconds since 1970 on the clock that the field was fitted on, with NaN for a missing time.
pub fn clock(inputs: &mut Inputs, columns: &TableColumns, field: &FittedField, style: &Style) -> Wire {
    let meaning = if field.clock.is_some() || columns.conventions.parquet_in_utc {
        "Unix seconds; NaN if the time is missing"
    } else {
        "Unix seconds of the local time, as if that were UTC; NaN if the time is missing"
    };
    let suffix = if inputs.is_text(&field.column) { ".seconds" } else { "" };
    let given = inputs.single(&format!("{}{suffix}", field.column), Type::Float64, meaning);
    let mut seconds = without_missing(given, columns);
    if *style == Style::Unix {
        // As `predict` does, take the training file's own numbers, which may count parts of a second.
        for unit in UNIX_UNITS[1..].iter().rev() {
            let counted = seconds.reaches(unit * UNIX_SECONDS.start);
            seconds = counted.choose(&seconds / *unit, &seconds);
        }
    }
    seconds + f64::from(field.clock.unwrap_or(0))
}

fn without_missing(numbers: Wire, columns: &TableColumns) -> Wire {
    let missing = columns.missing.iter().filter_map(|word| word.trim().parse::<f64>().ok());
    missing.fold(numbers, |numbers, marker| numbers.equals(marker).choose(f64::NAN, &numbers))
}

/// As [`Scaling::apply`], with 32 bits at the end.
pub fn scaled(numbers: &Wire, scaling: &Scaling) -> Wire {
    let mut value = numbers.clamp(scaling.bounds.0, scaling.bounds.1);
    if scaling.is_log {
        value = (value.unary("Abs") + 1f64).unary("Log") * value.unary("Sign");
    }
    let standard = (value - scaling.mean) / scaling.deviation;
    numbers.unary("IsNaN").choose(f32::NAN, standard.cast(Type::Float32))
}

/// 1 + how many edges a number reaches. NaN reaches none, not even −∞.
pub fn bucket(numbers: &Wire, edges: &[f64]) -> Wire {
    let edges = numbers.vector(&[&[f64::NEG_INFINITY], edges].concat());
    numbers.unsqueeze(1).reaches(edges).cast(Type::Int64).sum(1)
}

pub fn hour(clock: &Wire) -> Wire {
    cyclic_slot(clock, HOUR, 0, 24)
}

pub fn weekday(clock: &Wire) -> Wire {
    cyclic_slot(clock, DAY, EPOCH_WEEKDAY, 7)
}

/// 1 + (⌊clock / unit⌋ + first) modulo `period`, and 0 for NaN.
fn cyclic_slot(clock: &Wire, unit: i64, first: i64, period: i64) -> Wire {
    let is_missing = clock.unary("IsNaN");
    let units = (is_missing.choose(0f64, clock) / unit as f64).unary("Floor").cast(Type::Int64);
    is_missing.choose(0i64, (units + first) % period + 1i64)
}
