//! What a report calls a model, and how it draws it.

use itertools::Itertools;

use crate::experiment::PlannedTrial;
use crate::models::built_in;
use crate::plot::Palette;

/// The number of an ensemble's look. It has a colour that none of the first seven kinds has.
const ENSEMBLE_LOOK: usize = 31;

/// A label that begins with a model's name. A model that is named after its kind gets its paper's spelling.
pub fn shown(plans: &[PlannedTrial], label: &str) -> String {
    let first = label.split(' ').next().unwrap_or_default();
    let plan = plans.iter().find(|plan| plan.model == first && plan.kind == first);
    match plan.and_then(|plan| built_in(plan.setup().kind)) {
        Some((_, title)) => format!("{title}{}", &label[first.len()..]),
        None => label.to_owned(),
    }
}

/// A kind's own look goes to the model that is named after it, or else to its first.
pub fn palette<'a>(plans: impl Iterator<Item = &'a PlannedTrial>) -> Palette {
    let models =
        plans.unique_by(|plan| &plan.model).sorted_by_key(|plan| (plan.automatic, plan.model != plan.kind));
    let wish = |plan: &PlannedTrial| match plan.is_ensemble() {
        true => Some(ENSEMBLE_LOOK),
        false => built_in(plan.setup().kind).map(|(number, _)| number),
    };
    Palette::new(models.map(|plan| (plan.model.as_str(), wish(plan))))
}
