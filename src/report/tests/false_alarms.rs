//! How often a difference is called significant where there is none.

use itertools::{Itertools, iproduct};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use serde_json::json;

use super::fixture::{grid, run, source};
use crate::data::Task;
use crate::experiment::outputs::{Measure, Outputs, Selection, Split};
use crate::ops::stream;
use crate::report::claims::{self, Finding};
use crate::report::comparison::{Contest, Standing};
use crate::report::leaderboard;
use crate::report::reading::Reading;
use crate::sweep::{Folder, Record, Results, Trial};
use crate::train::metrics::Targets;
use crate::train::{Metric, Outcome, Status};

const ROWS: usize = 1000;
const MODELS: [&str; 4] = ["a", "b", "c", "d"];
const CASES: u64 = 400;

/// Models that are equally good on endless rows. Each has errors of its own on every row, and each seed adds more.
fn equal_models(folder: &Folder, case: u64, bias: f32, seeds: u64, monitor: Metric) -> Results {
    let normal =
        |purpose: String| stream(case, &purpose).sample_iter(StandardNormal).take(ROWS).collect::<Vec<f32>>();
    let truth = |split: &str| normal(format!("{split} truth")).iter().map(|z| bias + z).collect_vec();
    let labels = |split: &str| {
        let mut random = stream(case, split);
        truth(split)
            .iter()
            .map(|logit| f32::from(random.random::<f32>() < 1.0 / (1.0 + (-logit).exp())))
            .collect_vec()
    };
    let store = |name: String, values: &[f32]| {
        std::fs::write(folder.records().join(name), bytemuck::cast_slice(values)).unwrap();
    };
    let splits = ["valid", "test"].map(|split| (split, truth(split), labels(split)));
    store("data.labels".into(), &splits[1].2);
    let plan = MODELS.map(|model| grid(model, json!({}), seeds)).concat();
    let trials = plan.iter().map(|plan| {
        let id = plan.label();
        let [(valid, _), (test, scores)] = splits.each_ref().map(|(split, truth, labels)| {
            let errors =
                normal(format!("{split} {}", plan.model)).into_iter().zip(normal(format!("{split} {id}")));
            let scores = truth
                .iter()
                .zip(errors)
                .map(|(logit, (own, seed))| logit + 0.5 * own + 0.2 * seed)
                .collect_vec();
            (
                Targets { task: Task::Binary, labels, weights: None, groups: None }.evaluate(&scores, None),
                scores,
            )
        });
        store(format!("{id}.scores"), &scores);
        let outcome = Outcome { valid, test, cause: None, ..Outcome::failed(Status::Ok, String::new()) };
        Trial { plan: plan.clone(), record: Some(Record { id, ..Record::unstored(outcome) }) }
    });
    let trials = trials.collect();
    let mut run = run(Task::Binary, plan, source("claims.a = { order = ['a', 'b'], y = 'test' }", &[]).root);
    (run.monitor, run.data.rows) = (monitor, [ROWS; 3]);
    Results { folder: folder.clone(), run, trials, lost: Vec::new() }
}

fn with_equal_models<T>(
    case: u64,
    bias: f32,
    seeds: u64,
    monitor: Metric,
    read: impl Fn(&Results) -> T,
) -> T {
    let root = tempfile::tempdir().unwrap();
    let folder = Folder::new(root.path());
    std::fs::create_dir(folder.records()).unwrap();
    read(&equal_models(&folder, case, bias, seeds, monitor))
}

fn standings(results: &Results) -> Vec<String> {
    let table = leaderboard::Ranking::new(&leaderboard::entries(results, ""), results.run.monitor).table();
    let column = table.columns.iter().position(|column| column.title == "Against the best").unwrap();
    table.cells(column).map(|cell| cell.full()).collect()
}

/// Whether the leaderboard, a claim and a declared table each find any difference.
fn alarms(results: &Results) -> [bool; 3] {
    let outputs = Outputs::stored(&results.run.experiment, &results.run.trials).unwrap();
    let read = |model| {
        Reading::new(
            results,
            &Selection::of_model(model, &results.run.trials),
            Measure::Score(Split::Test, None),
        )
    };
    let readings = MODELS.map(|model| read(model).unwrap());
    [
        standings(results)
            .iter()
            .any(|standing| standing.starts_with("worse") || standing.starts_with("better")),
        [Finding::Holds, Finding::Fails].contains(&claims::judge(results, &outputs.claims).0[0]),
        Contest::against_best(&readings.each_ref())
            .standings
            .iter()
            .any(|own| matches!(own, Standing::Worse(_))),
    ]
}

#[test]
fn equal_models_are_told_apart_in_at_most_about_one_case_in_twenty() {
    // A bias of −4.3 gives about 20 positives in the 1,000 rows.
    for (seeds, bias, metric) in iproduct!([1, 5], [0.0, -4.3], [Metric::Auc, Metric::Logloss]) {
        let cases =
            (0..CASES).into_par_iter().map(|case| with_equal_models(case, bias, seeds, metric, alarms));
        let cases: Vec<[bool; 3]> = cases.collect();
        let rates =
            [0, 1, 2].map(|kind| cases.iter().filter(|case| case[kind]).count() as f64 / CASES as f64);
        println!("{seeds} seeds, bias {bias}, {metric:?}: {rates:?}");
        // Two standard errors above 5%. A test that never fires would be of no use either.
        assert!(
            rates.iter().all(|rate| (0.005..0.072).contains(rate)),
            "{seeds} seeds, {bias}, {metric:?}: {rates:?}"
        );
    }
}

#[test]
fn a_handful_of_positives_is_too_few_to_test() {
    with_equal_models(1, -6.5, 5, Metric::Logloss, |results| {
        let positives = results.test_rows(0).unwrap().targets().labels.iter().sum::<f32>();
        assert!(standings(results)[1].starts_with(&format!("too few to test ({positives} positive")));
        let outputs = Outputs::stored(&results.run.experiment, &results.run.trials).unwrap();
        assert_eq!(claims::judge(results, &outputs.claims).0, [Finding::Untested]);
    });
}
