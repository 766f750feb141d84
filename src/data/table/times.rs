//! Dates and times as people, spreadsheets and logs write them.

use chrono::format::{Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, FixedOffset, Month, NaiveDate, NaiveDateTime, NaiveTime, Weekday};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::dictionary::Strings;
use super::numbers::is_missing;
use crate::data::text::excerpt;

const DAY: i64 = 86_400;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// Since 1970, in UTC.
    pub seconds: f64,
    /// How many seconds its clock is ahead of UTC.
    offset: i32,
}

impl Moment {
    fn on_clock(time: NaiveDateTime, offset: i32) -> Self {
        Self { seconds: time.and_utc().timestamp_micros() as f64 / 1e6 - f64::from(offset), offset }
    }

    fn clock_seconds(self) -> i64 {
        self.seconds.floor() as i64 + i64::from(self.offset)
    }

    pub fn hour(self) -> u32 {
        (self.clock_seconds().rem_euclid(DAY) / 3600) as u32
    }

    /// Monday is 0.
    pub fn weekday(self) -> u32 {
        (self.clock_seconds().div_euclid(DAY) + 3).rem_euclid(7) as u32
    }
}

/// One way of writing times, which must serve a whole column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    /// Dates in words or with the year first, and 31/01/2024.
    DayFirst,
    /// Dates in words or with the year first, and 01/31/2024.
    MonthFirst,
    /// 20240131, which hours, minutes and seconds may follow.
    Digits,
    /// 24013123, as Avazu writes a year, month, day and hour.
    ShortDigits,
    /// Seconds since 1970, or thousandths, millionths or billionths of them.
    Unix,
    /// A spreadsheet's count of days.
    Serial,
    Pattern(String),
}

impl Style {
    pub const GUESSED: [Self; 6] =
        [Self::DayFirst, Self::MonthFirst, Self::Digits, Self::ShortDigits, Self::Unix, Self::Serial];

    pub fn read(&self, text: &str) -> Option<Moment> {
        let number = || fast_float2::parse::<f64, _>(text).ok();
        let utc = |seconds| Moment { seconds, offset: 0 };
        match self {
            Self::DayFirst | Self::MonthFirst => written(text, *self == Self::DayFirst),
            Self::Digits => digits(text),
            Self::ShortDigits => digits(&format!("20{text}")).filter(|_| text.len() == 8),
            Self::Unix => {
                let number = number()?;
                [1.0, 1e3, 1e6, 1e9]
                    .iter()
                    .map(|unit| number / unit)
                    .find(|seconds| (1e8..5e9).contains(seconds))
                    .map(utc)
            }
            Self::Serial => {
                let days = number().filter(|days| (25_569.0..73_051.0).contains(days))?;
                Some(utc(((days - 25_569.0) * DAY as f64).round()))
            }
            Self::Pattern(pattern) => patterned(text, pattern),
        }
    }
}

fn patterned(text: &str, pattern: &str) -> Option<Moment> {
    let mut parts = Parsed::new();
    chrono::format::parse(&mut parts, text, StrftimeItems::new(pattern)).ok()?;
    if parts.timestamp().is_none() {
        // Each fails, harmlessly, if the pattern gave it.
        _ = parts.set_minute(0);
        if parts.hour_mod_12().is_none() {
            parts.set_hour(0).ok()?;
        }
    }
    let offset = parts.offset().unwrap_or(0);
    Some(Moment::on_clock(parts.to_naive_datetime_with_offset(offset).ok()?, offset))
}

fn digits(text: &str) -> Option<Moment> {
    let is_fit = matches!(text.len(), 8 | 10 | 12 | 14) && text.bytes().all(|byte| byte.is_ascii_digit());
    let time =
        is_fit.then(|| NaiveDateTime::parse_from_str(&format!("{text:0<14}"), "%Y%m%d%H%M%S").ok())??;
    (1970..2100).contains(&time.year()).then(|| Moment::on_clock(time, 0))
}

fn written(text: &str, day_first: bool) -> Option<Moment> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Some(Moment::on_clock(time.naive_local(), time.offset().local_minus_utc()));
    }
    let Some(colon) = text.find(':') else {
        return Some(Moment::on_clock(date(text, day_first)?.into(), 0));
    };
    let before = text[..colon].trim_end_matches(|letter: char| letter.is_ascii_digit());
    let patterns = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
    let clock = |pattern: &&str| NaiveTime::parse_and_remainder(&text[before.len()..], pattern).ok();
    let (time, zone) = patterns.iter().find_map(clock)?;
    let offset = match zone.trim().trim_start_matches("UTC").trim_start_matches("GMT") {
        "" | "Z" | "z" => 0,
        zone => zone.parse().or_else(|_| format!("{zone}:00").parse::<FixedOffset>()).ok()?.local_minus_utc(),
    };
    Some(Moment::on_clock(date(before.trim_end_matches(['T', 't']), day_first)?.and_time(time), offset))
}

fn date(text: &str, day_first: bool) -> Option<NaiveDate> {
    let is_part = |word: &&str| !word.is_empty() && *word != "at" && word.parse::<Weekday>().is_err();
    let words = text.split([' ', '\u{a0}', '-', '/', '.', ',', '年', '月', '日']).filter(is_part);
    let (first, second, third) = words.collect_tuple()?;
    let named = |word: &str| {
        Some(word.replace("Sept", "Sep").parse().or_else(|_| word.parse::<Month>()).ok()?.number_from_month())
    };
    let is_number = |word: &str| word.starts_with(|letter: char| letter.is_ascii_digit());
    let (year, month, day) = match () {
        () if !is_number(first) => (third, first, second),
        () if first.len() == 4 => (first, second, third),
        // No country puts the month first in a date with dots, and 1.2.3 is a version.
        () if text.contains('.') && is_number(second) => {
            (third, second, Some(first).filter(|_| third.len() == 4 || text.len() >= 8)?)
        }
        () if day_first || !is_number(second) => (third, second, first),
        () => (third, first, second),
    };
    let year = match (year.len(), year.parse::<i32>().ok()?) {
        (4, year) => year,
        (2, year) => year + if year < 70 { 2000 } else { 1900 },
        _ => return None,
    };
    let day = ["st", "nd", "rd", "th"].iter().find_map(|ending| day.strip_suffix(ending)).unwrap_or(day);
    NaiveDate::from_ymd_opt(year, month.parse().ok().or_else(|| named(month))?, day.parse().ok()?)
}

/// The code of a cell that can't be read, and the cause.
type Misfit = (u32, String);

/// Reads a column's distinct cells in one style.
/// `fallback` settles what the cells leave open.
pub fn read_all(
    cells: &Strings,
    pattern: Option<&str>,
    fallback: Option<&Style>,
) -> Result<(Style, Vec<Option<Moment>>), Misfit> {
    let codes = || (0..cells.len() as u32).into_par_iter();
    let misfit = |style: &Style| {
        codes().find_first(|&code| !is_missing(cells.get(code)) && style.read(cells.get(code)).is_none())
    };
    let read = |style: &Style| codes().map(|code| style.read(cells.get(code))).collect::<Vec<_>>();
    let given = pattern.map(|pattern| Style::Pattern(pattern.to_owned()));
    let mut furthest = 0;
    for style in given.iter().chain(fallback).chain(&Style::GUESSED) {
        if let Some(code) = misfit(style) {
            furthest = furthest.max(code);
            continue;
        }
        let moments = read(style);
        if *style == Style::DayFirst && fallback != Some(style) && misfit(&Style::MonthFirst).is_none() {
            let swapped = read(&Style::MonthFirst);
            if let Some(code) = moments.iter().zip(&swapped).position(|(one, other)| one != other) {
                let cause = format!(
                    "`{}` may have the day or the month first, and no other row tells which; set \
                     data.date_format, as in \"%d/%m/%Y\" or \"%m/%d/%Y %H:%M\"",
                    cells.get(code as u32)
                );
                return Err((code as u32, cause));
            }
        }
        return Ok((style.clone(), moments));
    }
    let text = excerpt(cells.get(furthest));
    Err((
        furthest,
        format!(
            "`{text}` is not a time, or is not written as the others are; correct it, or set data.date_format"
        ),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cells: &[&str], pattern: Option<&str>) -> Result<Moment, String> {
        read_all(&cells.iter().collect(), pattern, None)
            .map(|(_, all)| all[0].unwrap())
            .map_err(|(_, cause)| cause)
    }

    #[test]
    fn every_spelling_of_a_time_gives_its_hour_and_weekday() {
        let spellings = [
            "2024-01-31T15:00:00Z",
            "2024-01-31 15:00:00.000",
            "2024-01-31T15:00:00+09:00",
            "2024-01-31 15:00:00 -05",
            "2024/1/31 15:00",
            "31/01/2024 15:00",
            "1/31/24 3:00 PM",
            "31.01.2024 15:00",
            "31-Jan-24 15:00",
            "Wednesday, January 31st, 2024 at 3:00 pm",
            "2024013115",
            "24013115",
            "1706713200",
            "1706713200000",
            "45322.625",
        ];
        for text in spellings {
            let moment = read(&[text, ""], None).unwrap();
            assert_eq!((moment.hour(), moment.weekday()), (15, 2), "{text}");
        }
    }

    #[test]
    fn the_order_of_day_and_month_is_never_guessed() {
        assert!(read(&["01/02/2024"], None).unwrap_err().contains("date_format"));
        let february = read(&["2024-02-01"], None);
        assert_eq!(read(&["01/02/2024", "13/02/2024"], None), february);
        assert_eq!(read(&["02/01/2024", "02/13/2024"], None), february);
        assert_eq!(read(&["01/02/2024"], Some("%d/%m/%Y")), february);
        assert!(read(&["13/02/2024", "02/13/2024"], None).unwrap_err().contains("02/13/2024"));
    }
}
