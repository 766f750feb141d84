//! Reading labels, and deciding the task from them.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::cast::numbers::{self, is_missing, truth};
use super::column::CodedColumn;
use super::origins::quoted_list;
use crate::data::spec::{DataSpec, Decimal, Task};

/// These mean no value among numbers, but among words they name a class, as in `click` and `none`.
const CLASS_NAMES: [&str; 3] = ["none", "nil", "-"];
/// Labels with more distinct values are not classes.
const MOST_CLASSES: usize = 100;
const MISSING_LABEL: &str = "means that the label is missing; fill it in, or leave such rows out with --set data.skip_unlabelled=true";

/// How a label as written becomes the one that models fit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LabelRule {
    pub task: Task,
    /// Labels of at least this become 1, and the others 0.
    threshold: Option<f32>,
    /// The classes of the training file, if the labels are classes.
    #[serde(default)]
    classes: Vec<String>,
}

/// One spelling for a class: `High` is `high`, and `1.0` and `yes` are `1`.
fn class(text: &str) -> String {
    let number =
        numbers::parse(text, Decimal::Point).filter(|number| number.is_finite() && !text.ends_with('.'));
    let number = number.map(|number| number as f32).or_else(|| truth(text));
    number.map_or_else(|| text.to_lowercase(), |number| number.to_string())
}

/// Each value as it is written, or `None` for a missing label.
fn words_of(column: &CodedColumn, positive: &str) -> Result<Vec<Option<String>>> {
    let names_class =
        |text: &str| CLASS_NAMES.iter().chain([&positive]).any(|name| name.eq_ignore_ascii_case(text));
    let read =
        |text: &str| (!text.is_empty() && (!is_missing(text) || names_class(text))).then(|| text.to_owned());
    Ok(column.texts()?.iter().map(read).collect())
}

/// Each value's label: NaN where it is missing, and `None` where it is no label. With `positive`, it is 1 or 0.
fn label_values(column: &CodedColumn, positive: Option<&str>, mark: Decimal) -> Result<Vec<Option<f32>>> {
    if let Some(positive) = positive {
        let wanted = class(positive);
        let label = |word: Option<String>| {
            Some(word.map_or(f32::NAN, |word| f32::from(u8::from(class(&word) == wanted))))
        };
        return Ok(words_of(column, positive)?.into_iter().map(label).collect());
    }
    let label = |(value, number): (usize, Option<f64>)| match number {
        Some(number) => Some(number as f32).filter(|number| !number.is_infinite()),
        None => truth(&column.text(value)),
    };
    Ok(column.lenient_numbers(mark)?.iter().enumerate().map(label).collect())
}

/// Each row's label as a number, and NaN for a row that data.skip_unlabelled leaves out.
pub fn training_labels(column: &CodedColumn, data: &DataSpec, mark: Decimal) -> Result<Vec<f32>> {
    let check = |(value, label): (usize, Option<f32>)| {
        match label {
        Some(label) if label.is_nan() && !data.skip_unlabelled => Err(column.blame_value(value, MISSING_LABEL)),
        Some(label) => Ok(label),
        None => Err(column.blame_value(
            value,
            "is not a label: a finite number, true or false. For other words, set data.positive to the one that \
             counts as 1. If it means \"no label\", list it under data.missing",
        )),
    }
    };
    let positive = data.positive.as_ref().map(|word| word.0.as_str());
    let labels: Vec<f32> =
        label_values(column, positive, mark)?.into_iter().enumerate().map(check).try_collect()?;
    Ok(column.per_row(&labels))
}

/// A distinct label.
struct Level {
    label: f32,
    first_row: usize,
    rows: usize,
}

/// The first few distinct labels, with complete counts only if there are no more.
fn levels(labels: &[f32]) -> Vec<Level> {
    let mut levels: Vec<Level> = Vec::new();
    for (row, &label) in labels.iter().enumerate().filter(|(_, label)| !label.is_nan()) {
        match levels.iter().position(|level| level.label == label) {
            Some(known) => levels[known].rows += 1,
            None if levels.len() == 6 => break,
            None => levels.push(Level { label, first_row: row, rows: 1 }),
        }
    }
    levels
}

/// A few rows with a marker such as -1 or 99 among clicks are far more often a slip than a rating.
fn strays(levels: &[Level]) -> Option<([f32; 2], Vec<&Level>)> {
    let rows: usize = levels.iter().map(|level| level.rows).sum();
    let beside = |pair: [f32; 2]| {
        let others = levels.iter().filter(|level| !pair.contains(&level.label)).collect_vec();
        let are_markers = others.iter().all(|level| level.label < 0.0 || level.label > 5.0);
        let stray_rows: usize = others.iter().map(|level| level.rows).sum();
        let are_few = (10 * stray_rows <= rows || stray_rows == 1) && levels.len() <= 5;
        (others.len() + 2 == levels.len() && are_few && (others.len() == 1 || are_markers))
            .then_some((pair, others))
    };
    [[0.0, 1.0], [-1.0, 1.0], [1.0, 2.0]].into_iter().find_map(beside)
}

impl LabelRule {
    /// The first `training_rows` are of the training files. `origin` gives a row's file and line.
    pub fn fit(
        data: &DataSpec,
        labels: &[f32],
        training_rows: usize,
        origin: impl Fn(usize) -> String,
    ) -> Result<Self> {
        let rule = |task, threshold, classes| Ok(Self { task, threshold, classes });
        if data.threshold.is_some() {
            return rule(data.task.unwrap_or(Task::Binary), data.threshold, Vec::new());
        }
        let levels = levels(labels);
        let remedies = "Set data.task = \"regression\" if the labels are amounts, or data.threshold to the least \
                        that counts as positive. In a table, data.positive can name the one that does, and \
                        data.missing with data.skip_unlabelled leaves out those that mean \"no label\"";
        match (levels.as_slice(), data.task) {
            ([only], _) => bail!(
                "every row has the label {}, so there is nothing to learn; check `label` and `positive`, or, for a log \
                 of positive rows, add [data.negatives]",
                only.label
            ),
            ([], _) => bail!("no row has a label; check `label`"),
            (_, Some(Task::Regression)) => rule(Task::Regression, None, Vec::new()),
            ([one, other], _) => {
                let classes = [one, other].map(|level| level.label.to_string()).to_vec();
                rule(Task::Binary, Some(one.label.max(other.label)), classes)
            }
            ([one, other, third, ..], task) if task.is_some() || third.first_row >= training_rows => bail!(
                "{}: a binary task has two labels, and {} is the third, after {} and {}. {remedies}",
                origin(third.first_row),
                third.label,
                one.label,
                other.label
            ),
            _ => match strays(&levels) {
                None => rule(Task::Regression, None, Vec::new()),
                Some(([low, high], strays)) => bail!(
                    "{}: the label is {} in {} of the rows, and every other is {low} or {high}. {remedies}",
                    origin(strays[0].first_row),
                    strays.iter().map(|level| level.label).join(" or "),
                    strays.iter().map(|level| level.rows).sum::<usize>()
                ),
            },
        }
    }

    /// For a log of positives, whose labels come with its negatives.
    pub fn of_sampled() -> Self {
        Self { task: Task::Binary, threshold: Some(1.0), classes: Vec::new() }
    }

    /// For labels in words. Refuses held-out files, and near misses, that would count as negatives unnoticed.
    pub fn fit_classes(
        column: &CodedColumn,
        positive: &str,
        task: Option<Task>,
        training_rows: usize,
    ) -> Result<Self> {
        let all = words_of(column, positive)?;
        let training = column.tally(0..training_rows as u32).order;
        let mut classes = training
            .iter()
            .filter_map(|&value| all[value as usize].clone())
            .unique_by(|word| class(word))
            .collect_vec();
        ensure!(
            classes.iter().any(|word| class(word) == class(positive)),
            "data.positive is `{positive}`, and no training row has that label; they have {}",
            quoted_list(&classes)
        );
        if classes.len() > MOST_CLASSES {
            classes.clear();
        }
        let rule = Self { task: task.unwrap_or(Task::Binary), threshold: Some(1.0), classes };
        rule.check_classes(column, positive)?;
        Ok(rule)
    }

    fn check_classes(&self, column: &CodedColumn, positive: &str) -> Result<()> {
        let wanted = class(positive);
        let all = words_of(column, positive)?;
        let lacks_positives = !all.iter().flatten().any(|word| class(word) == wanted);
        let known = self.classes.iter().map(|word| class(word)).collect_vec();
        let is_foreign = |own: &String| {
            let is_near_miss =
                class(own) != wanted && class(own.trim_matches(['.', ';', '"', '\'', ' '])) == wanted;
            let is_new = !known.is_empty() && !known.contains(&class(own));
            // Among many classes, a rare one may be new.
            is_near_miss || (is_new && (self.classes.len() <= 2 || lacks_positives))
        };
        let Some(first) = all.iter().position(|own| own.as_ref().is_some_and(is_foreign)) else {
            return Ok(());
        };
        let foreign = quoted_list(all.iter().flatten().filter(|own| is_foreign(own)).unique());
        let known = quoted_list(
            self.classes
                .iter()
                .filter(|own| !is_foreign(own))
                .map(String::as_str)
                .chain([positive])
                .unique_by(|word| class(word)),
        );
        Err(column.blame(
            first,
            &format!(
                "the labels {foreign} are not among the training labels {known}, and would all count as negatives. \
                 Spell them alike, or list those that mean \"no label\" under data.missing"
            ),
        ))
    }

    /// The labels of rows to be predicted, or `None` if some row lacks one.
    pub fn new_labels(
        &self,
        column: &CodedColumn,
        positive: Option<&str>,
        mark: Decimal,
    ) -> Result<Option<Vec<f32>>> {
        positive.map(|positive| self.check_classes(column, positive)).transpose()?;
        let labels = label_values(column, positive, mark)?.into_iter();
        let Some(labels) =
            labels.map(|label| label.filter(|label| !label.is_nan())).collect::<Option<Vec<f32>>>()
        else {
            return Ok(None);
        };
        let labels = column.per_row(&labels);
        let origin = |row: usize| column.origin_of(column.codes[row] as usize);
        let are_real = positive.is_some() || self.are_its_own(&labels, origin)?;
        Ok(are_real.then_some(labels))
    }

    /// Whether new rows have the training labels. False for one placeholder in every row; other labels are an error.
    pub fn are_its_own(&self, labels: &[f32], origin: impl Fn(usize) -> String) -> Result<bool> {
        let knows = |label: f32| self.classes.contains(&label.to_string());
        // 0 and -1 are two spellings of a negative.
        let is_negative = |label: f32| (label == 0.0 || label == -1.0) && self.threshold == Some(1.0);
        let levels = levels(labels);
        let is_own = |level: &Level| knows(level.label) || (is_negative(level.label) && levels.len() == 2);
        match levels.iter().find(|level| !is_own(level)).filter(|_| !self.classes.is_empty()) {
            Some(foreign) if levels.len() > 1 => bail!(
                "{}: the labels {} are not the training labels {}; spell them alike, or leave the labels out",
                origin(foreign.first_row),
                quoted_list(levels.iter().map(|level| level.label.to_string())),
                quoted_list(&self.classes)
            ),
            foreign => Ok(foreign.is_none()),
        }
    }

    pub fn apply(&self, label: f32) -> f32 {
        self.threshold.map_or(label, |threshold| f32::from(u8::from(label >= threshold)))
    }

    /// The labels that count as 1, for a summary. `spelling` gives a label as the file has it.
    pub fn positive_class(&self, data: &DataSpec, spelling: impl Fn(f32) -> String) -> Option<String> {
        match (&data.positive, data.threshold) {
            (Some(word), _) => Some(format!("`{word}`")),
            (_, Some(threshold)) => Some(format!("{threshold} or more")),
            _ if self.classes.is_empty() => None,
            _ => self.threshold.map(|label| format!("`{}`", spelling(label))),
        }
    }
}
