//! `repro data`.

use std::path::Path;

use anyhow::Result;
use clap::{Args, Subcommand};
use itertools::Itertools;

use super::messages::{note, show};
use super::options::DataDir;
use super::split::{self, SplitArguments};
use super::table::TableArguments;
use crate::data::{self, InspectedColumn, Inspection, Prepared, Request, known};
use crate::experiment::source::Source;
use crate::report::table::{Cell, Column, Table};
use crate::report::{summary_table, terminal};
use crate::text::{counted, plain};
use crate::workflow::requests::{request_of, request_with};

/// Names that make `inspect` take a column for the label.
const LABEL_NAMES: [&str; 8] = ["label", "target", "click", "clicked", "clk", "is_click", "rating", "y"];

/// List and fetch the known data sets, inspect a file, or write out its splits
#[derive(Args, Debug)]
#[command(after_help = "Examples:\n  repro data list\n  repro data inspect clicks.csv")]
pub struct DataArguments {
    #[command(subcommand)]
    command: DataCommand,
    #[command(flatten)]
    data_dir: DataDir,
}

#[derive(Debug, Subcommand)]
enum DataCommand {
    Split(SplitArguments),
    /// List the known data sets
    #[command(after_help = "Example:\n  repro data list")]
    List,
    /// Download and verify a known data set, and print its files
    #[command(after_help = "Example:\n  repro data fetch frappe")]
    Fetch {
        /// A name from `repro data list`
        name: String,
    },
    /// Show a file's columns and their kinds, and warn of row ids and leaks
    ///
    /// DATA may also be an experiment file, whose [data] and [columns] are then inspected.
    #[command(
        after_help = "Examples:\n  repro data inspect clicks.csv --label click\n  repro data inspect sweep.toml"
    )]
    Inspect {
        #[command(flatten)]
        table: TableArguments,
        /// Set a key of [data] or [columns], as in data.header=false
        #[arg(long, value_name = "KEY=VALUE")]
        set: Vec<String>,
    },
}

pub fn execute(arguments: &DataArguments) -> Result<()> {
    let data_dir = arguments.data_dir.path.as_deref();
    match &arguments.command {
        DataCommand::Split(own) => split::execute(own, arguments.data_dir.path.clone())?,
        DataCommand::List => {
            for known in &known::KNOWN {
                let state = if known.is_present(data_dir)? { "ready" } else { "not downloaded" };
                show(&terminal::wrapped(&format!(
                    "{} ({state})\n  {}\n  {}",
                    known.name, known.about, known.terms
                )));
            }
        }
        DataCommand::Fetch { name } => {
            let known = known::find(name)?;
            if known.is_present(data_dir)? {
                note(&known.terms_of_use());
            }
            let files = known.fetch(data_dir, None, &note)?;
            known.notes(&files)?.iter().for_each(|line| note(line));
            show(&files.iter().map(|file| file.display()).join("\n"));
        }
        DataCommand::Inspect { table, set } => {
            let path = Path::new(&table.data);
            let mut request =
                if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
                    Request { ..request_of(&Source::read(path, set)?)? }
                } else {
                    request_with(table.to_table(), set)?
                };
            request.data_dir = arguments.data_dir.path.clone();
            inspect(request)?;
        }
    }
    Ok(())
}

fn inspect(mut request: Request) -> Result<()> {
    let lacks_label = request.data.label.is_none() && request.data.negatives.is_none();
    if lacks_label && let Some(names) = request.column_names(&note)? {
        let likely = names.iter().filter(|name| LABEL_NAMES.contains(&name.to_lowercase().as_str()));
        let Ok(label) = likely.exactly_one() else {
            let inspection = request.inspect(&note)?;
            show(&terminal::table(&inspection_table(&inspection)));
            inspection.notes.iter().for_each(|line| show(&terminal::wrapped(&format!("\n{}", plain(line)))));
            note(
                "Add --label COLUMN: kinds may depend on it, and so do the checks for leaks and shared rows",
            );
            return Ok(());
        };
        note(&format!("Taking `{label}` for the label; --label names another column"));
        request.data.label = Some(label.as_str().into());
    }
    let Prepared { dataset, inspection, .. } = data::prepare(&request, &note)?;
    inspection.iter().for_each(|inspection| show(&terminal::table(&inspection_table(inspection))));
    let (schema, mut table) = (&dataset.schema, summary_table(&dataset.summary));
    let ((low, high), task) = (schema.label_range, format!("{:?}", schema.task).to_lowercase());
    table.notes.push(match &dataset.log {
        Some(log) => format!(
            "The task is ranking, with {} and {}.",
            counted(log.users.len(), "user"),
            counted(log.items.len(), "item")
        ),
        None => {
            format!("The task is {task}: labels from {low} to {high}, with mean {:.4}.", schema.label_mean)
        }
    });
    table.notes.extend(
        schema.fields.as_ref().err().map(|cause| format!("FNN, PNN and DeepFM need fields, and {cause}.")),
    );
    table.notes.extend(dataset.summary.notes.iter().cloned());
    show(&format!("{}{}", if inspection.is_some() { "\n" } else { "" }, terminal::table(&table)));
    Ok(())
}

fn inspection_table(inspection: &Inspection) -> Table {
    let columns = vec![
        Column::text("column"),
        Column::text("kind"),
        Column::numeric("distinct"),
        Column::numeric("blank %"),
        Column::text("examples"),
    ];
    let row = |InspectedColumn { name, kind, contents }: &InspectedColumn| {
        let contents = contents.as_ref().map_or(["", "", ""].map(Cell::text), |contents| {
            let distinct = Cell::number(contents.distinct as f64, 0);
            [
                distinct,
                Cell::number(100.0 * contents.blank_share, 1),
                Cell::text(contents.examples.join("  ")),
            ]
        });
        [name, kind].map(Cell::text).into_iter().chain(contents).collect()
    };
    let title = format!("Columns, from {}", counted(inspection.rows, "row"));
    Table::new("columns", &title, columns, inspection.columns.iter().map(row).collect())
}
