//! What a run was made from: its data, its command and its machine.

use std::path::Path;

use itertools::Itertools;

use super::table::{Cell, Column, Table};
use super::text;
use crate::data::{Summary, Task};
use crate::sweep::Run;

/// The hexadecimal digits of a checksum that are shown.
const DIGITS: usize = 12;

pub fn abridged(checksum: &str) -> String {
    checksum.chars().take(DIGITS).collect()
}

pub fn task(run: &Run) -> &'static str {
    if run.schema.task == Task::Binary { "binary" } else { "regression" }
}

/// Each column's kind, size and unseen rate.
pub fn columns_table(data: &Summary) -> Table {
    let mut columns = vec![Column::text("Column"), Column::text("Kind")];
    columns.extend(["Features", "Unseen in training (%)"].map(Column::numeric));
    let rows = data.columns.iter().map(|column| {
        let numbers = [Cell::number(column.features.into(), 0), Cell::number(100.0 * column.unseen_rate, 2)];
        [Cell::text(&column.name), Cell::text(&column.kind)].into_iter().chain(numbers).collect()
    });
    Table::new("data", &data.name, columns, rows.collect())
}

pub fn data(run: &Run) -> Table {
    let (data, mut table) = (&run.data, columns_table(&run.data));
    let [train, valid, test] = data.rows.map(|rows| text::grouped(rows as u64));
    table.notes.push(format!(
        "A {} task with {train} training, {valid} validation and {test} test rows, and {}. Fingerprint {}.",
        task(run),
        text::counted(run.schema.feature_count as usize, "feature"),
        abridged(&run.data_fingerprint)
    ));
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
