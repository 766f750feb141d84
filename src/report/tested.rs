//! A point's scores on the test rows, as `predict` would give them.

use itertools::Itertools;

use super::influence::influences;
use crate::sweep::choice::Point;
use crate::sweep::{Results, Segment, TestRows, Trial};
use crate::train::blend::add_scores;
use crate::train::ranking::{Placing, by_user, mean_over_users};
use crate::train::{Judged, Metric};

/// One seed's scores for one set of test rows.
pub struct Tested {
    pub fold: usize,
    rows: TestRows,
    judged: Judged,
    clip: Option<(f32, f32)>,
}

impl Tested {
    pub fn value(&self, metric: Metric) -> Option<f64> {
        match &self.judged {
            Judged::Scores(scores) => self.rows.targets().evaluate(scores, self.clip).get(&metric).copied(),
            Judged::Placings(_) => mean_over_users(&self.by_user(metric)?),
        }
    }

    /// Users are what a ranking samples, so a user's whole influence is put on their first row.
    pub fn influences(&self, metric: Metric) -> Option<Vec<f64>> {
        if let Judged::Scores(scores) = &self.judged {
            return influences(metric, self.rows.targets(), scores, self.clip);
        }
        let users = self.by_user(metric)?;
        let mean = mean_over_users(&users)?;
        let mut influences = vec![0.0; self.rows.targets().labels.len()];
        users.iter().for_each(|&(row, value)| influences[row] = (value - mean) / users.len() as f64);
        Some(influences)
    }

    /// In a ranking, each user's first row and value, from the rows that have any weight.
    pub fn by_user(&self, metric: Metric) -> Option<Vec<(usize, f64)>> {
        let (Judged::Placings(placings), Metric::Top(metric, cutoff)) = (&self.judged, metric) else {
            return None;
        };
        let targets = self.rows.targets();
        let (rows, counted): (Vec<usize>, Vec<Placing>) =
            placings.iter().copied().enumerate().filter(|(row, _)| targets.weight(*row) > 0.0).unzip();
        Some(
            by_user(&counted, metric, cutoff)
                .into_iter()
                .map(|(index, value)| (rows[index], value))
                .collect(),
        )
    }
}

/// Whether a point's folds share their test rows. It then predicts their mean, and is scored as that.
pub fn is_averaged(results: &Results, point: &Point) -> bool {
    !results.run.rotates_test && point.trials.iter().any(|trial| trial.plan.fold > 0)
}

/// `None` if the scores were not kept.
pub fn of(results: &Results, point: &Point, segment: Option<Segment>) -> Option<Vec<Tested>> {
    let run = &results.run;
    let fold_of = |trial: &Trial| if run.rotates_test { trial.plan.fold } else { 0 };
    let finished = point.trials.iter().filter(|trial| trial.record.is_some());
    let groups = finished.into_group_map_by(|trial| (trial.plan.seed, fold_of(trial)));
    let of_group = |((_, fold), trials): ((u64, usize), Vec<&&Trial>)| {
        let rows = results.test_rows_in(fold, segment).ok()?;
        if run.schema.is_ranking() {
            return Some(Tested {
                fold,
                rows,
                judged: Judged::Placings(results.placings(trials[0], 2).ok()?.to_vec()),
                clip: None,
            });
        }
        let is_alone = trials.len() == 1;
        let mut scores = Vec::new();
        for trial in &trials {
            let clip = run.clip(&trial.plan).filter(|_| !is_alone);
            add_scores(&mut scores, &results.test_scores(trial).ok()?, 1.0 / trials.len() as f64, clip);
        }
        let clip = run.clip(&trials[0].plan).filter(|_| is_alone);
        Some(Tested { fold, rows, judged: Judged::Scores(scores), clip })
    };
    groups.into_iter().sorted_by_key(|(key, _)| *key).map(of_group).collect()
}
