//! Records → tables, figures and verdicts.

mod advice;
mod claims;
mod comparison;
mod doubts;
pub mod figure;
mod findings;
mod influence;
mod latex;
mod leaderboard;
mod page;
mod plots;
mod provenance;
mod published;
mod reading;
pub mod side_by_side;
mod stats;
pub mod table;
mod tables;
pub mod terminal;
#[cfg(test)]
mod tests;
pub mod text;
mod trials;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;

use crate::data::Task;
use crate::experiment::outputs::{Kind, Output, Outputs};
use crate::sweep::Results;
use page::Page;
pub use provenance::columns_table;
use table::{Tag, Tone};

/// What a report says outside its files.
#[derive(Clone, Debug)]
pub struct Report {
    /// For standard output: the leaderboard, verdicts, failed trials and notes on the data.
    pub terminal: String,
    pub advice: Vec<String>,
    /// Whether a value is worse than the published one, or a claim fails, or failed trials leave either open.
    pub check_failed: bool,
}

/// Writes the report into its results folder.
pub fn write(results: &Results) -> Result<Report> {
    require_scores(results)?;
    results.folder.write("trials.csv", &trials::table(results).to_csv()?)?;
    let page = page(results)?;
    page.write(&results.folder)?;
    Ok(Report {
        terminal: page.to_terminal(),
        advice: advice::advice(results),
        check_failed: page.has_failed(),
    })
}

/// Fails if a run has no test scores to report, or damaged ones.
fn require_scores(results: &Results) -> Result<()> {
    ensure!(
        !results.run.is_refit,
        "{} was trained on all rows, so it has no scores to report; see the folder that it was refitted from",
        results.folder.root().display()
    );
    results.verify_test_rows()
}

fn page(results: &Results) -> Result<Page> {
    let run = &results.run;
    let outputs = Outputs::stored(&run.experiment, &run.trials)?;
    let entries = leaderboard::entries(results, "");
    let ranking = leaderboard::Ranking::new(&entries, run.monitor);
    let tables: Vec<_> = outputs.tables.par_iter().map(|output| tables::table(results, output)).collect();
    // A regression may have two labels, but an ROC curve is not what its readers look for.
    let is_wanted = |output: &&Output| {
        output.declared || output.views[0].kind != Kind::Roc || run.schema.task == Task::Binary
    };
    let figures = outputs
        .figures
        .par_iter()
        .filter(is_wanted)
        .filter_map(|output| plots::figure(results, output, &outputs.figures));
    let departures = format!("Departures from {}", outputs.cite.as_deref().unwrap_or("the paper"));
    let remarks = [
        (departures, outputs.departures.clone()),
        ("Notes".to_owned(), outputs.notes.clone()),
        ("Advice".to_owned(), advice::advice(results)),
    ];
    let mut page = Page {
        title: text::plain(&run.title),
        summary: format!("{}, {}. {}.", run.data.name, provenance::task(run), trials::tally(results)),
        warnings: run.data.notes.iter().cloned().chain(trials::warnings(results)).collect(),
        findings: findings::sentences(&ranking),
        tables: [ranking.table()].into_iter().chain(tables).collect(),
        figures: figures.collect(),
        remarks: remarks.into_iter().filter(|(_, lines)| !lines.is_empty()).collect(),
        trials: Some(trials::scores_first(trials::table(results))),
        data: vec![provenance::data(run)],
        commands: vec![provenance::command(run)],
        environment: vec![provenance::environment(run)],
        ..Page::default()
    };
    add_verdicts(&mut page, results, &outputs);
    Ok(page)
}

fn add_verdicts(page: &mut Page, results: &Results, outputs: &Outputs) {
    let mut add = |table, noun: &str, tally: String, tones: Vec<Tone>| {
        if let Some(&tone) = tones.iter().max() {
            page.headlines
                .push(Tag { text: format!("{}: {tally}.", text::counted(tones.len(), noun)), tone });
            page.verdicts.push(table);
        }
    };
    let ((findings, table), values) =
        rayon::join(|| claims::judge(results, &outputs.claims), || published::judge(results, outputs));
    add(
        table,
        "claim",
        claims::tally(&findings),
        findings.iter().map(|finding| finding.tone()).collect_vec(),
    );
    let tones = values.verdicts.iter().map(|verdict| verdict.tone()).collect_vec();
    add(values.summary, "published value", published::tally(&values.verdicts), tones);
    page.every_value = Some(values.all).filter(|table| !table.rows.is_empty());
}
