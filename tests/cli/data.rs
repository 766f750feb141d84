//! libFM text, known data sets and the cache.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;

use itertools::Itertools;

use crate::support::{Said, Sandbox, assert_mentions, real_data};
use crate::tables::clicks;

const FILE: &str = "path = 'rows.txt'\n";

fn libfm() -> String {
    (0..60).map(|at| format!("{} {}:1 {}:0.5\n", at % 7 % 2, at % 5, 4_000_000_000_000u64 + at % 3)).join("")
}

#[test]
fn libsvm_as_other_tools_write_it_is_encoded_like_the_clean_file() {
    let (sandbox, clean) = (Sandbox::new(), libfm());
    let relabel = |no: &str, yes: &str| {
        clean
            .lines()
            .map(|line| format!("{}{}\n", if line.starts_with('1') { yes } else { no }, &line[1..]))
            .join("")
    };
    sandbox.write("rows.txt", &clean);
    let expected = sandbox.encode(FILE).data;
    assert_eq!(expected.schema.feature_count, 5 + 3 + 2, "huge indices are renumbered");
    let variants = [
        format!("\u{feff}{}", clean.replace('\n', " \r\n\r\n")),
        format!("# made by a script\n{}", clean.replace('\n', " # row\n")),
        clean.replace(' ', "\t").replace(":1", ":1.0"),
        relabel("-1.0", "+1"),
        relabel("false", "True"),
        relabel("0 qid:3", "1 qid:4"),
    ];
    for variant in variants {
        sandbox.write("rows.txt", &variant);
        assert_eq!(sandbox.encode(FILE).data.fingerprint, expected.fingerprint, "{variant}");
    }
    sandbox.write("rows.txt", relabel("-1", "1"));
    assert_eq!(sandbox.encode(&format!("{FILE}task = 'regression'")).data.schema.label_range, (-1.0, 1.0));
}

#[test]
fn a_bad_libfm_line_is_refused_with_its_place() {
    let sandbox = Sandbox::new();
    let cases = [
        ("3:1 4:1", "label is missing"),
        ("1 3:nan", "`3:nan`"),
        ("1 3", "`3`"),
        ("1 -3:1", "`-3:1`"),
        ("2 3:1", "third"),
    ];
    for (line, cause) in cases {
        sandbox.write("rows.txt", format!("{}\n{line}\n", libfm()));
        assert_mentions(&sandbox.refuse(&format!("{FILE}task = 'binary'")), &["rows.txt:62", cause]);
    }
}

#[test]
fn ragged_rows_get_fields_from_index_ranges_or_from_libffm() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.txt", "1 12:1 3:2 11:1\n0 3:1\n".repeat(20));
    assert_mentions(&sandbox.encode(FILE).data.schema.fields.unwrap_err(), &["data.fields"]);
    let ranged = sandbox.encode(&format!("{FILE}fields = {{ a = [0, 9], b = [10, 19] }}"));
    let row = ranged.data.train.labels.iter().position(|&label| label == 1.0).unwrap();
    assert_eq!(ranged.row(&ranged.data.train, row), [("a=3", 2.0), ("b=12", 1.0), ("b=11", 1.0)]);
    assert_mentions(
        &sandbox.refuse(&format!("{FILE}fields = {{ a = [0, 11] }}")),
        &["rows.txt:", "index 12"],
    );

    sandbox.write("rows.txt", "1 7:3:1 2:3:2\n0 2:3:1\n".repeat(20));
    let numbered = sandbox.encode(FILE);
    assert_eq!(numbered.row(&numbered.data.train, row), [("field_2=3", 2.0), ("field_7=3", 1.0)]);
}

#[test]
fn the_cache_is_reused_until_a_row_or_a_setting_changes_or_it_is_cut_short() {
    let (sandbox, clean) = (Sandbox::new(), clicks(100));
    let encodes = |more: &[&str]| {
        sandbox.succeed(&[&["data", "inspect", "log.csv"], more].concat()).stderr.contains("Encoding")
    };
    sandbox.write("log.csv", &clean);
    assert!(encodes(&[]) && !encodes(&[]));
    for name in ["train.features", "columns.json", "dataset.json"] {
        let file = sandbox.cache_entries()[0].join(name);
        let whole = std::fs::read(&file).unwrap();
        std::fs::write(&file, &whole[..whole.len() - 4]).unwrap();
        assert!(encodes(&[]), "{name}");
        assert_eq!(std::fs::read(&file).unwrap(), whole);
    }
    assert!(encodes(&["--set", "data.split_seed=1"]));
    let modified = std::fs::metadata(sandbox.path("log.csv")).unwrap().modified().unwrap();
    sandbox.write("log.csv", clean.replacen("u1", "u2", 1));
    std::fs::File::open(sandbox.path("log.csv")).unwrap().set_modified(modified).unwrap();
    assert!(encodes(&[]));
}

#[test]
fn processes_that_encode_at_once_leave_one_whole_entry() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", clicks(3000));
    let start = || {
        sandbox.command(&["data", "inspect", "log.csv"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()
    };
    let said =
        [start(), start(), start()].map(|child| Said::from(child.unwrap().wait_with_output().unwrap()));
    assert!(said.iter().all(|one| one.code == Some(0) && one.stdout == said[0].stdout), "{said:?}");
    assert_eq!(sandbox.cache_entries().len(), 1);
}

#[test]
fn the_synthetic_data_says_what_it_is_and_serves_both_tasks() {
    let sandbox = Sandbox::new();
    for task in ["binary", "regression"] {
        let encoding = sandbox.encode(&format!("name = 'synthetic'\ntask = '{task}'"));
        assert_mentions(&encoding.data.summary.notes[0], &["synthetic"]);
        assert_eq!(
            encoding.data.train.labels.iter().all(|&label| label == 0.0 || label == 1.0),
            task == "binary"
        );
    }
}

/// Fetches Frappe from a mirror on this machine, which gives every request one answer.
fn fetch_from_mirror(sandbox: &Sandbox, answer: &'static str) -> Said {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mirror = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            stream.write_all(answer.as_bytes()).unwrap();
        }
    });
    let mut command = sandbox.command(&["data", "fetch", "frappe", "--data-dir", "sets"]);
    command.env("REPRO_MIRROR", mirror).env("NO_PROXY", "127.0.0.1").output().unwrap().into()
}

#[test]
fn a_download_that_differs_is_refused_and_a_local_file_that_differs_is_named() {
    let sandbox = Sandbox::new();
    let said = fetch_from_mirror(&sandbox, "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n1 3:1\n");
    assert_mentions(&said.stderr, &["For research only", "differs from the published file, and was refused"]);
    assert!(said.code == Some(1) && !sandbox.path("sets/frappe/frappe.train.libfm").exists());

    sandbox.write("sets/frappe/frappe.train.libfm", libfm());
    let said = fetch_from_mirror(&sandbox, "");
    assert_mentions(&said.stderr, &["Put frappe.validation.libfm, frappe.test.libfm from", "in sets/frappe"]);

    sandbox.write("sets/frappe/frappe.validation.libfm", libfm());
    sandbox.write("sets/frappe/frappe.test.libfm", libfm());
    let said = fetch_from_mirror(&sandbox, "");
    assert_eq!((said.code, said.stdout.lines().count()), (Some(0), 3));
    assert_mentions(&said.stderr, &["frappe.train.libfm differs from the published file"]);
    assert_mentions(
        &sandbox.succeed(&["data", "list", "--data-dir", "sets"]).stdout,
        &["frappe (ready)", "ml-tag (not"],
    );
}

#[test]
#[ignore = "needs real data; `make test` runs it when REPRO_DATA is set"]
fn real_data_every_table_trains() {
    let folder = real_data();
    let sandbox = Sandbox::new();
    let tables = [
        ("criteo/sample.tsv.gz", "label = 1"),
        ("formats/avazu_sample.txt", "label = 'click'"),
        ("formats/criteo.libffm", ""),
        ("formats/criteo_sample.txt", "label = 'label'"),
        ("formats/heart_scale", ""),
        ("formats/movielens_sample.txt", "label = 'rating'"),
        ("formats/ratings.dat", "label = 3"),
        ("formats/taobao_tiny_train.parquet", "label = 'clk'\nsplit = [0.4, 0.3, 0.3]"),
        ("frappe/frappe.raw.tsv.gz", "negatives = { user = 'user', item = 'item' }"),
        ("ipinyou/train.libfm.gz", ""),
        ("ml-100k/ua.base", "label = 3"),
        ("ml-tag/ml-tag.test.libfm.gz", ""),
    ];
    for (name, keys) in tables.into_iter().filter(|(name, _)| folder.join(name).exists()) {
        let model = "[models.fm]\nkind = 'fm'\nembedding_size = 4\nepochs = 1";
        sandbox.write("x.toml", format!("[data]\npath = {:?}\n{keys}\n{model}", folder.join(name)));
        sandbox.succeed(&["run", "x.toml"]);
        assert_eq!(sandbox.trials("results/x")[0]["status"], "ok", "{name}");
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_download_trusts_the_roots_in_ssl_cert_file() {
    let sandbox = Sandbox::new();
    let openssl = |arguments: &str| {
        let mut command = sandbox.program("openssl");
        command.args(arguments.split(' ')).stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    let new = "req -x509 -newkey rsa:2048 -nodes -days 2";
    let leaf =
        "-CA root.pem -CAkey root.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false";
    for rest in [
        "-subj /CN=root -keyout root.key -out root.pem",
        &format!("-subj /CN=mirror -keyout own.key -out own.pem {leaf}"),
    ] {
        assert!(openssl(&format!("{new} {rest}")).status().unwrap().success());
    }
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut server =
        openssl(&format!("s_server -www -accept {address} -cert own.pem -key own.key")).spawn().unwrap();
    crate::support::wait_until("it listens", || std::net::TcpStream::connect(address).is_ok());
    let fetch = |roots: &str| {
        let mut command = sandbox.command(&["data", "fetch", "frappe"]);
        command
            .env("REPRO_MIRROR", format!("https://{address}"))
            .env("SSL_CERT_FILE", roots)
            .env("NO_PROXY", "127.0.0.1");
        Said::from(command.output().unwrap()).stderr
    };
    let (trusted, untrusted) = (fetch("root.pem"), fetch("absent.pem"));
    server.kill().and_then(|()| server.wait()).unwrap();
    // The server has some other page, which only a client that trusts it gets to see.
    assert_mentions(&trusted, &["differs from the published file"]);
    assert!(untrusted.contains("cannot download") && !untrusted.contains("differs"), "{untrusted}");
}
