//! A stack of trials against the same trials run singly through the kernels.

use repro::data::Task;
use repro::models::Settings;
use repro::train::{Metric, Setup, Training};
use serde_json::{Value, json};

use crate::support::*;

/// Three trials that differ in every rate.
fn trials(own: &Value, shared: &Value) -> Vec<Settings> {
    let rates = [(0.1, 0.0, 0.0, 2), (0.05, 0.2, 0.001, 3), (0.07, 0.1, 0.01, 0)];
    let each = |(rate, dropout, l2, patience)| {
        let rates = json!({
            "learning_rate": rate, "dropout": dropout, "hidden_dropout": dropout, "attention_dropout": dropout,
            "l2": l2, "attention_l2": l2, "patience": patience, "embedding_size": 6,
        });
        settings(&[own, shared, &rates])
    };
    rates.map(each).into()
}

fn setups<'a>(kind: &'a str, trials: &'a [Settings]) -> Vec<Setup<'a>> {
    trials.iter().zip(1..).map(|(settings, seed)| Setup { kind, settings, seed }).collect()
}

#[test]
fn a_step_of_a_stack_agrees_with_its_trials_run_singly() {
    let data = dataset(&random_rows(Form::Ragged, 4, 100, 1), Form::Ragged, 4, Task::Binary);
    for ((kind, own), optimizer) in itertools::iproduct!(variants(), ["sgd", "adagrad"]) {
        // With a tiny accumulator, Adagrad's first step would magnify the rounding of a gradient near 0.
        let trials = trials(
            &own,
            &json!({"optimizer": optimizer, "accumulator": 0.01, "batch_size": 32, "clip_norm": 3}),
        );
        let setups = setups(kind, &trials);
        let mut stack = Training::new(&REGISTRY, &data, &setups, &[], ENGINES[1]).unwrap();
        (0..3).for_each(|trial| scramble(&mut stack, trial, trial as u64));
        stack.steps(1);
        for (trial, setup) in setups.iter().enumerate() {
            let mut single = Training::new(&REGISTRY, &data, &[*setup], &[], ENGINES[0]).unwrap();
            scramble(&mut single, 0, trial as u64);
            single.steps(1);
            assert_same_values(
                &values(&stack, trial),
                &values(&single, 0),
                1e-5,
                &format!("{kind} {own} {optimizer} trial {trial}"),
            );
        }
    }
}

#[test]
fn a_stack_ends_within_seed_noise_of_its_trials_run_singly() {
    let data = one_hot(400, Task::Regression);
    for (kind, own) in variants() {
        let trials = trials(&own, &json!({"epochs": 8, "batch_size": 50}));
        let setups = setups(kind, &trials);
        let stacked = complete(Training::new(&REGISTRY, &data, &setups, &[], ENGINES[1]).unwrap());
        for (setup, stacked) in setups.iter().zip(stacked) {
            let rmse = |seed| {
                complete(
                    Training::new(&REGISTRY, &data, &[Setup { seed, ..*setup }], &[], ENGINES[0]).unwrap(),
                )[0]
                .outcome
                .test[&Metric::Rmse]
            };
            let single = rmse(setup.seed);
            let noise = (10..14).map(|seed| (rmse(seed) - single).abs()).fold(1e-5, f64::max);
            assert!(
                (stacked.outcome.test[&Metric::Rmse] - single).abs() <= noise,
                "{kind} {own}: {:?} against {single} ± {noise}",
                stacked.outcome.test
            );
        }
    }
}

#[test]
fn each_trial_of_a_stack_stops_and_diverges_by_itself() {
    let data = one_hot(400, Task::Regression);
    let trials = [(1e-3, 0), (1e6, 0), (1e-30, 2)].map(|(rate, patience)| {
        settings(&[&json!({"optimizer": "sgd", "epochs": 6, "learning_rate": rate, "patience": patience})])
    });
    let finished =
        complete(Training::new(&REGISTRY, &data, &setups("fm", &trials), &[], ENGINES[1]).unwrap());
    let ends: Vec<_> =
        finished.iter().map(|trial| (trial.outcome.status.name(), trial.outcome.epochs)).collect();
    assert_eq!(ends, [("ok", 6.0), ("diverged", 1.0), ("ok", 3.0)]);
}

/// 300 steps are laid out in several parts, and cross epochs that end in a short batch.
#[test]
fn many_steps_of_a_stack_get_the_batches_masks_and_corrections_of_its_trials() {
    let data = one_hot(1003, Task::Regression);
    let shared = json!({"optimizer": "adam", "batch_size": 7, "activation": "tanh", "hidden": [4]});
    let mut trials = trials(&json!({}), &shared);
    trials.iter_mut().for_each(|trial| trial["learning_rate"] = 0.001.into());
    let setups = setups("nfm", &trials);
    let mut stack = Training::new(&REGISTRY, &data, &setups, &[], ENGINES[1]).unwrap();
    stack.steps(300);
    for (trial, setup) in setups.iter().enumerate() {
        let mut single = Training::new(&REGISTRY, &data, &[*setup], &[], ENGINES[0]).unwrap();
        single.steps(300);
        assert_same_values(&values(&stack, trial), &values(&single, 0), 1e-4, &format!("trial {trial}"));
    }
}

#[test]
fn a_step_in_bf16_is_close_to_one_in_fp32_or_is_refused() {
    let data = one_hot(1024, Task::Regression);
    for engine in ENGINES {
        let [exact, rounded] = ["fp32", "bf16"].map(|precision| {
            let own =
                json!({"precision": precision, "batch_size": 1024, "hidden": [96, 96], "activation": "tanh"});
            let settings = settings(&[&one_plain_step(), &own]);
            let setup = Setup { kind: "dnn", settings: &settings, seed: 1 };
            let mut training = Training::new(&REGISTRY, &data, &[setup], &[], engine)?;
            training.steps(2);
            anyhow::Ok(values(&training, 0))
        });
        if !repro::ops::system::has_bf16() {
            assert!(rounded.unwrap_err().to_string().contains("no bf16 instructions"));
            continue;
        }
        let (exact, rounded) = (exact.unwrap(), rounded.unwrap());
        assert_ne!(exact, rounded);
        assert_same_values(&rounded, &exact, 0.03, "bf16");
    }
}
