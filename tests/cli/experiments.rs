//! Mistakes in an experiment file, and what is refused before any training.

use crate::support::*;

#[test]
fn every_mistake_is_reported_at_once_with_its_line_and_a_remedy() {
    let sandbox = Sandbox::with_rows(10);
    sandbox.experiment(
        "[train]\nlerning_rate = 0.1\nattention_factor = 4\nseeds = [1, 1]\n\
         [models.fm]\nkind = \"fm\"\nhidden = [8]\ndropout = 1.0\nbatch_size = [64, 128]\nmomentum = 0.5\n\
         [models.nfm]\nkind = \"nfm\"\ngrid.activation = [\n  \"relu\",\n  \"tahn\",\n]\npretrain = \"fn\"\nepochs = 2.5\n\
         [models.other]\nkind = \"deep_fm\"\n[modles.x]\n",
    );
    let said = sandbox.fail(&["run", "x.toml", "--set", "models.nfm.l2=-1"]);
    let expected = [
        ("x.toml:7:", "did you mean `learning_rate`?"),
        ("x.toml:9:", "different seeds"),
        ("x.toml:12:", "`hidden` does not apply to fm"),
        ("x.toml:13:", "below 1"),
        ("x.toml:14:", "write grid.batch_size = [64,128]"),
        ("x.toml:15:", "optimizer = \"sgd\""),
        ("x.toml:20:", "did you mean `tanh`?"),
        ("x.toml:22:", "there is no model `fn`"),
        ("x.toml:23:", "whole number"),
        ("x.toml:25:", "did you mean `deepfm`?"),
        ("x.toml:26:", "did you mean `models`?"),
        ("--set models.nfm.l2=-1:", "out of range"),
    ];
    for (place, remedy) in expected {
        assert!(
            said.lines().any(|line| line.starts_with(place) && line.contains(remedy)),
            "{place} {remedy}:\n{said}"
        );
    }
    assert!(said.starts_with("error: 12 mistakes") && !sandbox.path("results").exists(), "{said}");
}

#[test]
fn a_start_of_another_size_or_seed_or_in_a_circle_is_refused() {
    let sandbox = Sandbox::with_rows(10);
    let models = "[models.fm]\nkind = \"fm\"\n[models.afm]\nkind = \"afm\"\npretrain = \"fm\"\n";
    let cases = [
        ("models.afm.embedding_size=8", "embedding_size 8"),
        ("models.afm.seeds=[1,2]", "seed 2"),
        ("models.fm.pretrain=afm", "itself"),
    ];
    sandbox.experiment(models);
    for (set, cause) in cases {
        assert_mentions(&sandbox.fail(&["run", "x.toml", "--set", set]), &["x.toml:10:", cause]);
    }
}

#[test]
fn broken_empty_and_missing_files_get_a_clear_error() {
    let sandbox = Sandbox::new();
    assert_mentions(&sandbox.fail(&["run", "x.toml"]), &["cannot read", "x.toml"]);
    for (text, cause) in [
        ("", "there is no model"),
        ("title = \"a\"\n[data\n", "x.toml:2:"),
        ("models = 3\ntrain = 1\n", "x.toml:1:"),
    ] {
        sandbox.write("x.toml", text);
        assert_mentions(&sandbox.fail(&["run", "x.toml"]), &[cause]);
    }
}

#[test]
fn a_file_saved_on_windows_gives_the_same_plan() {
    let (sandbox, text) =
        (Sandbox::new(), format!("{SMALL_DATA}[models.fm]\nkind = \"fm\"\ngrid.dropout = [0, 0.5]\n"));
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let plans = [
        text.into_bytes(),
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ]
    .map(|bytes| {
        sandbox.write("x.toml", bytes);
        sandbox.succeed(&["run", "x.toml", "--dry-run"]).stdout
    });
    assert!(plans[0].contains("dropout = 0, 0.5") && plans.iter().all(|plan| *plan == plans[0]), "{plans:?}");
}

#[test]
fn a_shared_key_or_grid_is_skipped_by_models_without_it_and_a_models_own_value_wins() {
    let sandbox = Sandbox::new();
    sandbox.experiment("[train]\ngrid.embedding_size = [4, 8, 16]\n[models.lr]\nkind = \"lr\"\n[models.fm]\nkind = \"fm\"\n[models.one]\nkind = \"fm\"\nembedding_size = 4\n");
    assert_mentions(
        &sandbox.succeed(&["run", "x.toml", "--dry-run"]).stdout,
        &["x: 5 trials", "lr (lr): 1 ", "fm (fm): 3 ", "one (fm): 1 "],
    );
    assert!(!sandbox.path("results").exists());
}

#[test]
fn a_grid_of_a_billion_points_is_refused_and_one_of_2400_is_counted() {
    let (sandbox, list) = (Sandbox::new(), |count: usize| format!("{:?}", (1..=count).collect::<Vec<_>>()));
    let grid = |a, b, c| {
        format!(
            "[models.fm]\nkind = \"fm\"\ngrid.embedding_size = {}\ngrid.batch_size = {}\ngrid.epochs = {}\n",
            list(a),
            list(b),
            list(c)
        )
    };
    sandbox.experiment(&grid(1000, 1000, 1000));
    assert_mentions(&sandbox.fail(&["run", "x.toml"]), &["1000000000 trials", "limit"]);
    sandbox.experiment(&grid(20, 20, 6));
    assert!(sandbox.succeed(&["run", "x.toml", "--dry-run"]).stdout.starts_with("x: 2400 trials"));
}

#[test]
fn what_the_data_or_the_machine_cannot_give_is_refused_before_training() {
    let sandbox = Sandbox::with_rows(100);
    sandbox.experiment("[models.nfm]\nkind = \"nfm\"\n");
    assert_mentions(
        &sandbox.fail(&["run", "x.toml", "--set", "models.nfm.embedding_size=1000000"]),
        &["x.toml:6:", "needs about", "GB is free"],
    );
    assert_mentions(
        &sandbox.fail(&["run", "x.toml", "--set", "train.monitor=logloss"]),
        &["log loss cannot be monitored"],
    );
    let hidden_gpu = sandbox
        .command(&["run", "x.toml", "--device", "cuda"])
        .env("CUDA_VISIBLE_DEVICES", "")
        .output()
        .unwrap();
    let said = Said::from(hidden_gpu);
    assert!(said.code == Some(1) && said.stderr.contains("a GPU was asked for"), "{said:?}");

    sandbox.write("train.libfm", sandbox.read("train.libfm") + "1 1:1 2:0.5\n");
    sandbox.experiment("[models.deepfm]\nkind = \"deepfm\"\n");
    assert_mentions(&sandbox.fail(&["run", "x.toml"]), &["x.toml:6:", "needs fields"]);
    assert!(!sandbox.path("results").exists());
}

#[test]
fn every_shipped_experiment_plans() {
    for file in std::fs::read_dir(in_repository("experiments")).unwrap() {
        let said = Sandbox::new().succeed(&["run", file.unwrap().path().to_str().unwrap(), "--dry-run"]);
        assert_mentions(&said.stdout, &[" trials\n"]);
    }
}

#[test]
fn a_halving_before_any_validation_a_start_in_another_unit_and_an_oversized_stack_are_refused() {
    let sandbox = Sandbox::with_rows(1000);
    sandbox.experiment("[models.fm]\nkind = \"fm\"\ngrid.dropout = [0, 0.1]\n[models.afm]\nkind = \"afm\"\npretrain = \"fm\"\n");
    let refusal = |options: &[&str]| sandbox.fail(&[&["run", "x.toml"], options].concat());
    assert_mentions(
        &refusal(&["--set", "train.halving=true", "--set", "train.validate_every=1000"]),
        &["before any validation"],
    );

    let long_row: String = (1..500).map(|feature| format!(" {feature}:1")).collect();
    sandbox.write("train.libfm", format!("{}5000{long_row}\n", sandbox.read("train.libfm")));
    assert_mentions(&refusal(&["--set", "models.afm.protocol=nfm"]), &["another unit"]);
    assert_mentions(&refusal(&["--stack", "2", "--memory", "2"]), &["needs about"]);
}
