//! Reading labels, and deciding the task from them.

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Task;
use super::spec::DataSpec;

/// 1 or 0 for the words that stand for them.
pub fn truth(text: &str) -> Option<f32> {
    let is_among = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match (is_among(["true", "yes", "t", "y"]), is_among(["false", "no", "f", "n"])) {
        (false, false) => None,
        (is_true, _) => Some(f32::from(u8::from(is_true))),
    }
}

/// How a label as written becomes the one that models fit.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LabelRule {
    pub task: Task,
    /// Labels of at least this become 1, and the others 0.
    threshold: Option<f32>,
}

impl LabelRule {
    /// `place` gives a row's file and line. A NaN is a row without a label.
    pub fn fit(data: &DataSpec, labels: &[f32], place: impl Fn(usize) -> String) -> Result<Self> {
        if data.threshold.is_some() {
            return Ok(Self { task: data.task.unwrap_or(Task::Binary), threshold: data.threshold });
        }
        let mut distinct: Vec<(f32, usize)> = Vec::new();
        for (row, &label) in labels.iter().enumerate().filter(|(_, label)| !label.is_nan()) {
            if distinct.iter().all(|&(known, _)| known != label) {
                distinct.push((label, row));
            }
            if distinct.len() == 3 {
                break;
            }
        }
        match (distinct.as_slice(), data.task) {
            ([(only, _)], _) => bail!(
                "every row has the label {only}, so there is nothing to learn; check `label` and `positive`, \
                 or, for a log of positive rows, add [data.negatives]"
            ),
            (_, Some(Task::Regression)) => Ok(Self { task: Task::Regression, threshold: None }),
            ([(one, _), (other, _)], _) => Ok(Self { task: Task::Binary, threshold: Some(one.max(*other)) }),
            ([.., (third, row)], Some(Task::Binary)) => bail!(
                "{}: a binary task has two labels, and {third} is the third, after {}; set data.task = \
                 \"regression\", or data.threshold to the least label that counts as positive",
                place(*row),
                distinct[..2].iter().map(|(label, _)| label).join(" and ")
            ),
            _ => {
                // One stray value among clicks is a slip far more often than a rating.
                let mut strays =
                    labels.iter().positions(|&label| label != 0.0 && label != 1.0 && !label.is_nan());
                if let Ok(row) = strays.by_ref().exactly_one() {
                    bail!(
                        "{}: the label is {}, and every other is 0 or 1; correct it, or set data.task = \
                         \"regression\"",
                        place(row),
                        labels[row]
                    );
                }
                Ok(Self { task: Task::Regression, threshold: None })
            }
        }
    }

    pub fn apply(&self, label: f32) -> f32 {
        self.threshold.map_or(label, |threshold| f32::from(u8::from(label >= threshold)))
    }
}
