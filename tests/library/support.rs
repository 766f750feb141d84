//! Small random data sets, and ways to look inside a training.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rand::RngExt;
use repro::data::{Dataset, Field, Layout, Rows, Schema, Summary, Task};
use repro::models::{Registry, Settings};
use repro::ops::{Role, stream};
use repro::train::{Engine, Feed, Finished, Setup, Training};
use serde_json::{Value, json};
use tch::{Device, Tensor};

pub static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::default);
pub const ENGINES: [Engine; 2] = [Engine::Kernels, Engine::Expressions(Device::Cpu)];
pub const FIELD_SIZE: u32 = 6;

/// (field, feature, value) for each entry.
pub type Row = Vec<(u16, u32, f32)>;
/// Each parameter's values by name.
pub type Values = BTreeMap<String, Vec<f64>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// One feature per field, with value 1.
    OneHot,
    /// 0 to 2 features per field, with real values, and row weights.
    Ragged,
}

/// Every kind, in each of its forms.
pub fn variants() -> Vec<(&'static str, Value)> {
    vec![
        ("lr", json!({})),
        ("fm", json!({})),
        ("fm", json!({"batch_norm": true})),
        ("nfm", json!({"hidden": []})),
        ("nfm", json!({"hidden": [7], "batch_norm": true})),
        (
            "nfm",
            json!({"hidden": [7, 3], "batch_norm": true, "pooled_batch_norm": false, "activation": "tanh"}),
        ),
        ("afm", json!({"attention_factor": 3})),
        ("afm", json!({"uniform_attention": true})),
        ("deepfm", json!({"hidden": [7], "separate_embeddings": true})),
        ("fnn", json!({"hidden": [7, 3], "activation": "tanh"})),
        ("pnn", json!({"hidden": [7], "product": "inner"})),
        ("pnn", json!({"hidden": [7], "product": "outer", "activation": "sigmoid"})),
        ("pnn", json!({"hidden": [7, 3], "product": "both", "batch_norm": true})),
        ("pnn", json!({"hidden": [7], "product": "both", "low_rank": true})),
        ("deepfm", json!({"hidden": [7, 3]})),
        ("dnn", json!({"hidden": [7], "activation": "identity"})),
        ("wide_deep", json!({"hidden": [7], "batch_norm": true})),
        ("ffm", json!({})),
        ("fwfm", json!({})),
        ("fwfm", json!({"linear_term": "feature_vectors"})),
        ("fwfm", json!({"linear_term": "field_vectors"})),
        ("fmfm", json!({})),
        ("fmfm", json!({"diagonal": true})),
        ("hofm", json!({"order": 4})),
        ("hofm", json!({"order": 3, "shared_embeddings": true})),
        ("deep_crossing", json!({"hidden": [7, 3]})),
        ("deep_crossing", json!({"hidden": [7], "batch_norm": true})),
        ("dcn", json!({"hidden": [7], "batch_norm": true})),
        ("dcn", json!({"hidden": [], "cross_layers": 2})),
        ("dcnv2", json!({"hidden": [7], "cross_layers": 2})),
        (
            "dcnv2",
            json!({"hidden": [7], "cross_layers": 2, "stacked": true, "low_rank": true, "experts": 3, "rank": 2}),
        ),
        ("xdeepfm", json!({"hidden": [7], "feature_maps": [3]})),
        ("xdeepfm", json!({"hidden": [], "feature_maps": [3, 2]})),
        ("autoint", json!({"hidden": [], "attention_size": 6, "heads": 2})),
        (
            "autoint",
            json!({"hidden": [7], "attention_size": 6, "heads": 3, "scaled_attention": true, "layer_norm": true}),
        ),
        ("fibinet", json!({"hidden": [7]})),
        ("fibinet", json!({"hidden": [7], "bilinear": "field", "reduction": 1})),
        ("fibinet", json!({"hidden": [7], "bilinear": "all", "batch_norm": true})),
        ("masknet", json!({"hidden": [7], "blocks": [6, 5], "mask_ratio": 0.5, "embedding_norm": true})),
        ("masknet", json!({"blocks": [8, 6], "mask_ratio": 0.5, "serial": true, "layer_norm": false})),
        ("finalmlp", json!({"hidden": [6], "second_hidden": [4], "gate_size": 3, "heads": 2})),
        (
            "finalmlp",
            json!({
                "hidden": [6], "second_hidden": [3], "gate_size": 3, "heads": 3, "batch_norm": true,
                "first_context": ["f0"], "second_context": ["f2", "f1"],
            }),
        ),
    ]
}

/// The tables merged, the later over the earlier.
pub fn settings(tables: &[&Value]) -> Settings {
    tables.iter().flat_map(|table| table.as_object().unwrap().clone()).collect()
}

/// Settings under which one step takes the whole gradient off the parameters.
pub fn one_plain_step() -> Value {
    json!({"optimizer": "sgd", "momentum": 0, "learning_rate": 1, "batch_size": 10_000, "loss": "mean"})
}

pub fn random_rows(form: Form, fields: u16, count: usize, seed: u64) -> Vec<Row> {
    let mut random = stream(seed, "rows");
    let mut row = || {
        let mut entries = Row::new();
        for field in 0..fields {
            let first = random.random_range(0..FIELD_SIZE);
            for place in 0..if form == Form::OneHot { 1 } else { random.random_range(0..3) } {
                let value = if form == Form::OneHot {
                    1.0
                } else {
                    [1.0, 1.0, -0.7, 0.4, 1.3, 0.0][random.random_range(0..6)]
                };
                entries.push((field, u32::from(field) * FIELD_SIZE + (first + place) % FIELD_SIZE, value));
            }
        }
        entries
    };
    (0..count).map(|_| row()).collect()
}

/// 1 where the first two entries' features are both odd or both even, which no linear model can fit.
pub fn parity(row: &Row) -> f32 {
    (1 - row.iter().take(2).map(|entry| entry.1).sum::<u32>() % 2) as f32
}

pub fn encode(rows: &[Row], labels: Vec<f32>, form: Form) -> Rows {
    let entries = || rows.iter().flatten();
    let starts =
        std::iter::once(0)
            .chain(rows.iter().scan(0, |end, row| {
                Some(std::mem::replace(end, *end + row.len() as u64) + row.len() as u64)
            }));
    let is_ragged = form == Form::Ragged;
    Rows {
        layout: match form {
            Form::OneHot => Layout::Fixed(rows[0].len()),
            Form::Ragged => Layout::Ragged {
                starts: starts.collect::<Vec<_>>().into(),
                fields: Some(entries().map(|entry| entry.0).collect::<Vec<_>>().into()),
            },
        },
        features: entries().map(|entry| entry.1).collect::<Vec<_>>().into(),
        values: is_ragged.then(|| entries().map(|entry| entry.2).collect::<Vec<_>>().into()),
        labels: labels.into(),
        weights: is_ragged
            .then(|| (0..rows.len()).map(|row| [1.0, 2.0, 0.5][row % 3]).collect::<Vec<_>>().into()),
        groups: None,
    }
}

/// The same rows in all three splits, labelled by [`parity`].
pub fn dataset(rows: &[Row], form: Form, fields: u16, task: Task) -> Dataset {
    let split = || encode(rows, rows.iter().map(parity).collect(), form);
    let field = |field: u32| Field {
        role: Default::default(),
        sources: Vec::new(),
        name: format!("f{field}"),
        features: field * FIELD_SIZE..(field + 1) * FIELD_SIZE,
        linear: true,
        embedded: true,
    };
    let schema = Schema {
        task,
        feature_count: u32::from(fields) * FIELD_SIZE,
        fields: Ok((0..fields.into()).map(field).collect()),
        vocabulary: "test".into(),
        label_range: (0.0, 1.0),
        label_deviation: 1.0,
        label_mean: 0.5,
        item_fields: Vec::new(),
    };
    Dataset {
        schema,
        summary: Summary::default(),
        fingerprint: String::new(),
        train: split(),
        valid: split(),
        test: split(),
        log: None,
    }
}

pub fn one_hot(count: usize, task: Task) -> Dataset {
    dataset(&random_rows(Form::OneHot, 3, count, 1), Form::OneHot, 3, task)
}

pub fn begin<'a>(data: &'a Dataset, kind: &'a str, settings: &'a Settings, engine: Engine) -> Training<'a> {
    Training::new(&REGISTRY, data, &[Setup { kind, settings, seed: 1 }], &[None], engine).unwrap()
}

pub fn complete(mut training: Training) -> Vec<Finished> {
    while !training.is_done() {
        training.advance();
    }
    training.finish().unwrap()
}

/// Gives every parameter a value of some size, so that no term of a model hides behind a zero.
pub fn scramble(training: &mut Training, trial: usize, seed: u64) {
    for (declaration, all) in training.store_mut().parameters_mut() {
        let range = if declaration.role == Role::Statistic { 0.5..1.5 } else { -0.6..0.6 };
        let mut random = stream(seed, &declaration.name);
        let values: Vec<f32> = (0..declaration.count()).map(|_| random.random_range(range.clone())).collect();
        all.assign_trial(trial, &Tensor::from_slice(&values).view(declaration.shape.map(|size| size as i64)));
    }
}

pub fn values(training: &Training, trial: usize) -> Values {
    let own = |all: &repro::ops::Floats| Vec::<f64>::try_from(all.trial(trial).flatten(0, 1)).unwrap();
    training
        .network()
        .store
        .parameters()
        .map(|(declaration, all)| (declaration.name.clone(), own(all)))
        .collect()
}

/// Each trial's score for each validation row.
pub fn scores(training: &Training, data: &Dataset) -> Vec<Vec<f64>> {
    let network = training.network();
    let all =
        network.scores(&mut Feed::new(&data.schema, &data.valid, network.engine, network.store.trials()));
    all.into_iter().map(|own| own.into_iter().map(f64::from).collect()).collect()
}

/// `tolerance` is relative to the largest expected value, or to 1 if that is larger.
#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    let limit = tolerance * expected.iter().fold(1.0, |largest, value| value.abs().max(largest));
    assert_eq!(actual.len(), expected.len(), "{what}");
    for (place, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!((actual - expected).abs() <= limit, "{what}: {actual} is not {expected}, at {place}");
    }
}

#[track_caller]
pub fn assert_same_values(actual: &Values, expected: &Values, tolerance: f64, what: &str) {
    assert!(actual.keys().eq(expected.keys()), "{what}");
    for (name, values) in actual {
        assert_close(values, &expected[name], tolerance, &format!("{what}: {name}"));
    }
}
