//! Reading and encoding users' files, seen through the encoded rows that `repro data inspect` leaves in the cache.

use std::io::Write;

use itertools::Itertools;
use polars::prelude::{Column, DataFrame, IntoColumn, NamedFrom, ParquetWriter, Series};
use repro::data::{Dataset, Encoder, Rows};

use crate::support::{Sandbox, assert_mentions};

/// A click log whose label depends on the user and the item together.
pub fn clicks(rows: usize) -> String {
    let row = |at: usize| {
        let draw =
            |name: &str, limit: u64| xxhash_rust::xxh3::xxh3_64_with_seed(name.as_bytes(), at as u64) % limit;
        let (user, item) = (draw("user", 12), draw("item", 8));
        let click = u8::from(((user + item) % 2 == 0) != (draw("noise", 8) == 0));
        let (price, genres) =
            (draw("price", 9000) as f64 / 4.0, ["a|b", "a", "", "c|b|d"][draw("genres", 4) as usize]);
        format!(
            "u{user},{item},{price},{genres},2024-03-{:02} {:02}:30,{click}\n",
            1 + draw("day", 28),
            draw("hour", 24)
        )
    };
    format!("user,item,price,genres,time,click\n{}", (0..rows).map(row).join(""))
}

pub struct Encoding {
    pub data: Dataset,
    /// Each feature, as `column=value` or `column:kind`.
    pub names: Vec<String>,
    pub shown: String,
}

impl Encoding {
    pub fn row(&self, rows: &Rows, row: usize) -> Vec<(&str, f32)> {
        let value = |at: usize| rows.values.as_ref().map_or(1.0, |values| values[at]);
        rows.entries(row).map(|at| (self.names[rows.features[at] as usize].as_str(), value(at))).collect()
    }

    /// Each field's name and the first word of its kind, as `age:numeric`.
    pub fn kinds(&self) -> String {
        let columns = self.data.summary.columns.iter();
        columns.map(|column| format!("{}:{}", column.name, column.kind.split(' ').next().unwrap())).join(" ")
    }

    /// Each row's feature at one position.
    pub fn column(&self, rows: &Rows, position: usize) -> Vec<&str> {
        (0..rows.len()).map(|row| self.row(rows, row)[position].0).collect()
    }
}

impl Sandbox {
    /// Encodes what follows `[data]` in an experiment file.
    #[track_caller]
    pub fn encode(&self, data: &str) -> Encoding {
        let _ = std::fs::remove_dir_all(self.path("cache"));
        self.write("x.toml", format!("[data]\n{data}"));
        let shown = self.succeed(&["data", "inspect", "x.toml"]).stdout;
        let folder = self.cache_entries().into_iter().exactly_one().unwrap();
        let encoder = Encoder::open(&folder).unwrap();
        let names = encoder.slots().map(|(column, slot)| match slot.kind() {
            "value" => format!("{column}={}", slot.value()),
            kind => format!("{column}:{kind}"),
        });
        Encoding { data: Dataset::open(&folder).unwrap(), names: names.collect(), shown }
    }

    pub fn cache_entries(&self) -> Vec<std::path::PathBuf> {
        let all = std::fs::read_dir(self.path("cache/encoded")).unwrap().map(|entry| entry.unwrap().path());
        all.filter(|path| path.is_dir()).collect()
    }

    #[track_caller]
    pub fn refuse(&self, data: &str) -> String {
        self.write("x.toml", format!("[data]\n{data}"));
        self.fail(&["data", "inspect", "x.toml"])
    }
}

pub const LOG: &str = "path = 'log.csv'\nlabel = 'click'\n";
pub const GIVEN: &str = "train = 'train.csv'\nvalid = 'valid.csv'\ntest = 'test.csv'\nlabel = 'click'\n";

/// Applies `change` to the cells of each row below the header.
pub fn with_cells(table: &str, separator: &str, change: impl Fn(usize, &mut Vec<String>)) -> String {
    let line = |(at, line): (usize, &str)| {
        let mut cells = line.split(',').map(String::from).collect_vec();
        if at > 0 {
            change(at, &mut cells);
        }
        cells.join(separator) + "\n"
    };
    table.lines().enumerate().map(line).collect()
}

#[test]
fn a_table_as_spreadsheets_save_it_is_encoded_like_the_clean_one() {
    let (sandbox, clean) = (Sandbox::new(), clicks(150));
    let (header, body) = clean.split_once('\n').unwrap();
    let cells =
        |separator, change: fn(&mut Vec<String>)| with_cells(&clean, separator, |_, cells| change(cells));
    let texts = [
        ("CRLF and a mark", format!("\u{feff}{}", clean.replace('\n', "\r\n"))),
        ("CR", clean.replace('\n', "\r")),
        ("no last line end", clean.trim_end().to_owned()),
        ("tabs", clean.replace(',', "\t")),
        ("double colons", clean.replace(',', "::")),
        ("spaces around cells", clean.replace(',', " , ").replace('\n', "  \n")),
        ("empty rows", clean.replace("1\n", "1\n\n,,,,,\n")),
        ("a title", format!("Clicks, March\nExported,today,,,,\n\n{clean}")),
        ("Excel's separator line", format!("sep=;\n{}", clean.replace(',', ";"))),
        ("a separator at each row's end", format!("{header}\n{}", body.replace('\n', ",\n"))),
        ("a header in the middle", clean.replacen("0\n", &format!("0\n{header}\n"), 1)),
        ("the label's name in capitals", clean.replace("click", "CLICK")),
        (
            "pandas' index",
            clean
                .lines()
                .enumerate()
                .map(|(at, line)| format!("{},{line}\n", at.checked_sub(1).into_iter().join("")))
                .collect(),
        ),
        ("quotes", cells(",", |cells| cells.iter_mut().for_each(|cell| *cell = format!("\"{cell}\"")))),
        ("decimal commas", cells(";", |cells| cells[2] = cells[2].replace('.', ","))),
        ("currency", cells(",", |cells| cells[2] = format!("${}", cells[2]))),
        (
            "labels in words",
            cells(",", |cells| cells[5] = cells[5].replace('1', "TRUE").replace('0', "false")),
        ),
        ("signed labels", cells(",", |cells| cells[5] = if cells[5] == "1" { "+1" } else { "-1.0" }.into())),
        (
            "German dates",
            cells(",", |cells| cells[4] = format!("{}.03.2024{}", &cells[4][8..10], &cells[4][10..])),
        ),
        (
            "American dates",
            cells(",", |cells| cells[4] = format!("3/{}/24{}", &cells[4][8..10], &cells[4][10..])),
        ),
    ];
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(clean.as_bytes()).unwrap();
    let bytes = [
        ("gzip", gzip.finish().unwrap()),
        ("zstd", zstd::encode_all(clean.as_bytes(), 1).unwrap()),
        ("UTF-16", format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ];
    sandbox.write("log.csv", &clean);
    let expected = sandbox.encode(LOG).data;
    let kinds =
        expected.summary.columns.iter().map(|column| column.kind.split(' ').next().unwrap()).collect_vec();
    assert_eq!(
        kinds,
        ["categorical", "categorical", "numeric", "multi-valued", "timestamp", "timestamp", "timestamp"]
    );
    for (variant, content) in
        texts.map(|(variant, text)| (variant, text.into_bytes())).into_iter().chain(bytes)
    {
        sandbox.write("log.csv", content);
        println!("{variant}");
        assert_eq!(sandbox.encode(LOG).data.fingerprint, expected.fingerprint, "{variant}");
    }

    sandbox.write("log.csv", body);
    let named = "path = 'log.csv'\nnames = ['user', 'item', 'price', 'genres', 'time', 'click']\nlabel = 6";
    assert_eq!(sandbox.encode(named).data.fingerprint, expected.fingerprint);
    for (part, lines) in body.lines().collect_vec().chunks(40).enumerate() {
        sandbox.write(&format!("parts/part-{part}.csv"), format!("{header}\n{}", lines.join("\n")));
    }
    sandbox.write("parts/_SUCCESS", "");
    for path in ["parts/part-*.csv", "parts"] {
        assert_eq!(
            sandbox.encode(&LOG.replace("log.csv", path)).data.fingerprint,
            expected.fingerprint,
            "{path}"
        );
    }
}

#[test]
fn parquet_is_encoded_like_the_same_table_as_text() {
    let (sandbox, clean) = (Sandbox::new(), clicks(150));
    let cells = |column: usize| clean.lines().skip(1).map(move |line| line.split(',').nth(column).unwrap());
    let list = |cell: &str| Series::new("".into(), cell.split_terminator('|').collect_vec());
    let columns = vec![
        Column::new("user".into(), cells(0).collect_vec()),
        Column::new("item".into(), cells(1).map(|cell| cell.parse::<i64>().unwrap()).collect_vec()),
        Column::new("price".into(), cells(2).map(|cell| cell.parse::<f64>().unwrap()).collect_vec()),
        Series::new("genres".into(), cells(3).map(list).collect_vec()).into_column(),
        Column::new(
            "time".into(),
            cells(4).map(|cell| chrono::NaiveDateTime::parse_from_str(cell, "%F %R").unwrap()).collect_vec(),
        ),
        Column::new("click".into(), cells(5).map(|cell| cell == "1").collect_vec()),
    ];
    let mut bytes = Vec::new();
    let writer = ParquetWriter::new(&mut bytes).with_row_group_size(Some(40));
    writer.finish(&mut DataFrame::new(150, columns).unwrap()).unwrap();
    sandbox.write("log.csv", &clean);
    sandbox.write("log.parquet", &bytes);
    let parquet = LOG.replace("csv", "parquet");
    assert_eq!(sandbox.encode(LOG).data.fingerprint, sandbox.encode(&parquet).data.fingerprint);
    sandbox.write("log.parquet", &bytes[..bytes.len() / 2]);
    assert_mentions(&sandbox.refuse(&parquet), &["log.parquet", "Parquet"]);
}

#[test]
fn a_bad_or_ambiguous_row_is_refused_with_its_line_and_cause() {
    let (sandbox, clean) = (Sandbox::new(), clicks(150));
    let at_line_8 = |change: fn(&mut Vec<String>)| {
        with_cells(&clean, ",", |at, cells| {
            if at == 7 {
                change(cells)
            }
        })
    };
    let cases = [
        (at_line_8(|cells| drop(cells.remove(1))), &["log.csv:8", "5 cells"][..]),
        (at_line_8(|cells| cells[0] += ",jr"), &["log.csv:8", "7 cells"]),
        (at_line_8(|cells| cells[5].clear()), &["log.csv:8", "label is missing"]),
        (at_line_8(|cells| cells[5] = "maybe".into()), &["log.csv:8", "`maybe`"]),
        (at_line_8(|cells| cells[5] = "11".into()), &["log.csv:8", "every other is 0 or 1"]),
        (at_line_8(|cells| cells[2] = "12 kg".into()), &["log.csv:8", "`price`", "`12 kg`"]),
        (at_line_8(|cells| cells[4] = "soon".into()), &["log.csv:8", "`time`", "`soon`"]),
        (at_line_8(|cells| cells[0].insert(0, '"')), &["log.csv:8", "quote"]),
        (format!("{clean}Total,,5,,,70\n"), &["log.csv:152", "total"]),
        (
            with_cells(&clean, ",", |at, cells| cells[4] = format!("0{}/02/2024", 1 + at % 9)),
            &["log.csv:3", "date_format"],
        ),
        (
            with_cells(&clean, ";", |at, cells| cells[2] = format!("1,{}", 100 + at % 50)),
            &["log.csv:2", "data.decimal"],
        ),
        (clean.replace("price", "item"), &["two columns named `item`"]),
        (clean.replace("click", "clicked"), &["no column `click`", "did you mean `clicked`"]),
        (clicks(0), &["log.csv:1", "no rows"]),
        (String::new(), &["log.csv:1", "empty"]),
    ];
    for (content, parts) in cases {
        sandbox.write("log.csv", content);
        assert_mentions(&sandbox.refuse(LOG), parts);
    }
    sandbox.write("log.csv", clean.bytes().map(|byte| if byte == b'b' { 0xe9 } else { byte }).collect_vec());
    assert_mentions(&sandbox.refuse(LOG), &["UTF-8", "encoding"]);
    assert!(sandbox.encode(&format!("{LOG}encoding = 'latin1'")).names.contains(&"genres=é".into()));
}

#[test]
fn quoted_cells_may_hold_separators_quotes_and_line_breaks() {
    let sandbox = Sandbox::new();
    let rows = "\"a,b\",1\n\"say \"\"hi\"\"\",0\n\"two\nlines\",1\n5\" disk,0\n\"Weird\" Al,1\n".repeat(10);
    sandbox.write("log.csv", format!("text,click\n{rows}"));
    let names = sandbox.encode(&format!("{LOG}[columns]\ncategorical = ['text']")).names;
    let values = names.iter().filter_map(|name| name.strip_prefix("text=")).sorted().collect_vec();
    assert_eq!(values, ["\"Weird\" Al", "5\" disk", "a,b", "say \"hi\"", "two lines"]);
}

#[test]
fn ids_that_only_look_alike_stay_distinct() {
    let (sandbox, ids) = (Sandbox::new(), ["007", "7", "16777216", "16777217", "1e1", "10"]);
    let id = |at: usize| if at >= 5000 { "0a1f" } else { ids[at % 6] };
    sandbox.write(
        "log.csv",
        format!("a,click\n{}", (0..5050).map(|at| format!("{},{}\n", id(at), at % 5 % 2)).join("")),
    );
    let names = sandbox.encode(LOG).names;
    assert!(ids.iter().chain(&["0a1f"]).all(|id| names.contains(&format!("a={id}"))), "{names:?}");
}

#[test]
fn vocabularies_scales_and_buckets_come_from_the_training_split_alone() {
    let (sandbox, clean) = (Sandbox::new(), clicks(200));
    let other = with_cells(&clicks(40), ",", |at, cells| {
        if at % 4 == 0 {
            (cells[0], cells[2]) = ("new".into(), "1e9".into())
        }
    });
    sandbox.write("train.csv", &clean);
    for kind in ["numeric", "log", "quantile", "log_squared"] {
        let [one, other] = [&clean, &other].map(|held_out| {
            sandbox.write("valid.csv", held_out);
            sandbox.write("test.csv", held_out);
            sandbox.encode(&format!("{GIVEN}[columns]\n{kind} = ['price']"))
        });
        assert_eq!(one.data.schema, other.data.schema);
        assert!(
            (0..200).all(|row| one.row(&one.data.train, row) == other.row(&other.data.train, row)),
            "{kind}"
        );
        assert_eq!(other.row(&other.data.test, 3)[0], ("user:unseen", 1.0));
        assert!(other.row(&other.data.test, 3)[2].1 < 10.0);
        assert_eq!(
            (one.data.summary.columns[0].unseen_rate, other.data.summary.columns[0].unseen_rate),
            (0.0, 0.25)
        );
    }
}

#[test]
fn each_kind_of_column_is_encoded_as_declared() {
    let sandbox = Sandbox::new();
    let rows = "x,y,a|b,a|b,1,k,2024-01-31 15:00,2,g,1\ny,x,a,,3,k,,1,h,0\ny,once,,a,,k,,1,h,0\n";
    for name in ["train.csv", "valid.csv", "test.csv"] {
        sandbox
            .write(name, format!("from,to,mean,sum,n,hash,t,w,g,click\n{rows}{}", rows.replace("once", "x")));
    }
    let encoding = sandbox.encode(&format!(
        "{GIVEN}[columns]\nshared = [['from', 'to']]\nmulti = {{ mean = '|', sum = '|' }}\npooling.sum = 'sum'\n\
         numeric = ['n']\nhashed.hash = 1000\ntimestamp = ['t']\nweight = 'w'\ngroup = 'g'\nignore = ['g']\n\
         min_count = 2\nembedded = ['from', 'to']"
    ));
    let Dataset { train, schema, .. } = &encoding.data;
    let hashed = format!("hash=hash {}", xxhash_rust::xxh3::xxh3_64(b"k") % 1000);
    let first =
        [("from=x", 1.0), ("from=y", 1.0), ("mean=a", 0.5), ("mean=b", 0.5), ("sum=a", 1.0), ("sum=b", 1.0)];
    let rest = [("n:number", -1.0), (&hashed, 1.0), ("t.hour=15", 1.0), ("t.weekday=Wednesday", 1.0)];
    assert_eq!(encoding.row(train, 0)[..10], [&first[..], &rest].concat());
    let third = encoding.row(train, 2).into_iter().map(|entry| entry.0).collect_vec();
    assert_eq!(
        third[..7],
        ["from=y", "from:unseen", "sum=a", "n:missing", &hashed, "t.hour:missing", "t.weekday:missing"]
    );
    assert_eq!(train.weights.as_ref().unwrap()[..3], [1.5, 0.75, 0.75]);
    assert_eq!(train.groups.as_ref().unwrap()[..3], [0, 1, 1]);
    assert_eq!(schema.fields.iter().flatten().filter(|field| field.embedded).count(), 2);
}

#[test]
fn a_split_by_time_trains_on_the_past_and_one_by_group_keeps_groups_whole() {
    let sandbox = Sandbox::new();
    let row = |at: usize| {
        format!("{},{} Mar 2024,{},u{},{}\n", at % 3, 1 + at * 7 % 20, 1 + at * 7 % 20, at / 5, at % 7 % 2)
    };
    sandbox.write("log.csv", format!("a,when,d,user,click\n{}", (0..200).map(row).join("")));
    let by_time = sandbox.encode(&format!("{LOG}split_time = 'when'\n[columns]\nignore = ['when']"));
    let days = by_time.names.iter().filter_map(|name| name.strip_prefix("d=")?.parse::<u32>().ok()).sorted();
    assert_eq!((days.collect_vec(), by_time.data.summary.rows), ((1..=16).collect(), [160, 20, 20]));

    let Dataset { train, valid, test, .. } =
        sandbox.encode(&format!("{LOG}split_group = 'user'\n[columns]\ngroup = 'user'")).data;
    let groups = [train, valid, test].map(|rows| rows.groups.unwrap().iter().copied().unique().collect_vec());
    assert!(
        groups.concat().iter().all_unique() && groups.each_ref().map(Vec::len) == [32, 4, 4],
        "{groups:?}"
    );
}

#[test]
fn negatives_are_drawn_within_each_split_and_carry_their_own_items_columns() {
    let sandbox = Sandbox::new();
    let log = |rows: std::ops::Range<usize>, items: usize| {
        let item = |at: usize| (at * at / 3 + at) % items;
        format!(
            "user,item,cost\n{}",
            rows.map(|at| format!("u{},{},c{}\n", at % 41, item(at), item(at) % 2)).join("")
        )
    };
    sandbox.write("train.csv", log(0..300, 30));
    sandbox.write("valid.csv", log(300..340, 30));
    sandbox.write("items.dat", (0..40).map(|item| format!("{item}::s{}\n", item % 3)).join(""));
    let data = "train = 'train.csv'\nvalid = 'valid.csv'\ntest = 'test.csv'\n\
                negatives = { user = 'user', item = 'item', count = 3 }\n\
                join = [{ path = 'items.dat', on = 'item', names = ['item', 'shop'] }]";
    let [one, other] = [30, 40].map(|items| {
        sandbox.write("test.csv", log(340..400, items));
        sandbox.encode(data)
    });
    let train = &one.data.train;
    assert_eq!((train.len(), train.labels.iter().sum::<f32>()), (1200, 300.0));
    assert_eq!(train.features[..], other.data.train.features[..], "the test rows change no training row");
    let pair = |row: usize| &train.features[train.entries(row)][..2];
    let (positives, negatives): (Vec<_>, Vec<_>) = (0..1200).partition(|&row| train.labels[row] == 1.0);
    assert!(negatives.iter().all(|&row| positives.iter().all(|&other| pair(row) != pair(other))));
    for (item, cost, shop) in
        itertools::izip!(one.column(train, 1), one.column(train, 2), one.column(train, 3))
    {
        let item: usize = item["item=".len()..].parse().unwrap();
        assert_eq!([cost, shop], [format!("cost=c{}", item % 2), format!("shop=s{}", item % 3)]);
    }

    let leaky =
        sandbox.encode("path = 'train.csv'\nnegatives = { user = 1, item = 2, scheme = 'nfm_paper' }");
    assert_eq!(leaky.data.summary.rows, [720, 90, 90]);
    assert_mentions(&leaky.shown, &["leaks labels"]);
}

#[test]
fn a_side_table_reports_keys_that_it_lacks_or_has_twice() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", clicks(100));
    let users = format!(
        "id:token\tage:float\ttags:token_seq\n{}",
        (0..11).map(|at| format!("u{at}\t2{at}\tx t{at}\n")).join("")
    );
    sandbox.write("users.user", &users);
    let data = format!("{LOG}[[data.join]]\npath = 'users.user'\non = 'user'\nkey = 'id'");
    let encoding = sandbox.encode(&data);
    assert_mentions(&encoding.shown, &["`user` is not a key of users.user"]);
    assert_mentions(&encoding.names.join(" "), &["age:", "tags=x", "tags=t3"]);
    sandbox.write("users.user", format!("{users}u3\t9\tx\n"));
    assert_mentions(&sandbox.refuse(&data), &["users.user:13", "`u3` is there twice"]);
}

#[test]
fn inspect_warns_of_a_row_id_a_leak_and_shared_rows() {
    let sandbox = Sandbox::new();
    let table = with_cells(&clicks(300), ",", |at, cells| {
        cells.extend([at.to_string(), format!("{}{}.5", cells[5], at % 3)])
    });
    let table = table.replacen("click", "click,request,spend", 1);
    sandbox.write("log.csv", &table);
    sandbox.write("test.csv", table.lines().take(50).join("\n"));
    let shown = sandbox.succeed(&["data", "inspect", "log.csv", "--test", "test.csv"]).stdout;
    assert_mentions(&shown, &["`spend` gives the label away", "of test rows are also training rows"]);
    assert_mentions(&shown, &["`request` (row id)"]);
    sandbox.write("log.csv", clicks(300));
    assert!(sandbox.encode(LOG).data.summary.notes.is_empty());
}

#[test]
fn rows_without_a_label_are_left_out_only_when_asked_and_a_wrong_label_still_stops_the_run() {
    let (sandbox, unlabelled) =
        (Sandbox::new(), "u1,1,2.5,a,2024-03-01 10:30,\nu2,1,2.5,a,2024-03-01 10:30,NA\n");
    sandbox.write("log.csv", clicks(200) + unlabelled);
    sandbox.write("x.toml", "[data]\npath = 'log.csv'\nlabel = 'click'\n[models.lr]\nkind = 'lr'\n");
    assert_mentions(&sandbox.fail(&["run", "x.toml"]), &["log.csv:202", "skip_unlabelled"]);
    let skipping = ["run", "x.toml", "--set", "data.skip_unlabelled=true"];
    assert_mentions(&sandbox.succeed(&skipping).stdout, &["binary", "lack of a label: 2 of 202"]);
    let run: serde_json::Value = serde_json::from_str(&sandbox.read("results/x/run.json")).unwrap();
    assert_eq!(
        run["data"]["rows"].as_array().unwrap().iter().filter_map(|rows| rows.as_u64()).sum::<u64>(),
        200
    );

    sandbox.write("log.csv", clicks(200) + "u1,1,2.5,a,2024-03-01 10:30,maybe\n");
    assert_mentions(&sandbox.fail(&skipping), &["log.csv:202", "is not a label"]);
}

#[test]
fn among_words_na_is_a_missing_label_and_none_is_a_class() {
    let sandbox = Sandbox::new();
    let rows = (0..200).map(|row| format!("u{},{}\n", row % 7, ["click", "none", "view"][row % 3]));
    sandbox.write("log.csv", format!("user,event\n{}u1,NA\n", String::from_iter(rows)));
    sandbox.write(
        "x.toml",
        "[data]\npath = 'log.csv'\nlabel = 'event'\npositive = 'click'\n[models.lr]\nkind = 'lr'\n",
    );
    assert_mentions(&sandbox.fail(&["run", "x.toml"]), &["log.csv:202", "`NA`", "skip_unlabelled"]);
    let skipping = ["run", "x.toml", "--set", "data.skip_unlabelled=true"];
    assert_mentions(&sandbox.succeed(&skipping).stdout, &["lack of a label: 1 of 201"]);
}
