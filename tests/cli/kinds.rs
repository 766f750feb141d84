//! The kinds that columns are inferred to have.

use itertools::Itertools;

use crate::support::{Sandbox, assert_mentions, below, lines, number, real_data, uniform};
use crate::tables::LOG;

/// A label that is 1 with a chance of σ(logit).
fn click(row: usize, logit: f64) -> u8 {
    u8::from(uniform(row, "click") < 1.0 / (1.0 + (-logit).exp()))
}

/// Roughly standard normal.
fn normal(row: usize, purpose: &str) -> f64 {
    (0..3).map(|term| 2.0 * uniform(row, &format!("{purpose}{term}")) - 1.0).sum()
}

#[test]
fn whole_measurements_are_numbers_and_ids_are_categories_whatever_their_names() {
    let sandbox = Sandbox::new();
    let row = |row| {
        let (area, miles) = (normal(row, "area"), normal(row, "miles"));
        let sizes = [1500.0 * (0.4 * area).exp(), 60_000.0 * (0.5 * miles).exp()].map(f64::round);
        format!(
            "{},{},{},{}",
            100 + below(row, "user", 30),
            sizes[0],
            sizes[1],
            click(row, 2.0 * (area - miles))
        )
    };
    let scores = ["user,sqft,mileage,click", "price,user_id,zip,click"].map(|header| {
        sandbox.write("log.csv", lines(header, 1500, row));
        let names = header.split(',').collect_vec();
        assert_eq!(
            sandbox.encode(LOG).kinds(),
            format!("{}:categorical {}:numeric {}:numeric", names[0], names[1], names[2])
        );
        sandbox.train_fm(LOG)
    });
    assert!(scores[0] > 0.85 && scores[0] == scores[1], "{scores:?}");
}

#[test]
fn a_column_that_may_be_either_is_used_both_ways_and_compare_writes_that_out() {
    let sandbox = Sandbox::new();
    let row = |row| {
        let level = 300 + below(row, "level", 60);
        format!("{level},{}", click(row, (level as f64 - 330.0) / 10.0))
    };
    sandbox.write("log.csv", lines("level,click", 2000, row));
    let inferred = sandbox.encode(LOG);
    assert_eq!(inferred.kinds(), "level:categorical level.number:numeric");
    sandbox.succeed(&["compare", "log.csv", "--label", "click", "--dry-run"]);
    let declared = "categorical = [\"level\"]\nnumeric = [\"level\"]";
    assert_mentions(&sandbox.read("results/log/log.toml"), &[declared]);
    assert_eq!(
        sandbox.encode(&format!("{LOG}[columns]\n{declared}")).data.fingerprint,
        inferred.data.fingerprint
    );
}

#[test]
fn lists_in_brackets_or_parted_by_spaces_are_multi_valued_and_names_are_not() {
    let sandbox = Sandbox::new();
    let row = |row| {
        let chosen = (0..4).filter(|item| below(row, &format!("has{item}"), 2) == 0).collect_vec();
        let genres = chosen
            .iter()
            .map(|&item| format!("'{}'", ["war", "kids", "film noir", "music"][item]))
            .join(", ");
        let history = chosen.iter().map(|item| 101 + item).join(" ");
        let city = ["New York", "York", "San Jose", "San Juan", "New Delhi"][row % 5];
        format!("\"[{genres}]\",{history},{city},\"[0.{row}, 0.5]\",{}", row % 2)
    };
    sandbox.write("log.csv", lines("genres,history,city,vector,click", 300, row));
    let encoding = sandbox.encode(LOG);
    assert_eq!(encoding.kinds(), "genres:multi-valued history:multi-valued city:categorical");
    let genres = encoding.names.iter().filter_map(|name| name.strip_prefix("genres=")).sorted().collect_vec();
    assert_eq!(genres, ["film noir", "kids", "music", "war"]);
    assert_mentions(&encoding.shown, &["`vector` (vectors of numbers)"]);
}

#[test]
fn a_name_tells_sorted_amounts_from_serial_ids_and_codes_stay_categories() {
    let sandbox = Sandbox::new();
    let row = |row: usize| {
        let (price, label) =
            (500 * row + below(row, "price", 400), usize::from(uniform(row, "y") < row as f64 / 1000.0));
        let id = 500_000 * label + below(row, "id", 500_000);
        let baths = ["1", "1.5", "2", "2.5", "3", "4+"][row % 6];
        format!("{price},{id},{baths},E{} {}AA,{label}", row % 7, row % 5)
    };
    sandbox.write("log.csv", lines("price,order_id,baths,area,click", 1000, row));
    assert_eq!(sandbox.encode(LOG).kinds(), "price:numeric baths:categorical area:categorical");
}

#[test]
fn a_zone_that_training_under_daylight_saving_lacked_draws_a_warning() {
    let sandbox = Sandbox::new();
    let row = |row: usize| {
        format!("2024-03-{:02}T{:02}:00:00+0{}:00,{}", 1 + row % 28, row % 24, 1 + row % 2, row % 3 % 2)
    };
    sandbox.write("log.csv", lines("time,click", 300, row));
    sandbox.train_fm(LOG);
    assert!(!sandbox.predict("log.csv").stderr.contains("UTC"));
    sandbox.write("new.csv", "time\n2024-03-05T10:00:00Z\n");
    assert_mentions(&sandbox.predict("new.csv").stderr, &["`time` has times at UTC+0"]);
}

#[test]
fn a_date_counts_as_a_point_in_time() {
    let sandbox = Sandbox::new();
    let row = |row| {
        let year = 2012 + below(row, "year", 12);
        let label = click(row, if year >= 2018 { 2.5 } else { -2.5 });
        format!("{year}-{:02}-{:02},{label}", 1 + below(row, "month", 12), 1 + below(row, "day", 28))
    };
    sandbox.write("log.csv", lines("signup,click", 1500, row));
    assert_eq!(sandbox.encode(LOG).kinds(), "signup.weekday:timestamp signup.period:timestamp");
    assert!(sandbox.train_fm(LOG) > 0.85);
}

#[test]
fn kinds_come_from_the_whole_file() {
    let sandbox = Sandbox::new();
    let row = |row| {
        let price =
            if row < 110_000 { String::new() } else { format!("{:.4}", 100.0 * uniform(row, "price")) };
        format!("{},u{},{price},{}", row % 110_000, row % 110_000, row % 7 % 2)
    };
    sandbox.write("log.csv", lines("user,name,price,click", 330_000, row));
    assert_eq!(sandbox.encode(LOG).kinds(), "user:categorical name:categorical price:numeric");
}

#[test]
fn a_large_offset_leaves_a_numeric_column_as_it_was() {
    let sandbox = Sandbox::new();
    let [plain, shifted] = [0.0, 1.7e9].map(|offset| {
        let row =
            |row| format!("{:.2},{}", offset + (10_000.0 * uniform(row, "price")).floor() / 100.0, row % 2);
        sandbox.write("log.csv", lines("price,click", 500, row));
        sandbox.encode(LOG).data.train.values.unwrap().to_vec()
    });
    assert!(plain.iter().zip_eq(shifted).all(|(one, other)| (one - other).abs() < 1e-5));
}

#[test]
fn a_column_that_training_does_not_cover_draws_a_warning_and_rare_is_not_unseen() {
    let sandbox = Sandbox::new();
    let row = |row: usize| format!("u{},{row},{}.5,{}", row / 4, below(row, "price", 90), row % 3 % 2);
    sandbox.write("log.csv", lines("user,step,price,click", 1000, row));
    let by_time = sandbox.encode(&format!("{LOG}split_time = 'step'"));
    assert_mentions(&by_time.shown, &["Warning: of the values of `user`", "100% are unseen"]);

    let row = |row: usize| format!("u{},{}.5,{}", row.min(40), below(row, "price", 90), row % 3 % 2);
    sandbox.write("train.csv", lines("user,price,click", 300, row));
    sandbox.train_fm("train = 'train.csv'\nvalid = 'train.csv'\ntest = 'train.csv'\nlabel = 'click'");
    sandbox.write("new.csv", "user,price\nu1,3650\nu2,6378\nnew,7311\nu40,5138\n");
    assert_mentions(
        &sandbox.predict("new.csv").stderr,
        &[
            "Unseen in training: user 25.00%",
            "Rare in training: user 50.00%",
            "`price` is outside its training range",
        ],
    );
}

#[test]
#[ignore = "needs real data; `make test` runs it when REPRO_DATA is set"]
fn real_data_tables_keep_their_ids_and_read_their_amounts_as_numbers() {
    let folder = real_data().join("tables");
    let sandbox = Sandbox::new();
    let files =
        |name: &str| ["train", "valid", "test"].map(|split| folder.join(format!("{name}/{split}.csv.gz")));
    let tables = [
        ("adult", "income", "age fnlwgt capital-gain capital-loss hours-per-week education-num"),
        ("amazon", "ACTION", ""),
        ("criteo", "click", "I1 I2 I3 I4 I5 I6 I7 I8 I9 I10 I11 I12 I13"),
        ("frappe", "label", ""),
        ("ml-100k", "rating", "age release_year"),
    ];
    for (name, label, amounts) in tables {
        let [train, valid, test] = files(name);
        let kinds = sandbox
            .encode(&format!("train = {train:?}\nvalid = {valid:?}\ntest = {test:?}\nlabel = '{label}'"))
            .kinds();
        let numeric = kinds.split(' ').filter_map(|field| field.strip_suffix(":numeric"));
        let numeric = numeric.map(|name| name.trim_end_matches(".number")).sorted().collect_vec();
        assert_eq!(numeric, amounts.split_whitespace().sorted().collect_vec(), "{name}");
    }
    let [train, valid, test] = files("goodbooks").map(|path| path.display().to_string());
    sandbox.succeed(&[
        "compare",
        &train,
        "--valid",
        &valid,
        "--test",
        &test,
        "--label",
        "average_rating",
        "--out",
        "books",
    ]);
    let trials = sandbox.trials("books");
    let best =
        trials.iter().min_by(|a, b| number(a, "valid_rmse").total_cmp(&number(b, "valid_rmse"))).unwrap();
    assert!(number(best, "test_rmse") <= 0.03, "{best:?}");
}
