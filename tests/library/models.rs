//! Each model against the plain-loop reference, and the faults that other implementations have had.

use itertools::iproduct;
use repro::data::Task;
use repro::train::{Engine, Metric, Predictor, Setup, Status, Training};
use serde_json::json;

use crate::reference::Reference;
use crate::support::*;

#[test]
fn every_model_agrees_with_plain_loops_in_its_scores_and_gradients() {
    let cases = [(Form::OneHot, Task::Regression), (Form::Ragged, Task::Binary)];
    for ((kind, own), (form, task)) in iproduct!(variants(), cases) {
        let (rows, settings) = (
            random_rows(form, 4, 11, 3),
            settings(&[&own, &one_plain_step(), &json!({"embedding_size": 5})]),
        );
        let (data, reference) =
            (dataset(&rows, form, 4, task), Reference { kind, settings: &settings, fields: 4, k: 5 });
        // Singly under both engines, and then in a stack with as many trials as there are rows.
        for (engine, count) in [(ENGINES[0], 1), (ENGINES[1], 1), (ENGINES[1], rows.len())] {
            let setups = vec![Setup { kind, settings: &settings, seed: 1 }; count];
            let mut training = Training::new(&REGISTRY, &data, &setups, &[], engine).unwrap();
            let (what, trial) = (format!("{kind} {own} {form:?} {engine:?} × {count}"), count / 2);
            (0..count).for_each(|trial| scramble(&mut training, trial, 5 + trial as u64));
            let before = values(&training, trial);
            assert_close(
                &scores(&training, &data)[trial],
                &reference.scores(&before, &rows, false),
                1e-5,
                &what,
            );

            training.steps(1);
            let expected = reference.gradients(&before, &rows, &data);
            let is_learned =
                |(name, _): &(&String, _)| !name.ends_with(".mean") && !name.ends_with(".variance");
            for (name, after) in values(&training, trial).iter().filter(is_learned) {
                let gradient: Vec<f64> =
                    before[name].iter().zip(after).map(|(before, after)| before - after).collect();
                assert_close(&gradient, &expected[name], 1e-5, &format!("{what}: gradient of {name}"));
            }
        }
    }
}

#[test]
fn nfm_with_no_hidden_layer_and_a_projection_of_ones_is_fm() {
    let data = dataset(&random_rows(Form::Ragged, 4, 50, 1), Form::Ragged, 4, Task::Regression);
    let settings = settings(&[&json!({"hidden": [], "embedding_init": 0.5, "linear_init": 0.5})]);
    let [fm, nfm] = ["fm", "nfm"].map(|kind| begin(&data, kind, &settings, Engine::Kernels));
    assert!(values(&nfm, 0)["projection"].iter().all(|&weight| weight == 1.0));
    assert_close(&scores(&nfm, &data)[0], &scores(&fm, &data)[0], 1e-6, "scores");
}

#[test]
fn every_model_with_interactions_learns_a_pair_that_lr_cannot() {
    for ((kind, own), task) in iproduct!(variants(), [Task::Binary, Task::Regression]) {
        let (data, settings) = (
            one_hot(600, task),
            settings(&[
                &own,
                &json!({"embedding_size": 8, "epochs": 40, "patience": 0, "batch_size": 32, "learning_rate": 0.1}),
            ]),
        );
        let auc = complete(begin(&data, kind, &settings, Engine::Kernels))[0].outcome.test[&Metric::Auc];
        let is_linear = kind == "lr" || own["activation"] == "identity";
        assert!(if is_linear { auc < 0.65 } else { auc > 0.9 }, "{kind} {own} {task:?}: {auc}");
    }
}

#[test]
fn attention_gives_each_pair_its_own_weight_and_they_sum_to_one_and_learn() {
    let (rows, settings) =
        (random_rows(Form::OneHot, 4, 20, 1), settings(&[&one_plain_step(), &json!({"embedding_size": 5})]));
    let data = dataset(&rows, Form::OneHot, 4, Task::Regression);
    let mut training = begin(&data, "afm", &settings, Engine::Kernels);
    scramble(&mut training, 0, 1);
    let (before, setup) = (values(&training, 0), Setup { kind: "afm", settings: &settings, seed: 1 });
    let predictor =
        Predictor::new(&REGISTRY, &data.schema, setup, &training.network().weights(0, &data.schema)).unwrap();
    let weights: Vec<f64> =
        predictor.attention(&data.valid, (0..20).collect()).into_iter().map(f64::from).collect();
    assert_eq!(weights.len(), 20 * 6);
    for (row, weights) in rows.iter().zip(weights.chunks(6)) {
        assert_close(
            weights,
            &Reference { kind: "afm", settings: &settings, fields: 4, k: 5 }.attention(&before, row),
            1e-6,
            "weights",
        );
        assert!(
            (weights.iter().sum::<f64>() - 1.0).abs() < 1e-6
                && weights.iter().any(|weight| (weight - weights[0]).abs() > 1e-4)
        );
    }
    let means = predictor.mean_attention(&data.valid);
    assert!(means.len() == 6 && (means.iter().map(|pair| pair.weight).sum::<f64>() - 1.0).abs() < 1e-6);
    training.steps(1);
    assert_ne!(values(&training, 0)["attention.weights"], before["attention.weights"]);
}

#[test]
fn attention_stays_finite_with_scores_near_a_thousand_and_rows_of_one_feature_or_none() {
    let mut rows = random_rows(Form::OneHot, 4, 6, 1);
    rows.extend([vec![], vec![(2, 13, 1.0)]]);
    let (data, settings) = (
        dataset(&rows, Form::Ragged, 4, Task::Binary),
        settings(&[&one_plain_step(), &json!({"attention_factor": 1})]),
    );
    for (engine, sign) in iproduct!(ENGINES, [1f32, -1.0]) {
        let mut training = begin(&data, "afm", &settings, engine);
        for (declaration, all) in training.store_mut().parameters_mut() {
            match declaration.name.as_str() {
                "attention.bias" => all.assign(&1000f32.into()),
                "attention.projection" => all.assign(&sign.into()),
                _ => {}
            }
        }
        training.steps(1);
        assert!(
            scores(&training, &data)[0]
                .iter()
                .chain(values(&training, 0).values().flatten())
                .all(|value| value.is_finite())
        );
    }
}

#[test]
fn a_column_left_out_of_one_part_of_the_model_does_not_reach_it() {
    for engine in ENGINES {
        let (mut data, settings) =
            (one_hot(200, Task::Regression), settings(&[&json!({"embedding_size": 4, "hidden": [5]})]));
        let fields = data.schema.fields.as_mut().unwrap();
        (fields[0].linear, fields[1].embedded) = (false, false);
        let mut training = begin(&data, "deepfm", &settings, engine);
        let before = values(&training, 0);
        training.steps(2);
        let after = values(&training, 0);
        let moved = |name: &str| -> Vec<bool> {
            let size = before[name].len() / 3;
            before[name]
                .chunks(size)
                .zip(after[name].chunks(size))
                .map(|(before, after)| before != after)
                .collect()
        };
        assert_eq!(
            (moved("linear"), moved("embeddings")),
            (vec![false, true, true], vec![true, false, true])
        );
        assert_eq!(after["hidden0.weights"].len(), 2 * 4 * 5);
    }
}

#[test]
fn every_model_trains_on_a_single_column_or_says_why_not() {
    let data = dataset(&random_rows(Form::OneHot, 1, 100, 1), Form::OneHot, 1, Task::Binary);
    for (kind, own) in variants() {
        let settings = settings(&[&own, &json!({"epochs": 2, "embedding_size": 4})]);
        match repro::train::footprint(
            &REGISTRY,
            &data,
            Setup { kind, settings: &settings, seed: 1 },
            Engine::Kernels,
        ) {
            Err(error) => assert!(
                ["two columns", "`f2` is no column"].iter().any(|cause| error.to_string().contains(cause)),
                "{error}"
            ),
            Ok(_) => assert_eq!(
                complete(begin(&data, kind, &settings, Engine::Kernels))[0].outcome.status,
                Status::Ok,
                "{kind} {own}"
            ),
        }
    }
}
