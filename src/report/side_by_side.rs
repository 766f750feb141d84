//! Several runs in one report.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::across::Across;
use super::page::Page;
use super::{Report, leaderboard, provenance, single, trials};
use crate::experiment::outputs::Measure;
use crate::suggest::suggestion;
use crate::sweep::{Folder, Results};
use crate::text;

/// What the report on several runs is to show.
#[derive(Default)]
pub struct Options<'a> {
    pub title: Option<&'a str>,
    /// Whether each run's declared outputs follow the comparison.
    pub is_declared: bool,
    /// Empty for each run's validation and test score.
    pub measures: &'a [Measure],
    /// The model that the others are tested against.
    pub against: Option<&'a str>,
}

/// Writes a comparison of named runs into `folder`.
pub fn write(runs: &[(String, Results)], options: &Options, folder: &Folder) -> Result<Report> {
    runs.iter().try_for_each(|(_, results)| single::require_scores(results))?;
    let mut page =
        Page { title: text::plain(options.title.unwrap_or("Runs side by side")), ..compare(runs, options)? };
    for (number, (name, results)) in runs.iter().enumerate().filter(|_| options.is_declared) {
        page.take_in(single::page(results)?, number + 1, name);
    }
    page.write(folder)?;
    Ok(Report { terminal: page.to_terminal(folder), advice: Vec::new(), check_failed: page.has_failed() })
}

fn compare(runs: &[(String, Results)], options: &Options) -> Result<Page> {
    let entries = runs.iter().flat_map(|(name, results)| leaderboard::entries(results, name)).collect_vec();
    let models = entries.iter().map(|entry| entry.model).unique();
    let find = |name: &str| {
        let found = models
            .clone()
            .find(|own| *own == name)
            .or_else(|| models.clone().find(|own| own.eq_ignore_ascii_case(name)));
        found.ok_or_else(|| {
            anyhow::anyhow!("--against: no run has a model `{name}`; {}", suggestion(name, models.clone()))
        })
    };
    for measure in options.measures {
        let applies = runs.iter().any(|(_, results)| {
            measure.applies_to(Some(results.run.schema.task), results.run.schema.is_ranking())
        });
        ensure!(applies, "--measures: none of these runs has a {}", measure.title());
    }
    let across = Across {
        runs,
        entries: &entries,
        measures: options.measures,
        against: options.against.map(find).transpose()?,
    };
    let mut page = Page {
        summary: format!(
            "{}: {}",
            text::counted(runs.len(), "run"),
            runs.iter().map(|(name, _)| name).join(", ")
        ),
        tables: vec![across.table()],
        figures: vec![across.figure()],
        ..Page::default()
    };
    let first = &runs[0].1.run;
    if !runs.iter().all(|(_, results)| results.run.shares_test_rows(first)) {
        let data = runs.iter().map(|(name, Results { run, .. })| {
            format!(
                "{name} used {} ({}, {})",
                run.data.name,
                provenance::task(run),
                provenance::abridged(&run.data_fingerprint)
            )
        });
        page.warnings.push(format!(
            "The runs' test rows differ, so scores are not comparable from run to run: {}.",
            data.format("; ")
        ));
    } else if let Ok(monitor) = runs.iter().map(|(_, results)| results.run.monitor).all_equal_value() {
        page.tables.push(leaderboard::Ranking::new(&entries, monitor).table());
    } else {
        page.warnings.push(
            "The runs chose their settings by different metrics, so they are not ranked together.".to_owned(),
        );
    }
    for (name, results) in runs {
        let own = trials::warnings(results).into_iter().chain(results.run.data.notes.clone());
        page.warnings.extend(own.map(|warning| format!("{name}: {warning}")));
        page.commands.push(provenance::command(&results.run));
        page.environment.push(format!("{name}: {}", provenance::environment(&results.run)));
    }
    let distinct = runs.iter().map(|(_, results)| &results.run).unique_by(|run| &run.data_fingerprint);
    page.data = distinct.map(provenance::data).collect();
    Ok(page)
}
