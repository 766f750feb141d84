//! The examples in the manual and in `--help` are run, on generated data.

use std::fs;

use itertools::Itertools;
use rand::RngExt;
use serde_json::Value;
use toml::Table;

use crate::support::*;

/// What the manual's fragments of an experiment file stand in.
const SURROUNDINGS: &str = r#"
[data]
path = "clicks.csv"
label = "click"

[train]
epochs = 2

[models]
lr = { kind = "lr" }
fm = { kind = "fm", grid.embedding_size = [128, 256] }
nfm = { kind = "nfm", hidden = [4], grid.embedding_size = [128, 256], grid.dropout = [0, 0.3] }

[tables.sizes]
series = { NFM = "nfm" }
x = "embedding_size"
y = "test_rmse"

[figures.fig3]
series = "lr"
"#;

fn manual() -> String {
    // The tutorials run word for word in tests/python.
    let pages = glob::glob(&in_repository("docs/*.md")).unwrap().flatten();
    let pages = pages.filter(|page| !page.to_string_lossy().contains("/tutorial-"));
    let others = ["README.md", "results/README.md"].map(|name| in_repository(name).into());
    pages.chain(others).map(|page| fs::read_to_string(page).unwrap()).collect()
}

fn blocks(language: &str) -> Vec<String> {
    let (text, opening) = (manual(), format!("{language}\n"));
    text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(&opening)).map_into().collect()
}

fn merge(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(toml::Value::Table(base)), toml::Value::Table(over)) => merge(base, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

/// Each TOML block of the manual, as a whole experiment. A block that starts with a comment is another file.
pub fn experiments() -> Vec<String> {
    let complete = |block: &String| {
        let (mut whole, own): (Table, Table) = (SURROUNDINGS.parse().unwrap(), block.parse().unwrap());
        if own.contains_key("title") {
            return block.clone();
        }
        let data = whole["data"].as_table_mut().unwrap();
        if block.contains("negatives") {
            data.remove("label");
        } else if block.contains("rmse") || block.contains("[figures") || block.contains("[claims") {
            data.insert("task".into(), "regression".into());
        }
        if !block.contains("rmse") {
            whole.remove("tables");
        }
        merge(&mut whole, own);
        whole.to_string()
    };
    blocks("toml").iter().filter(|block| !block.starts_with('#')).map(complete).collect()
}

/// Every file that an example names.
fn furnished() -> Sandbox {
    let (sandbox, mut random) = (Sandbox::new(), repro::ops::stream(1, "docs"));
    let mut draw = |below: u32| random.random_range(0..below);
    let mut clicks = "row_id,user,item,price,genres,timestamp,click\n".to_owned();
    let (mut ratings, mut frappe) = (String::new(), String::new());
    for row in 0..300 {
        let (user, item, day) = (draw(40), draw(30), 1 + draw(28));
        let (price, genre, click) = (draw(100), draw(4), (user + item) % 2);
        clicks += &format!("{row},u{user},i{item},{price}.5,g{genre}|g9,2024-01-{day:02} 10:00:00,{click}\n");
        ratings += &format!("{user}\t{item}\t{}\t{row}\n", 1 + draw(5));
        let features = (0..10).map(|field| format!("{}:1", 10 * field + draw(3))).join(" ");
        frappe += &format!("{} {features}\n", [-1, 1][click as usize]);
    }
    ["clicks.csv", "new.csv", "logs/2024-01.csv.gz"].iter().for_each(|name| sandbox.write(name, &clicks));
    let view = |row| format!("u{},i{},{row}", below(row, "user", 20), below(row, "item", 30));
    sandbox.write("views.csv", lines("user,item,time", 200, view));
    sandbox.write("users.csv", "user\nu1\n");
    ["ua.base", "ua.test"].iter().for_each(|name| sandbox.write(name, &ratings));
    for split in ["train", "validation", "test"] {
        sandbox.write(&format!("cache/data/frappe/frappe.{split}.libfm"), &frappe);
    }
    sandbox
        .write("movies.dat", (0..30).map(|item| format!("i{item}::Film {item}::a|b{}\n", item % 3)).join(""));
    let axes = (0..32).map(|axis| format!("e{axis}")).join(",");
    sandbox.write("vectors.csv", format!("column,value,{axes}\nuser,u1{}\n", ",0.1".repeat(32)));
    let sweep = SURROUNDINGS.replace("test_rmse", "test");
    ["paper.toml", "sweep.toml"].iter().for_each(|name| sandbox.write(name, &sweep));
    sandbox
}

/// Runs a line as a shell would. A paper's run is cut short, and a cluster's or a GPU's is only planned.
fn run_line(sandbox: &Sandbox, line: &str) {
    let line = line.split(" #").next().unwrap();
    let is_planned = ["--slurm", "cuda", "run nfm_frappe"].iter().any(|word| line.contains(word));
    let script = format!(
        "set -e; repro() {{ '{}' \"$@\"; }}; {line} {}",
        env!("CARGO_BIN_EXE_repro"),
        if is_planned { "--dry-run" } else { "" }
    );
    let said = Said::from(sandbox.program("bash").args(["-c", &script]).output().unwrap());
    assert_eq!(said.code, Some(0), "{line}:\n{}", said.stderr);
}

/// The help of each command, by its words.
fn helps(sandbox: &Sandbox, command: &[&str]) -> Vec<(String, String)> {
    let help = sandbox.succeed(&[command, &["--help"]].concat()).stdout;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names =
        listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    let inner =
        names.filter(|name| *name != "help").flat_map(|name| helps(sandbox, &[command, &[name]].concat()));
    [(command.join(" "), help.clone())].into_iter().chain(inner).collect()
}

#[test]
fn every_experiment_in_the_manual_runs() {
    let (sandbox, all) = (furnished(), experiments());
    assert!(all.len() > 5);
    for text in all {
        sandbox.write("x.toml", &text);
        let said = sandbox.attempt(&["run", "x.toml", "--set", "train.epochs=2"]);
        assert_eq!(said.code, Some(0), "{text}\n{}", said.stderr);
    }
}

#[test]
fn every_command_has_an_example_and_those_and_the_manuals_run() {
    let sandbox = furnished();
    let mut lines = blocks("sh").iter().flat_map(|block| block.lines().map(String::from)).collect_vec();
    for (command, help) in helps(&sandbox, &[]) {
        let examples = help.lines().skip_while(|line| !line.starts_with("Example")).skip(1);
        let examples = examples.map(|line| line.trim().to_owned()).collect_vec();
        assert!(examples.iter().any(|line| line.contains(format!("repro {command}").trim())), "{command}");
        lines.extend(examples);
    }
    for folder in ["a", "b", "adam", "adagrad"] {
        sandbox.succeed(&["run", "sweep.toml", "--out", &format!("results/{folder}")]);
    }
    sandbox.succeed(&["data", "split", "sweep.toml", "--out", "splits"]);
    let held_out =
        ["valid", "test"].into_iter().flat_map(|split| sandbox.csv(&format!("splits/{split}.csv")));
    let predictions = held_out.map(|row| format!("{},0.5\n", row["row"])).join("");
    for seed in 1..=3 {
        sandbox.write(&format!("mine/seed{seed}.csv"), format!("row,prediction\n{predictions}"));
    }
    lines.retain(|line| line.starts_with("repro ") || line.contains("(repro "));
    // Results are made before they are used.
    lines.sort_by_key(|line| !(line.starts_with("repro run") || line.starts_with("repro compare")));
    let lines = lines.iter().map(|line| line.split(" #").next().unwrap().trim()).unique().collect_vec();
    assert!(lines.len() > 20);
    lines.iter().for_each(|line| run_line(&sandbox, line));
}

#[test]
fn the_manual_names_every_key_of_an_experiment_file() {
    fn collect(schema: &Value, keys: &mut Vec<String>) {
        keys.extend(schema["properties"].as_object().into_iter().flat_map(|own| own.keys().cloned()));
        let tables = schema.as_object().into_iter().flat_map(|table| table.values());
        tables.chain(schema.as_array().into_iter().flatten()).for_each(|inner| collect(inner, keys));
    }
    let (mut keys, manual) = (Vec::new(), manual());
    collect(&serde_json::from_str(&Sandbox::new().succeed(&["schema"]).stdout).unwrap(), &mut keys);
    let code = manual.split('`').skip(1).step_by(2).join(" ");
    let words = code.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect_vec();
    let missing = keys.iter().unique().filter(|key| !words.contains(&key.as_str())).collect_vec();
    assert!(keys.len() > 100 && missing.is_empty(), "{missing:?}");
}
