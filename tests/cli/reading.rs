//! Files as pandas, R, Spark and other tools write them.

use std::io::Write;

use itertools::Itertools;
use polars::prelude::*;

use crate::same_values::{Written, written};
use crate::support::{Sandbox, assert_mentions, below, lines};
use crate::tables::{LOG, clicks, with_cells};

#[test]
fn an_index_without_a_name_is_left_out_with_a_note() {
    let sandbox = Sandbox::new();
    // Positives and negatives, each numbered from 0, as `concat` leaves them.
    let index = |row: usize| if row < 100 { row } else { row - 100 };
    let row = |row: usize| format!("{},v{},{}", index(row), below(row, "a", 4), u8::from(row < 100));
    let from_r = |row: usize| format!("\"r{row}\",\"v{}\",{}", below(row, "a", 4), u8::from(row < 100));
    let frame = df![
        "a" => (0..400).map(|row| format!("v{}", below(row, "a", 4))).collect_vec(),
        "click" => (0..400).map(|row| row < 100).collect_vec(),
        "__index_level_0__" => (0..400).map(|row| index(row) as i64).collect_vec(),
    ];
    let files = [
        lines(",a,click", 400, row).into_bytes(),
        lines("Unnamed: 0,a,click", 400, row).into_bytes(),
        lines("index,a,click", 400, row).into_bytes(),
        lines("\"\",\"a\",\"click\"", 400, from_r).into_bytes(),
        lines("\"a\",\"click\"", 400, from_r).into_bytes(),
        lines("\"a\",\"click\"", 400, from_r).replace(',', " ").into_bytes(),
        written(&frame.unwrap(), Written::Parquet),
    ];
    for file in files {
        sandbox.write("log.csv", file);
        let encoding = sandbox.encode(LOG);
        assert_eq!(encoding.kinds(), "a:categorical");
        assert_mentions(&encoding.shown, &["(row index)"]);
    }
}

#[test]
fn words_for_no_value_are_refused_until_data_missing_lists_them() {
    let sandbox = Sandbox::new();
    let with_price = |word: &str| {
        with_cells(&clicks(200), ",", |row, cells| {
            if row % 20 == 3 {
                cells[2] = word.into()
            }
        })
    };
    sandbox.write("log.csv", with_price(""));
    let expected = sandbox.encode(LOG).data.fingerprint;
    sandbox.write("log.csv", with_price("unknown"));
    assert_mentions(&sandbox.refuse(LOG), &["log.csv:4", "`unknown`", "data.missing"]);
    let listed = format!("{LOG}missing = ['Unknown', 'Free']\n");
    assert_eq!(sandbox.encode(&listed).data.fingerprint, expected);

    sandbox.write(
        "items.csv",
        lines("item,fee", 8, |item| {
            format!("{item},{}", if item == 3 { "Free".into() } else { format!("{item}.25") })
        }),
    );
    let join = "join = [{ path = 'items.csv', on = 'item' }]";
    assert_mentions(
        &sandbox.refuse(&format!("{LOG}missing = ['unknown']\n{join}")),
        &["items.csv:5", "`Free`", "data.missing"],
    );
    sandbox.train_fm(&format!("{listed}{join}"));
    assert_eq!(sandbox.predict("log.csv").stdout.lines().count(), 201, "the model keeps the words");
}

#[test]
fn a_side_table_joins_on_float_ids_and_one_that_matches_nothing_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", clicks(200));
    let data = format!("{LOG}join = [{{ path = 'items.csv', on = 'item' }}]");
    let [plain, floats] = ["", ".0"].map(|suffix| {
        sandbox.write("items.csv", lines("item,shop", 8, |item| format!("{item}{suffix},s{}", item % 3)));
        sandbox.encode(&data)
    });
    assert!(plain.kinds().ends_with("shop:categorical") && plain.data.fingerprint == floats.data.fingerprint);
    sandbox.write("items.csv", lines("item,shop", 8, |item| format!("00{item},s{}", item % 3)));
    assert_mentions(&sandbox.refuse(&data), &["no value of `item` is a key of items.csv", "`000`"]);
    sandbox.write("items.csv", b"item,shop\n1,caf\xe9\n");
    let refusal = sandbox.refuse(&data);
    assert!(
        refusal.contains("`encoding` in its [[data.join]]") && !refusal.contains("data.encoding"),
        "{refusal}"
    );
}

#[test]
fn key_value_folders_are_columns_and_a_delta_table_is_refused() {
    let sandbox = Sandbox::new();
    let part = |first: usize| {
        lines("user,click", 60, |row| format!("u{},{}", below(first + row, "user", 5), row % 2))
    };
    sandbox.write("logs/member=True/day=a%2Fb/part-0.csv", part(0));
    sandbox.write("logs/member=True/day=a%2Fb/part-1.csv", "");
    sandbox.write("logs/member=True/day=a%2Fb/.part-0.csv.crc", "crc");
    sandbox.write("logs/member=False/day=__HIVE_DEFAULT_PARTITION__/part-0.csv", part(60));
    sandbox.write("logs/member=False/day=c/part-0.csv", "user,click\n");
    sandbox.write("logs/_SUCCESS", "");
    let data = |path| LOG.replace("log.csv", path);
    for path in ["logs", "logs/*", "logs/*/*/*.csv"] {
        let names = sandbox.encode(&data(path)).names.join(" ") + " ";
        assert_mentions(&names, &["member=true", "member=false", "day=a/b", "day= "]);
    }
    sandbox.write("logs/_delta_log/0.json", "{}");
    for path in ["logs", "logs/*/*/*.csv"] {
        assert_mentions(&sandbox.refuse(&data(path)), &["Delta Lake", "superseded"]);
    }
}

#[test]
fn a_quoted_cell_may_hold_a_line_that_looks_like_a_row() {
    let sandbox = Sandbox::new();
    let note = |row| if row % 9 == 0 { "\"one, two\nthree, four, five\nsix\"" } else { "plain" };
    sandbox.write(
        "log.csv",
        lines("user,note,click", 100, |row| format!("u{},{},{}", row % 7, note(row), row % 2)),
    );
    let encoding = sandbox.encode(LOG);
    assert_eq!(encoding.data.summary.rows, [80, 10, 10]);
    assert!(encoding.names.contains(&"note=one, two three, four, five six".into()), "{:?}", encoding.names);
}

#[test]
fn libsvm_may_have_commas_and_a_table_may_have_times_of_day() {
    let sandbox = Sandbox::new();
    let rows = (0..100).map(|row| format!("{} {}:1 {}:1\n", row % 2, 100 + row % 7, 500 + row % 5)).join("");
    let [spaced, commas] = [" ", ","].map(|separator| {
        sandbox.write("rows", rows.replace(' ', separator));
        sandbox.encode("path = 'rows'").data.fingerprint
    });
    assert_eq!(spaced, commas);
    sandbox.write("rows", (0..100).map(|row| format!("{},{}:30\n", row % 2, 10 + row % 7)).join(""));
    assert_eq!(sandbox.encode("path = 'rows'\nlabel = 1").kinds(), "2:categorical");
}

#[test]
fn json_lines_may_omit_nulls_mix_types_and_hold_objects() {
    let sandbox = Sandbox::new();
    let row = |row: usize| {
        let user = ["1", "\"1\"", "1.0", "\"guest\"", "18446744073709551617"][row % 5];
        let price = if row < 50 {
            String::new()
        } else {
            format!(", \"price\": {}", if row.is_multiple_of(9) { "NaN".into() } else { format!("{row}.5") })
        };
        format!(
            "{{\"user\": {user}, \"geo\": {{\"x\": {row}}}, \"click\": {}{price}}}\n",
            row.is_multiple_of(2)
        )
    };
    let text = (0..200).map(row).join("");
    sandbox.write("log.csv", &text);
    let encoding = sandbox.encode(LOG);
    assert_eq!(encoding.kinds(), "user:categorical price:numeric");
    let users = encoding.names.iter().filter_map(|name| name.strip_prefix("user=")).sorted().collect_vec();
    assert_eq!(users, ["1", "18446744073709551617", "guest"]);
    assert_mentions(&encoding.shown, &["`geo` (neither values nor categories)"]);
    sandbox.write("log.csv", text + "{\"user\": 1,\n");
    assert_mentions(&sandbox.refuse(LOG), &["log.csv:201", "JSON"]);
}

#[test]
fn parquet_may_hold_uuids_and_half_floats_and_a_column_that_cannot_be_used_is_named() {
    let sandbox = Sandbox::new();
    let ids = (0..100u8).map(|row| [0xf0 + row % 5; 16]).collect_vec();
    let numbers = Series::new("price".into(), (0..100).map(|row| f64::from(row) / 4.0).collect_vec());
    let frame = df![
        "user" => ids.iter().map(|id| id.as_slice()).collect_vec(),
        "price" => numbers.cast(&DataType::Float16).unwrap(),
        "wait" => numbers.cast(&DataType::Int64).unwrap().cast(&DataType::Duration(TimeUnit::Milliseconds)).unwrap(),
        "click" => (0..100).map(|row| row % 2).collect_vec(),
    ];
    sandbox.write("log.csv", written(&frame.unwrap(), Written::Parquet));
    let encoding = sandbox.encode(LOG);
    assert_eq!(encoding.kinds(), "user:categorical price:numeric");
    assert!(encoding.names.contains(&"user=f0f0f0f0-f0f0-f0f0-f0f0-f0f0f0f0f0f0".into()));
    assert_mentions(&encoding.shown, &["`wait` (neither values nor categories)"]);
}

#[test]
fn bz2_and_xz_are_read_and_other_formats_are_refused_by_name() {
    let sandbox = Sandbox::new();
    let clean = clicks(100);
    sandbox.write("log.csv", &clean);
    let expected = sandbox.encode(LOG).data.fingerprint;
    let mut bz2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bz2.write_all(clean.as_bytes()).unwrap();
    for bytes in [bz2.finish().unwrap(), liblzma::encode_all(clean.as_bytes(), 1).unwrap()] {
        sandbox.write("log.csv", bytes);
        assert_eq!(sandbox.encode(LOG).data.fingerprint, expected);
    }
    let tar = [&b"log.csv"[..], &[0; 250], b"ustar", &[0; 250], clean.as_bytes()].concat();
    let refused: [(&[u8], &str); 5] = [
        (b"PK\x03\x04\x14\0\0\0", "zip"),
        (&zstd::encode_all(tar.as_slice(), 1).unwrap(), "tar"),
        (b"1 |user u1 |item i2\n-1 |user u2 |item i3\n", "Vowpal Wabbit"),
        (b"1 'first| price:0.5 sqft:2\n0 2.0 | price:0.1\n", "Vowpal Wabbit"),
        (b"[\n  {\"user\": 1}\n]\n", "JSON Lines"),
    ];
    for (bytes, name) in refused {
        sandbox.write("log.csv", bytes);
        assert_mentions(&sandbox.refuse(LOG), &[name]);
    }
}

#[test]
fn endless_blank_lines_are_refused() {
    let sandbox = Sandbox::new();
    for blank in ["\n", ",,,,,\n"] {
        let text = clicks(300) + &blank.repeat(3_000_000);
        sandbox.write("log.csv", zstd::encode_all(text.as_bytes(), 1).unwrap());
        assert_mentions(&sandbox.refuse(LOG), &["log.csv:", "blank lines", "limit"]);
    }
}
