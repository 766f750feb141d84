//! Fitting the statistics that `columns.statistics` asks for, and adding them to the three splits.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::built::{Built, Keys};
use crate::data::encoded::dataset::{ColumnSummary, Rows};
use crate::data::encoded::statistics::append;
use crate::data::encoded::store::SPLIT_NAMES;
use crate::data::spec::ColumnSpec;
use crate::data::statistics::fitted::{BY_CHANCE, COUNT_BUCKETS, Evidence, Prior, Statistics, Values};

/// The columns that the statistics are over, each once.
pub fn key_names(spec: &ColumnSpec) -> Vec<String> {
    spec.statistics.iter().flat_map(|own| own.columns()).map(|name| name.0.clone()).unique().collect()
}

/// Each statistic's columns, as indices in [`key_names`].
pub fn key_indices(spec: &ColumnSpec) -> Vec<Vec<usize>> {
    let names = key_names(spec);
    let index = |name: &str| names.iter().position(|own| own == name);
    spec.statistics
        .iter()
        .map(|own| own.columns().iter().filter_map(|name| index(&name.0)).collect())
        .collect()
}

/// Writes `splits`, which lack the statistics, into `folder` with them.
pub fn add(built: &mut Built, keys: Keys, splits: &[Rows; 3], folder: &Path) -> Result<()> {
    let Keys { spec, columns: [train_keys, valid_keys, test_keys], separation } = keys;
    let train = &splits[0];
    let evidence = Evidence {
        prior: Prior { task: built.encoder.label.task, mean: train.mean_of_labels(|label| label) as f32 },
        labels: &train.labels,
        weights: train.weights.as_deref(),
        separation: &separation,
    };
    let (statistics, trained) =
        Statistics::fit(key_names(&spec), &key_indices(&spec), &train_keys, &evidence)?;
    built
        .notes
        .push("Label statistics are on (columns.statistics). Most published results do without them.".into());
    built.notes.extend(
        statistics
            .each
            .iter()
            .zip(&trained)
            .find_map(|(own, values)| opposition(&own.name, values, &evidence)),
    );
    let values = [trained, statistics.look_up(&valid_keys), statistics.look_up(&test_keys)];
    built.columns.extend(statistics.each.iter().enumerate().map(|(index, statistic)| ColumnSummary {
        name: statistic.name.clone(),
        kind: "statistics".into(),
        features: 1 + COUNT_BUCKETS,
        unseen_rate: unseen_share([&values[1][index], &values[2][index]]),
        rare_rate: Some(0.0),
    }));
    built.encoder.statistics = Some(statistics);

    let fields = built.encoder.fields().unwrap_or_default();
    for (split, name) in SPLIT_NAMES.into_iter().enumerate() {
        built.shapes[split] = append(&splits[split], &fields, &values[split], &folder.join(name))?;
    }
    Ok(())
}

/// A note, if rows with one key have opposite labels more often than chance allows.
fn opposition(name: &str, values: &Values, evidence: &Evidence) -> Option<String> {
    (evidence.agreement(&values.means) < BY_CHANCE.start).then(|| {
        format!(
            "Rows that agree in `{name}` tend to have opposite labels, as when negatives are made before the split. \
             Statistics gain from that here, and will not on new rows. To prevent it, split by group or by time."
        )
    })
}

fn unseen_share(splits: [&Values; 2]) -> f64 {
    let buckets = splits.into_iter().flat_map(|values| &values.count_buckets);
    buckets.clone().filter(|&&bucket| bucket == 0).count() as f64 / buckets.count() as f64
}
