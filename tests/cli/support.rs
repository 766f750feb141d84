//! A scratch folder in which to run `repro`, and readers of what it leaves there.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use rand::RngExt;

/// A row of a CSV file, by column.
pub type Record = BTreeMap<String, String>;

/// The `[data]` table for the files of [`Sandbox::with_rows`].
pub const SMALL_DATA: &str = "[data]\ntrain = \"train.libfm\"\nvalid = \"valid.libfm\"\ntest = \"test.libfm\"\ntask = \"regression\"\n";

/// A working folder with a cache of its own.
pub struct Sandbox {
    folder: tempfile::TempDir,
}

/// What a finished command said.
#[derive(Debug)]
pub struct Said {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Said {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap() }
    }

    /// With three libFM files of four fields, whose label is a noisy product of the first two.
    pub fn with_rows(count: usize) -> Self {
        let sandbox = Self::new();
        for (name, count) in [("train.libfm", count), ("valid.libfm", 300), ("test.libfm", 300)] {
            let mut random = repro::ops::stream(1, name);
            let mut row = || {
                let [a, b, c, d] = [0, 10, 20, 30].map(|first| first + random.random_range(0..10));
                let label = if ((a + b) % 2 == 0) != random.random_bool(0.1) { 1 } else { -1 };
                format!("{label} {a}:1 {b}:1 {c}:1 {d}:1\n")
            };
            sandbox.write(name, (0..count).map(|_| row()).collect::<String>());
        }
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Writes `x.toml`: [`SMALL_DATA`], then `rest`.
    pub fn experiment(&self, rest: &str) {
        self.write("x.toml", format!("{SMALL_DATA}{rest}"));
    }

    /// Any program, set to run in this folder with its cache.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env("REPRO_CACHE", self.path("cache"))
            .env_remove("REPRO_DATA");
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_repro"));
        command.args(arguments);
        command
    }

    pub fn attempt(&self, arguments: &[&str]) -> Said {
        self.command(arguments).output().unwrap().into()
    }

    #[track_caller]
    pub fn succeed(&self, arguments: &[&str]) -> Said {
        let said = self.attempt(arguments);
        assert_eq!(said.code, Some(0), "{arguments:?}:\n{}{}", said.stdout, said.stderr);
        said
    }

    /// Returns standard error, of a failure that is no panic.
    #[track_caller]
    pub fn fail(&self, arguments: &[&str]) -> String {
        let said = self.attempt(arguments);
        assert!(
            matches!(said.code, Some(1..=4)) && !said.stderr.contains("panicked"),
            "{arguments:?}: {said:?}"
        );
        said.stderr
    }

    pub fn csv(&self, name: &str) -> Vec<Record> {
        csv::Reader::from_reader(self.read(name).as_bytes()).deserialize().map(Result::unwrap).collect()
    }

    /// The rows of a results folder's trials.csv, without their times and their records' names.
    pub fn trials(&self, folder: &str) -> Vec<Record> {
        let mut rows = self.csv(&format!("{folder}/trials.csv"));
        rows.iter_mut()
            .for_each(|row| row.retain(|column, _| column != "train_seconds" && column != "record"));
        rows
    }

    /// The files of one kind under a results folder's `records/`.
    pub fn records(&self, folder: &str, extension: &str) -> Vec<PathBuf> {
        let all = fs::read_dir(self.path(folder).join("records"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let mut found: Vec<PathBuf> =
            all.filter(|path| path.extension().is_some_and(|own| own == extension)).collect();
        found.sort();
        found
    }
}

pub fn number(row: &Record, column: &str) -> f64 {
    row[column].parse().unwrap_or_else(|_| panic!("{column} in {row:?}"))
}

/// A file of this repository.
pub fn in_repository(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name).to_str().unwrap().to_owned()
}

/// The folder of real data. Tests that need it are ignored, and their names begin with `real_data`.
pub fn real_data() -> PathBuf {
    std::path::absolute(std::env::var_os("REPRO_DATA").expect("REPRO_DATA is unset")).unwrap()
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(900), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is missing from:\n{text}");
    }
}

/// A number from 0 up to 1 that a row and a purpose decide.
pub fn uniform(row: usize, purpose: &str) -> f64 {
    (xxhash_rust::xxh3::xxh3_64_with_seed(purpose.as_bytes(), row as u64) >> 11) as f64 / 2f64.powi(53)
}

/// A whole number below `limit`, likewise.
pub fn below(row: usize, purpose: &str, limit: usize) -> usize {
    (uniform(row, purpose) * limit as f64) as usize
}

/// A header, and a line for each row.
pub fn lines(header: &str, rows: usize, row: impl Fn(usize) -> String) -> String {
    std::iter::once(header.to_owned()).chain((0..rows).map(row)).map(|line| line + "\n").collect()
}

impl Sandbox {
    /// Trains a small FM into results/x on what follows `[data]`, and returns its test AUC.
    #[track_caller]
    pub fn train_fm(&self, data: &str) -> f64 {
        let model = "[models.fm]\nkind = 'fm'\nembedding_size = 4\nepochs = 8\nbatch_size = 32\n";
        self.write("x.toml", format!("[data]\n{data}\n{model}"));
        self.succeed(&["run", "x.toml"]);
        number(&self.trials("results/x")[0], "test_auc")
    }

    #[track_caller]
    pub fn predict(&self, file: &str) -> Said {
        self.succeed(&["predict", "results/x", file])
    }
}
