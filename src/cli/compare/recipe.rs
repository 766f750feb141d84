//! The settings and grids that `compare` tunes, sized to the data.
//!
//! Every model gets the same embedding size, stopping rule and number of trials. The values were chosen on
//! the validation rows of Frappe, MovieLens 100K and a sample of Criteo.

use serde_json::{Value, json};

use crate::data::{Dataset, Task};

/// Below this, an epoch is a few steps, and validation scores are noisy.
const SMALL: usize = 10_000;
/// From here on, a trial is costly, and models are at their best after an epoch or two.
const LARGE: usize = 1_000_000;
/// Rows with more entries have so many pairs that narrower embeddings do as well.
const FEW_ENTRIES: usize = 16;

/// The `train` and `models` tables. A key that the user has put in `shared`, their `[train]`, is left to them.
pub fn for_data(data: &Dataset, shared: Option<&Value>) -> Value {
    let rows = data.train.len();
    let entries = data.train.features.len().div_ceil(rows);
    let is_wide = (SMALL..LARGE).contains(&rows) && entries <= FEW_ENTRIES;
    let (batch_size, epochs, checks_per_epoch, patience) = match rows {
        ..SMALL => ((rows / 40).next_power_of_two().max(16), 100, 1, 8),
        SMALL..LARGE => (256, 30, 2, 4),
        _ => (1024, 10, 4, 2),
    };
    let mut train = json!({
        "embedding_size": if is_wide { 32 } else { 16 },
        "hidden": if rows < LARGE { [64, 32] } else { [128, 64] },
        "hidden_dropout": 0.1,
        "batch_size": batch_size,
        "epochs": epochs,
        "validate_every": if checks_per_epoch > 1 { rows.div_ceil(batch_size * checks_per_epoch) } else { 0 },
        "patience": patience,
        "l2_on_linear": false,
    });
    if rows < LARGE {
        let spread = if data.schema.task == Task::Binary { 1.0 } else { data.schema.label_deviation };
        train["min_improvement"] = rounded(1e-4 * f64::from(spread)).into();
    }

    // Whole-table L2 scores better, and is affordable while a batch touches a fair part of the table.
    let is_whole =
        rows < LARGE && data.schema.feature_count as usize <= 20_000.max(10 * batch_size * entries);
    train["table_updates"] = if is_whole { "all" } else { "rows" }.into();
    let l2 = match rows {
        // Summed over an epoch's steps, λ is the precision of a Gaussian prior, whatever the number of rows.
        _ if is_whole => {
            [1.0, 10.0, 100.0].map(|precision| rounded(precision * batch_size as f64 / rows as f64)).to_vec()
        }
        ..LARGE => vec![0.01, 0.1, 1.0],
        _ => vec![0.03, 0.3],
    };
    let rates = |slow: f64, fast: f64| if rows < LARGE { vec![slow, fast] } else { vec![0.05] };
    let [shallow, deep] =
        [rates(0.02, 0.15), rates(0.02, 0.05)].map(|rates| json!({ "learning_rate": rates, "l2": l2 }));
    let norms = &[true, false][..if rows < LARGE { 2 } else { 1 }];
    let mut models = json!({
        "lr": { "kind": "lr", "grid": shallow },
        "fm": { "kind": "fm", "dropout": if is_wide { 0.2 } else { 0.1 }, "grid": shallow },
        "fnn": { "kind": "fnn", "pretrain": "fm", "grid": deep },
        "pnn": { "kind": "pnn", "grid": deep },
        "deepfm": { "kind": "deepfm", "grid": deep },
        "nfm": {
            "kind": "nfm", "hidden": [64], "dropout": 0.3, "learning_rate": 0.03,
            "grid": { "batch_norm": norms, "l2": l2 },
        },
        "afm": { "kind": "afm", "pretrain": "fm", "attention_factor": 8, "grid": shallow },
    });
    match data.schema.fields.as_ref().map(|fields| fields.iter().filter(|field| field.embedded).count()) {
        // One field has no inner products.
        Ok(1) => models["pnn"]["product"] = "outer".into(),
        Ok(_) => {}
        Err(_) => retain(&mut models, |name| !["fnn", "pnn", "deepfm"].contains(&name)),
    }

    let tables = shared.into_iter().flat_map(|shared| [shared, &shared["grid"], &shared["random"]]);
    let is_given = |key: &str| tables.clone().any(|table| table.get(key).is_some());
    // The grids' rates are Adagrad's.
    let is_ours = |key: &str| {
        !is_given(key) && (key != "learning_rate" || !["optimizer", "protocol"].into_iter().any(is_given))
    };
    for model in models.as_object_mut().into_iter().flat_map(|models| models.values_mut()) {
        retain(model, |key| key == "grid" || is_ours(key));
        retain(&mut model["grid"], is_ours);
    }
    json!({ "train": train, "models": models })
}

fn retain(table: &mut Value, keep: impl Fn(&str) -> bool) {
    table.as_object_mut().into_iter().for_each(|table| table.retain(|key, _| keep(key)));
}

/// To one significant digit.
fn rounded(number: f64) -> f64 {
    format!("{number:.0e}").parse().unwrap_or(number)
}
