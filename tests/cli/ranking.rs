//! Ranking tasks, and `repro recommend`.

use std::collections::{BTreeMap, HashSet};

use itertools::{Itertools, iproduct};

use crate::support::{Record, Sandbox, assert_mentions, below, lines, number, real_data, uniform};

const USERS: usize = 60;
const ITEMS: usize = 40;
const DATA: &str = "[data]\npath = 'log.csv'\nsplit_last = 'time'\nnegatives = { user = 'user', item = 'item', count = 4 }\n";
const FM: &str = "[models.fm]\nkind = 'fm'\nembedding_size = 8\nepochs = 15\n";

/// A row's user, item and place. A user likes the items of one of four groups, and times repeat.
fn event(row: usize) -> (usize, usize, usize) {
    let user = below(row, "user", USERS);
    let liked = 4 * below(row, "item", ITEMS / 4) + user % 4;
    (
        user,
        if uniform(row, "stray") < 0.1 { below(row, "other", ITEMS) } else { liked },
        below(row, "place", 3),
    )
}

fn time(row: usize) -> usize {
    below(row, "time", 10)
}

fn line((user, item, place): (usize, usize, usize)) -> String {
    format!("u{user},i{item},p{place},{}", ["a|b", "b", "c|a|d"][item % 3])
}

fn with_log(rows: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "log.csv",
        lines("user,item,place,tags,time", rows, |row| format!("{},{}", line(event(row)), time(row))),
    );
    sandbox
}

/// Each user's events, in order.
fn histories(rows: usize) -> BTreeMap<usize, Vec<(usize, usize, usize)>> {
    (0..rows)
        .sorted_by_key(|&row| time(row))
        .map(event)
        .into_group_map_by(|event| event.0)
        .into_iter()
        .collect()
}

/// `predict`'s score of each item for each user, in the place of the user's last row.
fn plain_scores(sandbox: &Sandbox, model: &str, rows: usize) -> Vec<Vec<f64>> {
    let lasts = histories(rows).into_values().map(|events| events[events.len() - 1]);
    let pairs = iproduct!(lasts, 0..ITEMS).map(|((user, _, place), item)| line((user, item, place)));
    sandbox.write("pairs.csv", format!("user,item,place,tags\n{}\n", pairs.format("\n")));
    let said = sandbox.succeed(&["predict", "results/x", "pairs.csv", "--model", model]).stdout;
    let scores = said.lines().skip(1).map(|score| score.parse().unwrap()).collect_vec();
    scores.chunks(ITEMS).map(<[f64]>::to_vec).collect()
}

fn of_model<'a>(rows: &'a [Record], model: &str) -> &'a Record {
    rows.iter().find(|row| row.get("model").or(row.get("Model")).unwrap() == model).expect(model)
}

fn recommended(sandbox: &Sandbox, options: &[&str]) -> Vec<Record> {
    sandbox.succeed(&[&["recommend", "results/x", "-o", "lists.csv"], options].concat());
    sandbox.csv("lists.csv")
}

#[test]
fn every_kinds_metrics_and_lists_agree_with_plain_loops_over_its_predictions() {
    let (rows, sandbox) = (500, with_log(500));
    let kinds = [
        "lr",
        "fm",
        "fnn",
        "pnn",
        "deepfm",
        "nfm",
        "afm",
        "ffm",
        "fwfm",
        "fmfm",
        "hofm",
        "deep_crossing",
        "dcn",
        "dcnv2",
        "xdeepfm",
        "autoint",
        "fibinet",
        "masknet",
        "finalmlp",
        "constant",
        "popularity",
    ];
    let models = kinds.map(|kind| format!("{kind}.kind = '{kind}'\n")).concat();
    let train = "[train]\nepochs = 3\nembedding_size = 4\nembedding_init = 0.3\n";
    let more = "normed = { kind = 'fm', batch_norm = true }\nblend.ensemble = ['fm', 'nfm', 'lr']\n";
    let table = "[tables.at7]\ny = ['test_hr@7', 'test_ndcg@7', 'test_mrr@7', 'test_recall@7']\n";
    sandbox.write("x.toml", format!("{DATA}{train}{table}[models]\n{models}{more}"));
    assert_mentions(
        &sandbox.succeed(&["run", "x.toml"]).stdout,
        &["has had the item before", "seeds and users"],
    );
    let table = sandbox.csv("results/x/tables/at7.csv");

    for model in kinds.into_iter().chain(["normed", "blend"]) {
        let lists = recommended(&sandbox, &["--model", model, "--top", "3"]);
        let mut sums = [0.0; 3];
        for ((user, events), scores) in histories(rows).into_iter().zip(plain_scores(&sandbox, model, rows)) {
            let others = (0..ITEMS).filter(|item| events.iter().all(|event| event.1 != *item)).collect_vec();
            let own = scores[events[events.len() - 1].1];
            let above = others.iter().filter(|&&item| scores[item] > own).count();
            let tied = others.iter().filter(|&&item| scores[item] == own).count();
            for rank in (above + 1..=above + 1 + tied).filter(|&rank| rank <= 7).map(|rank| rank as f64) {
                let worths = [1.0, 1.0 / (rank + 1.0).log2(), 1.0 / rank];
                sums.iter_mut()
                    .zip(worths)
                    .for_each(|(sum, worth)| *sum += worth / ((1 + tied) * USERS) as f64);
            }

            let best = others.iter().map(|&item| scores[item]).sorted_by(|a, b| b.total_cmp(a)).take(3);
            let list = lists.iter().filter(|row| row["user"] == format!("u{user}"));
            for ((row, best), rank) in list.zip_eq(best).zip(1..) {
                let item = row["item"][1..].parse().unwrap();
                assert!(others.contains(&item) && row["rank"] == rank.to_string(), "{model}: {row:?}");
                assert!(
                    [scores[item], number(row, "prediction")].iter().all(|own| (own - best).abs() < 1e-5),
                    "{model}: {row:?} {best}"
                );
            }
        }
        for (title, sum) in ["HR", "NDCG", "MRR", "recall"].into_iter().zip(sums.into_iter().cycle()) {
            let found = number(of_model(&table, model), &format!("Test {title}@7"));
            assert!((found - sum).abs() < 1e-9, "{model} {title}: {found} and {sum}");
        }
    }
}

#[test]
fn every_objective_learns_the_groups_and_trains_alike_alone_and_in_a_stack() {
    let sandbox = with_log(500);
    let grid = "seeds = [1, 2]\npatience = 0\ngrid.objective = ['pointwise', 'bpr']\nmonitor = 'hr@6'\n";
    sandbox.write("x.toml", format!("{DATA}[columns]\nignore = ['place', 'tags']\n{FM}{grid}"));
    sandbox.succeed(&["run", "x.toml"]);
    sandbox.succeed(&["run", "x.toml", "--stack", "2", "--out", "stacked"]);
    let (alone, stacked) = (sandbox.trials("results/x"), sandbox.trials("stacked"));
    let floor = number(of_model(&alone, "popularity"), "test_hr@6");
    for (alone, stacked) in alone.iter().zip(&stacked).filter(|(trial, _)| trial["model"] == "fm") {
        assert!(number(alone, "test_hr@6") > floor + 0.2, "{floor}: {alone:?}");
        assert!(
            (number(alone, "valid_ndcg@6") - number(stacked, "valid_ndcg@6")).abs() < 0.02,
            "{alone:?} {stacked:?}"
        );
    }
}

#[test]
fn a_trial_that_halving_pauses_ends_as_an_unbroken_one_does() {
    let sandbox = with_log(500);
    sandbox.write("x.toml", format!("{DATA}{FM}patience = 0\ngrid.learning_rate = [0.05, 1e-6]\n"));
    sandbox.succeed(&["run", "x.toml"]);
    sandbox.succeed(&[
        "run",
        "x.toml",
        "--out",
        "paused",
        "--set",
        "models.fm.halving={ factor = 2, first_epochs = 2 }",
    ]);
    assert_eq!(sandbox.trials("paused")[1]["status"], "pruned");
    assert_eq!(sandbox.trials("paused")[0], sandbox.trials("results/x")[0]);
}

#[test]
fn a_users_held_out_items_share_one_list() {
    let sandbox = with_log(1500);
    let data = "[data]\npath = 'log.csv'\nnegatives = { user = 'user', item = 'item', candidates = 'all' }\n";
    sandbox.write("x.toml", format!("{data}[columns]\nignore = ['place', 'time']\n{FM}"));
    sandbox.succeed(&["run", "x.toml"]);
    sandbox.succeed(&["data", "split", "results/x", "--out", "splits"]);
    let (test, scores) = (sandbox.csv("splits/test.csv"), plain_scores(&sandbox, "fm", 1500));
    let mut recalls = Vec::new();
    for (user, events) in histories(1500) {
        let own = test.iter().filter(|row| row["user"] == format!("u{user}"));
        let held_out: HashSet<usize> = own.map(|row| row["item"][1..].parse().unwrap()).collect();
        let listed =
            (0..ITEMS).filter(|item| held_out.contains(item) || events.iter().all(|event| event.1 != *item));
        let top = listed.sorted_by(|&a, &b| scores[user][b].total_cmp(&scores[user][a])).take(10);
        let hits = top.filter(|item| held_out.contains(item)).count();
        recalls.extend((!held_out.is_empty()).then(|| hits as f64 / held_out.len() as f64));
    }
    let mean = recalls.iter().sum::<f64>() / recalls.len() as f64;
    assert!((number(&sandbox.trials("results/x")[0], "test_recall@10") - mean).abs() < 1e-9, "{mean}");
}

#[test]
fn sampled_candidates_are_written_out_and_outside_predictions_for_them_rank_alike() {
    let sandbox = with_log(500);
    let data = DATA.replace("count = 4", "candidates = 19");
    sandbox.write("x.toml", format!("{data}{FM}[models.flat]\nkind = 'constant'\n"));
    sandbox.succeed(&["run", "x.toml"]);
    sandbox.succeed(&["data", "split", "x.toml", "--out", "splits"]);
    let (test, histories) = (sandbox.csv("splits/test.csv"), histories(500));
    assert_eq!(test.len(), 20 * USERS);
    for row in &test {
        let has_had = histories[&row["user"][1..].parse().unwrap()]
            .iter()
            .any(|event| format!("i{}", event.1) == row["item"]);
        assert_eq!(has_had, row["label"] == "1");
    }
    let [valid, test] = ["valid", "test"].map(|split| {
        sandbox.succeed(&["predict", "results/x", &format!("splits/{split}.csv"), "--keep", "row"]).stdout
    });
    sandbox.write("mine.csv", valid + test.split_once('\n').unwrap().1);
    sandbox.succeed(&["run", "x.toml", "--set", "models.mine.predictions=mine.csv"]);
    let trials = sandbox.trials("results/x");
    assert_eq!(of_model(&trials, "mine")["test_ndcg@10"], of_model(&trials, "fm")["test_ndcg@10"]);
    assert!((number(of_model(&trials, "flat"), "test_hr@10") - 0.5).abs() < 1e-9);
}

#[test]
fn recommend_takes_a_list_of_users_with_their_context_and_needs_only_the_folder() {
    let sandbox = with_log(500);
    sandbox.write("x.toml", format!("{DATA}{FM}"));
    sandbox.succeed(&["run", "x.toml"]);
    sandbox.succeed(&["refit", "results/x", "--out", "final"]);
    std::fs::remove_file(sandbox.path("log.csv")).unwrap();
    let all = recommended(&sandbox, &[]);
    assert_eq!(sandbox.succeed(&["recommend", "final"]).stdout.lines().count(), 1 + all.len());

    sandbox.write("users.csv", "user\nu7\n=stranger\n");
    assert_mentions(
        &sandbox.succeed(&["recommend", "results/x", "--users", "users.csv"]).stderr,
        &["1 of 2 users", "most popular"],
    );
    let lists = recommended(&sandbox, &["--users", "users.csv"]);
    assert!(lists[..10].iter().eq(all.iter().filter(|row| row["user"] == "u7")));
    let users_of_items =
        (0..500).map(event).map(|(user, item, _)| (item, user)).unique().counts_by(|(item, _)| item);
    assert_eq!(lists[10]["user"], "'=stranger");
    assert_eq!(
        users_of_items[&lists[10]["item"][1..].parse().unwrap()],
        *users_of_items.values().max().unwrap()
    );

    sandbox.write("users.csv", "place,user\np0,u7\np1,u7\n");
    let lists = recommended(&sandbox, &["--users", "users.csv", "--top", "1"]);
    for (place, row) in lists.iter().enumerate() {
        sandbox.write(
            "one.csv",
            format!("user,item,place,tags\n{}\n", line((7, row["item"][1..].parse().unwrap(), place))),
        );
        let alone: f64 = sandbox.predict("one.csv").stdout.lines().nth(1).unwrap().parse().unwrap();
        assert!((alone - number(row, "prediction")).abs() < 1e-5);
    }
    sandbox.write("users.csv", "customer,place\nu7,p0\n");
    assert_mentions(&sandbox.fail(&["recommend", "results/x", "--users", "users.csv"]), &["`user`"]);
    std::fs::write(sandbox.records("results/x", "columns")[0].join("log/interactions.1"), [0; 8 * USERS])
        .unwrap();
    assert_mentions(&sandbox.fail(&["recommend", "results/x"]), &["damaged"]);
}

#[test]
fn what_does_not_suit_the_task_is_refused_with_the_cause() {
    let sandbox = with_log(300);
    sandbox.write("x.toml", format!("{DATA}{FM}"));
    let cases = [
        ("columns.statistics=['item']", "drawn afresh"),
        ("data.folds=3", "several seeds"),
        ("train.monitor=auc", "monitor ndcg@10"),
        ("train.monitor=ndcg@0", "unknown value"),
        ("tables.a.y=test_auc", "a ranking task has no"),
        ("figures.a={ x = 'epoch', y = 'valid_hr@7' }", "that of `monitor`"),
        ("data.negatives.candidates=some", "\"all\""),
        ("models.mine.predictions=log.csv", "candidates"),
    ];
    for (change, cause) in cases {
        assert_mentions(&sandbox.fail(&["run", "x.toml", "--set", change]), &[cause]);
    }
    sandbox.write("x.toml", format!("{}{FM}", DATA.replace("split_last = 'time'", "")));
    for change in
        ["train.objective=bpr", "train.monitor=hr@5", "tables.a.y=test_hr@5", "models.p.kind=popularity"]
    {
        assert_mentions(&sandbox.fail(&["run", "x.toml", "--set", change]), &["data.split_last"]);
    }
    sandbox.succeed(&["run", "x.toml"]);
    assert_mentions(&sandbox.fail(&["recommend", "results/x"]), &["no ranking task"]);
    assert_mentions(&sandbox.fail(&["compare", "log.csv"]), &["--user and --item"]);
    sandbox.write("log.csv", sandbox.read("log.csv") + "u1,,p0,b,3\n");
    assert_mentions(
        &sandbox.fail(&["compare", "log.csv", "--user", "user", "--item", "item"]),
        &["log.csv:302", "no id"],
    );
}

#[test]
fn compare_ranks_a_log_against_popularity_and_leaves_out_what_follows_the_choice() {
    let sandbox = with_log(600);
    let said = sandbox.succeed(&[
        "compare",
        "log.csv",
        "--user",
        "user",
        "--item",
        "item",
        "--timestamp",
        "time",
        "--models",
        "lr,fm,nfm",
    ]);
    assert_mentions(
        &said.stdout,
        &["better than Popularity", "`place` (may be known only after the choice)", "NDCG@10"],
    );
    sandbox.succeed(&["run", "results/log/log.toml", "--out", "afresh"]);
    assert_eq!(sandbox.trials("afresh"), sandbox.trials("results/log"));
    assert_eq!(
        sandbox.succeed(&["recommend", "results/log", "--top", "2"]).stdout.lines().count(),
        1 + 2 * USERS
    );
}

#[test]
#[ignore = "needs real data; `make test` runs it when REPRO_DATA is set"]
fn real_data_popularity_on_movielens_100k_has_its_known_scores() {
    let sandbox = Sandbox::new();
    let data =
        "[data]\nname = 'ml-100k'\nsplit_last = 'timestamp'\nnegatives = { user = 'user', item = 'item' }\n";
    sandbox.write("x.toml", format!("{data}[models.popularity]\nkind = 'popularity'\n"));
    sandbox.succeed(&["run", "x.toml", "--data-dir", real_data().to_str().unwrap()]);
    let trial = &sandbox.trials("results/x")[0];
    assert!(
        (number(trial, "test_hr@10") - 0.0838).abs() < 0.002
            && (number(trial, "test_ndcg@10") - 0.0436).abs() < 0.001,
        "{trial:?}"
    );
}
