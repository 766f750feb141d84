//! Dates and times as people, spreadsheets and logs write them.

use chrono::format::{Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, FixedOffset, Month, NaiveDate, NaiveDateTime, NaiveTime, Weekday};
use itertools::Itertools;
use polars::prelude::{
    DataType, DatetimeChunked, NewChunkedArray, NonExistent, PolarsResult, Series, StringChunked,
    StringMethods, TimeUnit, replace_time_zone,
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::numbers::is_missing;
use super::text::without_zero_fraction;
use crate::data::read::origins::excerpt;

pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;
/// 1 January 1970 was a Thursday.
pub const EPOCH_WEEKDAY: i64 = 3;
/// What a Unix time may count in a second, and the seconds that are taken for one.
pub const UNIX_UNITS: [f64; 4] = [1.0, 1e3, 1e6, 1e9];
pub const UNIX_SECONDS: std::ops::Range<f64> = 1e8..5e9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// What its clock shows, in seconds since 1970.
    pub clock: f64,
    /// How many seconds that clock is ahead of UTC, if the time says so.
    pub offset: Option<i32>,
}

impl Moment {
    fn new(time: NaiveDateTime, offset: Option<i32>) -> Self {
        Self { clock: time.and_utc().timestamp_micros() as f64 / 1e6, offset }
    }

    /// Seconds since 1970 in UTC. A time without a zone is taken to be in UTC.
    pub fn instant(self) -> f64 {
        self.clock - f64::from(self.offset.unwrap_or(0))
    }

    /// The same instant on another clock. A time without a zone is taken to be on that clock.
    pub fn on_clock(self, offset: i32) -> Self {
        let shift = offset - self.offset.unwrap_or(offset);
        Self { clock: self.clock + f64::from(shift), offset: Some(offset) }
    }

    pub fn hour(self) -> u32 {
        ((self.clock.floor() as i64).rem_euclid(DAY) / HOUR) as u32
    }

    /// Monday is 0.
    pub fn weekday(self) -> u32 {
        ((self.clock.floor() as i64).div_euclid(DAY) + EPOCH_WEEKDAY).rem_euclid(7) as u32
    }
}

/// The values of a column of dates or times.
pub fn typed_moments(values: &Series) -> PolarsResult<Vec<Option<Moment>>> {
    let zone = if let DataType::Datetime(_, zone) = values.dtype() { zone.clone() } else { None };
    let instants = values.cast(&DataType::Datetime(TimeUnit::Microseconds, zone.clone()))?;
    let instants = instants.datetime()?;
    let clocks = replace_time_zone(instants, None, &raise(), NonExistent::Raise)?;
    let moment = |(clock, instant): (Option<i64>, Option<i64>)| {
        let offset = ((clock? - instant?) / 1_000_000) as i32;
        Some(Moment { clock: clock? as f64 / 1e6, offset: zone.is_some().then_some(offset) })
    };
    Ok(clocks.physical().iter().zip(instants.physical().iter()).map(moment).collect())
}

/// polars' setting for a time that a change of clocks makes ambiguous, which a time without a zone never is.
fn raise() -> StringChunked {
    StringChunked::from_slice("".into(), &["raise"])
}

/// The times of a column that is all in one of the forms that programs write, which polars parses fast.
fn standard_times(cells: &StringChunked) -> Option<DatetimeChunked> {
    let filled = || cells.iter().flatten().filter(|cell| !cell.is_empty());
    let pattern = match filled().map(str::len).all_equal_value().ok()? {
        10 => "%Y-%m-%d",
        19 if filled().next()?.contains('T') => "%Y-%m-%dT%H:%M:%S",
        19 => "%Y-%m-%d %H:%M:%S",
        _ => return None,
    };
    let times =
        cells.as_datetime(Some(pattern), TimeUnit::Microseconds, false, false, None, &raise()).ok()?;
    let count = times.len() - times.null_count();
    (filled().count() == count && filled().all(|cell| cell.as_bytes()[4] == b'-')).then_some(times)
}

/// One way of writing times, which must serve a whole column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    /// Dates in words, or with the year first.
    Unambiguous,
    /// Those, and 31/01/2024.
    DayFirst,
    /// Those, and 01/31/2024.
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
    const GUESSED: [Self; 7] = [
        Self::Unambiguous,
        Self::DayFirst,
        Self::MonthFirst,
        Self::Digits,
        Self::ShortDigits,
        Self::Unix,
        Self::Serial,
    ];

    pub fn read(&self, text: &str) -> Option<Moment> {
        let number = || fast_float2::parse::<f64, _>(text).ok();
        let whole = without_zero_fraction(text);
        match self {
            Self::Unambiguous => written(text, true).filter(|&moment| written(text, false) == Some(moment)),
            Self::DayFirst | Self::MonthFirst => written(text, *self == Self::DayFirst),
            Self::Digits => digits(whole),
            Self::ShortDigits => digits(&format!("20{whole}")).filter(|_| whole.len() == 8),
            Self::Unix => {
                let number = number()?;
                UNIX_UNITS
                    .iter()
                    .map(|unit| number / unit)
                    .find(|seconds| UNIX_SECONDS.contains(seconds))
                    .map(|clock| Moment { clock, offset: Some(0) })
            }
            Self::Serial => {
                let days = number().filter(|days| (25_569.0..73_051.0).contains(days))?;
                Some(Moment { clock: ((days - 25_569.0) * DAY as f64).round(), offset: None })
            }
            Self::Pattern(pattern) => patterned(text, pattern).or_else(|| patterned(whole, pattern)),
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
    let offset = parts.offset().or(parts.timestamp().map(|_| 0));
    Some(Moment::new(parts.to_naive_datetime_with_offset(offset.unwrap_or(0)).ok()?, offset))
}

fn digits(text: &str) -> Option<Moment> {
    let is_fit = matches!(text.len(), 8 | 10 | 12 | 14) && text.bytes().all(|byte| byte.is_ascii_digit());
    let time =
        is_fit.then(|| NaiveDateTime::parse_from_str(&format!("{text:0<14}"), "%Y%m%d%H%M%S").ok())??;
    (1970..2100).contains(&time.year()).then(|| Moment::new(time, None))
}

fn written(text: &str, day_first: bool) -> Option<Moment> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Some(Moment::new(time.naive_local(), Some(time.offset().local_minus_utc())));
    }
    let Some(colon) = text.find(':') else {
        return Some(Moment::new(date(text, day_first)?.into(), None));
    };
    let before = text[..colon].trim_end_matches(|letter: char| letter.is_ascii_digit());
    let patterns = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
    let clock = |pattern: &&str| NaiveTime::parse_and_remainder(&text[before.len()..], pattern).ok();
    let (time, zone) = patterns.iter().find_map(clock)?;
    let zone = zone.trim();
    let offset = match zone.trim_start_matches("UTC").trim_start_matches("GMT") {
        "" | "Z" | "z" => 0,
        zone => zone.parse().or_else(|_| format!("{zone}:00").parse::<FixedOffset>()).ok()?.local_minus_utc(),
    };
    let date = date(before.trim_end_matches(['T', 't']), day_first)?;
    Some(Moment::new(date.and_time(time), (!zone.is_empty()).then_some(offset)))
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
            (third, second, (third.len() == 4 || text.len() >= 8).then_some(first)?)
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

/// A cell that can't be read.
pub struct Misfit {
    pub index: usize,
    pub cause: String,
}

/// Reads text in the first style that serves all of it: `pattern`, then `usual`, then those that can be guessed.
pub fn written_moments(
    cells: &StringChunked,
    pattern: Option<&str>,
    usual: Option<&Style>,
) -> Result<(Style, Vec<Option<Moment>>), Misfit> {
    let preferred =
        pattern.map(|pattern| Style::Pattern(pattern.to_owned())).into_iter().chain(usual.cloned());
    let preferred = preferred.collect_vec();
    if !preferred.iter().any(|style| matches!(style, Style::Pattern(_)))
        && let Some(Ok(moments)) = standard_times(cells).map(|times| typed_moments(&times.into()))
    {
        return Ok((Style::Unambiguous, moments));
    }
    let cells = cells.iter().map(Option::unwrap_or_default).collect_vec();
    let misfit = |style: &Style| {
        cells.par_iter().position_first(|cell| !is_missing(cell) && style.read(cell).is_none())
    };
    let mut furthest = 0;
    for style in preferred.iter().chain(&Style::GUESSED) {
        if let Some(index) = misfit(style) {
            furthest = furthest.max(index);
            continue;
        }
        let is_guess = *style == Style::DayFirst && usual != Some(style);
        if is_guess && let (None, Some(index)) = (misfit(&Style::MonthFirst), misfit(&Style::Unambiguous)) {
            let cause = format!(
                "`{}` may have the day or the month first, and no other row tells which; set data.date_format, as \
                 in \"%d/%m/%Y\" or \"%m/%d/%Y %H:%M\"",
                cells[index]
            );
            return Err(Misfit { index, cause });
        }
        return Ok((style.clone(), cells.par_iter().map(|cell| style.read(cell)).collect()));
    }
    let cause = format!(
        "`{}` is not a time, or is not written as the others are; correct it, set data.date_format, or list it under \
         data.missing",
        excerpt(cells[furthest])
    );
    Err(Misfit { index: furthest, cause })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cells: &[&str], pattern: Option<&str>) -> Result<Moment, String> {
        written_moments(&StringChunked::from_slice("".into(), cells), pattern, None)
            .map(|(_, all)| all[0].unwrap())
            .map_err(|misfit| misfit.cause)
    }

    #[test]
    fn every_spelling_of_a_time_gives_its_hour_and_weekday() {
        let spellings = [
            "2024-01-31T15:00:00Z",
            "2024-01-31 15:00:00",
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
