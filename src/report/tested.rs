//! A point's scores on the test rows, as `predict` would give them.

use itertools::Itertools;

use crate::sweep::choice::Point;
use crate::sweep::{Results, Segment, TestRows, Trial};
use crate::train::blend::add_scores;

/// One seed's scores for one set of test rows.
pub struct Tested {
    pub fold: usize,
    pub rows: TestRows,
    pub scores: Vec<f32>,
    pub clip: Option<(f32, f32)>,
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
        let is_alone = trials.len() == 1;
        let mut scores = Vec::new();
        for trial in &trials {
            let clip = run.clip(&trial.plan).filter(|_| !is_alone);
            add_scores(&mut scores, &results.test_scores(trial).ok()?, 1.0 / trials.len() as f64, clip);
        }
        let clip = run.clip(&trials[0].plan).filter(|_| is_alone);
        Some(Tested { fold, rows: results.test_rows_in(fold, segment).ok()?, scores, clip })
    };
    groups.into_iter().sorted_by_key(|(key, _)| *key).map(of_group).collect()
}
