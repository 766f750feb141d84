//! The training loop, and the faults that users of other tools meet in it.

use repro::data::Task;
use repro::train::{Engine, Metric, Setup, Status, Training, Weights, check_monitor};
use serde_json::json;

use crate::support::*;

/// Labels that no model can learn, and validation rows that it has not seen: it can only overfit.
fn noise() -> repro::data::Dataset {
    let mut data = dataset(&random_rows(Form::OneHot, 6, 600, 1), Form::OneHot, 6, Task::Binary);
    let split = |seed: u64| {
        let labels = random_rows(Form::OneHot, 2, 600, seed + 10).iter().map(parity).collect();
        encode(&random_rows(Form::OneHot, 6, 600, seed), labels, Form::OneHot)
    };
    (data.train, data.valid, data.test) = (split(1), split(2), split(2));
    data
}

#[test]
fn batch_norm_survives_257_rows_in_batches_of_256_and_every_row_is_scored() {
    let (data, settings) = (
        one_hot(257, Task::Regression),
        settings(&[&json!({"batch_norm": true, "batch_size": 256, "epochs": 3})]),
    );
    for engine in ENGINES {
        let finished = complete(begin(&data, "nfm", &settings, engine)).remove(0);
        assert_eq!(
            (finished.outcome.status, finished.held_out.unwrap()[1].bytes().len()),
            (Status::Ok, 257 * size_of::<f32>())
        );
        assert!(
            finished.weights.tensors.values().all(|values| bool::try_from(values.isfinite().all()).unwrap())
        );
    }
}

#[test]
fn one_positive_in_a_thousand_rows_trains_in_batches_of_four() {
    let mut data = one_hot(1000, Task::Binary);
    data.schema.label_mean = 0.001;
    for split in [&mut data.train, &mut data.valid, &mut data.test] {
        split.labels = (0..1000).map(|row| f32::from(row == 7)).collect::<Vec<_>>().into();
    }
    for (kind, own) in variants() {
        let settings = settings(&[&own, &json!({"batch_size": 4, "epochs": 2, "embedding_size": 4})]);
        let outcome = complete(begin(&data, kind, &settings, Engine::Kernels)).remove(0).outcome;
        assert!(outcome.valid[&Metric::Logloss] < 0.1, "{kind} {own}: {outcome:?}");
    }
}

#[test]
fn one_class_in_validation_and_auc_of_ratings_are_refused_with_the_cause() {
    let mut data = one_hot(10, Task::Binary);
    data.valid.labels = vec![1.0; 10].into();
    assert!(check_monitor(Metric::Logloss, &data).unwrap_err().to_string().contains("one class"));
    data.schema.task = Task::Regression;
    data.valid.labels = (0..10).map(|row| (1 + row % 5) as f32).collect::<Vec<_>>().into();
    assert!(check_monitor(Metric::Auc, &data).unwrap_err().to_string().contains("more than two values"));
    assert!(check_monitor(Metric::Rmse, &data).is_ok());
}

#[test]
fn test_scores_come_from_the_best_validation_point_also_when_the_epoch_limit_ends_the_trial() {
    let data = noise();
    for (patience, engine) in [(0, ENGINES[0]), (3, ENGINES[0]), (0, ENGINES[1])] {
        let settings = settings(&[&json!({"epochs": 12, "patience": patience})]);
        let outcome = complete(begin(&data, "fm", &settings, engine)).remove(0).outcome;
        assert_eq!(outcome.epochs, if patience == 0 { 12.0 } else { outcome.best_epoch.max(1.0) + 3.0 });
        assert!(
            outcome.best_epoch < 5.0
                && outcome.curve.last().unwrap().valid[&Metric::Logloss]
                    > outcome.valid[&Metric::Logloss] + 0.01
        );
        // The test rows are the validation rows here.
        assert_eq!(outcome.test, outcome.valid);
    }
}

#[test]
fn validation_can_run_every_few_steps_for_a_model_that_overfits_within_an_epoch() {
    let (data, settings) = (
        noise(),
        settings(&[
            &json!({"epochs": 1, "batch_size": 10, "validate_every": 7, "patience": 0, "learning_rate": 0.2}),
        ]),
    );
    let outcome = complete(begin(&data, "fm", &settings, Engine::Kernels)).remove(0).outcome;
    let steps: Vec<f64> = outcome.curve.iter().map(|point| (point.epoch * 60.0).round()).collect();
    assert_eq!(steps, [0.0, 7.0, 14.0, 21.0, 28.0, 35.0, 42.0, 49.0, 56.0, 60.0]);
    assert!(outcome.best_epoch < 1.0);
}

#[test]
fn a_trial_that_diverges_or_predicts_a_constant_is_marked_and_has_no_test_score() {
    let data = one_hot(300, Task::Regression);
    let cases = [
        (json!({"optimizer": "sgd", "learning_rate": 100}), Status::Diverged),
        (json!({"embedding_init": 0, "freeze": ["linear"]}), Status::Constant),
    ];
    for ((own, status), kind) in itertools::iproduct!(cases, ["fm", "nfm", "afm"]) {
        let outcome = complete(begin(&data, kind, &settings(&[&own]), Engine::Kernels)).remove(0).outcome;
        assert!(
            outcome.status == status && outcome.cause.is_some() && outcome.test.is_empty(),
            "{kind}: {outcome:?}"
        );
    }
}

#[test]
fn a_pretrained_model_starts_with_the_fms_values_and_refuses_another_size_or_vocabulary() {
    let (data, same) =
        (one_hot(300, Task::Regression), settings(&[&json!({"embedding_size": 4, "epochs": 2})]));
    let fm = || complete(begin(&data, "fm", &same, Engine::Kernels)).remove(0).weights;
    let start = |kind, settings, weights: Weights| {
        Training::new(
            &REGISTRY,
            &data,
            &[Setup { kind, settings, seed: 2 }],
            &[Some(weights)],
            Engine::Kernels,
        )
    };
    for kind in ["fnn", "afm", "nfm"] {
        let started = start(kind, &same, fm()).unwrap().network().weights(0, &data.schema);
        assert!(
            ["embeddings", "linear", "bias"].iter().all(|name| started.tensors[*name] == fm().tensors[*name])
        );
    }
    let (wider, refusal) =
        (settings(&[&json!({"embedding_size": 5})]), |result: anyhow::Result<Training>| {
            format!("{:#}", result.err().unwrap())
        });
    assert!(refusal(start("afm", &wider, fm())).contains("[18, 4] in the weights"));
    assert!(
        refusal(start("afm", &same, Weights { vocabulary: "other".into(), ..fm() }))
            .contains("another vocabulary")
    );
}

#[test]
fn a_trial_resumed_in_mid_epoch_ends_with_the_same_bits_and_a_damaged_checkpoint_is_refused() {
    let (data, folder) = (noise(), tempfile::tempdir().unwrap());
    let path = [folder.path().join("checkpoint")];
    for (optimizer, engine) in itertools::iproduct!(["adagrad", "adam", "sgd", "ftrl"], ENGINES) {
        let own = json!({"optimizer": optimizer, "epochs": 3, "batch_size": 50, "validate_every": 5, "patience": 0, "rate_decay": 0.9});
        let settings = settings(&[
            &own,
            &json!({"embedding_size": 5, "batch_norm": true, "dropout": 0.2, "weight_averaging": 0.7, "sampling": "windows"}),
        ]);
        let mut unbroken = begin(&data, "nfm", &settings, engine);
        (0..4).for_each(|_| unbroken.advance());
        unbroken.save_checkpoint(0, &path[0]).unwrap();
        let mut resumed = begin(&data, "nfm", &settings, engine);
        resumed.resume(&path).unwrap();
        assert!(resumed.epochs() > 0.0);
        let [unbroken, resumed] = [unbroken, resumed].map(|training| complete(training).remove(0));
        let curve = |trial: &repro::train::Finished| {
            trial.outcome.curve.iter().map(|point| point.valid.clone()).collect::<Vec<_>>()
        };
        assert_eq!((curve(&unbroken), &unbroken.held_out), (curve(&resumed), &resumed.held_out));

        let whole = std::fs::read(&path[0]).unwrap();
        let zeroed = [&whole[..whole.len() - 400], &[0x11; 400]].concat();
        for damaged in [&whole[..whole.len() / 2], &zeroed, &[]] {
            std::fs::write(&path[0], damaged).unwrap();
            assert!(
                begin(&data, "nfm", &settings, engine)
                    .resume(&path)
                    .unwrap_err()
                    .to_string()
                    .contains("damaged")
            );
        }
    }
}

#[test]
fn a_row_of_weight_two_trains_as_that_row_twice() {
    let rows = random_rows(Form::OneHot, 3, 9, 1);
    let (mut weighted, twice) = (
        dataset(&rows, Form::OneHot, 3, Task::Binary),
        dataset(&[&rows[..], &rows[..1]].concat(), Form::OneHot, 3, Task::Binary),
    );
    weighted.train.weights =
        Some((0..9).map(|row| if row == 0 { 2.0 } else { 1.0 }).collect::<Vec<_>>().into());
    let settings = settings(&[&one_plain_step()]);
    let [weighted, twice] = [&weighted, &twice].map(|data| {
        let mut training = begin(data, "fm", &settings, Engine::Kernels);
        training.steps(2);
        values(&training, 0)
    });
    assert_same_values(&weighted, &twice, 1e-6, "weighted");
}

#[test]
fn weight_averaging_keeps_the_average_of_the_epochs_and_leaves_training_as_it_was() {
    let data = one_hot(300, Task::Regression);
    let [plain, averaged] = [0.0, 0.6]
        .map(|decay| settings(&[&json!({"epochs": 3, "learning_rate": 0.01, "weight_averaging": decay})]));
    let (mut plain, mut epochs) = (begin(&data, "fm", &plain, Engine::Kernels), Vec::new());
    for _ in 0..3 {
        plain.steps(3);
        epochs.push(values(&plain, 0).remove("embeddings").unwrap());
    }
    let finished = complete(begin(&data, "fm", &averaged, Engine::Kernels)).remove(0);
    let expected: Vec<f64> = itertools::izip!(&epochs[0], &epochs[1], &epochs[2])
        .map(|(a, b, c)| 0.6 * (a + b) / 2.0 + 0.4 * c)
        .collect();
    let kept: Vec<f64> = finished.weights.values("embeddings").unwrap().into_iter().map(f64::from).collect();
    assert_eq!(finished.outcome.best_epoch, 3.0);
    assert_close(&kept, &expected, 1e-6, "average");
}

#[test]
fn batch_norms_statistics_still_follow_the_batches_in_a_frozen_network() {
    let (data, settings) =
        (one_hot(300, Task::Regression), settings(&[&json!({"batch_norm": true, "freeze": ["network"]})]));
    let mut training = begin(&data, "fm", &settings, Engine::Kernels);
    training.steps(3);
    let after = values(&training, 0);
    assert!(
        after["pooled.scale"].iter().all(|&scale| scale == 1.0)
            && after["pooled.variance"].iter().all(|&variance| variance < 0.9)
    );
}

#[test]
fn with_enough_curve_rows_the_training_curve_is_of_all_rows() {
    let data = one_hot(12_000, Task::Regression);
    let [usual, all] = [0, 12_000].map(|rows| {
        let settings = settings(&[&json!({"epochs": 1, "curve_rows": rows})]);
        complete(begin(&data, "lr", &settings, ENGINES[0])).remove(0).outcome.curve.pop().unwrap()
    });
    // These splits have the same rows.
    assert_eq!(all.train[&Metric::Rmse], all.valid[&Metric::Rmse]);
    assert_ne!(usual.train[&Metric::Rmse], all.train[&Metric::Rmse]);
}
