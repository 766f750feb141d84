//! The tables, figures, published values and claims of an experiment file, tied to its trials.

mod claim;
mod defaults;
mod measure;
mod published;
mod scope;
mod subset;
mod view;

use anyhow::{Result, bail};
use itertools::Itertools;
use serde_json::{Map, Value};

pub use claim::{Claim, Side, Test};
pub use measure::{Margin, Measure, Split};
pub use published::{Origin, Published};
pub use subset::{EPOCH, Epoch, Subset, same, setting};
pub use view::{Kind, Output, Scale, Series, View};

use super::source::Source;
use super::{PlannedTrial, keys};
use published::Paper;
use scope::Scope;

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
        let root = Scope::root(source, plan);
        let section = root.table("paper");
        section.allow::<keys::Paper>();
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
        let tables = named("tables").into_iter().map(|(scope, name)| Output::table(name, &scope, &paper));
        let figures = named("figures").into_iter().map(|(scope, name)| Output::figure(name, &scope, &paper));
        let figures = figures.collect_vec();
        Self {
            tables: tables.collect(),
            figures: if figures.is_empty() { defaults::figures(&root) } else { figures },
            claims: named("claims")
                .into_iter()
                .filter_map(|(scope, name)| Claim::read(name, &scope))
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

    /// Replaces the declarations of a stored run with those of `source`, if they suit its trials.
    pub fn replace(stored: &mut Map<String, Value>, source: &Source, plan: &[PlannedTrial]) -> Result<()> {
        source.allow(&[], &keys::names::<keys::File>());
        Self::read(source, plan);
        source.finish()?;
        for key in keys::names::<keys::Declarations>() {
            stored.shift_remove(&key);
            stored.extend(source.root.get(&key).cloned().map(|value| (key, value)));
        }
        Ok(())
    }

    /// For each trial, whether the table, figure or claim of this name needs it.
    pub fn needed(&self, name: &str, plan: &[PlannedTrial]) -> Result<Vec<bool>> {
        let outputs = || self.tables.iter().chain(&self.figures);
        let names = outputs().map(|output| &output.name).chain(self.claims.iter().map(|claim| &claim.name));
        let names = names.unique().collect_vec();
        if !names.iter().any(|valid| *valid == name) {
            bail!("no table, figure or claim is named `{name}`; the names are {}", names.iter().join(", "));
        }
        let views = outputs().filter(|output| output.name == name).flat_map(|output| &output.views);
        let claims = self.claims.iter().filter(|claim| claim.name == name);
        let mut needed = vec![false; plan.len()];
        for subset in views.flat_map(View::subsets).chain(claims.flat_map(Claim::subsets)) {
            subset.trials.iter().for_each(|&trial| needed[trial] = true);
        }
        Ok(needed)
    }
}

fn suits_a_file(name: &str) -> bool {
    (1..=100).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
}
