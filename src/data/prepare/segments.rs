//! Dividing the test rows into segments, to score models on each.

use std::borrow::Cow;
use std::collections::HashSet;

use itertools::Itertools;

use super::split_rows::SplitRows;
use crate::data::read::cast::numbers;
use crate::data::read::cast::text::{NULL_WORDS, category};
use crate::data::read::origins::excerpt;
use crate::data::spec::Decimal;

/// With more values than this, numbers are cut at their quartiles, and the rarest categories are pooled.
const MOST_VALUES: usize = 8;
const SEEN_PREFIX: &str = "seen:";
const BLANK: &str = "(blank)";

pub struct Segments {
    pub names: Vec<String>,
    /// For each fold, each test row's index in `names`.
    pub of_rows: Vec<Vec<u32>>,
}

/// The column that a table's `segments` names.
pub fn segment_column(segments: &str) -> &str {
    segments.strip_prefix(SEEN_PREFIX).map_or(segments, str::trim)
}

fn value(cell: &str) -> Cow<'_, str> {
    if NULL_WORDS.contains(&cell.trim()) { BLANK.into() } else { category(cell.trim()) }
}

impl Segments {
    /// As a table's `segments` says. `column` is the index of [`segment_column`] among those that were read.
    pub fn of(segments: &str, column: usize, folds: &[SplitRows]) -> Self {
        let tested = folds.iter().map(|fold| fold.cells(column, 2).map(value).collect_vec()).collect_vec();
        if segments.starts_with(SEEN_PREFIX) {
            let of_fold = |(fold, tested): (&SplitRows, &Vec<Cow<str>>)| {
                let trained: HashSet<Cow<str>> = fold.cells(column, 0).map(value).collect();
                tested.iter().map(|value| u32::from(!trained.contains(value))).collect()
            };
            return Self {
                names: vec!["seen".into(), "unseen".into()],
                of_rows: folds.iter().zip(&tested).map(of_fold).collect(),
            };
        }
        let all = || tested.iter().flatten().map(AsRef::as_ref);
        let number = |value: &str| numbers::parse(value, Decimal::Point).filter(|number| number.is_finite());
        let counts = all().counts();
        let are_numbers = counts.keys().all(|value| *value == BLANK || number(value).is_some());
        let code_rows = |code: &dyn Fn(&str) -> usize| {
            tested.iter().map(|values| values.iter().map(|value| code(value) as u32).collect()).collect()
        };
        if are_numbers && counts.len() > MOST_VALUES {
            let sorted = all().filter_map(number).sorted_by(f64::total_cmp).collect_vec();
            let edges = [1, 2, 3]
                .map(|quarter| sorted[quarter * (sorted.len() - 1) / 4])
                .into_iter()
                .dedup()
                .collect_vec();
            let mut names = edges.iter().map(|edge| format!("up to {edge}")).collect_vec();
            names.extend([format!("over {}", edges[edges.len() - 1]), BLANK.to_owned()]);
            let code = |value: &str| {
                number(value).map_or(edges.len() + 1, |own| edges.partition_point(|&edge| edge < own))
            };
            return Self { of_rows: code_rows(&code), names };
        }
        let frequent =
            counts.iter().sorted_by_key(|&(value, count)| (usize::MAX - count, *value)).take(MOST_VALUES);
        let order = |value: &&str| number(value).unwrap_or(f64::MAX);
        let shown = frequent
            .map(|(value, _)| *value)
            .sorted_by(|a, b| order(a).total_cmp(&order(b)).then(a.cmp(b)))
            .collect_vec();
        let code = |value: &str| shown.iter().position(|own| *own == value).unwrap_or(shown.len());
        let names = shown.iter().map(|value| excerpt(value)).chain(["(other)".to_owned()]).collect();
        Self { of_rows: code_rows(&code), names }
    }
}
