//! `repro run`, from the file to its results.

use crate::support::*;

const SWEEP: &str = "[train]\nepochs = 4\nembedding_size = 8\nseeds = [1, 2]\n\
    [models.fm]\nkind = \"fm\"\ngrid.learning_rate = [0.001, 0.1]\n\
    [models.nfm]\nkind = \"nfm\"\nbatch_norm = true\ngrid.dropout = [0.1, 0.3]\n\
    [models.afm]\nkind = \"afm\"\npretrain = \"fm\"\n\
    [models.fnn]\nkind = \"fnn\"\nhidden = [8]\n";

fn modified(sandbox: &Sandbox, folder: &str) -> Vec<std::time::SystemTime> {
    sandbox.records(folder, "json").iter().map(|path| path.metadata().unwrap().modified().unwrap()).collect()
}

#[test]
fn the_quickstart_runs_all_seven_models_and_those_with_interactions_beat_lr() {
    let sandbox = Sandbox::new();
    let said =
        sandbox.succeed(&["run", &in_repository("experiments/quickstart.toml"), "--set", "train.seeds=[1]"]);
    assert_mentions(&said.stdout, &["ynthetic", "report.html"]);
    let trials = sandbox.trials("results/quickstart");
    let best = |kind: &str| {
        trials.iter().filter(|row| row["kind"] == kind).map(|row| number(row, "test_auc")).fold(0.0, f64::max)
    };
    for kind in ["fm", "fnn", "pnn", "deepfm", "nfm", "afm"] {
        assert!(best(kind) > best("lr") + 0.05, "{kind}: {} against {}", best(kind), best("lr"));
    }
}

#[test]
fn a_seed_gives_the_same_scores_with_one_job_or_two_and_alone_or_in_a_sweep() {
    let sandbox = Sandbox::with_rows(2000);
    sandbox.experiment(SWEEP);
    sandbox.succeed(&["run", "x.toml", "--jobs", "1", "--out", "one"]);
    sandbox.succeed(&["run", "x.toml", "--jobs", "2", "--out", "two"]);
    assert_eq!(sandbox.trials("one"), sandbox.trials("two"));

    sandbox.experiment("[models.alone]\nkind = \"nfm\"\nbatch_norm = true\ndropout = 0.3\nepochs = 4\nembedding_size = 8.0\nseeds = [2]\n");
    sandbox.succeed(&["run", "x.toml", "--out", "alone"]);
    let alone = &sandbox.records("alone", "scores")[0];
    assert_eq!(
        std::fs::read(alone).unwrap(),
        std::fs::read(sandbox.path("one/records").join(alone.file_name().unwrap())).unwrap()
    );
}

#[test]
fn a_wide_network_has_the_same_bits_whether_or_not_it_gets_idle_cores() {
    let sandbox = Sandbox::with_rows(2000);
    sandbox.experiment("[models.dnn]\nkind = \"dnn\"\nhidden = [400, 400]\nbatch_size = 1000\nepochs = 2\noptimizer = \"adam\"\n");
    let [one, four] = ["1", "4"].map(|jobs| {
        sandbox.succeed(&["run", "x.toml", "--jobs", jobs, "--out", jobs]);
        std::fs::read(&sandbox.records(jobs, "scores")[0]).unwrap()
    });
    assert_eq!(one, four);
}

#[test]
fn a_model_starts_from_the_best_trial_of_its_seed_or_from_an_automatic_fm_and_only_needed_weights_stay() {
    let sandbox = Sandbox::with_rows(2000);
    sandbox.experiment(SWEEP);
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    let results = repro::sweep::Results::load(&sandbox.path("out")).unwrap();
    let of_id =
        |id: &str| &results.trials.iter().find(|trial| trial.record.as_ref().unwrap().id == id).unwrap().plan;
    for trial in results.trials.iter().filter(|trial| ["afm", "fnn"].contains(&trial.plan.kind.as_str())) {
        let start = of_id(trial.record.as_ref().unwrap().start.as_ref().unwrap());
        let expected = if trial.plan.kind == "afm" { "fm learning_rate=0.1" } else { "fnn_fm_start" };
        assert_eq!(start.label(), format!("{expected} seed {}", trial.plan.seed));
    }
    // Two seeds of each start, and the best trial of the three other models.
    assert_eq!((results.trials.len(), sandbox.records("out", "safetensors").len()), (14, 7));

    sandbox.succeed(&["run", "x.toml", "--out", "off", "--set", "models.fnn.pretrain=false"]);
    assert!(sandbox.trials("off").iter().all(|row| row["model"] != "fnn_fm_start"));
}

#[test]
fn a_rerun_trains_nothing_and_a_wider_grid_only_what_is_new() {
    let sandbox = Sandbox::with_rows(500);
    sandbox.experiment("[models.fm]\nkind = \"fm\"\nepochs = 2\ngrid.dropout = [0, 0.1]\n");
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    let first = modified(&sandbox, "out");
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    assert_eq!(modified(&sandbox, "out"), first);
    let said = sandbox.succeed(&[
        "run",
        "x.toml",
        "--out",
        "out",
        "--set",
        "models.fm.grid.dropout=[0.2, 0.1, 0.0]",
    ]);
    let wider = modified(&sandbox, "out");
    assert!(wider.len() == 3 && first.iter().all(|time| wider.contains(time)), "{said:?}");

    sandbox.write("train.libfm", sandbox.read("train.libfm") + "1 1:1 11:1 21:1 31:1\n");
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    assert_eq!(modified(&sandbox, "out").len(), 5);
}

#[test]
fn weights_that_another_plan_removed_are_trained_again_when_they_are_needed() {
    let sandbox = Sandbox::with_rows(2000);
    sandbox
        .experiment("[train]\nepochs = 4\n[models.fm]\nkind = \"fm\"\ngrid.learning_rate = [0.001, 0.1]\n");
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    sandbox.experiment("[train]\nepochs = 4\n[models.fm]\nkind = \"fm\"\nlearning_rate = 0.001\n[models.afm]\nkind = \"afm\"\npretrain = \"fm\"\n");
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    sandbox.succeed(&["run", "x.toml", "--out", "fresh"]);
    assert_eq!(
        (sandbox.trials("out"), sandbox.records("out", "safetensors").len()),
        (sandbox.trials("fresh"), 2)
    );
}

#[test]
fn settings_12_and_21_and_values_swapped_between_keys_are_different_trials() {
    let sandbox = Sandbox::with_rows(300);
    sandbox.experiment("[models.nfm]\nkind = \"nfm\"\nepochs = 1\ngrid.hidden = [[12], [21], [1, 2]]\ngrid.dropout = [0.1, 0.2]\ngrid.hidden_dropout = [0.2, 0.1]\n");
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    assert_eq!(sandbox.records("out", "json").len(), 12);
}

#[test]
fn all_30_points_run_when_the_first_is_the_best_and_their_count_is_shown_first() {
    let sandbox = Sandbox::with_rows(2000);
    let rates: Vec<String> =
        std::iter::once("0.1".into()).chain((1..30).map(|step| format!("{step}e-6"))).collect();
    sandbox.experiment(&format!(
        "[models.fm]\nkind = \"fm\"\nepochs = 3\ngrid.learning_rate = [{}]\n",
        rates.join(", ")
    ));
    assert!(sandbox.succeed(&["run", "x.toml", "--out", "out"]).stderr.starts_with("x: 30 trials\n"));
    let trials = sandbox.trials("out");
    assert!(
        trials.len() == 30
            && trials[1..].iter().all(|row| number(row, "valid_rmse") > number(&trials[0], "valid_rmse"))
    );
}

#[test]
fn a_diverged_trial_is_marked_and_never_chosen_and_the_others_go_on() {
    let sandbox = Sandbox::with_rows(1000);
    sandbox.experiment(
        "[train]\nepochs = 3\noptimizer = \"sgd\"\n[models.fm]\nkind = \"fm\"\ngrid.learning_rate = [100, 0.001]\n\
         [models.wild]\nkind = \"fm\"\nlearning_rate = 99\n[models.afm]\nkind = \"afm\"\npretrain = \"wild\"\n",
    );
    let said = sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    let statuses: Vec<String> = sandbox.trials("out").into_iter().map(|row| row["status"].clone()).collect();
    assert_eq!(statuses, ["diverged", "ok", "diverged", "skipped"]);
    assert_mentions(&said.stdout, &["diverged", "learning_rate=0.001"]);
}

#[test]
fn stacks_on_the_cpu_score_like_single_trials() {
    let sandbox = Sandbox::with_rows(1000);
    sandbox.experiment(&SWEEP.replace("epochs = 4", "epochs = 2\naccumulator = 0.1"));
    sandbox.succeed(&["run", "x.toml", "--out", "single"]);
    sandbox.succeed(&["run", "x.toml", "--out", "stacked", "--stack", "4", "--jobs", "1"]);
    for (single, stacked) in sandbox.trials("single").iter().zip(sandbox.trials("stacked")) {
        assert!(
            (number(single, "test_rmse") - number(&stacked, "test_rmse")).abs() < 0.01,
            "{single:?} {stacked:?}"
        );
    }
}

#[test]
#[ignore = "needs real data; `make test` runs it when REPRO_DATA is set"]
fn real_data_nfm_on_frappe_learns_at_the_pace_of_an_independent_implementation() {
    let data = real_data();
    let sandbox = Sandbox::new();
    sandbox.write(
        "x.toml",
        "[data]\nname = \"frappe\"\ntask = \"regression\"\n[models.nfm]\nkind = \"nfm\"\nprotocol = \"nfm\"\nepochs = 20\n\
         batch_norm = true\ndropout = 0.5\nhidden_dropout = 0.2\n",
    );
    sandbox.succeed(&["run", "x.toml", "--out", "out", "--data-dir", data.to_str().unwrap()]);
    // A PyTorch implementation has 0.33 after 20 epochs.
    assert!(number(&sandbox.trials("out")[0], "valid_rmse") < 0.34);
}

#[test]
#[ignore = "needs real data; `make test` runs it when REPRO_DATA is set"]
fn real_data_on_frappe_each_of_the_other_six_models_beats_lr_by_a_wide_margin_with_its_defaults() {
    let data = real_data();
    let (sandbox, kinds) = (Sandbox::new(), ["lr", "fm", "fnn", "pnn", "deepfm", "nfm", "afm"]);
    let models = kinds.map(|kind| format!("[models.{kind}]\nkind = \"{kind}\"\n")).concat();
    sandbox.write("x.toml", format!("[data]\nname = \"frappe\"\ntask = \"regression\"\n[train]\nprotocol = \"nfm\"\nepochs = 10\n{models}"));
    sandbox.succeed(&["run", "x.toml", "--out", "out", "--data-dir", data.to_str().unwrap()]);
    let trials = sandbox.trials("out");
    let rmse = |model: &str| number(trials.iter().find(|row| row["model"] == model).unwrap(), "test_rmse");
    for kind in &kinds[1..] {
        assert!(rmse(kind) < rmse("lr") - 0.15, "{kind}: {} against {}", rmse(kind), rmse("lr"));
    }
}

#[test]
#[ignore = "needs real data; `make test` runs it when REPRO_DATA is set"]
fn real_data_a_shipped_file_reproduces_a_published_result_and_the_lookup_scores_as_counted_elsewhere() {
    let data = real_data();
    let (sandbox, data) = (Sandbox::new(), data.to_str().unwrap());
    // BARS's LR and FM, which are its quickest entries.
    let quick = ["--set", "train.seeds=[1]", "--set", "tables.quick.series=['lr', 'fm']", "--only", "quick"];
    sandbox.succeed(&[&["run", "bars_frappe", "--data-dir", data, "--check"][..], &quick].concat());
    let trials = sandbox.trials("results/bars_frappe");
    for (model, published) in [("lr", 0.9356), ("fm", 0.9671)] {
        let auc = number(trials.iter().find(|row| row["model"] == model).unwrap(), "test_auc");
        assert!((-0.002..0.005).contains(&(auc - published)), "{model}: {auc}");
    }

    sandbox
        .write("x.toml", "[data]\nname = 'frappe'\ntask = 'regression'\n[models.pairs]\nkind = 'lookup'\n");
    sandbox.succeed(&["run", "x.toml", "--data-dir", data]);
    // Predicting +1 just for the pairs that are positive in training gives 0.406.
    assert!((number(&sandbox.trials("results/x")[0], "test_rmse") - 0.406).abs() < 0.002);
}

#[test]
fn with_its_defaults_every_kind_learns_the_planted_pairs_and_is_described() {
    let sandbox = Sandbox::new();
    let registry = repro::models::Registry::default();
    let kinds: Vec<&str> = registry
        .kinds()
        .iter()
        .filter(|kind| !kind.is_floor && kind.name != "lookup")
        .map(|kind| kind.name)
        .collect();
    let models: String = kinds.iter().map(|kind| format!("{kind}.kind = '{kind}'\n")).collect();
    sandbox.write("x.toml", format!("[data]\nname = 'synthetic'\n[models]\n{models}"));
    sandbox.succeed(&["run", "x.toml"]);
    let trials = sandbox.trials("results/x");
    let auc = |model: &str| number(trials.iter().find(|trial| trial["model"] == model).unwrap(), "test_auc");
    for kind in &kinds[1..] {
        assert!(auc(kind) > auc("lr") + 0.15, "{kind}: {} against {}", auc(kind), auc("lr"));
    }
    assert_mentions(&sandbox.succeed(&["models"]).stdout, &kinds);
    assert_mentions(
        &sandbox.succeed(&["models", "dcnv2"]).stdout,
        &["Wang", "x₀ ⊙", "cross_layers", "[128,64]"],
    );
    assert_mentions(&sandbox.fail(&["models", "dcn2"]), &["dcn"]);
}

#[test]
fn the_later_kinds_take_numbers_and_lists_and_can_be_used() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", crate::tables::clicks(300));
    let registry = repro::models::Registry::default();
    let kinds: Vec<&str> = registry
        .kinds()
        .iter()
        .filter(|kind| !kind.is_floor)
        .map(|kind| kind.name)
        .skip_while(|name| *name != "ffm")
        .collect();
    let models: String = kinds.iter().map(|kind| format!("{kind}.kind = '{kind}'\n")).collect();
    sandbox.write("x.toml", format!("[data]\n{}[train]\nepochs = 2\n[models]\n{models}", crate::tables::LOG));
    sandbox.succeed(&["run", "x.toml"]);
    sandbox.write("new.csv", crate::tables::clicks(5));
    for kind in kinds {
        let lines = |command: &[&str]| {
            sandbox.succeed(&[command, &["--model", kind]].concat()).stdout.lines().count()
        };
        assert_eq!(lines(&["predict", "results/x", "new.csv"]), 6, "{kind}");
        assert!(
            lines(&["explain", "results/x", "new.csv"]) > 50 && lines(&["export", "results/x"]) > 50,
            "{kind}"
        );
    }
}

#[test]
fn ffm_starts_from_its_own_export_and_is_refused_an_fm_start_before_any_training() {
    let sandbox = Sandbox::with_rows(300);
    sandbox.experiment("[models.ffm]\nkind = 'ffm'\nepochs = 1\n");
    assert_mentions(
        &sandbox.fail(&["run", "x.toml", "--set", "models.ffm.pretrain=true"]),
        &["pretrain = false"],
    );
    assert!(!sandbox.path("results").exists());
    sandbox.succeed(&["run", "x.toml"]);
    sandbox.succeed(&["export", "results/x", "-o", "vectors.csv"]);
    sandbox.succeed(&["run", "x.toml", "--set", "models.ffm.embeddings=vectors.csv"]);
}
