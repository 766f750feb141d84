//! Scaling and bucketing numbers and times. It is done with 64 bits, so that a number at an edge keeps its bucket.

use super::categories::text_input;
use super::inputs::Inputs;
use crate::data::columns::fitted::{FittedField, TableColumns};
use crate::data::columns::scales::Scaling;
use crate::data::read::cast::times::{DAY, EPOCH_WEEKDAY, HOUR};
use crate::onnx::{Attribute, Type, Wire};

/// Text that casts to a number without overflow.
const PLAIN_NUMBER: &str = r"[+-]?(\d{1,99}(\.\d{0,99})?|\.\d{1,99})([eE][+-]?\d{1,2})?";

/// A column's numbers, with NaN for a missing one.
pub fn numbers(inputs: &mut Inputs, columns: &TableColumns, column: &str) -> Wire {
    let numbers = if inputs.is_text(column) {
        let texts = text_input(inputs, column);
        let is_number =
            texts.op("RegexFullMatch", &[], vec![("pattern", Attribute::Text(PLAIN_NUMBER.into()))]);
        let parsed = is_number.choose(texts, "0".to_owned()).cast(Type::Float64);
        is_number.choose(parsed, f64::NAN)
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

/// The seconds since 1970 on the clock that the field was fitted on, with NaN for a missing time.
pub fn clock(inputs: &mut Inputs, columns: &TableColumns, field: &FittedField) -> Wire {
    let meaning = match field.clock {
        Some(_) => "Unix seconds; NaN if the time is missing",
        None => "Unix seconds of the local time, as if that were UTC; NaN if the time is missing",
    };
    let suffix = if inputs.is_text(&field.column) { ".seconds" } else { "" };
    let seconds = inputs.single(&format!("{}{suffix}", field.column), Type::Float64, meaning);
    without_missing(seconds, columns) + f64::from(field.clock.unwrap_or(0))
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
