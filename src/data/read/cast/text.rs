//! Values as text, and the one spelling that all forms of a category share.

use std::borrow::Cow;

use chrono::{DateTime, NaiveDateTime, NaiveTime};
use polars::prelude::{DataType, PolarsResult, Series, StringChunked};
use unicode_normalization::UnicodeNormalization;

/// What programs write for a null. `None`, `?` and `-` are left alone, since they often name a category.
pub const NULL_WORDS: [&str; 12] =
    ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "null", "NULL", "\\N"];

/// A list is written as JSON.
pub fn texts(values: &Series) -> PolarsResult<StringChunked> {
    if !values.dtype().is_list() {
        return values.cast(&DataType::String)?.str().cloned();
    }
    let as_json =
        |items: Option<Series>| serde_json::to_string(&items?.str().ok()?.iter().collect::<Vec<_>>()).ok();
    let lists = values.cast(&DataType::List(Box::new(DataType::String)))?;
    Ok(lists.list()?.amortized_iter().map(|items| as_json(items.map(|items| items.deep_clone()))).collect())
}

/// `123` for `123.0`, as pandas writes ids once one is missing.
pub fn without_zero_fraction(text: &str) -> &str {
    let Some((whole, fraction)) = text.split_once(['.', ',']) else { return text };
    let digits = whole.strip_prefix('-').unwrap_or(whole);
    let is_whole = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    let is_zero = !fraction.is_empty() && fraction.bytes().all(|byte| byte == b'0');
    let is_thousands = text.ends_with(",000");
    if is_whole && is_zero && !is_thousands { whole } else { text }
}

/// The same for `123` and `123.0`, for `True` and `true`, and for the ISO forms of a time or the Unicode forms
/// of a letter. `007` is not `7`.
#[inline]
pub fn category(text: &str) -> Cow<'_, str> {
    if let Some(word) = ["true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(text)) {
        return word.into();
    }
    if !text.bytes().any(|byte| matches!(byte, b'.' | b',' | b'+' | b':' | b'\n' | b'\r' | 0x80..)) {
        return text.into();
    }
    if !text.is_ascii() || text.contains(['\n', '\r']) {
        return text.replace("\r\n", " ").replace(['\n', '\r', '\u{a0}'], " ").nfc().collect();
    }
    whole_in_full(text).or_else(|| iso_time(text)).map_or(without_zero_fraction(text).into(), Cow::Owned)
}

/// `100000` for R's `1e+05`, and `12345678` for Spark's `1.2345678E7`. A hex id such as `1e5` has no `.` or `+`.
fn whole_in_full(text: &str) -> Option<String> {
    let number: f64 = text.contains(['e', 'E']).then(|| text.parse().ok())??;
    (number.fract() == 0.0 && number.abs() < 1e20).then(|| number.to_string())
}

fn iso_time(text: &str) -> Option<String> {
    if !matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, b' ' | b'T', ..]) {
        return None;
    }
    let text = text.replacen('T', " ", 1);
    if let Ok(zoned) = DateTime::parse_from_str(&text, "%F %T%.f%#z") {
        return Some(zoned.to_utc().format("%F %T%.fZ").to_string());
    }
    let time = NaiveDateTime::parse_from_str(&text, "%F %T%.f").ok()?;
    Some(if time.time() == NaiveTime::MIN { time.date().to_string() } else { time.to_string() })
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn the_forms_of_a_value_are_one_category_and_other_values_are_not() {
        let forms: [&[&str]; 10] = [
            &["100000", "100000.0", "100000,00", "1e+05", "1.0E5"],
            &["1e5"],
            &["é a", "e\u{301}\u{a0}a", "é\r\na"],
            &["7", "7.0"],
            &["007"],
            &["1.1"],
            &["1.10"],
            &["true", "True", "TRUE"],
            &["2024-01-31", "2024-01-31 00:00:00", "2024-01-31T00:00:00.000"],
            &["2024-01-31T00:00:00Z", "2024-01-31 09:00:00.000000+09:00", "2024-01-31T09:00:00+0900"],
        ];
        let categories =
            forms.map(|forms| forms.iter().map(|form| category(form)).all_equal_value().unwrap());
        assert!(categories.iter().all_unique(), "{categories:?}");
    }
}
