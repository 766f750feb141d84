//! Random search and successive halving.

use crate::support::*;

#[test]
fn random_search_is_seeded_stays_in_range_and_keeps_its_draws_when_it_grows() {
    let sandbox = Sandbox::with_rows(300);
    sandbox.experiment(
        "[models.nfm]\nkind = \"nfm\"\nepochs = 1\nsamples = 12\nrandom.learning_rate = { min = 1e-5, max = 0.1, log = true }\n\
         random.embedding_size = { min = 2, max = 9 }\nrandom.activation = [\"relu\", \"tanh\"]\n",
    );
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    let first = sandbox.trials("out");
    let column = |name: &str| first.iter().map(|row| number(row, name)).collect::<Vec<_>>();
    assert!(column("embedding_size").iter().all(|size| size.fract() == 0.0 && (2.0..=9.0).contains(size)));
    assert!(column("learning_rate").iter().all(|rate| (1e-5..=0.1).contains(rate)));
    assert!(
        column("learning_rate").iter().filter(|&&rate| rate < 1e-3).count() >= 3,
        "the draws are not on a log scale"
    );

    sandbox.succeed(&["run", "x.toml", "--out", "out", "--set", "models.nfm.samples=15"]);
    assert_eq!((&sandbox.trials("out")[..12], sandbox.records("out", "json").len()), (&first[..], 15));
    let plan = |seed: &str| sandbox.succeed(&["run", "x.toml", "--dry-run", "--set", seed]).stdout;
    assert_ne!(plan("train.search_seed=0"), plan("train.search_seed=1"));
}

#[test]
fn halving_prunes_the_worst_and_its_winner_scores_as_in_the_full_grid() {
    let sandbox = Sandbox::with_rows(2000);
    sandbox.experiment(
        "[models.fm]\nkind = \"fm\"\nepochs = 18\npatience = 0\nseeds = [1, 2]\nembedding_size = 4\n\
         grid.learning_rate = [1e-5, 2e-5, 5e-5, 1e-4, 0.05, 2e-4, 5e-4, 0.001, 0.002]\n",
    );
    sandbox.succeed(&["run", "x.toml", "--out", "full"]);
    let said = sandbox.succeed(&["run", "x.toml", "--out", "halved", "--set", "train.halving=true"]);
    let (full, halved) = (sandbox.trials("full"), sandbox.trials("halved"));
    let count = |status: &str, epochs: f64| {
        halved.iter().filter(|row| row["status"] == status && number(row, "epochs") == epochs).count()
    };
    assert_eq!([count("pruned", 2.0), count("pruned", 6.0), count("ok", 18.0)], [12, 4, 2]);
    assert_eq!(halved[8..10], full[8..10]);
    assert!(said.stdout.contains("pruned") && sandbox.records("halved", "checkpoint").is_empty());

    // Without halving, the pruned trials go on to their end.
    sandbox.succeed(&["run", "x.toml", "--out", "halved"]);
    assert_eq!(sandbox.trials("halved"), full);
}

#[test]
fn a_trial_that_halving_prunes_still_finishes_for_another_model_that_has_it_too() {
    let sandbox = Sandbox::with_rows(2000);
    sandbox.experiment(
        "[train]\nepochs = 9\npatience = 0\n[models.fixed]\nkind = \"fm\"\nlearning_rate = 1e-5\n\
         [models.halved]\nkind = \"fm\"\nhalving = true\ngrid.learning_rate = [1e-5, 0.05, 1e-4]\n",
    );
    for jobs in ["1", "3"] {
        sandbox.succeed(&["run", "x.toml", "--out", jobs, "--jobs", jobs]);
        let statuses: Vec<String> = sandbox.trials(jobs).iter().map(|row| row["status"].clone()).collect();
        assert_eq!(statuses, ["ok", "ok", "ok", "pruned"]);
    }
}

const SEARCH: &str = "[train]\nepochs = 4\nembedding_size = 4\n\
                      [models.search]\nkind = 'afm'\ngrid.learning_rate = [1e-9, 0.1, 1e-8]\n\
                      [models.winner]\nbest_of = 'search'\nseeds = [2, 3]\n";

#[test]
fn a_winner_is_the_best_point_written_out_on_its_own_seeds() {
    let sandbox = Sandbox::with_rows(1000);
    sandbox.experiment(&format!("{SEARCH}[tables.t]\nseries = 'winner'\n"));
    sandbox.succeed(&["run", "x.toml", "--only", "t"]);
    let of = |folder: &str, model: &str| {
        let own = sandbox.trials(folder).into_iter().filter(|row| row["model"] == model);
        own.map(|row| ["seed", "learning_rate", "test_rmse"].map(|key| row[key].clone())).collect::<Vec<_>>()
    };
    let trials = sandbox.trials("results/x");
    let searched = trials.iter().filter(|row| row["model"] == "search");
    let best = searched.min_by(|a, b| number(a, "valid_rmse").total_cmp(&number(b, "valid_rmse"))).unwrap();
    assert_eq!(best["learning_rate"], "0.1");
    sandbox.succeed(&["predict", "results/x", "test.libfm", "--model", "winner"]);

    let by_hand = ["--set", "models.search.grid.learning_rate=[0.1]", "--set", "models.search.seeds=[2,3]"];
    sandbox.succeed(&[&["run", "x.toml", "--out", "by_hand"][..], &by_hand].concat());
    assert_eq!(of("results/x", "winner").len(), 2);
    assert_eq!(of("results/x", "winner"), of("by_hand", "search"));
}

#[test]
fn a_winner_waits_for_its_sweep_on_a_cluster_and_is_refused_where_it_could_not_be_planned() {
    let sandbox = Sandbox::with_rows(100);
    sandbox.experiment(SEARCH);
    assert_mentions(&sandbox.succeed(&["run", "x.toml", "--slurm", "--dry-run"]).stdout, &["stage 3"]);
    let cases = [
        ("models.winner.best_of=serch", "did you mean `search`?"),
        ("models.winner.dropout=0.1", "unknown key `dropout`"),
        ("models.search.grid.embedding_size=[4,8]", "decides its start"),
        ("models.search.pretrain=winner", "itself"),
    ];
    for (set, cause) in cases {
        assert_mentions(&sandbox.fail(&["run", "x.toml", "--set", set]), &[cause]);
    }
}
