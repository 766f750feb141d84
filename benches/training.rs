//! A training step and an evaluation of each model, a step as the vocabulary grows, the metrics, encoding,
//! and the matrix product that bounds the deep models.

use std::fmt::Write;
use std::time::Duration;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use rand::RngExt;
use repro::data::{self, Dataset, Field, Layout, Request, Rows, Schema, Summary, Task};
use repro::models::{Registry, Settings};
use repro::ops::{Matrix, multiply, stream};
use repro::train::metrics::Targets;
use repro::train::{Engine, Feed, Setup, Training};
use serde_json::{Value, json};

/// Frappe's.
const FIELD_SIZES: [u32; 10] = [957, 4082, 7, 7, 2, 3, 2, 9, 80, 233];

/// One feature per field, drawn uniformly, which leaves caches the least to gain.
fn dataset(sizes: [u32; 10], count: usize) -> Dataset {
    let range = |field: usize| sizes[..field].iter().sum()..sizes[..=field].iter().sum();
    let fields: Vec<Field> = (0..10)
        .map(|field| Field {
            name: field.to_string(),
            features: range(field),
            role: Default::default(),
            sources: Vec::new(),
            linear: true,
            embedded: true,
        })
        .collect();
    let rows = |count: usize| {
        let mut random = stream(1, "rows");
        Rows {
            layout: Layout::Fixed(10),
            features: (0..10 * count)
                .map(|entry| random.random_range(fields[entry % 10].features.clone()))
                .collect::<Vec<_>>()
                .into(),
            values: None,
            labels: (0..count).map(|_| f32::from(random.random_bool(0.3))).collect::<Vec<_>>().into(),
            weights: None,
            groups: None,
        }
    };
    let (train, valid, test) = (rows(count), rows(8192), rows(1));
    let schema = Schema {
        task: Task::Binary,
        feature_count: sizes.iter().sum(),
        fields: Ok(fields),
        vocabulary: String::new(),
        label_range: (0.0, 1.0),
        label_mean: 0.3,
        label_deviation: 0.46,
        item_fields: Vec::new(),
    };
    Dataset { schema, summary: Summary::default(), fingerprint: String::new(), train, valid, test, log: None }
}

fn workloads() -> Vec<(&'static str, &'static str, Value)> {
    let nfm =
        |k: usize| json!({"embedding_size": k, "batch_norm": true, "dropout": 0.5, "hidden_dropout": 0.2});
    let afm = |t: usize| json!({"embedding_size": 256, "attention_factor": t, "dropout": 0.2});
    let deep = json!({"protocol": "bars", "l2": 0.05, "hidden": [400, 400, 400], "batch_norm": true, "hidden_dropout": 0.2});
    vec![
        ("lr", "lr", json!({})),
        ("fm", "fm", json!({})),
        ("nfm_k64", "nfm", nfm(64)),
        ("nfm_k256", "nfm", nfm(256)),
        ("afm_t16", "afm", afm(16)),
        ("afm_t256", "afm", afm(256)),
        ("fnn", "fnn", deep.clone()),
        ("pnn", "pnn", deep.clone()),
        ("deepfm", "deepfm", deep),
        (
            "fm_dense_adam",
            "fm",
            json!({"optimizer": "adam", "table_updates": "all", "l2": 1e-4, "clip_norm": 10}),
        ),
        ("cross_4", "dcn", json!({"hidden": [], "cross_layers": 4})),
        ("cross_16", "dcn", json!({"hidden": [], "cross_layers": 16})),
        ("cross_64", "dcn", json!({"hidden": [], "cross_layers": 64})),
    ]
}

fn begin<'a>(registry: &'a Registry, data: &'a Dataset, kind: &'a str, settings: &'a Value) -> Training<'a> {
    let settings: &Settings = settings.as_object().expect("a table");
    Training::new(registry, data, &[Setup { kind, settings, seed: 1 }], &[], Engine::Kernels)
        .expect("a valid model")
}

fn models(criterion: &mut Criterion) {
    let (registry, data) = (Registry::default(), dataset(FIELD_SIZES, 204_800));
    for (name, kind, settings) in workloads() {
        let mut training = begin(&registry, &data, kind, &settings);
        let rows = Throughput::Elements(training.network().settings[0].batch_size.0 as u64);
        criterion
            .benchmark_group("step")
            .throughput(rows)
            .bench_function(name, |bencher| bencher.iter(|| training.steps(1)));
        let mut feed = Feed::new(&data.schema, &data.valid, Engine::Kernels, 1);
        let rows = Throughput::Elements(data.valid.len() as u64);
        criterion
            .benchmark_group("evaluate")
            .throughput(rows)
            .bench_function(name, |bencher| bencher.iter(|| training.network().scores(&mut feed)));
    }
}

/// The largest size takes 8 GB at k 64.
fn vocabulary(criterion: &mut Criterion) {
    let registry = Registry::default();
    for (features, (name, kind, settings)) in
        itertools::iproduct!([10_000, 1_000_000, 10_000_000], &workloads()[..3])
    {
        let data = std::cell::LazyCell::new(|| dataset([features / 10; 10], 2_048_000));
        let mut training = None;
        criterion.benchmark_group("vocabulary").bench_function(format!("{name}/{features}"), |bencher| {
            let training = training.get_or_insert_with(|| begin(&registry, &data, kind, settings));
            bencher.iter(|| training.steps(1));
        });
    }
}

fn metrics(criterion: &mut Criterion) {
    let (data, mut random) = (dataset(FIELD_SIZES, 1_000_000), stream(1, "scores"));
    let scores: Vec<f32> = (0..data.train.len()).map(|_| random.random_range(-5.0..5.0)).collect();
    let (targets, rows) = (Targets::of(&data.train, Task::Binary), Throughput::Elements(scores.len() as u64));
    criterion
        .benchmark_group("metrics")
        .throughput(rows)
        .bench_function("auc_and_log_loss", |bencher| bencher.iter(|| targets.evaluate(&scores, None)));
}

fn encoding(criterion: &mut Criterion) {
    let (rows, folder) =
        (dataset(FIELD_SIZES, 200_000).train, tempfile::tempdir().expect("a scratch folder"));
    let cache = folder.path().join("cache");
    // SAFETY: no other thread reads the environment.
    unsafe { std::env::set_var("REPRO_CACHE", &cache) };
    for (name, header, prefix, suffix) in
        [("rows.libfm", "", " ", ":1"), ("rows.csv", "label,a,b,c,d,e,f,g,h,i,j\n", ",id", "")]
    {
        let mut text = header.to_owned();
        for row in 0..rows.len() {
            text += &rows.labels[row].to_string();
            rows.features[rows.entries(row)]
                .iter()
                .for_each(|feature| write!(text, "{prefix}{feature}{suffix}").expect("a string takes all"));
            text.push('\n');
        }
        std::fs::write(folder.path().join(name), text).expect("a scratch file");
        let spec =
            if header.is_empty() { json!({"path": name}) } else { json!({"path": name, "label": "label"}) };
        let request = Request {
            data: serde_json::from_value(spec).expect("a valid [data]"),
            columns: Default::default(),
            base: folder.path().into(),
            data_dir: None,
        };
        criterion
            .benchmark_group("encode")
            .throughput(Throughput::Elements(rows.len() as u64))
            .bench_function(name, |bencher| {
                let empty_cache = || drop(std::fs::remove_dir_all(&cache));
                bencher.iter_batched(
                    empty_cache,
                    |()| data::prepare(&request, &|_| {}).expect("valid rows"),
                    BatchSize::PerIteration,
                );
            });
    }
}

/// Its throughput in elements is floating-point operations. The small product stays in the cache.
fn product(criterion: &mut Criterion) {
    for (rows, depth, columns) in [(240, 128, 64), (4096, 400, 400)] {
        let (left, right, mut out) =
            (vec![0.5; rows * depth], vec![0.5; depth * columns], vec![0.0; rows * columns]);
        criterion
            .benchmark_group("product")
            .throughput(Throughput::Elements(2 * (rows * depth * columns) as u64))
            .bench_function(format!("{rows}x{depth}x{columns}"), |bencher| {
                bencher.iter(|| {
                    multiply(&mut out, Matrix::new(&left, depth), Matrix::new(&right, columns), false)
                });
            });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).nresamples(2000).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_millis(800));
    targets = product, models, vocabulary, metrics, encoding
}
criterion_main!(benches);
