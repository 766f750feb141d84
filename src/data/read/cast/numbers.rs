//! Numbers as people and spreadsheets write them.

use polars::prelude::{ChunkFillNullValue, DataType, Float64Chunked, PolarsResult, Series};

use super::text::texts;
use crate::data::spec::Decimal;

const MISSING: [&str; 13] =
    ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "nil", "\\n", "?", "-"];
/// These part groups of three digits under either decimal mark.
const GROUP_MARKS: [char; 6] = [' ', '\'', '’', '_', '\u{a0}', '\u{202f}'];

/// Whether the text stands for no value.
pub fn is_missing(text: &str) -> bool {
    MISSING.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// 1 or 0 for the words that stand for them.
pub fn truth(text: &str) -> Option<f32> {
    let is_among = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let is_true = is_among(["true", "yes", "t", "y"]);
    (is_true || is_among(["false", "no", "f", "n"])).then_some(f32::from(u8::from(is_true)))
}

/// NaN where a value is missing, and null where it is no number.
pub fn numbers(values: &Series, mark: Decimal) -> PolarsResult<Float64Chunked> {
    if values.dtype().is_primitive_numeric() {
        return values.cast(&DataType::Float64)?.f64()?.fill_null_with_values(f64::NAN);
    }
    if values.dtype().is_decimal() {
        return numbers(&values.cast(&DataType::String)?, Decimal::Point);
    }
    let texts = texts(values)?;
    if mark == Decimal::Point && values.dtype().is_string() {
        let plain = values.cast(&DataType::Float64)?;
        let read = |(number, text): (Option<f64>, Option<&str>)| {
            number.or_else(|| parse(text.unwrap_or_default(), mark))
        };
        return Ok(plain.f64()?.iter().zip(texts.iter()).map(read).collect());
    }
    Ok(texts.iter().map(|text| parse(text.unwrap_or_default(), mark)).collect())
}

pub fn is_number(text: &str) -> bool {
    !is_missing(text) && [Decimal::Point, Decimal::Comma].iter().any(|&mark| parse(text, mark).is_some())
}

/// Reads `-1234.5`, and also `1,234.5`, `$5`, `12%` and `(3)`. What stands for no value is NaN.
#[inline]
pub fn parse(text: &str, mark: Decimal) -> Option<f64> {
    if text.is_empty() {
        return Some(f64::NAN);
    }
    let plain =
        (mark == Decimal::Point || !text.contains('.')).then(|| fast_float2::parse(text).ok()).flatten();
    plain.or_else(|| if is_missing(text) { Some(f64::NAN) } else { parse_decorated(text, mark) })
}

fn parse_decorated(text: &str, mark: Decimal) -> Option<f64> {
    let is_unit = |letter: char| letter.is_whitespace() || "$€£¥₹".contains(letter);
    let (mut text, mut suffix, mut sign) = (text.trim_matches(is_unit), "", 1.0);
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    if let Some(rest) =
        bracketed.or_else(|| text.strip_prefix(['-', '−', '–'])).or_else(|| text.strip_suffix('-'))
    {
        (text, sign) = (rest, -1.0);
    }
    if let Some(rest) = text.strip_suffix('%') {
        (text, suffix) = (rest, "e-2");
    }
    let text = text.trim_start_matches('+').trim_matches(is_unit);
    let (point, group) = if mark == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = text.split_once(point).unwrap_or((text, "0"));
    let groups: Vec<&str> = whole.split(|letter| letter == group || GROUP_MARKS.contains(&letter)).collect();
    let is_grouped = match groups.as_slice() {
        // India writes 12,34,567.
        [first, middle @ .., last] => {
            let is_even = |size| first.len() <= size && middle.iter().all(|digits| digits.len() == size);
            !first.is_empty() && !first.starts_with('0') && last.len() == 3 && (is_even(3) || is_even(2))
        }
        _ => true,
    };
    let digits = groups.concat();
    let is_whole = digits.bytes().all(|byte| byte.is_ascii_digit())
        && text.contains(|letter: char| letter.is_ascii_digit());
    let value: f64 = (is_grouped && is_whole)
        .then(|| fast_float2::parse(format!("{digits}.{fraction}{suffix}")).ok())??;
    Some(sign * value)
}

/// What some cells show about their decimal mark.
#[derive(Clone, Debug, PartialEq)]
pub enum Evidence {
    /// Both marks read them alike.
    None,
    Shows(Decimal),
    /// Both marks read them all, and this one differently.
    Ambiguous(String),
}

pub fn evidence<'a>(cells: impl Iterator<Item = &'a str>) -> Evidence {
    let (mut points, mut commas, mut ambiguous) = (0, 0, None);
    for cell in cells.filter(|cell| cell.contains(['.', ','])) {
        match (parse(cell, Decimal::Point), parse(cell, Decimal::Comma)) {
            (Some(_), None) => points += 1,
            (None, Some(_)) => commas += 1,
            (Some(_), Some(_)) => ambiguous = ambiguous.or(Some(cell)),
            (None, None) => {}
        }
    }
    match (points + commas, ambiguous) {
        (0, None) => Evidence::None,
        (0, Some(cell)) => Evidence::Ambiguous(cell.to_owned()),
        _ => Evidence::Shows(if commas > points { Decimal::Comma } else { Decimal::Point }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_spreadsheets_write_them() {
        for text in ["-1234.5", "-1,234.50", "($1,234.5)", "−1 234.5", "-$1'234.5", "-1.2345E+03", "-123450%"]
        {
            assert_eq!(parse(text, Decimal::Point), Some(-1234.5), "{text}");
        }
        for text in ["1234,5", "1.234,50 €", "1\u{a0}234,5", "1,2345e3", "+1234,5"] {
            assert_eq!(parse(text, Decimal::Comma), Some(1234.5), "{text}");
        }
        for text in ["1,5", "0,123", "1.2.3", "12 34", "5 kg", "$", "--5", "1e", "."] {
            assert_eq!(parse(text, Decimal::Point), None, "{text}");
        }
        assert_eq!(parse("1.5", Decimal::Comma), None);
        assert!(parse("N/A", Decimal::Point).unwrap().is_nan());
    }

    #[test]
    fn one_telling_cell_settles_the_decimal_mark() {
        assert_eq!(evidence(["1,234", "7"].into_iter()), Evidence::Ambiguous("1,234".into()));
        assert_eq!(evidence(["1,234", "7,5"].into_iter()), Evidence::Shows(Decimal::Comma));
        assert_eq!(evidence(["1,234", "1,234,567"].into_iter()), Evidence::Shows(Decimal::Point));
    }
}
