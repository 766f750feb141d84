//! `ensemble`: a model that is a weighted mean of other models' trials.

use itertools::Itertools;

use super::source::{Source, suggestion};
use super::{PlannedTrial, keys};

/// The key, and the `kind` of such a trial.
pub const ENSEMBLE: &str = "ensemble";

pub fn is_ensemble(source: &Source, model: &str) -> bool {
    source.get(&["models", model, ENSEMBLE]).is_some()
}

/// Its trial, whose candidates are yet to be linked. `plan` holds every trial that trains.
pub fn trial_of(source: &Source, model: &str, plan: &[PlannedTrial]) -> Option<PlannedTrial> {
    source.allow(&["models", model], &keys::names::<keys::Ensemble>());
    let path = ["models", model, ENSEMBLE];
    let members: Vec<String> = source.typed(&path)?;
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
    let candidates = plan.iter().positions(|trial| members.contains(&trial.model)).collect_vec();
    (!candidates.is_empty()).then(|| PlannedTrial {
        model: model.to_owned(),
        kind: ENSEMBLE.to_owned(),
        seed: 1,
        candidates,
        ..PlannedTrial::default()
    })
}
