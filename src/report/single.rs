//! The report of one run.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::page::Page;
use super::table::{Tag, Tone};
use super::{
    advice, claims, differences, figures, findings, leaderboard, provenance, published, tables, trials,
};
use crate::data::Task;
use crate::experiment::outputs::{Output, Outputs, PanelKind};
use crate::sweep::Results;
use crate::text;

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
    let mut page = page(results)?;
    page.write(&results.folder)?;
    let check_failed = page.has_failed();
    if let Some(name) = &results.run.only {
        // The terminal leaves out what earlier runs completed, too.
        let mut named = Outputs::stored(&results.run.experiment, &results.run.trials)?;
        named.keep_finished(name, |_| false);
        page.headlines.clear();
        page.verdicts.clear();
        add_verdicts(&mut page, results, &named);
    }
    Ok(Report { terminal: page.to_terminal(&results.folder), advice: advice::advice(results), check_failed })
}

/// Fails if a run has no test scores to report, or damaged ones.
pub(super) fn require_scores(results: &Results) -> Result<()> {
    ensure!(
        !results.run.is_refit,
        "{} was trained on all rows, so it has no scores to report; see the folder that it was refitted from",
        results.folder.root().display()
    );
    results.verify_test_rows()
}

pub(super) fn page(results: &Results) -> Result<Page> {
    let run = &results.run;
    let mut outputs = Outputs::stored(&run.experiment, &run.trials)?;
    if let Some(name) = &run.only {
        outputs.keep_finished(name, |index| results.trials[index].record.is_some());
    }
    let entries = leaderboard::entries(results, "");
    let ranking = leaderboard::Ranking::new(&entries, run.monitor);
    let tables: Vec<_> = outputs.tables.par_iter().map(|output| tables::table(results, output)).collect();
    let differences =
        differences::table(results).filter(|_| tables.iter().all(|table| table.name != differences::NAME));
    // A regression may have two labels, but an ROC curve is not what its readers look for.
    let is_wanted = |output: &&Output| {
        output.declared || output.specs[0].kind != PanelKind::Roc || run.schema.task == Task::Binary
    };
    let figures = outputs
        .figures
        .par_iter()
        .filter(is_wanted)
        .filter_map(|output| figures::figure(results, output, &outputs.figures));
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
        tables: [ranking.table()].into_iter().chain(differences).chain(tables).collect(),
        only: run.only.clone(),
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
    let mut add = |table, text: String, tone: Option<Tone>| {
        if let Some(tone) = tone {
            page.headlines.push(Tag { text, tone });
            page.verdicts.push(table);
        }
    };
    let ((findings, table), values) =
        rayon::join(|| claims::judge(results, &outputs.claims), || published::judge(results, outputs));
    let tone = values.verdicts.iter().map(|verdict| verdict.tone()).max();
    add(values.summary, published::headline(&values.verdicts), tone);
    let headline = format!("{}: {}.", text::counted(findings.len(), "claim"), claims::tally(&findings));
    add(table, headline, findings.iter().map(|finding| finding.tone()).max());
    page.every_value = Some(values.all).filter(|table| !table.rows.is_empty());
}
