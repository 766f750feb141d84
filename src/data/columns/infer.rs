//! Telling what a column is. All its values show whether it holds times, numbers, lists or categories, and the
//! training rows show the rest.

use anyhow::Result;
use itertools::Itertools;

use super::kind::ColumnKind;
use super::whole_numbers::{Naming, Observation, WholeNumbers, number_form};
use crate::data::draws::spread;
use crate::data::read::cast::lists::{BRACKETS, bracketed};
use crate::data::read::cast::numbers::{self, is_missing};
use crate::data::read::cast::text::category;
use crate::data::read::cast::times::Style;
use crate::data::read::column::{CodedColumn, Tally};
use crate::data::read::frame::Hint;
use crate::data::read::load::LoadedTable;
use crate::data::read::names::last_word;
use crate::data::spec::{DataSpec, Decimal};

/// The distinct values that tell how a column is written. They are spread over all of it.
const SAMPLE_VALUES: usize = 2000;
/// The training rows that tell how its numbers are distributed.
const SAMPLE_ROWS: usize = 100_000;
/// Under such a name, a number that could be a time is one.
const TIME_WORDS: [&str; 9] = ["time", "timestamp", "ts", "date", "datetime", "dt", "day", "hour", "at"];
const ID_WORDS: [&str; 12] =
    ["id", "ids", "uid", "key", "code", "index", "zip", "postcode", "sku", "user", "item", "number"];
const AMOUNT_WORDS: [&str; 12] = [
    "price", "amount", "cost", "revenue", "sales", "salary", "income", "balance", "total", "count", "bytes",
    "duration",
];
/// A value with this many training rows counts as repeating.
const REPEATS: u32 = 5;

pub struct Evidence<'a> {
    pub table: &'a LoadedTable,
    pub column: &'a CodedColumn,
    pub hint: Hint,
    /// Of `rows`, which are the training rows.
    pub tally: &'a Tally,
    pub rows: &'a [u32],
    pub labels: Option<&'a [f32]>,
    pub data: &'a DataSpec,
}

impl Evidence<'_> {
    pub fn kind(&self) -> Result<ColumnKind> {
        if let Some(reason) = self.lack_of_variety() {
            return Ok(ColumnKind::LeftOut(reason));
        }
        let values = spread(self.column.value_count(), SAMPLE_VALUES).map(|value| self.column.text(value));
        let sample = values.filter(|text| !is_missing(text)).unique().collect_vec();
        match self.hint {
            Hint::List(separator) => return self.lists(separator.to_string()),
            Hint::Category => return Ok(self.categories()),
            _ if sample.is_empty() => return Ok(self.categories()),
            _ if self.are_bracketed(&sample) => return self.lists(BRACKETS.to_owned()),
            _ if self.are_times(&sample) => return Ok(ColumnKind::Timestamp),
            _ => {}
        }
        if !are_three_digit_ids(&sample)
            && let Some(kind) = self.numbers(&sample)?
        {
            return Ok(kind);
        }
        self.separator()?.map_or_else(|| Ok(self.categories()), |separator| self.lists(separator))
    }

    fn lack_of_variety(&self) -> Option<&'static str> {
        let spelling = |&value: &u32| category(&self.column.text(value as usize)).into_owned();
        let only = self.tally.order.iter().take(SAMPLE_VALUES).map(spelling).all_equal_value().ok()?;
        let is_whole = self.tally.order.len() <= SAMPLE_VALUES;
        is_whole.then_some(if only.is_empty() { "empty" } else { "constant" })
    }

    fn is_named(&self, words: &[&str]) -> bool {
        words.contains(&last_word(&self.column.name).as_str())
    }

    fn naming(&self) -> Naming {
        match (self.is_named(&ID_WORDS), self.is_named(&AMOUNT_WORDS)) {
            (true, _) => Naming::Id,
            (_, true) => Naming::Amount,
            _ => Naming::Unknown,
        }
    }

    /// The share of training rows whose value repeats.
    fn repeat_share(&self) -> f64 {
        let repeating: u64 =
            self.tally.counts.iter().filter(|&&count| count >= REPEATS).map(|&count| u64::from(count)).sum();
        repeating as f64 / self.rows.len() as f64
    }

    fn categories(&self) -> ColumnKind {
        let is_unique = self.rows.len() >= 8 && 50 * self.tally.order.len() >= 49 * self.rows.len();
        if is_unique { ColumnKind::LeftOut("row id") } else { ColumnKind::Categorical }
    }

    fn are_bracketed(&self, sample: &[String]) -> bool {
        let is_list = |text: &&String| bracketed(text, text.starts_with(['[', '{'])).is_some();
        // R writes a list of one as that one.
        let is_from_r = sample.iter().any(|text| text.starts_with("c(") && is_list(&text));
        let is_typed = self.column.values.iter().any(|series| series.dtype().is_list());
        let has_several = sample.iter().any(|text| text.contains([',', ' ', '\'', '"']) || text == "[]");
        is_typed || is_from_r || (has_several && most(sample.iter().filter(is_list).count(), sample.len()))
    }

    fn lists(&self, separator: String) -> Result<ColumnKind> {
        let items = self.column.lists(&separator, false)?.items;
        let sample = spread(items.len(), SAMPLE_VALUES).map(|index| items.get(index as u32)).collect_vec();
        let is_fraction = |item: &&&str| item.parse::<f64>().is_ok_and(|number| number.fract() != 0.0);
        Ok(match sample.iter().filter(is_fraction).count() {
            _ if sample.is_empty() => ColumnKind::LeftOut("empty"),
            fractions if 2 * fractions > sample.len() => ColumnKind::LeftOut("vectors of numbers"),
            _ => ColumnKind::Multi(separator),
        })
    }

    fn are_times(&self, sample: &[String]) -> bool {
        let fits =
            |style: &Style| most(sample.iter().filter_map(|text| style.read(text)).count(), sample.len());
        let is_given = self.data.date_format.clone().is_some_and(|pattern| fits(&Style::Pattern(pattern)));
        if is_given || fits(&Style::DayFirst) || fits(&Style::MonthFirst) {
            return true;
        }
        if self.is_named(&TIME_WORDS) {
            // A spreadsheet's day counts look like any amount near 40,000, such as a response time.
            let are_days = self.is_named(&["date", "dt"]) || sample.iter().any(|text| text.contains('.'));
            return [Style::Digits, Style::ShortDigits, Style::Unix].iter().any(fits)
                || (are_days && fits(&Style::Serial));
        }
        // Without such a name, a number is a time only if all fall from 1990 to 2040, and over some weeks.
        let weeks = |style: &Style| {
            let times: Option<Vec<f64>> = sample.iter().map(|text| Some(style.read(text)?.clock)).collect();
            let (first, last) = times?.into_iter().minmax().into_option()?;
            (first > 6.3e8 && last < 2.2e9).then(|| (last - first) / (7.0 * 86_400.0))
        };
        let are_whole = sample.iter().all(|text| category(text).bytes().all(|byte| byte.is_ascii_digit()));
        let could_be_others = self.naming() != Naming::Unknown
            || (self.repeat_share() > 0.5 && !sample.iter().all(|text| is_on_the_minute(text)));
        let is_unix = weeks(&Style::Unix) > Some(2.0) && !could_be_others;
        are_whole && sample.len() >= 20 && (weeks(&Style::Digits) > Some(5.0) || is_unix)
    }

    /// The kind of a column that holds numbers.
    fn numbers(&self, sample: &[String]) -> Result<Option<ColumnKind>> {
        if 2 * sample.iter().filter(|text| numbers::is_number(text)).count() < sample.len() {
            return Ok(None);
        }
        // A mark that is in doubt is reported when the column is fitted, if it turns out to hold numbers.
        let name = &self.column.name;
        let mark = self.table.decimal_marks([name], self.data.decimal).map(|marks| marks[name]).ok();
        let numbers = self.column.lenient_numbers(mark.unwrap_or(Decimal::Point))?;
        let word_count = numbers.null_count();
        if self.are_codes(numbers.iter().positions(|number| number.is_none())) {
            return Ok(None);
        }
        let numbers = numbers.iter().map(|number| number.unwrap_or(f64::NAN)).collect_vec();
        let finite = || numbers.iter().filter(|number| number.is_finite());
        let has_fractions = mark.is_none() || finite().any(|number| number.fract() != 0.0);
        // A word or two among numbers is a slip, or means "no value". More make them all categories.
        let allowed_words = (finite().count() / 10).max(usize::from(has_fractions && finite().count() >= 4));
        let observations = self.observations(&numbers);
        if word_count > allowed_words || observations.is_empty() {
            return Ok(None);
        }
        let is_too_long = || finite().any(|number| number.abs() >= 2f64.powi(53));
        if has_fractions || self.hint == Hint::Number {
            return Ok(Some(ColumnKind::Number(number_form(&observations))));
        }
        if self.column.written().any(is_zero_padded) || is_too_long() {
            return Ok(Some(self.categories()));
        }
        Ok(Some(self.whole_numbers(&numbers, observations)))
    }

    /// Whether values repeat, and many rows have one such as `4+` or `V45.81`. `words` are those that are no numbers.
    fn are_codes(&self, words: impl Iterator<Item = usize>) -> bool {
        let has_digit =
            |value: &usize| self.column.text(*value).contains(|letter: char| letter.is_ascii_digit());
        let rows: usize = words.filter(has_digit).map(|value| self.tally.counts[value] as usize).sum();
        50 * rows > self.rows.len() && self.repeat_share() > 0.9
    }

    /// Some training rows that have a number, ascending.
    fn observations(&self, numbers: &[f64]) -> Vec<Observation> {
        let number = |row: u32| numbers[self.column.codes[row as usize] as usize];
        let filled = self.filled_counts(numbers).map(|(_, count)| count as usize).sum::<usize>();
        let wanted = SAMPLE_ROWS.saturating_mul(self.rows.len()) / filled.max(1);
        let rows = spread(self.rows.len(), wanted)
            .map(|index| self.rows[index])
            .filter(|&row| number(row).is_finite());
        let observe = |row: u32| Observation {
            number: number(row),
            label: self.labels.map_or(0.0, |labels| labels[row as usize].into()),
        };
        rows.map(observe).sorted_by(|a, b| a.number.total_cmp(&b.number)).collect()
    }

    /// Each number that training rows have, and how many have it.
    fn filled_counts(&self, numbers: &[f64]) -> impl Iterator<Item = (f64, u32)> {
        let counted = self
            .tally
            .order
            .iter()
            .map(|&value| (numbers[value as usize], self.tally.counts[value as usize]));
        counted.filter(|(number, _)| number.is_finite())
    }

    fn whole_numbers(&self, numbers: &[f64], observations: Vec<Observation>) -> ColumnKind {
        let in_order =
            self.rows.iter().take(SAMPLE_ROWS).map(|&row| numbers[self.column.codes[row as usize] as usize]);
        let whole = WholeNumbers {
            observations,
            counts: self.filled_counts(numbers).sorted_unstable_by(|a, b| a.0.total_cmp(&b.0)).collect(),
            steps: in_order
                .filter(|number| number.is_finite())
                .tuple_windows()
                .map(|(one, next)| next - one)
                .collect(),
            repeats: REPEATS,
            name: self.naming(),
        };
        // pandas gives these names to an index that had none.
        if ["index", "level_0", "level_1"].contains(&self.column.name.as_str()) && whole.counts_from_zero() {
            return ColumnKind::LeftOut("row index");
        }
        whole.kind()
    }

    /// What parts a cell's values, if those values come up again in other cells.
    fn separator(&self) -> Result<Option<String>> {
        let texts = self.column.texts()?;
        let sample = spread(self.tally.order.len(), SAMPLE_ROWS / 2).map(|index| self.tally.order[index]);
        let cells = sample.map(|value| (texts.get(value), self.tally.counts[value as usize] as usize));
        let cells = cells.filter(|(cell, _)| !cell.is_empty()).collect_vec();
        let rows: usize = cells.iter().map(|(_, count)| count).sum();
        let is_separator = |&separator: &char| {
            let parted: usize =
                cells.iter().filter(|(cell, _)| cell.contains(separator)).map(|(_, count)| count).sum();
            if parted == 0 || 20 * parted < rows {
                return false;
            }
            let items = || cells.iter().flat_map(|(cell, _)| cell.split(separator)).map(str::trim);
            let uses = items().count() as f64 / items().unique().count() as f64;
            let lengths_vary = !cells.iter().map(|(cell, _)| cell.split(separator).count()).all_equal();
            let are_ids = || {
                items()
                    .all(|item| item.contains(|letter: char| letter.is_ascii_digit()) && !item.contains(':'))
            };
            match separator {
                '|' => uses > 1.0,
                // Names and prose have spaces too, but many more words.
                // A postcode has two parts.
                ' ' if are_ids() => uses > 2.0 && (lengths_vary || items().count() > 2 * cells.len()),
                ' ' => lengths_vary && 2 * items().unique().count() < cells.len() && uses > 10.0,
                _ => uses > 2.0,
            }
        };
        Ok(['|', ';', ',', ' '].into_iter().find(is_separator).map(String::from))
    }
}

fn most(count: usize, of: usize) -> bool {
    20 * count > 19 * of || (count >= 8 && count + 1 == of)
}

fn is_on_the_minute(unix_time: &str) -> bool {
    Style::Unix.read(unix_time).is_some_and(|moment| moment.clock % 60.0 == 0.0)
}

fn is_zero_padded(cell: &str) -> bool {
    cell.len() > 1 && cell.starts_with('0') && cell.bytes().all(|byte| byte.is_ascii_digit())
}

/// `101 102` reads as a number with its thousands marked, but among real ones the first group is often shorter.
fn are_three_digit_ids(sample: &[String]) -> bool {
    let groups = || sample.iter().flat_map(|text| text.split([' ', ',']));
    let is_id = |group: &str| {
        group.len() == 3 && !group.starts_with('0') && group.bytes().all(|byte| byte.is_ascii_digit())
    };
    let recur = 2 * groups().unique().count() <= groups().count();
    groups().count() > sample.len() + if recur { 0 } else { 30 } && groups().all(is_id)
}
