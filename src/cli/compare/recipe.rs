//! The settings and grids that `compare` tunes, sized to the data.
//!
//! Every model gets the same embedding size, stopping rule and number of trials. L2 falls on a batch's rows
//! under a summed loss, so one value means the same on a thousand rows and on a million.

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
    let is_wide = (SMALL..LARGE).contains(&rows) && data.train.features.len() <= FEW_ENTRIES * rows;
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
    });
    if rows < LARGE {
        let spread = if data.schema.task == Task::Binary { 1.0 } else { data.schema.label_deviation };
        train["min_improvement"] = format!("{:.0e}", 1e-4 * spread).parse().unwrap_or_default();
    }

    let grid = |slow: f64, fast: f64| match rows {
        ..LARGE => json!({ "learning_rate": [slow, fast], "l2": [0.01, 0.1, 1] }),
        _ => json!({ "learning_rate": [0.05], "l2": [0.01, 0.3] }),
    };
    let mut models = json!({
        "lr": { "kind": "lr", "grid": grid(0.02, 0.15) },
        "fm": { "kind": "fm", "dropout": if is_wide { 0.2 } else { 0.1 }, "grid": grid(0.02, 0.15) },
        "fnn": { "kind": "fnn", "pretrain": "fm", "grid": grid(0.01, 0.05) },
        "pnn": { "kind": "pnn", "grid": grid(0.01, 0.05) },
        "deepfm": { "kind": "deepfm", "grid": grid(0.01, 0.05) },
        "nfm": { "kind": "nfm", "hidden": [64], "batch_norm": true, "dropout": 0.3, "grid": grid(0.01, 0.05) },
        "afm": { "kind": "afm", "pretrain": "fm", "attention_factor": 8, "grid": grid(0.02, 0.15) },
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
