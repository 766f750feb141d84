//! Model entries → the list of trials, each linked to those that it may start from.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use itertools::Itertools;
use serde_json::Value;

use super::entry::{Entry, resolve, seeds};
use super::source::{Source, suggestion};
use super::trial::{DATA_KEYS, INHERITED};
use super::{PlannedTrial, ensemble, outside, repeat, train_shares};
use crate::data::DataSpec;
use crate::models::{POPULARITY_KIND, Registered, Registry, Settings};
use crate::train::{Metric, TrainSettings};

const MOST_TRIALS: u128 = 100_000;

/// Records each mistake in `source`. The flag says whether the list is whole.
pub fn plan(source: &Source, registry: &Registry, data: &DataSpec, base: &Path) -> (Vec<PlannedTrial>, bool) {
    let names = source
        .get(&["models"])
        .and_then(Value::as_object)
        .map(|models| models.keys().collect_vec())
        .unwrap_or_default();
    if names.is_empty() {
        source.mistake(&["models"], "there is no model; add a table such as [models.fm] with kind = \"fm\"");
    }
    let folds = data.fold_count();
    let (ensembles, trained): (Vec<&String>, Vec<_>) =
        names.iter().partition(|name| ensemble::is_ensemble(source, name));
    let (repeats, swept): (Vec<&String>, Vec<_>) =
        trained.iter().partition(|name| repeat::is_repeat(source, name));
    let entries: Vec<Entry> = swept
        .iter()
        .filter(|name| !outside::is_outside(source, name))
        .filter_map(|name| Entry::read(source, registry, name))
        .collect();
    let size = |entry: &Entry| entry.space.size().saturating_mul(entry.seeds.len() as u128);
    let repeated = repeats.iter().map(|name| seeds(source, name).len() as u128).sum();
    let total = entries.iter().map(size).fold(repeated, u128::saturating_add).saturating_mul(folds as u128);
    if let Some(largest) = entries.iter().max_by_key(|entry| size(entry)).filter(|_| total > MOST_TRIALS) {
        let remedy = "shrink the grid, or draw from it with `random` and `samples`";
        source.mistake(
            &["models", largest.name],
            format!("the file asks for {total} trials, and the limit is {MOST_TRIALS}; {remedy}"),
        );
        return (Vec::new(), false);
    }
    let (mut trials, mut entries, mut is_whole) = (Vec::new(), entries.iter().peekable(), true);
    for name in &trained {
        let own = match entries.next_if(|entry| entry.name == *name) {
            Some(entry) => Some(trials_of(source, entry, folds)),
            None if repeat::is_repeat(source, name) => repeat::trials_of(source, name, folds, &trials),
            None if outside::is_outside(source, name) => outside::trials_of(source, name, folds, base),
            None => None,
        };
        is_whole &= own.is_some();
        let own = own.unwrap_or_default();
        trials.extend(automatic_starts(registry, &own, &names).into_iter().chain(own));
    }
    link(source, &mut trials, &names);
    if data.is_ranking() {
        complete_ranking(registry, &mut trials, &names);
    }
    let shares = train_shares(&trials);
    for trial in &mut trials {
        trial.dataset =
            folds * shares.iter().position(|&share| share == trial.train_share()).unwrap_or(0) + trial.fold;
    }
    let blends = ensembles.iter().map(|name| ensemble::trial_of(source, name, &trials)).collect_vec();
    is_whole &= blends.iter().all(Option::is_some);
    // Folds that share their test rows make one ensemble together.
    let tested =
        blends.into_iter().flatten().cartesian_product(0..if data.rotates_test() { folds } else { 1 });
    trials.extend(tested.map(|(blend, fold)| PlannedTrial { fold, dataset: fold, ..blend }));
    (trials, is_whole)
}

/// Gives each trial a ranking's metric to monitor, and adds the popularity baseline unless the file has it.
fn complete_ranking(registry: &Registry, trials: &mut Vec<PlannedTrial>, names: &[&String]) {
    for monitor in
        trials.iter_mut().filter_map(|trial| trial.settings.get_mut("monitor")).filter(|own| own.is_null())
    {
        *monitor = Metric::RANKING.key().into();
    }
    let mut monitors =
        trials.iter().filter(|trial| !trial.automatic).filter_map(|trial| trial.settings.get("monitor"));
    let given = Settings::from_iter([(
        "monitor".into(),
        monitors.next().cloned().unwrap_or(Metric::RANKING.key().into()),
    )]);
    let baseline = || {
        let kind = registry.get(POPULARITY_KIND).ok()?;
        Some(PlannedTrial {
            model: unused_name(POPULARITY_KIND.into(), names),
            kind: POPULARITY_KIND.into(),
            identity: identity(kind),
            seed: 1,
            settings: resolve(kind, &given).ok()?,
            neutral: neutral_values(kind),
            is_floor: kind.is_floor,
            ..PlannedTrial::default()
        })
    };
    let is_there = trials.iter().any(|trial| trial.kind == POPULARITY_KIND);
    trials.extend(baseline().filter(|_| !is_there));
}

fn trials_of(source: &Source, entry: &Entry, folds: usize) -> Vec<PlannedTrial> {
    let runs = entry.seeds.iter().copied().cartesian_product(0..folds).collect_vec();
    let (fixed, mut trials) = (entry.space.fixed(), Vec::new());
    for swept in entry.space.points() {
        let mut given = fixed.clone();
        given.extend(swept.clone());
        match resolve(entry.kind, &given) {
            Err(message) => source.mistake(&["models", entry.name], message),
            Ok(settings) => trials.extend(runs.iter().map(|&(seed, fold)| PlannedTrial {
                model: entry.name.to_owned(),
                kind: entry.kind.name.to_owned(),
                identity: identity(entry.kind),
                seed,
                fold,
                swept: swept.clone(),
                settings: settings.clone(),
                neutral: neutral_values(entry.kind),
                is_floor: entry.kind.is_floor,
                ..PlannedTrial::default()
            })),
        }
    }
    let limit = trials.iter().map(PlannedTrial::epochs).max().unwrap_or(0);
    let halving = entry.halving.filter(|_| trials.len() > runs.len()).map(|spec| spec.for_limit(limit));
    trials.iter_mut().for_each(|trial| trial.halving.clone_from(&halving));
    trials
}

/// The later keys of a kind and of training, at the values that leave results as they were.
fn neutral_values(kind: &Registered) -> Settings {
    kind.neutral.clone().into_iter().chain(TrainSettings::neutral()).collect()
}

impl PlannedTrial {
    /// A stored trial, with the keys that were added after it was trained.
    pub fn with_later_keys(&self, registry: &Registry) -> anyhow::Result<Self> {
        let neutral = neutral_values(registry.identified(self.setup().kind)?);
        let settings = neutral.clone().into_iter().chain(self.settings.clone()).collect();
        Ok(Self { settings, neutral, ..self.clone() })
    }
}

fn identity(kind: &Registered) -> Option<String> {
    Some(kind.identity.clone()).filter(|identity| identity != kind.name)
}

fn inherited(settings: &Settings) -> Settings {
    settings
        .iter()
        .filter(|(key, _)| INHERITED.contains(&key.as_str()))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

fn start_name(model: &str, taken: &[&String]) -> String {
    unused_name(format!("{model}_fm_start"), taken)
}

fn unused_name(mut name: String, taken: &[&String]) -> String {
    while taken.contains(&&name) {
        name.push('_');
    }
    name
}

fn automatic_starts(registry: &Registry, trials: &[PlannedTrial], names: &[&String]) -> Vec<PlannedTrial> {
    let wanting = trials.iter().filter(|trial| trial.settings.get("pretrain") == Some(&true.into()));
    let start = |trial: &PlannedTrial| {
        let mut given = inherited(&trial.settings);
        // Wider embeddings overfit sooner. These are the best values on Frappe in the NFM and AFM papers.
        let dropout = match given["embedding_size"].as_u64()? {
            0..32 => 0.1,
            32..128 => 0.3,
            _ => 0.5,
        };
        given.insert("dropout".into(), dropout.into());
        Some(PlannedTrial {
            model: start_name(&trial.model, names),
            kind: "fm".into(),
            identity: identity(registry.get("fm").ok()?),
            swept: inherited(&trial.swept),
            settings: resolve(registry.get("fm").ok()?, &given).ok()?,
            neutral: neutral_values(registry.get("fm").ok()?),
            automatic: true,
            best_of: Vec::new(),
            halving: None,
            ..trial.clone()
        })
    };
    wanting
        .unique_by(|trial| (trial.seed, trial.fold, inherited(&trial.settings)))
        .filter_map(start)
        .collect()
}

fn link(source: &Source, trials: &mut [PlannedTrial], names: &[&String]) {
    let size = |trial: &PlannedTrial| trial.settings.get("embedding_size").and_then(Value::as_u64);
    let by_start = trials
        .iter()
        .enumerate()
        .map(|(index, trial)| ((trial.model.clone(), trial.seed, trial.fold, size(trial)), index))
        .into_group_map();
    let planned: HashSet<String> = trials.iter().map(|trial| trial.model.clone()).collect();
    let mut parents: HashMap<String, HashSet<String>> = HashMap::new();
    for index in 0..trials.len() {
        let trial = &trials[index];
        if let Some(&rival) = trial.best_of.first() {
            parents.entry(trial.model.clone()).or_default().insert(trials[rival].model.clone());
        }
        let (parent, is_automatic) = match trial.settings.get("pretrain") {
            Some(Value::String(name)) => (name.clone(), false),
            Some(Value::Bool(true)) => (start_name(&trial.model, names), true),
            _ => continue,
        };
        let mut starts =
            by_start.get(&(parent.clone(), trial.seed, trial.fold, size(trial))).cloned().unwrap_or_default();
        let has_size = !starts.is_empty();
        // A start that has seen more data would pass it on.
        starts.retain(|&start| {
            DATA_KEYS.iter().all(|key| trials[start].settings.get(*key) == trial.settings.get(*key))
        });
        starts.retain(|&start| {
            !is_automatic || inherited(&trials[start].settings) == inherited(&trial.settings)
        });
        if starts.is_empty() && has_size {
            let message = format!(
                "`{parent}` has no trial with the same `without` and `train_share`; sweep those under [train]"
            );
            source.mistake(&pretrain_path(source, &trial.model), message);
        } else if starts.is_empty() && planned.contains(&parent) {
            let message = format!(
                "`{parent}` has no trial with seed {} and embedding_size {}; give both models the same seeds and sizes",
                trial.seed,
                size(trial).unwrap_or(0)
            );
            source.mistake(&pretrain_path(source, &trial.model), message);
        } else if ensemble::is_ensemble(source, &parent) {
            let message =
                format!("`{parent}` is an ensemble, which has no embeddings; name one of its models");
            source.mistake(&pretrain_path(source, &trial.model), message);
        } else if starts.is_empty() && !names.contains(&&parent) {
            let others = names.iter().map(|name| name.as_str()).filter(|name| *name != trial.model);
            source.mistake(
                &pretrain_path(source, &trial.model),
                format!("there is no model `{parent}`; {}", suggestion(&parent, others)),
            );
        }
        parents.entry(trial.model.clone()).or_default().insert(parent);
        trials[index].starts = starts;
    }
    for model in parents.keys().filter(|model| starts_from_itself(model, &parents)) {
        source.mistake(
            &pretrain_path(source, model),
            format!("`{model}` would start from itself; start one of the models at random"),
        );
        trials.iter_mut().filter(|trial| trial.model == *model).for_each(|trial| trial.starts.clear());
    }
}

fn pretrain_path<'a>(source: &Source, model: &'a str) -> Vec<&'a str> {
    let tables = [vec!["models", model], vec!["train"]].into_iter();
    let mut paths = tables
        .cartesian_product([&["pretrain"][..], &["grid", "pretrain"], &["random", "pretrain"]])
        .map(|(table, key)| [&table, key].concat());
    paths.find(|path| source.get(path).is_some()).unwrap_or(vec!["models", model])
}

fn starts_from_itself(model: &String, parents: &HashMap<String, HashSet<String>>) -> bool {
    let (mut seen, mut open) = (HashSet::new(), vec![model]);
    while let Some(next) = open.pop() {
        open.extend(parents.get(next).into_iter().flatten().filter(|parent| seen.insert(*parent)));
    }
    seen.contains(model)
}
