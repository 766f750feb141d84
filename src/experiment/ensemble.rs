//! `ensemble`: a model that is a weighted mean of other models' trials.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::source::{Source, suggestion};
use super::{PlannedTrial, on_most_data};

/// The key, and the `kind` of such a trial.
pub const ENSEMBLE: &str = "ensemble";

/// A weighted mean of other models, chosen on validation.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::experiment) struct Ensemble {
    /// The models whose trials it chooses from.
    ensemble: Option<Vec<String>>,
}

pub fn is_ensemble(source: &Source, model: &str) -> bool {
    source.get(&["models", model, ENSEMBLE]).is_some()
}

/// Its trial, whose candidates are yet to be linked. `plan` holds every trial that trains.
pub fn trial_of(source: &Source, model: &str, plan: &[PlannedTrial]) -> Option<PlannedTrial> {
    let path = ["models", model, ENSEMBLE];
    let members = source.table::<Ensemble>(&["models", model]).ensemble?;
    if members.is_empty() || !members.iter().all_unique() {
        source.mistake(&path, "list one or more different models, as in [\"fm\", \"deepfm\"]");
        return None;
    }
    let known =
        plan.iter().filter(|trial| !trial.automatic).map(|trial| trial.model.as_str()).dedup().collect_vec();
    for member in members.iter().filter(|member| !known.contains(&member.as_str())) {
        if is_ensemble(source, member) {
            source.mistake(&path, format!("`{member}` is an ensemble itself; list its models"));
        } else if source.get(&["models", member]).is_none() {
            source.mistake(
                &path,
                format!("there is no model `{member}`; {}", suggestion(member, known.iter().copied())),
            );
        }
    }
    let candidates =
        on_most_data(plan.iter().positions(|trial| members.contains(&trial.model)), |&index| &plan[index]);
    (!candidates.is_empty()).then(|| PlannedTrial {
        model: model.to_owned(),
        kind: ENSEMBLE.to_owned(),
        seed: 1,
        candidates,
        ..PlannedTrial::default()
    })
}
