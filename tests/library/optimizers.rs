//! Each optimizer against its formula, over several steps, with L2 and clipping.

use itertools::iproduct;
use repro::data::Task;
use serde_json::json;

use crate::reference::Reference;
use crate::support::*;

const RATE: f64 = 0.05;
const L2: f64 = 0.1;
const CLIP: f64 = 0.5;

/// The next value. `state` starts as `[0, 0]`, and `step` at 1.
fn formula(optimizer: &str, value: f64, g: f64, state: &mut [f64; 2], step: i32) -> f64 {
    match optimizer {
        "adagrad" => {
            state[0] += g * g;
            value - RATE * g / (1e-3 + state[0]).sqrt()
        }
        "adam" => {
            *state = [0.9 * state[0] + 0.1 * g, 0.999 * state[1] + 0.001 * g * g];
            value
                - RATE * state[0]
                    / (1.0 - 0.9f64.powi(step))
                    / ((state[1] / (1.0 - 0.999f64.powi(step))).sqrt() + 1e-8)
        }
        "sgd" => {
            state[0] = 0.8 * state[0] + g;
            value - RATE * state[0]
        }
        // Algorithm 1 of McMahan et al. 2013, with z starting where it gives the initial value.
        _ => {
            let (beta, l1, [mut z, n]) = (0.5, 1.0, *state);
            if step == 1 {
                z = -value * beta / RATE;
            }
            z += g - ((n + g * g).sqrt() - n.sqrt()) / RATE * value;
            *state = [z, n + g * g];
            if z.abs() <= l1 { 0.0 } else { -(z - z.signum() * l1) / ((beta + state[1].sqrt()) / RATE) }
        }
    }
}

#[test]
fn each_optimizer_follows_its_formula_on_the_batchs_rows_or_on_all() {
    let rows = random_rows(Form::OneHot, 3, 5, 2);
    let data = dataset(&rows, Form::OneHot, 3, Task::Regression);
    let is_present = |feature: usize| rows.iter().flatten().any(|entry| entry.1 as usize == feature);
    assert!((0..18).any(|feature| !is_present(feature)));
    for (optimizer, scope, clip, engine) in
        iproduct!(["adagrad", "adam", "sgd", "ftrl"], ["rows", "all"], [0.0, CLIP], ENGINES)
    {
        let settings = settings(&[&json!({
            "optimizer": optimizer, "learning_rate": RATE, "momentum": 0.8, "accumulator": 1e-3, "ftrl_beta": 0.5, "ftrl_l1": 1,
            "l2": L2, "network_l2": 2.0 * L2, "table_updates": scope, "clip_norm": clip, "loss": "sum", "embedding_size": 3, "hidden": [],
        })]);
        let (mut training, reference) = (
            begin(&data, "nfm", &settings, engine),
            Reference { kind: "nfm", settings: &settings, fields: 3, k: 3 },
        );
        scramble(&mut training, 0, 1);
        // FTRL's state follows the values that training starts from.
        let start = training.network().weights(0, &data.schema);
        training = repro::train::Training::new(
            &REGISTRY,
            &data,
            &[repro::train::Setup { kind: "nfm", settings: &settings, seed: 1 }],
            &[Some(start)],
            engine,
        )
        .unwrap();
        let (mut expected, mut states) = (values(&training, 0), std::collections::HashMap::new());
        for step in 1..=4 {
            let mut moving = Vec::new();
            for (name, gradients) in reference.gradients(&expected, &rows, &data) {
                let (is_table, width) = (name == "linear" || name == "embeddings", gradients.len() / 18);
                let l2 = if is_table { L2 } else { 2.0 * L2 * f64::from(name == "projection") };
                let places = (0..gradients.len())
                    .filter(|place| !is_table || scope == "all" || is_present(place / width));
                moving.extend(places.map(|place| {
                    (name.clone(), place, 5.0 * gradients[place] + l2 * expected[&name][place])
                }));
            }
            let norm = moving.iter().map(|(.., g)| g * g).sum::<f64>().sqrt();
            assert!(step > 1 || norm > CLIP);
            for (name, place, g) in moving {
                let g = if clip > 0.0 { g * (clip / norm).min(1.0) } else { g };
                let value = &mut expected.get_mut(&name).unwrap()[place];
                *value = formula(optimizer, *value, g, states.entry((name, place)).or_default(), step);
            }
            training.steps(1);
            assert_same_values(
                &values(&training, 0),
                &expected,
                1e-5,
                &format!("{optimizer} {scope} clip {clip} {engine:?} step {step}"),
            );
        }
    }
}

#[test]
fn the_attention_penalty_covers_the_attention_matrix_alone() {
    let data = one_hot(20, Task::Regression);
    let [(before, free), (_, penalised)] = [0.0, 0.25].map(|l2| {
        let settings = settings(&[&one_plain_step(), &json!({"attention_l2": l2})]);
        let mut training = begin(&data, "afm", &settings, ENGINES[0]);
        let before = values(&training, 0);
        training.steps(1);
        (before, values(&training, 0))
    });
    let mut expected = free;
    expected
        .get_mut("attention.weights")
        .unwrap()
        .iter_mut()
        .zip(&before["attention.weights"])
        .for_each(|(value, before)| *value -= 0.25 * before);
    assert_same_values(&penalised, &expected, 1e-6, "penalised");
}

#[test]
fn a_frozen_group_stays_as_it_is_and_the_others_move() {
    let (data, settings) =
        (one_hot(300, Task::Regression), settings(&[&json!({"freeze": ["embeddings", "bias"], "l2": 0.1})]));
    for engine in ENGINES {
        let mut training = begin(&data, "afm", &settings, engine);
        let before = values(&training, 0);
        training.steps(3);
        let after = values(&training, 0);
        let still: Vec<&String> = before.keys().filter(|name| before[*name] == after[*name]).collect();
        assert!(
            still.contains(&&"bias".into())
                && still.contains(&&"embeddings".into())
                && !still.contains(&&"linear".into()),
            "{still:?}"
        );
    }
}

#[test]
fn a_feature_that_occurs_four_times_takes_four_steps_after_one_for_the_penalty() {
    let rows = vec![random_rows(Form::OneHot, 3, 1, 2).remove(0); 4];
    let data = dataset(&rows, Form::OneHot, 3, Task::Regression);
    let is_present = |feature: usize| rows[0].iter().any(|entry| entry.1 as usize == feature);
    for (scope, l2, engine) in iproduct!(["rows", "all"], [0.0, L2], ENGINES) {
        let settings = settings(&[&json!({
            "repeated_features": "each", "learning_rate": RATE, "accumulator": 1e-3, "l2": l2, "table_updates": scope,
            "embedding_size": 3,
        })]);
        let mut training = begin(&data, "fm", &settings, engine);
        let reference = Reference { kind: "fm", settings: &settings, fields: 3, k: 3 };
        scramble(&mut training, 0, 1);
        let mut expected = values(&training, 0);
        for (name, gradients) in reference.gradients(&expected, &rows, &data) {
            let width = gradients.len() / 18;
            for (place, value) in expected.get_mut(&name).unwrap().iter_mut().enumerate() {
                let steps = match name.as_str() {
                    "bias" => vec![4.0 * gradients[place]],
                    _ if scope == "rows" && !is_present(place / width) => Vec::new(),
                    _ => [vec![l2 * *value], vec![gradients[place]; 4]].concat(),
                };
                let mut state = [0.0; 2];
                steps.into_iter().for_each(|g| *value = formula("adagrad", *value, g, &mut state, 1));
            }
        }
        training.steps(1);
        assert_same_values(&values(&training, 0), &expected, 1e-5, &format!("{scope} {l2} {engine:?}"));
    }
}

#[test]
fn steps_for_each_occurrence_are_the_same_in_kernels_and_expressions() {
    let given = json!({
        "repeated_features": "each", "accumulator": 0.01, "l2": 0.01, "batch_size": 20, "embedding_size": 5,
    });
    let settings = settings(&[&given]);
    for (form, (kind, _)) in iproduct!([Form::OneHot, Form::Ragged], variants()) {
        let data = dataset(&random_rows(form, 4, 70, 1), form, 4, Task::Binary);
        let [kernel, expression] = ENGINES.map(|engine| {
            let mut training = begin(&data, kind, &settings, engine);
            scramble(&mut training, 0, 1);
            training.steps(2);
            values(&training, 0)
        });
        assert_same_values(&kernel, &expression, 1e-4, kind);
    }
}

#[test]
fn afms_negative_start_is_its_usual_one_with_negative_signs() {
    let data = one_hot(20, Task::Regression);
    for protocol in ["bars", "nfm"] {
        let [mut usual, negative] = ["protocol", "negative"].map(|start| {
            let settings = settings(&[&json!({"protocol": protocol, "projection_init": start})]);
            values(&begin(&data, "afm", &settings, ENGINES[0]), 0)
        });
        assert_ne!(usual, negative);
        usual.get_mut("projection").unwrap().iter_mut().for_each(|value| *value = -value.abs());
        assert_eq!(usual, negative);
    }
}
