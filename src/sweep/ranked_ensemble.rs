//! Making an ensemble's record in a ranking task. No scores are stored there, so its members score again.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::choice::ranking;
use super::record::{HeldOutScores, store_record};
use super::{Ledger, Trial};
use crate::data::{Dataset, Log};
use crate::models::Registry;
use crate::train::ranking::{Queries, evaluate};
use crate::train::{Judged, Predictor, Weights};

impl Ledger<'_> {
    /// The plain mean of the best few models, each at its best trial. Validation decides only how many, since its
    /// metrics are too noisy to choose weights by.
    pub(super) fn blend_rankings(
        &self,
        index: usize,
        id: &str,
        registry: &Registry,
        (data, log): (&Dataset, &Log),
    ) -> Result<()> {
        let monitor = self.run.monitor;
        let trials = self.candidates(index).into_iter().flat_map(|point| point.trials).cloned().collect_vec();
        let best =
            ranking(&trials, monitor).iter().filter_map(|point| point.best_trial(monitor)).collect_vec();
        let load = |trial: &&Trial| {
            let weights =
                Weights::load(&self.folder.trial_file(trial.id().unwrap_or_default(), "safetensors"))?;
            Predictor::new(registry, &data.schema, trial.plan.setup(), &weights)
        };
        let predictors: Vec<Predictor> = best.iter().map(load).try_collect()?;
        let scorers = predictors.iter().map(|predictor| predictor.scorer(log)).collect_vec();

        let not_finite = "a score of the ensemble is not finite";
        let placings = Queries::new(data, log, 1).rank_with_each_added(&scorers);
        let sizes = (1..)
            .zip(placings)
            .filter_map(|(size, placings)| Some((size, evaluate(placings.as_ref()?, monitor), placings?)));
        let (size, valid_metrics, valid) =
            sizes.min_by(|a, b| b.1[&monitor].total_cmp(&a.1[&monitor])).context(not_finite)?;
        let test = Queries::new(data, log, 2).rank(&scorers[..size]).context(not_finite)?;

        let members = best[..size].iter().map(|&trial| (trial, 1.0 / size as f64)).collect_vec();
        let record = self.ensemble_record(index, id, &members, [valid_metrics, evaluate(&test, monitor)]);
        store_record(self.folder, record, HeldOutScores::of(&[valid, test].map(Judged::Placings)))
    }
}
