//! A results folder with made-up outcomes: each model's scores are the labels plus noise of a chosen size.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rand::SeedableRng;
use rand_distr::{Distribution, StandardNormal};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::data::{ColumnSummary, Schema, Summary, Task};
use crate::experiment::PlannedTrial;
use crate::experiment::outputs::Outputs;
use crate::experiment::source::Source;
use crate::report::{self, Report};
use crate::sweep::{Environment, Folder, Record, Results, Run, Trial};
use crate::train::metrics::Targets;
use crate::train::{CurvePoint, Metric, Outcome, PairAttention, Status};

const ROWS: usize = 2100;
const EPOCHS: u32 = 20;

/// Every combination of a model's grid and seeds.
pub fn grid(model: &str, grid: Value, seeds: u64) -> Vec<PlannedTrial> {
    let axes = grid.as_object().unwrap().iter();
    let axes = axes.map(|(key, values)| {
        values.as_array().unwrap().iter().map(move |value| (key.clone(), value.clone()))
    });
    let trial = |(swept, seed): (Vec<(String, Value)>, u64)| {
        let swept: Map<String, Value> = swept.into_iter().collect();
        let (model, kind) = (model.to_owned(), "fm".to_owned());
        PlannedTrial { model, kind, seed, settings: swept.clone(), swept, ..PlannedTrial::default() }
    };
    axes.multi_cartesian_product().cartesian_product(1..=seeds).map(trial).collect()
}

/// `lr`, far behind; `fm` and `twin`, all but equal; and `nfm`, the best.
pub fn plan() -> Vec<PlannedTrial> {
    let dropout = json!({ "dropout": [0, 0.2, 0.4, 0.6] });
    let nfm =
        json!({ "dropout": [0, 0.2, 0.4, 0.6], "embedding_size": [16, 64, 256], "hidden": [[64], [64, 32]] });
    [grid("lr", json!({}), 3), grid("fm", dropout.clone(), 3), grid("twin", dropout, 3), grid("nfm", nfm, 2)]
        .concat()
}

/// The size of a trial's errors. Dropout is best at 0.2, and larger embeddings are better.
fn error_size(trial: &PlannedTrial) -> f32 {
    let number =
        |key: &str, standard| trial.swept.get(key).and_then(Value::as_f64).unwrap_or(standard) as f32;
    let base = match trial.model.as_str() {
        "lr" => 0.6,
        "fm" => 0.4,
        "twin" => 0.402,
        "nfm" => 0.3,
        alike if alike.starts_with("alike") => 0.4,
        other => 0.3 + 0.003 * (other.bytes().map(usize::from).sum::<usize>() * 7 % 64) as f32,
    };
    let layers = trial.swept.get("hidden").and_then(Value::as_array).map_or(1, Vec::len);
    let size = 0.03 * (256.0 / number("embedding_size", 256.0)).log2();
    base + 0.3 * (number("dropout", 0.2) - 0.2).abs() + size + 0.02 * (layers - 1) as f32
}

pub fn source(text: &str, overrides: &[&str]) -> Source {
    let overrides = overrides.iter().map(|&set| set.to_owned()).collect_vec();
    Source::parse(Path::new("test.toml"), text.to_owned(), &overrides).unwrap()
}

pub struct Fixture {
    pub results: Results,
    folder: TempDir,
}

impl Fixture {
    /// Set `REPRO_KEEP_REPORTS` to a folder, to look at the tests' reports there.
    pub fn new(task: Task, plan: Vec<PlannedTrial>, declarations: &str) -> Self {
        let kept = std::env::var_os("REPRO_KEEP_REPORTS").map(PathBuf::from);
        let test =
            std::thread::current().name().and_then(|name| name.rsplit(':').next()).unwrap_or("").to_owned();
        let mut builder = tempfile::Builder::new();
        let folder = builder.prefix(&test).disable_cleanup(kept.is_some());
        let folder = folder.tempdir_in(kept.unwrap_or_else(std::env::temp_dir)).unwrap();
        let source = source(declarations, &[]);
        Outputs::read(&source, &plan);
        source.finish().unwrap();

        let labels = (0..ROWS).map(|row| f32::from(row % 3 == 0)).collect_vec();
        let records = Folder::new(folder.path()).records();
        let store = |name: String, values: &[f32]| {
            crate::files::write(&records.join(name), bytemuck::cast_slice(values)).unwrap()
        };
        store("data.labels".to_owned(), &labels);
        let trial = |(number, plan): (usize, &PlannedTrial)| {
            let (outcome, scores) =
                train(Targets { task, labels: &labels, weights: None, groups: None }, plan);
            store(format!("{number}.scores"), &scores);
            Trial {
                plan: plan.clone(),
                record: Some(Record { id: number.to_string(), ..Record::unstored(outcome) }),
            }
        };
        let trials = plan.iter().enumerate().map(trial).collect();
        let results = Results {
            folder: Folder::new(folder.path()),
            run: run(task, plan, source.root),
            trials,
            lost: Vec::new(),
        };
        Self { results, folder }
    }

    /// Replaces the record of each trial of `model` that `picks` its swept values.
    pub fn set(&mut self, model: &str, picks: impl Fn(&str) -> bool, status: Option<Status>) {
        for trial in
            self.results.trials.iter_mut().filter(|t| t.plan.model == model && picks(&t.plan.point()))
        {
            let outcome = status.map(|status| Outcome::failed(status, "the loss is not finite".to_owned()));
            trial.record = outcome.map(Record::unstored);
        }
    }

    pub fn report(&self) -> Report {
        report::write(&self.results).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn column(&self, file: &str, heading: &str) -> Vec<String> {
        let mut reader = csv::Reader::from_path(self.path(file)).unwrap();
        let at = reader.headers().unwrap().iter().position(|own| own == heading).expect(heading);
        reader.records().map(|record| record.unwrap()[at].to_owned()).collect()
    }

    pub fn files(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).sorted().collect()
    }
}

/// An outcome and its test scores.
fn train(targets: Targets, plan: &PlannedTrial) -> (Outcome, Vec<f32>) {
    // A twin errs as `fm` does, but on other rows, so that chance cannot set the two apart.
    let name = format!("{} {} {}", plan.model.replace("twin", "fm"), plan.point(), plan.seed);
    let mut random = rand_pcg::Pcg64::seed_from_u64(xxhash_rust::xxh3::xxh3_64(name.as_bytes()));
    let mut noise = || {
        let mut noise: Vec<f32> = StandardNormal.sample_iter(&mut random).take(ROWS).collect();
        noise.rotate_left(if plan.model == "twin" { 3 } else { 0 });
        noise
    };
    let (valid_noise, test_noise, size) = (noise(), noise(), error_size(plan));
    let scores = |noise: &[f32], size: f32| {
        let values = targets.labels.iter().zip(noise).map(|(label, noise)| label + size * noise);
        let logit = |value: f32| (value - 0.5) / size.powi(2) - 2f32.ln();
        values.map(|value| if targets.task == Task::Binary { logit(value) } else { value }).collect_vec()
    };
    let point = |epoch: u32| {
        let rest = (-0.25 * epoch as f32).exp();
        let evaluate = |size| targets.evaluate(&scores(&valid_noise, size), None);
        let seconds = f64::from(epoch) * 0.01 / f64::from(size).powi(4);
        CurvePoint {
            epoch: epoch.into(),
            seconds,
            train: evaluate(0.6 * size + 0.6 * rest),
            valid: evaluate(size + 0.4 * rest),
        }
    };
    let curve = (0..=EPOCHS).step_by(2).map(point).collect_vec();
    let (last, test_scores) = (&curve[curve.len() - 1], scores(&test_noise, size));
    let fields =
        ["user", "item", "daytime", "weekday", "country", "city"].into_iter().array_combinations().zip(1..);
    let attention = fields.map(|([a, b], rank): ([&str; 2], u8)| PairAttention {
        fields: (a.into(), b.into()),
        weight: 0.3 / f64::from(rank),
    });
    let outcome = Outcome {
        status: Status::Ok,
        cause: None,
        epochs: EPOCHS.into(),
        best_epoch: EPOCHS.into(),
        reached_limit: plan.model == "lr",
        train_seconds: last.seconds,
        parameters: 5000 * (1 + plan.swept.get("embedding_size").and_then(Value::as_u64).unwrap_or(0)),
        valid: last.valid.clone(),
        test: targets.evaluate(&test_scores, None),
        attention: attention.filter(|_| plan.model == "nfm").collect(),
        curve,
    };
    (outcome, test_scores)
}

pub fn run(task: Task, trials: Vec<PlannedTrial>, experiment: Map<String, Value>) -> Run {
    let word = || "test".to_owned();
    let column = ColumnSummary {
        name: "user".to_owned(),
        kind: "categorical".to_owned(),
        features: 10,
        unseen_rate: 0.01,
        rare_rate: Some(0.0),
    };
    Run {
        title: "A made-up run".to_owned(),
        command: ["repro", "run", "my test.toml"].map(str::to_owned).to_vec(),
        experiment,
        only: None,
        monitor: if task == Task::Binary { Metric::Auc } else { Metric::Rmse },
        schema: Schema {
            task,
            feature_count: 10,
            fields: Ok(Vec::new()),
            vocabulary: word(),
            label_range: (0.0, 1.0),
            label_deviation: 1.0,
            label_mean: 0.3,
            item_fields: Vec::new(),
        },
        data: Summary {
            name: "made-up".to_owned(),
            rows: [ROWS; 3],
            columns: vec![column],
            ..Summary::default()
        },
        data_fingerprint: "data".to_owned(),
        test_rows: Default::default(),
        other_datasets: Vec::new(),
        folds: None,
        segments: Default::default(),
        rotates_test: false,
        is_refit: false,
        inputs: Vec::new(),
        environment: Environment {
            repro: word(),
            libtorch: word(),
            semantics: 1,
            device: "cpu".to_owned(),
            gpu: None,
            processor: word(),
            instruction_set: word(),
            cores: 1,
            system: word(),
        },
        trials,
    }
}
