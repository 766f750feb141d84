//! The settings that `compare` starts from, sized to the data, and the values that it may try for each key.
//!
//! They were chosen on the validation rows of fourteen public tables and four logs.

use serde_json::{Value, json};

use crate::data::{Dataset, FieldRole, Task};
use crate::models::{Registered, Settings, to_settings};

/// Below this, an epoch is a few steps, and validation scores are noisy.
const SMALL: usize = 10_000;
/// From here on, a trial is costly, and models are at their best after an epoch or two.
pub const LARGE: usize = 1_000_000;

/// One key's values. The search begins at `values[start]`.
#[derive(Clone)]
pub struct Ladder {
    pub key: &'static str,
    pub values: Vec<Value>,
    pub start: usize,
    /// Whether only the values beside the best so far are worth trying.
    pub is_ordered: bool,
}

impl Ladder {
    fn ordered(key: &'static str, values: Value, start: usize) -> Self {
        Self { key, values: values.as_array().cloned().unwrap_or_default(), start, is_ordered: true }
    }

    fn unordered(key: &'static str, values: Value) -> Self {
        Self { is_ordered: false, ..Self::ordered(key, values, 0) }
    }
}

pub struct Recipe {
    /// `[train]`.
    pub train: Settings,
    rows: usize,
    task: Task,
    is_ranking: bool,
    penalties: Ladder,
    has_two_number_forms: bool,
    /// `None` for data without fields.
    field_count: Option<usize>,
}

impl Recipe {
    pub fn for_data(data: &Dataset) -> Self {
        let rows = data.train.len();
        let fields = data.schema.fields.as_deref().unwrap_or_default();
        let is_ranking = data.schema.is_ranking();
        let negatives = data.log.as_ref().map_or(0, |log| log.facts.negatives);
        let entries = data.train.features.len().div_ceil(rows) + negatives;
        let (batch_size, epochs, checks_per_epoch, patience) = match rows {
            ..SMALL => ((rows / 60).next_power_of_two().max(16), 100, 1, 10),
            SMALL..LARGE if is_ranking => (128, 50, 1, 6),
            SMALL..LARGE => (256, 40, 2, 4),
            _ if is_ranking => (256, 15, 1, 2),
            _ => (1024, 5, 4, 2),
        };
        let mut train = json!({
            "batch_size": batch_size,
            "epochs": epochs,
            "validate_every": if checks_per_epoch > 1 { rows.div_ceil(batch_size * checks_per_epoch) } else { 0 },
            "patience": patience,
            "weight_averaging": if rows < LARGE { 0.6 } else { 0.0 },
            "embedding_init": if is_ranking { 0.01 } else { 0.003 },
        });
        let spread = if data.schema.task == Task::Binary { 1.0 } else { data.schema.label_deviation };
        train["min_improvement"] = rounded(1e-4 * f64::from(spread)).into();

        // Whole-table L2 scores better, and is affordable while a batch touches a fair part of the table.
        let is_whole =
            rows < LARGE && data.schema.feature_count as usize <= 20_000.max(10 * batch_size * entries);
        train["table_updates"] = if is_whole { "all" } else { "rows" }.into();
        // Summed over an epoch's steps, λ is the precision of a Gaussian prior, whatever the number of rows.
        let of_precision = |precision: f64| rounded(precision * batch_size as f64 / rows as f64);
        let penalties = match is_whole {
            true if is_ranking => json!([0.3, 0.7, 1.5, 3.0, 6.0, 12.0, 30.0].map(of_precision)),
            false if is_ranking => json!([0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0]),
            true => json!([0.3, 1.0, 5.0, 20.0, 80.0, 300.0, 2000.0].map(of_precision)),
            false => json!([0.003, 0.02, 0.1, 0.5, 3.0, 20.0, 100.0]),
        };
        let columns = fields.iter().filter(|field| field.embedded && field.role != FieldRole::Statistic);
        Self {
            train: to_settings(&train),
            rows,
            task: data.schema.task,
            is_ranking,
            penalties: Ladder::ordered("l2", penalties, 3),
            has_two_number_forms: fields.iter().any(|field| field.role == FieldRole::Scaled),
            field_count: data.schema.fields.is_ok().then(|| columns.count()),
        }
    }

    /// The keys of a model that are not tuned.
    pub fn fixed(&self, kind: &Registered) -> Settings {
        let mut fixed = to_settings(&json!({ "attention_factor": 8 }));
        // One field has no inner products.
        fixed.extend((self.field_count == Some(1)).then(|| ("product".to_owned(), "outer".into())));
        fixed.retain(|key, _| kind.defaults.contains_key(key));
        fixed
    }

    /// The keys that are tuned, with those that matter most first. `statistics` are the values of `use_statistics`.
    pub fn ladders(&self, kind: &Registered, statistics: &[&str]) -> Vec<Ladder> {
        let has = |key: &str| kind.defaults.contains_key(key);
        if self.is_ranking {
            return self.ranking_ladders(kind);
        }
        let rates = json!([0.001, 0.003, 0.008, 0.02, 0.05, 0.15, 0.4]);
        let first_rate = 4 - usize::from(has("hidden")) - usize::from(self.rows >= LARGE);
        let mut ladders = Vec::new();
        ladders
            .extend((!statistics.is_empty()).then(|| Ladder::unordered("use_statistics", json!(statistics))));
        ladders.extend([self.penalties.clone(), Ladder::ordered("learning_rate", rates, first_rate)]);
        let forms = Ladder::unordered("use_numbers", json!(["both", "scaled", "bucketed"]));
        ladders.extend(self.has_two_number_forms.then_some(forms));
        let is_narrow = self.field_count.is_none_or(|count| count <= 16) && !has("hidden");
        // Dropout's noise blurs a label that the columns nearly decide, as they often do in a regression.
        let first_dropout = usize::from(self.task == Task::Binary);
        let sizes = [
            Ladder::ordered("embedding_size", json!([4, 8, 16, 32, 64]), if is_narrow { 2 } else { 1 }),
            Ladder::ordered("hidden", json!([[32], [64, 32], [128, 64], [256, 128, 64]]), 2),
            Ladder::ordered("hidden_dropout", json!([0, 0.1, 0.3, 0.5]), first_dropout),
            Ladder::ordered("dropout", json!([0, 0.1, 0.3, 0.5]), first_dropout),
        ];
        ladders.extend(sizes.into_iter().filter(|ladder| has(ladder.key)));
        ladders
    }

    /// Telling items apart takes wider embeddings than a label does.
    fn ranking_ladders(&self, kind: &Registered) -> Vec<Ladder> {
        let is_deep = kind.defaults.contains_key("hidden");
        let own = [
            Ladder::ordered("embedding_size", json!([16, 32, 64, 128, 256]), 2 - usize::from(is_deep)),
            Ladder::ordered("dropout", json!([0, 0.2, 0.4]), 0),
            Ladder::ordered("hidden", json!([[32], [64, 32], [128, 64]]), 0),
        ];
        let shared = [
            Ladder::ordered("learning_rate", json!([0.01, 0.02, 0.05, 0.1, 0.2]), 2),
            Ladder::unordered("objective", json!(["pointwise", "bpr"])),
        ];
        let own = own.into_iter().filter(|ladder| kind.defaults.contains_key(ladder.key));
        [self.penalties.clone()].into_iter().chain(own).chain(shared).collect()
    }
}

/// To one significant digit.
fn rounded(number: f64) -> f64 {
    format!("{number:.0e}").parse().unwrap_or(number)
}
