//! The tables, figures, published values and claims of an experiment file, tied to its trials.

mod claim;
mod defaults;
mod measure;
mod output;
mod panel;
mod published;
mod read_published;
mod section;
mod selection;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde_json::{Map, Value};

pub use claim::{Claim, Operand, Test};
pub use measure::{Margin, Measure, Split};
pub use output::Output;
pub use panel::{PanelKind, PanelSpec, Series};
pub use published::{Origin, Published};
pub use selection::{EPOCH, Epoch, Selection, same, setting};

use super::PlannedTrial;
use super::forms::OneOrMore;
use super::source::Source;
use claim::ClaimKeys;
use output::{FigureKeys, TableKeys, suits_a_file};
use read_published::{Paper, PaperKeys};
use section::Section;

#[derive(JsonSchema)]
#[expect(dead_code)]
pub(in crate::experiment) struct DeclarationKeys {
    /// Remarks for the report.
    notes: Option<OneOrMore<String>>,
    paper: Option<PaperKeys>,
    tables: Option<IndexMap<String, TableKeys>>,
    figures: Option<IndexMap<String, FigureKeys>>,
    claims: Option<IndexMap<String, ClaimKeys>>,
}

#[derive(Clone, Debug, Default)]
pub struct Outputs {
    pub tables: Vec<Output>,
    /// The declared figures, or the standard ones if the file has none.
    pub figures: Vec<Output>,
    pub claims: Vec<Claim>,
    pub notes: Vec<String>,
    /// The paper that is reproduced.
    pub cite: Option<String>,
    /// Where the experiment differs from the paper.
    pub departures: Vec<String>,
}

impl Outputs {
    /// The tables that a report writes by itself.
    const OWN_TABLES: &[&str] = &["leaderboard", "claims", "verdicts", "published"];

    /// Reads the declarations. Each mistake is recorded in `source`, and what it spoils is left out.
    pub fn read(source: &Source, plan: &[PlannedTrial]) -> Self {
        let root = Section::root(source, plan);
        let section = root.table("paper");
        section.allow::<PaperKeys>();
        let paper = Paper { cite: section.get("cite"), tolerance: section.get("tolerance") };
        let named = |key: &str| {
            let section = root.table(key);
            let is_usable = |name: &String| {
                if !suits_a_file(name) {
                    section.mistake(name, "use a short name of letters, digits, `_` and `-`, and a `title`");
                } else if key == "tables" && Self::OWN_TABLES.contains(&name.to_lowercase().as_str()) {
                    section.mistake(name, "the report has a table of this name already; choose another");
                } else {
                    return true;
                }
                false
            };
            let names = section.keys().into_iter().filter(is_usable);
            names.map(|name| (section.table(&name), name)).collect_vec()
        };
        let tables = named("tables").into_iter().map(|(section, name)| Output::table(name, &section, &paper));
        let figures =
            named("figures").into_iter().map(|(section, name)| Output::figure(name, &section, &paper));
        let figures = figures.collect_vec();
        Self {
            tables: tables.collect(),
            figures: if figures.is_empty() { defaults::figures(&root) } else { figures },
            claims: named("claims")
                .into_iter()
                .filter_map(|(section, name)| Claim::read(name, &section))
                .collect(),
            notes: root.list("notes").unwrap_or_default(),
            cite: paper.cite,
            departures: section.list("departures").unwrap_or_default(),
        }
    }

    /// The declarations of a stored run, which were checked when it started.
    pub fn stored(experiment: &Map<String, Value>, plan: &[PlannedTrial]) -> Result<Self> {
        Ok(Self::read(&Source::stored(experiment)?, plan))
    }

    /// Puts the table, figure or claim of this name first, and drops the others that lack a trial.
    pub fn keep_finished(&mut self, name: &str, has_finished: impl Fn(usize) -> bool) {
        let is_whole = |selection: &Selection| selection.trials.iter().all(|&index| has_finished(index));
        for outputs in [&mut self.tables, &mut self.figures] {
            outputs.retain(|own| {
                own.name == name || own.specs.iter().flat_map(PanelSpec::selections).all(is_whole)
            });
            outputs.sort_by_key(|own| own.name != name);
        }
        self.claims.retain(|own| own.name == name || own.selections().all(is_whole));
    }

    /// For each trial, whether the table, figure or claim of this name needs it.
    pub fn needed(&self, name: &str, plan: &[PlannedTrial]) -> Result<Vec<bool>> {
        let outputs = || self.tables.iter().chain(&self.figures);
        let names = outputs().map(|output| &output.name).chain(self.claims.iter().map(|claim| &claim.name));
        let names = names.unique().collect_vec();
        if !names.iter().any(|valid| *valid == name) {
            bail!("no table, figure or claim is named `{name}`; the names are {}", names.iter().join(", "));
        }
        let specs = outputs().filter(|output| output.name == name).flat_map(|output| &output.specs);
        let claims = self.claims.iter().filter(|claim| claim.name == name);
        let mut needed = vec![false; plan.len()];
        for selection in specs.flat_map(PanelSpec::selections).chain(claims.flat_map(Claim::selections)) {
            selection.trials.iter().for_each(|&trial| needed[trial] = true);
        }
        Ok(needed)
    }
}
