//! The figures of an experiment that declares none.

use itertools::Itertools;

use super::scope::Scope;
use super::view::is_joinable;
use super::{EPOCH, Kind, Measure, Output, Series, Split, View, suits_a_file};

pub fn figures(root: &Scope) -> Vec<Output> {
    let mut models = Series::of_models(root.plan);
    models.retain(|series| !series.subset.plans(root.plan).any(|trial| trial.is_floor));
    let view = |kind, split| View {
        kind,
        series: models.clone(),
        y: vec![Measure::Score(split, None)],
        ..View::default()
    };
    let figure = |name: &str, title: &str, views| Output {
        name: name.to_owned(),
        title: title.to_owned(),
        note: None,
        views,
        declared: false,
    };
    let curves = |split| {
        let mut curves = View { key: Some(EPOCH.to_owned()), ..view(Kind::Curves, split) };
        curves.series.retain(|series| series.subset.plans(root.plan).all(|trial| trial.is_trained()));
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
        let mut sweep = View { key: Some(key.clone()), ..view(Kind::Lines, Split::Valid) };
        sweep
            .series
            .retain(|series| series.subset.plans(root.plan).any(|trial| trial.swept.contains_key(key)));
        sweep.at = sweep.trials().values(key, root.plan);
        if !is_joinable(root, key, &sweep.trials()) {
            sweep.kind = Kind::Dots;
        }
        figures.push(figure(key, &format!("Effect of {key}"), vec![sweep]));
    }

    let of_kind = |kind| vec![view(kind, Split::Test)];
    figures.extend([
        figure("roc", "ROC curves", of_kind(Kind::Roc)),
        figure("calibration", "Calibration", of_kind(Kind::Calibration)),
        figure("attention_by_pair", "Mean attention by field pair", of_kind(Kind::Attention)),
    ]);
    figures
}
