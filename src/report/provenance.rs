//! What a run was made from: its data, its command and its machine.

use std::path::Path;

use itertools::Itertools;
use serde::Deserialize;

use super::table::{Cell, Column, Table};
use crate::data::{DataSpec, Summary, Task};
use crate::sweep::Run;
use crate::text;

/// The hexadecimal digits of a checksum that are shown.
const DIGITS: usize = 12;

pub fn abridged(checksum: &str) -> String {
    checksum.chars().take(DIGITS).collect()
}

pub fn task(run: &Run) -> &'static str {
    if run.schema.is_ranking() {
        "ranking"
    } else if run.schema.task == Task::Binary {
        "binary"
    } else {
        "regression"
    }
}

/// Each column's kind and size, and the shares of its held-out values that training has seldom or never.
pub fn columns_table(data: &Summary) -> Table {
    let are_apart = data.columns.iter().all(|column| column.rare_rate.is_some());
    let rates = if are_apart { &["Unseen (%)", "Rare (%)"][..] } else { &["Rare or unseen (%)"] };
    let mut columns = vec![Column::text("Column"), Column::text("Kind"), Column::numeric("Features")];
    columns.extend(rates.iter().map(Column::numeric));
    let rows = data.columns.iter().map(|column| {
        let shares =
            [column.unseen_rate, column.rare_rate.unwrap_or(0.0)].map(|rate| Cell::number(100.0 * rate, 2));
        let cells =
            [Cell::text(&column.name), Cell::text(&column.kind), Cell::number(column.features.into(), 0)];
        cells.into_iter().chain(shares.into_iter().take(rates.len())).collect()
    });
    let mut table = Table::new("data", &data.name, columns, rows.collect());
    table.notes.extend(data.positive.as_ref().map(|label| format!("The positive class is {label}.")));
    table
}

pub fn data(run: &Run) -> Table {
    let (data, mut table) = (&run.data, Table { notes: Vec::new(), ..columns_table(&run.data) });
    let [train, valid, test] = data.rows.map(|rows| text::grouped(rows as u64));
    table.notes.push(format!(
        "A {} task with {train} training, {valid} validation and {test} test rows, and {}. Fingerprint {}.",
        task(run),
        text::counted(run.schema.feature_count as usize, "feature"),
        abridged(&run.data_fingerprint)
    ));
    let spec = run.experiment.get("data").and_then(|table| DataSpec::deserialize(table).ok());
    table.notes.extend(spec.iter().flat_map(|spec| [split_rule(spec), label_rule(run, spec)]));
    // A report is passed on, and the folders above a file are nobody else's business.
    let files = data.files.iter().map(|file| {
        let name = Path::new(&file.path).file_name().unwrap_or_default();
        format!("{} ({})", name.display(), abridged(&file.checksum))
    });
    table
        .notes
        .extend((!data.files.is_empty()).then(|| format!("Files, with checksums: {}.", files.format(", "))));
    table
}

fn split_rule(spec: &DataSpec) -> String {
    if let Some(time) = &spec.split_last {
        return format!("Each user's last row by `{time}` tests, and the one before it validates.");
    }
    let seed = spec.split_seed.unwrap_or(0);
    let method = match (&spec.split_time, &spec.split_group) {
        (Some(time), _) => format!("by `{time}`, with the latest rows held out"),
        (_, Some(group)) => format!("at random by `{group}`, whose rows stay together (seed {seed})"),
        _ => format!("at random (seed {seed})"),
    };
    let is_given = !spec.is_unsplit();
    match spec.folds {
        Some(folds) if spec.rotates_test() => {
            format!("The rows were split into {folds} folds {method}, and each tests in turn.")
        }
        Some(folds) => {
            format!("Beside the test rows, {folds} folds were made {method}, and each validates in turn.")
        }
        None if !is_given => format!("The rows were split {method}."),
        None if spec.train.is_some() && spec.valid.is_none() => {
            format!(
                "The test rows were given, and the validation rows were split from the training file {method}."
            )
        }
        None => "The three splits were given as files.".to_owned(),
    }
}

fn label_rule(run: &Run, spec: &DataSpec) -> String {
    let label = spec.label.as_ref().map_or("The label".to_owned(), |name| format!("The label `{name}`"));
    match (&spec.negatives, spec.threshold, &run.data.positive) {
        (Some(negatives), ..) if spec.is_ranking() => format!(
            "Each row is a positive, and trains against {} in each epoch. A held-out `{}` is ranked among {} that its user has not had.",
            text::counted(negatives.count as usize, "fresh negative"),
            negatives.item,
            spec.sampled_candidates().map_or("all".to_owned(), |count| format!("{count} sampled ones"))
        ),
        (Some(negatives), ..) => {
            format!(
                "Each row is a positive, and has {} with another `{}`.",
                text::counted(negatives.count as usize, "sampled negative"),
                negatives.item
            )
        }
        (_, Some(threshold), _) => format!("{label} is positive from {threshold} on."),
        (.., Some(positive)) => format!("{label} is positive where it is {positive}."),
        _ if run.schema.task == Task::Binary => format!("{label} is positive where it has its larger value."),
        _ => format!("{label} is predicted as a number."),
    }
}

/// The run's command, quoted for a shell.
pub fn command(run: &Run) -> String {
    let words = run.command.iter().map(|word| text::plain(word)).collect_vec();
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

pub fn environment(run: &Run) -> String {
    let machine = &run.environment;
    format!(
        "repro {} with libtorch {}, on {} ({}, {}, {}), {}.",
        machine.repro,
        machine.libtorch,
        machine.gpu.as_ref().unwrap_or(&machine.device),
        machine.processor,
        machine.instruction_set,
        text::counted(machine.cores, "core"),
        machine.system
    )
}

/// The columns, under a title that counts the rows.
pub fn summary_table(summary: &Summary) -> Table {
    let [train, valid, test] = summary.rows.map(|rows| text::grouped(rows as u64));
    let title = format!("{}: {train} training, {valid} validation and {test} test rows", summary.name);
    Table { title: text::plain(&title), ..columns_table(summary) }
}
