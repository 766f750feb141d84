//! One `[models.NAME]` table, read over `[train]`, with each key and value checked.

use std::sync::LazyLock;

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde_json::{Map, Value};

use super::forms::{Either, key_names};
use super::search::{Choice, HalvingSpec, Range, Space};
use super::source::{Source, plain_words, suggestion};
use super::trial::DATA_KEYS;
use super::vectors::EMBEDDINGS;
use crate::models::{Count, Registered, Registry, Settings, to_settings};
use crate::train::{Protocol, TrainSettings};

static SWEEP_KEYS: LazyLock<Vec<String>> = LazyLock::new(key_names::<SweepKeys>);
const NO_COLUMNS: Value = Value::Array(Vec::new());
const DEFAULT_SAMPLES: usize = 20;
const OPTIMIZER_KEYS: [(&str, &str); 4] =
    [("momentum", "sgd"), ("accumulator", "adagrad"), ("ftrl_beta", "ftrl"), ("ftrl_l1", "ftrl")];

/// The keys that shape a sweep, and are no trial's setting.
#[derive(JsonSchema)]
#[expect(dead_code)]
pub(in crate::experiment) struct SweepKeys {
    /// Each point runs once per seed.
    seeds: Option<Vec<u64>>,
    /// A list of values for each swept key. Grids multiply.
    grid: Option<IndexMap<String, Vec<Value>>>,
    /// Combinations to try, each a table with the same keys. They multiply with a grid.
    points: Option<Vec<Map<String, Value>>>,
    /// A list or a range to draw from, for each key.
    random: Option<IndexMap<String, Either<Vec<Value>, Range>>>,
    /// How many random draws.
    samples: Option<Count>,
    /// The draws' seed.
    search_seed: Option<u64>,
    /// Successive halving: only the best points train to the end.
    halving: Option<Either<bool, HalvingSpec>>,
}

/// Where a model with embeddings starts.
#[derive(JsonSchema)]
#[expect(dead_code)]
pub(in crate::experiment) struct StartKeys {
    /// Another model's name, true for an automatic FM start, or false.
    pretrain: Option<Either<bool, String>>,
    /// A file of vectors, as `repro export` writes it, or false.
    embeddings: Option<Either<bool, String>>,
}

pub struct Entry<'a> {
    pub name: &'a str,
    pub kind: &'a Registered,
    pub space: Space,
    pub seeds: Vec<u64>,
    pub halving: Option<HalvingSpec>,
}

/// Every key that a kind takes, with its default.
fn keys_of(kind: &Registered) -> Settings {
    let mut keys = kind.defaults.clone();
    keys.extend(to_settings(&TrainSettings::defaults(Protocol::Standard, None)));
    if kind.defaults.contains_key("embedding_size") {
        keys.insert("pretrain".into(), kind.starts_from_fm.into());
        keys.insert(EMBEDDINGS.into(), false.into());
    }
    keys
}

/// Every key of a trial, checked, with defaults filled in.
pub fn resolve(kind: &Registered, given: &Settings) -> Result<Settings, String> {
    let explain = |error: serde_json::Error| plain_words(&error.to_string());
    let mut settings = (kind.resolve)(given).map_err(explain)?;
    settings.extend(to_settings(&TrainSettings::resolve(given).map_err(explain)?));
    if kind.defaults.contains_key("embedding_size") {
        let vectors = given.get(EMBEDDINGS).filter(|file| **file != false);
        if let Some(file) = vectors {
            if !file.is_string() {
                return Err(
                    "expected the path of a file like those that `repro export` writes, or false".into()
                );
            }
            if given.get("pretrain").is_some_and(|start| *start != false) {
                return Err("start from `embeddings` or from `pretrain`, not from both".into());
            }
            settings.insert(EMBEDDINGS.into(), file.clone());
        }
        match given.get("pretrain").cloned().unwrap_or((kind.starts_from_fm && vectors.is_none()).into()) {
            start @ (Value::Bool(_) | Value::String(_)) => settings.insert("pretrain".into(), start),
            _ => {
                return Err(
                    "expected the name of another model, true for an automatic FM start, or false".into()
                );
            }
        };
    }
    Ok(settings)
}

/// The path of a key in the model's table if it is there, and in `[train]` otherwise.
fn nearest<'a>(source: &Source, model: &'a str, key: &'a str) -> Vec<&'a str> {
    let own = vec!["models", model, key];
    if source.get(&own).is_some() { own } else { vec!["train", key] }
}

pub fn seeds(source: &Source, model: &str) -> Vec<u64> {
    let path = nearest(source, model, "seeds");
    let seeds = source.typed(&path).unwrap_or(vec![1]);
    if seeds.is_empty() || !seeds.iter().all_unique() {
        source.mistake(&path, "list one or more different seeds, as in [1, 2, 3]");
    }
    seeds
}

struct Reader<'a> {
    source: &'a Source,
    registry: &'a Registry,
    name: &'a str,
    kind: &'a Registered,
    keys: Settings,
}

impl<'a> Entry<'a> {
    /// Records each mistake in `source`, and leaves out what is wrong.
    pub fn read(source: &'a Source, registry: &'a Registry, name: &'a str) -> Option<Self> {
        let own = ["models", name];
        source.typed::<Map<String, Value>>(&own)?;
        let kinds = || registry.kinds().iter().map(|kind| kind.name);
        if source.get(&["models", name, "kind"]).is_none() {
            source.mistake(&own, format!("missing key `kind`: one of {}", kinds().join(", ")));
        }
        let kind: String = source.typed(&["models", name, "kind"])?;
        let Ok(kind) = registry.get(&kind) else {
            source.mistake(
                &["models", name, "kind"],
                format!("unknown kind `{kind}`; {}", suggestion(&kind, kinds())),
            );
            return None;
        };
        let reader = Reader { source, registry, name, kind, keys: keys_of(kind) };
        let mut choices = reader.choices(&["train"]);
        let own_choices = reader.choices(&own);
        let listed = reader.listed(&own_choices);
        choices.retain(|key, _| !listed[0].contains_key(key));
        choices.extend(own_choices);
        reader.check_optimizer_keys(&choices);
        if let Some(Choice::Grid(values)) = choices.get_mut("without")
            && !values.contains(&NO_COLUMNS)
        {
            // The whole model is what the others are measured against.
            values.insert(0, NO_COLUMNS);
        }
        let halving = reader.halving();
        let is_swept = |key: &&str| {
            listed[0].contains_key(*key) || !matches!(choices.get(*key), None | Some(Choice::Fixed(_)))
        };
        if let Some(key) = DATA_KEYS.into_iter().find(is_swept).filter(|_| halving.is_some()) {
            source.mistake(
                &own,
                format!("halving would prune the values of `{key}` that lose; set halving = false"),
            );
        }
        let space = Space {
            choices: choices.into_iter().collect(),
            listed,
            samples: source
                .typed(&nearest(source, name, "samples"))
                .map_or(DEFAULT_SAMPLES, |Count(count)| count),
            seed: source.typed(&nearest(source, name, "search_seed")).unwrap_or(0),
        };
        Some(Self { name, kind, space, seeds: seeds(source, name), halving })
    }
}

impl<'a> Reader<'a> {
    fn halving(&self) -> Option<HalvingSpec> {
        let path = nearest(self.source, self.name, "halving");
        if let Value::Bool(is_on) = self.source.get(&path)? {
            return is_on.then(HalvingSpec::default);
        }
        let spec: HalvingSpec = self.source.typed(&path)?;
        if spec.factor == Some(Count(1)) {
            self.source.mistake(&path, "a factor of 1 would prune nothing; use 2 or more");
        }
        Some(spec)
    }

    /// The tables of `points`, or one empty table. `own` are the choices of the model's own table.
    fn listed(&self, own: &IndexMap<String, Choice>) -> Vec<Settings> {
        let path = nearest(self.source, self.name, "points");
        let Some(mut points) = self.source.typed::<Vec<Settings>>(&path) else {
            return vec![Settings::new()];
        };
        if points.iter().map(|point| point.keys().sorted().collect_vec()).all_equal_value().is_err() {
            self.source.mistake(&path, "list one or more tables, each with the same keys");
            return vec![Settings::new()];
        }
        let order = points[0].keys().cloned().collect_vec();
        for (index, point) in points.iter_mut().enumerate() {
            let index = index.to_string();
            let is_right = |(key, value): &(String, Value)| {
                let path = [&path[..], &[&index, key]].concat();
                if own.contains_key(key) && path[0] == "models" {
                    self.source.mistake(
                        &path,
                        format!("`{key}` is given twice in this table; keep the value or the sweep"),
                    );
                }
                !own.contains_key(key) && self.takes(key, &path) && self.check(key, value, &path, false)
            };
            *point = order.iter().map(|key| (key.clone(), point[key].clone())).filter(is_right).collect();
        }
        points
    }

    /// What one table says of this model's keys.
    fn choices(&self, table: &[&str]) -> IndexMap<String, Choice> {
        let mut choices = IndexMap::new();
        for section in [None, Some("grid"), Some("random")] {
            let section_path: Vec<&str> = table.iter().copied().chain(section).collect();
            for (key, value) in &self.source.typed::<Map<String, Value>>(&section_path).unwrap_or_default() {
                let path = [&section_path[..], &[key]].concat();
                let is_structure = section.is_none()
                    && (SWEEP_KEYS.contains(key) || (key == "kind" && table[0] == "models"));
                // A model cannot start from itself, so `pretrain` under [train] is for the others.
                let is_itself = table[0] == "train" && key == "pretrain" && value == self.name;
                if is_structure || is_itself || !self.takes(key, &path) {
                    continue;
                }
                let choice = match section {
                    None => self.check(key, value, &path, true).then(|| Choice::Fixed(value.clone())),
                    Some("grid") => self.list(key, value, &path).map(Choice::Grid),
                    Some(_) if value.is_array() => self.list(key, value, &path).map(Choice::OneOf),
                    Some(_) => self.range(key, &path),
                };
                if choice.and_then(|choice| choices.insert(key.clone(), choice)).is_some() {
                    self.source.mistake(
                        &path,
                        format!("`{key}` is given twice in this table; keep the value or the sweep"),
                    );
                }
            }
        }
        choices
    }

    /// Whether this model has the key. Another model's key is a mistake, except under `[train]`.
    fn takes(&self, key: &str, path: &[&str]) -> bool {
        if self.keys.contains_key(key) {
            return true;
        }
        let all: Vec<(&str, Settings)> =
            self.registry.kinds().iter().map(|kind| (kind.name, keys_of(kind))).collect();
        let owners = all.iter().filter(|(_, keys)| keys.contains_key(key)).map(|(name, _)| name).join(", ");
        let is_shared = path[0] == "train";
        let known = if is_shared {
            all.iter().flat_map(|(_, keys)| keys.keys()).unique().collect_vec()
        } else {
            self.keys.keys().collect()
        };
        let hint = suggestion(
            key,
            known.into_iter().chain(&*SWEEP_KEYS).map(String::as_str).filter(|name| *name != key),
        );
        if SWEEP_KEYS.iter().any(|own| own == key) || key == "kind" {
            self.source.mistake(
                path,
                format!("`{key}` cannot be swept or shared; write it in the model's own table"),
            );
        } else if owners.is_empty() {
            self.source.mistake(path, format!("unknown key `{key}`; {hint}"));
        } else if !is_shared {
            self.source.mistake(
                path,
                format!("`{key}` does not apply to {}, only to {owners}; {hint}", self.kind.name),
            );
        }
        false
    }

    fn check(&self, key: &str, value: &Value, path: &[&str], is_fixed: bool) -> bool {
        let attempt =
            |value: &Value| resolve(self.kind, &Settings::from_iter([(key.to_owned(), value.clone())]));
        let Err(mut message) = attempt(value) else { return true };
        if is_fixed && value.get(0).is_some_and(|first| attempt(first).is_ok()) {
            message = format!("expected one value; to sweep it, write grid.{key} = {value}");
        }
        self.source.mistake(path, message);
        false
    }

    fn list(&self, key: &str, value: &Value, path: &[&str]) -> Option<Vec<Value>> {
        let values = value.as_array().filter(|values| !values.is_empty() && values.iter().all_unique());
        if values.is_none() {
            self.source.mistake(path, "expected a list of one or more different values");
        }
        let is_right = |(position, value): (usize, &Value)| {
            self.check(key, value, &[path, &[&position.to_string()]].concat(), false)
        };
        let wrong = values?.iter().enumerate().filter(|&item| !is_right(item)).count();
        values.filter(|_| wrong == 0).cloned()
    }

    fn range(&self, key: &str, path: &[&str]) -> Option<Choice> {
        let range: Range = self.source.typed(path)?;
        if range.min >= range.max || (range.log && range.min <= 0.0) {
            self.source.mistake(path, "min must be below max, and above 0 on a log scale");
            return None;
        }
        let is_right = ["min", "max"].iter().all(|end| {
            let path = [path, &[end]].concat();
            self.source.get(&path).is_some_and(|value| self.check(key, value, &path, false))
        });
        is_right.then(|| Choice::Range { range, is_whole: self.keys[key].is_u64() })
    }

    /// An optimizer's key in a model that never uses that optimizer would be ignored in silence.
    fn check_optimizer_keys(&self, choices: &IndexMap<String, Choice>) {
        for (key, optimizer) in OPTIMIZER_KEYS {
            let is_used = match (choices.get("optimizer"), choices.get("protocol")) {
                (Some(Choice::Fixed(chosen)), _) => chosen == optimizer,
                (Some(Choice::Grid(all) | Choice::OneOf(all)), _) => all.contains(&optimizer.into()),
                (_, Some(Choice::Fixed(protocol))) if protocol == "bars" => false,
                _ => optimizer == "adagrad",
            };
            let paths = [
                vec!["models", self.name, key],
                vec!["models", self.name, "grid", key],
                vec!["models", self.name, "random", key],
            ];
            if let Some(path) = paths.iter().find(|path| !is_used && self.source.get(path).is_some()) {
                self.source.mistake(path, format!("`{key}` applies only with optimizer = \"{optimizer}\""));
            }
        }
    }
}
