//! Telling what a column is from its name and its first rows.

use std::collections::HashSet;
use std::fmt;

use itertools::Itertools;

use super::names::words;
use super::numbers::{self, Evidence, is_missing};
use super::sample::Tally;
use super::source::Hint;
use super::times::Style;
use crate::data::spec::Decimal;

const ID_WORDS: [&str; 12] =
    ["id", "ids", "uid", "uuid", "key", "code", "index", "zip", "postcode", "sku", "user", "item"];
const AMOUNT_WORDS: [&str; 18] = [
    "age", "amount", "balance", "bid", "cents", "cnt", "cost", "count", "days", "distance", "duration",
    "income", "length", "price", "quantity", "revenue", "salary", "seconds",
];
const TIME_WORDS: [&str; 9] = ["time", "timestamp", "ts", "date", "datetime", "dt", "day", "hour", "at"];
/// Whole numbers with no more values than this are categories, whatever they measure.
const FEW_VALUES: usize = 12;

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Categorical,
    /// With its separator.
    Multi(String),
    Numeric,
    Log,
    Quantile,
    LogSquared,
    Timestamp,
    /// With the reason.
    LeftOut(&'static str),
}

impl Kind {
    pub fn is_numeric(&self) -> bool {
        matches!(self, Self::Numeric | Self::Log | Self::Quantile | Self::LogSquared)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Categorical => write!(out, "categorical"),
            Self::Multi(separator) => write!(out, "multi-valued ({separator:?})"),
            Self::Numeric => write!(out, "numeric"),
            Self::Log => write!(out, "numeric (log)"),
            Self::Quantile => write!(out, "numeric (quantile buckets)"),
            Self::LogSquared => write!(out, "numeric (log² buckets)"),
            Self::Timestamp => write!(out, "timestamp"),
            Self::LeftOut(reason) => write!(out, "left out ({reason})"),
        }
    }
}

pub struct Observed<'a> {
    pub name: &'a str,
    pub hint: Hint,
    pub tally: &'a Tally<'a>,
    /// The rows that were read, blank ones too.
    pub rows: usize,
    /// Whether the table has more.
    pub is_partial: bool,
    /// data.date_format.
    pub pattern: Option<&'a str>,
}

impl Observed<'_> {
    pub fn kind(&self) -> Kind {
        let is_constant = self.tally.len() + usize::from(self.filled() < self.rows) == 1;
        match self.hint {
            Hint::List(separator) => return Kind::Multi(separator.to_string()),
            _ if is_constant && self.is_partial && self.hint != Hint::Number => return Kind::Categorical,
            _ if is_constant && self.tally.is_empty() => return Kind::LeftOut("empty"),
            _ if is_constant && !self.is_partial => return Kind::LeftOut("constant"),
            Hint::Category => return self.category(),
            _ => {}
        }
        let values = self.tally.iter().filter(|(cell, _)| !is_missing(cell)).copied().collect_vec();
        if self.is_time(&values) {
            return Kind::Timestamp;
        }
        match self.numbers(&values) {
            Some(numbers) if self.hint == Hint::Number => real(&numbers),
            Some(numbers) if numbers.iter().all(|(number, _)| number.fract() == 0.0) => self.whole(&numbers),
            Some(numbers) => real(&numbers),
            None => self.separator().map_or_else(|| self.category(), Kind::Multi),
        }
    }

    fn filled(&self) -> usize {
        self.tally.iter().map(|(_, count)| count).sum()
    }

    fn is_named(&self, known: &[&str]) -> bool {
        words(self.name).last().is_some_and(|word| known.contains(&word.as_str()))
    }

    fn category(&self) -> Kind {
        let is_unique = self.rows >= 10 && 50 * self.tally.len() >= 49 * self.rows;
        if is_unique { Kind::LeftOut("row id") } else { Kind::Categorical }
    }

    fn is_time(&self, values: &Tally) -> bool {
        let cells = values.iter().take(1000).map(|(cell, _)| *cell);
        let fits =
            |style: &Style| 20 * cells.clone().filter_map(|cell| style.read(cell)).count() > 19 * cells.len();
        // A number is a time only if its name says so or, with no name, if it falls from 1990 to 2040.
        let is_recent = |cell: &str| cell.parse().is_ok_and(|seconds: f64| (6.3e8..2.2e9).contains(&seconds));
        let is_timely =
            self.is_named(&TIME_WORDS) || (words(self.name).is_empty() && cells.clone().all(is_recent));
        self.pattern.is_some_and(|pattern| fits(&Style::Pattern(pattern.to_owned())))
            || [Style::DayFirst, Style::MonthFirst].iter().any(fits)
            || (is_timely && [Style::Digits, Style::ShortDigits, Style::Unix].iter().any(fits))
            || (self.is_named(&TIME_WORDS) && fits(&Style::Serial))
    }

    /// The finite values, ascending, if the column holds numbers.
    fn numbers(&self, values: &Tally) -> Option<Vec<(f64, usize)>> {
        let cells = values.iter().map(|(cell, _)| *cell);
        let mark =
            if let Evidence::Shows(mark) = numbers::evidence(cells.clone()) { mark } else { Decimal::Point };
        let parse = |&(cell, count): &(&str, usize)| Some((numbers::parse(cell, mark)?, count));
        if 2 * values.iter().take(1000).filter_map(parse).count() < values.len().min(1000) {
            return None;
        }
        let mut parsed = values.iter().filter_map(parse).collect_vec();
        let strays = values.len() - parsed.len();
        parsed.retain(|(number, _)| number.is_finite());
        // A few words among measurements are slips, which staging reports. Among whole numbers they are ids.
        let is_real = parsed.iter().any(|(number, _)| number.fract() != 0.0)
            && cells.clone().any(|cell| cell.contains(['.', ',']));
        let is_padded = |cell: &str| {
            cell.len() > 1 && cell.starts_with('0') && cell.bytes().all(|byte| byte.is_ascii_digit())
        };
        let is_amount = is_real || self.is_named(&AMOUNT_WORDS);
        let is_numeric = if is_amount {
            10 * strays <= values.len()
        } else {
            strays == 0 && !cells.clone().any(is_padded)
        };
        parsed.sort_by(|a, b| a.0.total_cmp(&b.0));
        (is_numeric && !parsed.is_empty()).then_some(parsed)
    }

    /// Whole numbers are categories, unless their name or their spread says that they measure something.
    fn whole(&self, numbers: &[(f64, usize)]) -> Kind {
        if numbers.len() <= FEW_VALUES || self.is_named(&ID_WORDS) {
            self.category()
        } else if is_count(numbers) {
            Kind::LogSquared
        } else if self.is_named(&AMOUNT_WORDS) || is_signed(numbers) {
            real(numbers)
        } else {
            self.category()
        }
    }

    /// What parts a cell's values, if those values come up again in other cells.
    fn separator(&self) -> Option<String> {
        let cells = self.tally.iter().map(|(cell, _)| *cell);
        let is_separator = |&separator: &char| {
            let parted =
                self.tally.iter().filter(|(cell, _)| cell.contains(separator)).map(|(_, count)| count);
            let values = || cells.clone().flat_map(|cell| cell.split(separator)).map(str::trim);
            let uses = if separator == '|' { 1 } else { 2 };
            20 * parted.sum::<usize>() >= self.filled()
                && uses * values().collect::<HashSet<_>>().len() < values().count()
        };
        ['|', ';', ','].into_iter().find(is_separator).map(String::from)
    }
}

/// Scaling suits a column with light tails. Any other would be squeezed into a point by its outliers.
fn real(numbers: &[(f64, usize)]) -> Kind {
    let rows = numbers.iter().map(|&(_, count)| count as f64).sum::<f64>();
    let mean_of = |term: &dyn Fn(f64) -> f64| {
        numbers.iter().map(|&(x, count)| term(x) * count as f64).sum::<f64>() / rows
    };
    let mean = mean_of(&|x| x);
    let kurtosis = mean_of(&|x| (x - mean).powi(4)) / mean_of(&|x| (x - mean).powi(2)).powi(2);
    if kurtosis > 6.0 { Kind::Quantile } else { Kind::Numeric }
}

/// Differences, such as delays, run on below zero. Ids have a marker or two there, or are scattered hashes.
fn is_signed(numbers: &[(f64, usize)]) -> bool {
    numbers.iter().filter(|(number, _)| (-10.0..0.0).contains(number)).count() >= 5
}

/// A count starts near zero, thins out into a long tail with gaps, and is about as common as its neighbour.
/// Ids either fill their range, or are spread evenly over it, or differ widely from their neighbours.
fn is_count(numbers: &[(f64, usize)]) -> bool {
    let (low, high) = (numbers[0].0, numbers[numbers.len() - 1].0);
    let rows: usize = numbers.iter().map(|(_, count)| count).sum();
    let mut below = 0;
    let median = numbers.iter().find(|(_, count)| {
        below += count;
        2 * below >= rows
    });
    let is_skewed = median.is_some_and(|(median, _)| median - low < (high - low) / 8.0);
    let has_gaps = (numbers.len() as f64) < 0.9 * (high - low + 1.0);
    let starts_densely = low.abs() <= 10.0 && numbers[FEW_VALUES].0 <= 100.0;
    if !(starts_densely && is_skewed && has_gaps) {
        return false;
    }
    let near = numbers.iter().take(32).map(|&(_, count)| count as f64);
    // A step is rough if it is far beyond both a gentle slope and chance.
    let is_rough = |&(a, b): &(f64, f64)| (a - b).abs() > (0.35 * (a + b)).max(2.0 * (a + b).sqrt());
    near.tuple_windows().filter(is_rough).count() <= 6
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::split::Draws;

    fn kind(name: &str, mut cell: impl FnMut(usize, f64) -> String) -> Kind {
        let mut draws = Draws::new(1, name);
        let cells = (0..5000)
            .map(|row| cell(row, (draws.below(1 << 30) + 1) as f64 / f64::from(1 << 30)))
            .collect_vec();
        let tally = cells
            .iter()
            .map(String::as_str)
            .filter(|cell| !cell.is_empty())
            .counts()
            .into_iter()
            .sorted()
            .collect();
        Observed {
            name,
            hint: Hint::None,
            tally: &tally,
            rows: cells.len(),
            is_partial: false,
            pattern: None,
        }
        .kind()
    }

    #[test]
    fn whole_numbers_are_categories_unless_they_are_counts() {
        assert_eq!(kind("a", |_, u| format!("{:.0}", 500.0 * u)), Kind::Categorical);
        assert_eq!(kind("a", |_, u| format!("{:.0}.0", 500.0 * u)), Kind::Categorical);
        assert_eq!(kind("a", |_, u| format!("{}", (1.0 / u) as u64 * 7919 % 1009)), Kind::Categorical);
        assert_eq!(kind("a", |_, u| format!("{:.0}", 5.0 / u - 5.0)), Kind::LogSquared);
        assert_eq!(kind("movieId", |_, u| format!("{:.0}", 5.0 / u - 5.0)), Kind::Categorical);
        assert_eq!(kind("price", |_, u| format!("{:.0}", 500.0 * u)), Kind::Numeric);
    }

    #[test]
    fn whole_numbers_that_run_on_below_zero_are_amounts_and_markers_or_hashes_are_not() {
        assert_eq!(kind("a", |_, u| format!("{:.0}", 500.0 * u - 40.0)), Kind::Numeric);
        assert_eq!(kind("a", |_, u| format!("{:.0}", 500.0 * u - 2.0)), Kind::Categorical);
        assert_eq!(kind("a", |_, u| format!("{}", ((500.0 * u) as i64 - 250) * 7919)), Kind::Categorical);
    }

    #[test]
    fn real_numbers_are_scaled_unless_their_tail_is_heavy() {
        assert_eq!(kind("a", |_, u| format!("{u:.4}")), Kind::Numeric);
        assert_eq!(kind("a", |_, u| format!("{u:.4}").replace('.', ",")), Kind::Numeric);
        assert_eq!(kind("a", |_, u| format!("{:.4}", 1.0 / u)), Kind::Quantile);
    }

    #[test]
    fn row_ids_times_lists_and_constants_are_told_apart() {
        assert_eq!(kind("a", |row, _| row.to_string()), Kind::LeftOut("row id"));
        assert_eq!(kind("a", |row, _| format!("r{row:x}")), Kind::LeftOut("row id"));
        assert_eq!(kind("ts", |row, _| (1_700_000_000 + row).to_string()), Kind::Timestamp);
        assert_eq!(kind("a", |row, _| format!("2024-03-{:02}", 1 + row % 28)), Kind::Timestamp);
        assert_eq!(kind("a", |row, _| format!("t{}|t{}", row % 5, row % 7)), Kind::Multi("|".into()));
        assert_eq!(kind("a", |_, _| "same".into()), Kind::LeftOut("constant"));
    }
}
