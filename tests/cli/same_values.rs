//! A value means the same in every format, and at prediction time.

use itertools::Itertools;
use polars::prelude::*;
use proptest::prelude::{ProptestConfig, prop_assert_eq, proptest};

use crate::support::{Sandbox, below, lines, uniform};
use crate::tables::LOG;

#[derive(Clone, Copy, Debug)]
pub enum Written {
    Csv,
    Parquet,
    JsonLines,
    Feather,
}

pub fn written(frame: &DataFrame, format: Written) -> Vec<u8> {
    let mut frame = frame.clone();
    let mut bytes = Vec::new();
    match format {
        Written::Csv => {
            frame.try_apply("tags", |lists| Ok(as_python_lists(lists))).unwrap();
            CsvWriter::new(&mut bytes).finish(&mut frame)
        }
        Written::Parquet => {
            ParquetWriter::new(&mut bytes).with_row_group_size(Some(70)).finish(&mut frame).map(drop)
        }
        Written::JsonLines => {
            JsonWriter::new(&mut bytes).with_json_format(JsonFormat::JsonLines).finish(&mut frame)
        }
        Written::Feather => IpcWriter::new(&mut bytes).finish(&mut frame),
    }
    .unwrap();
    bytes
}

fn as_python_lists(lists: &Series) -> Series {
    let spell = |items: Series| {
        format!("[{}]", items.str().unwrap().iter().flatten().map(|item| format!("'{item}'")).join(", "))
    };
    let lists = lists.list().unwrap();
    Series::new("".into(), (0..lists.len()).map(|row| lists.get_as_series(row).map(spell)).collect_vec())
}

/// A frame with a column of each type, any of whose cells may be null.
fn frame(seed: usize, rows: usize, null_share: f64, zone: &str) -> DataFrame {
    let draw = |row: usize, purpose: &str, limit| below(seed * rows + row, purpose, limit);
    fn cells<T>(rows: usize, is_null: impl Fn(usize) -> bool, value: impl Fn(usize) -> T) -> Vec<Option<T>> {
        (0..rows).map(|row| (!is_null(row)).then(|| value(row))).collect()
    }
    let null =
        |name: &'static str| move |row| uniform(seed * rows + row, &format!("null {name}")) < null_share;
    let tags = |row| {
        Series::new(
            "".into(),
            &["war", "film noir", "kids"][draw(row, "first", 3)..][..draw(row, "count", 2)],
        )
    };
    let seconds =
        cells(rows, null("time"), |row| (1_700_000_000 + draw(row, "time", 20_000_000) as i64) * 1000);
    let zoned = DataType::Datetime(TimeUnit::Milliseconds, TimeZone::opt_try_new(Some(zone)).unwrap());
    df![
        "user" => cells(rows, null("user"), |row| (100_000 * draw(row, "user", 9)) as f64),
        "item" => cells(rows, null("item"), |row| (1 << 60) + draw(row, "item", 7) as i64),
        "code" => cells(rows, null("code"), |row| ["007", "7", "a, \"b\"", " é\nx"][draw(row, "code", 4)]),
        "member" => cells(rows, null("member"), |row| draw(row, "member", 2) == 0),
        "price" => cells(rows, null("price"), |row| (1.0 + draw(row, "price", 9000) as f32).recip()),
        "count" => cells(rows, null("count"), |row| (draw(row, "count", 300) as i32 - 150).pow(3)),
        "time" => Series::new("".into(), seconds).cast(&zoned).unwrap(),
        "day" => Series::new("".into(), cells(rows, null("day"), |row| 19_000 + draw(row, "day", 400) as i32)).cast(&DataType::Date).unwrap(),
        "tags" => cells(rows, null("tags"), tags),
        "click" => (0..rows).map(|row| (draw(row, "member", 2) == 0) != (draw(row, "noise", 5) == 0)).collect_vec(),
    ]
    .unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5, max_shrink_iters: 0, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn one_frame_gives_the_same_numbers_whichever_format_is_trained_on_and_predicted(
        seed in 0..1000usize,
        rows in 150..400usize,
        null_share in proptest::sample::select(&[0.0, 0.05, 0.3][..]),
        zone in proptest::sample::select(&["UTC", "Asia/Kolkata", "America/New_York"][..]),
    ) {
        let sandbox = Sandbox::new();
        let frame = frame(seed, rows, null_share, zone);
        let formats = [Written::Csv, Written::Parquet, Written::JsonLines, Written::Feather];
        let files = formats.map(|format| format!("{format:?}"));
        formats.iter().zip(&files).for_each(|(&format, file)| sandbox.write(file, written(&frame, format)));
        let mut outcomes = Vec::new();
        for trained in &files {
            let auc = sandbox.train_fm(&LOG.replace("log.csv", trained));
            prop_assert_eq!(sandbox.read("results/x/run.json").matches("\"linear\":true").count(), 12, "every column is used");
            outcomes.extend(files.iter().map(|file| ((trained, file), (auc, sandbox.predict(file).stdout))));
        }
        for (pair, outcome) in &outcomes {
            prop_assert_eq!(outcome, &outcomes[0].1, "{:?}", pair);
        }
    }
}

#[test]
fn ids_booleans_blanks_and_instants_may_be_spelt_otherwise_in_new_rows_and_in_other_parts() {
    let sandbox = Sandbox::new();
    let table =
        |rows: std::ops::Range<usize>, suffix: &str, truths: [&str; 2], blank: &str, offset: usize| {
            lines("user,member,city,time,click", rows.len(), |index| {
                let row = rows.start + index;
                let time = format!(
                    "2024-03-{:02}T{:02}:30:00+{offset:02}:00",
                    1 + below(row, "day", 28),
                    below(row, "hour", 14) + offset
                );
                let city = ["Oslo", "Rome", blank][below(row, "city", 3)];
                format!(
                    "{}{suffix},{},{city},{time},{}",
                    100 + below(row, "user", 9),
                    truths[below(row, "member", 2)],
                    row % 2
                )
            })
        };
    sandbox.write("log.csv", table(0..300, "", ["False", "True"], "", 9));
    sandbox.train_fm(LOG);
    let expected = sandbox.predict("log.csv").stdout;
    for other in [table(0..300, ".0", ["FALSE", "true"], "NA", 0), table(0..300, ".00", ["0", "1"], "\\N", 5)]
    {
        sandbox.write("new.csv", other);
        assert_eq!(sandbox.predict("new.csv").stdout, expected);
    }
    sandbox.write("parts/a.csv", table(0..100, "", ["False", "True"], "", 9));
    sandbox.write("parts/b.csv", table(100..300, ".0", ["false", "TRUE"], "", 9));
    assert_eq!(
        sandbox.encode(&LOG.replace("log.csv", "parts")).data.fingerprint,
        sandbox.encode(LOG).data.fingerprint
    );
}

#[test]
fn a_long_column_of_measurements_is_the_same_as_text_and_as_floats() {
    let sandbox = Sandbox::new();
    let rows = 120_000;
    let size = |row| (row % 50 != 0).then(|| uniform(row, "size"));
    let frame = df!["size" => (0..rows).map(size).collect_vec(), "click" => (0..rows).map(|row| row % 2 == 0).collect_vec()];
    let text = lines("size,click", rows, |row| {
        format!("{},{}", size(row).map_or("NA".into(), |size| size.to_string()), row % 2 == 0)
    });
    let [one, other] = [text.clone().into_bytes(), written(&frame.unwrap(), Written::Parquet)].map(|bytes| {
        sandbox.write("log.csv", bytes);
        sandbox.encode(LOG).data.fingerprint
    });
    assert_eq!(one, other);
    sandbox.write("log.csv", text + "soon,true\n");
    assert!(sandbox.refuse(LOG).contains("log.csv:120002: in column `size`, `soon`"));
}

#[test]
fn new_rows_may_be_in_the_training_encoding_or_in_utf_8() {
    let sandbox = Sandbox::new();
    let text = lines("city,click", 100, |row| format!("{},{}", ["Zürich", "Köln"][row % 2], row % 2));
    sandbox.write("log.csv", text.chars().map(|letter| letter as u8).collect_vec());
    sandbox.write("new.csv", text);
    sandbox.train_fm(&format!("{LOG}encoding = 'latin1'"));
    let said = sandbox.predict("new.csv");
    assert!(said.stdout == sandbox.predict("log.csv").stdout && !said.stderr.contains("Unseen"), "{said:?}");
}
