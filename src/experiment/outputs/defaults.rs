//! The figures of an experiment that declares none.

use itertools::Itertools;

use super::output::suits_a_file;
use super::panel::is_joinable;
use super::section::Section;
use super::{EPOCH, Measure, Output, PanelKind, PanelSpec, Series, Split};

use crate::experiment::DATA_KEYS;

pub fn figures(root: &Section) -> Vec<Output> {
    let mut models = Series::of_models(root.plan);
    models.retain(|series| !series.selection.plans(root.plan).any(|trial| trial.is_floor));
    let spec = |kind, split| PanelSpec {
        kind,
        series: models.clone(),
        y: vec![Measure::Score(split, None)],
        ..PanelSpec::default()
    };
    let figure = |name: &str, title: &str, specs| Output {
        name: name.to_owned(),
        title: title.to_owned(),
        note: None,
        specs,
        declared: false,
        segments: None,
    };
    let curves = |split| {
        let mut curves = PanelSpec { key: Some(EPOCH.to_owned()), ..spec(PanelKind::Curves, split) };
        curves.series.retain(|series| series.selection.plans(root.plan).all(|trial| trial.is_trained()));
        curves
    };
    let mut figures =
        vec![figure("learning_curves", "Learning curves", vec![curves(Split::Train), curves(Split::Valid)])];

    let swept = root
        .plan
        .iter()
        .filter(|trial| !trial.automatic && !trial.is_floor)
        .flat_map(|trial| trial.swept.keys());
    for key in swept.unique().filter(|key| suits_a_file(key)) {
        // Nothing is chosen along a data key, so test scores may show its effect.
        let split = if DATA_KEYS.contains(&key.as_str()) { Split::Test } else { Split::Valid };
        let mut sweep = PanelSpec { key: Some(key.clone()), ..spec(PanelKind::Lines, split) };
        sweep
            .series
            .retain(|series| series.selection.plans(root.plan).any(|trial| trial.swept.contains_key(key)));
        sweep.at = sweep.trials().values(key, root.plan);
        if !is_joinable(root, key, &sweep.trials()) {
            sweep.kind = PanelKind::Dots;
        }
        figures.push(figure(key, &format!("Effect of {key}"), vec![sweep]));
    }

    let of_kind = |kind| vec![spec(kind, Split::Test)];
    figures.extend([
        figure("roc", "ROC curves", of_kind(PanelKind::Roc)),
        figure("calibration", "Calibration", of_kind(PanelKind::Calibration)),
        figure("attention_by_pair", "Mean attention by field pair", of_kind(PanelKind::Attention)),
    ]);
    figures
}
