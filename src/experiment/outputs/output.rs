//! A declared table or figure.

use itertools::Itertools;
use schemars::JsonSchema;
use serde_json::Value;

use super::read_published::{self, Paper, PublishedKeys};
use super::section::Section;
use super::{EPOCH, Measure, PanelKind, PanelSpec, Selection, Series, Split};
use crate::experiment::forms::{OneOrMore, Selectors};
use crate::plot::Scale;

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code)]
pub(in crate::experiment) struct SeriesKeys {
    title: Option<String>,
    note: Option<String>,
    /// A selector, a list of them, or a table of them by label; every model, if left out.
    series: Option<Selectors>,
    /// A setting that splits each series.
    by: Option<String>,
    /// Conditions for every series that has the key.
    r#where: Option<String>,
    /// A setting, or `epoch`; in a figure also a measure.
    x: Option<String>,
    /// The values of `x` to show.
    at: Option<Vec<Value>>,
    /// What to call the values of `at`.
    labels: Option<Vec<String>>,
    y: Option<OneOrMore<Measure>>,
    /// A selector whose value divides all others.
    relative_to: Option<Selectors>,
    published: Option<OneOrMore<PublishedKeys>>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code)]
pub(in crate::experiment) struct PanelKeys {
    #[schemars(flatten)]
    series: SeriesKeys,
    kind: Option<PanelKind>,
    /// Selectors to draw as flat lines.
    lines: Option<Selectors>,
    /// The setting along which a scatter plot joins its points.
    over: Option<String>,
    x_label: Option<String>,
    y_label: Option<String>,
    x_scale: Option<Scale>,
    y_scale: Option<Scale>,
    y_range: Option<[f64; 2]>,
    /// A setting, with a panel for each value.
    panel_by: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code)]
pub(in crate::experiment) struct FigureKeys {
    #[schemars(flatten)]
    defaults: PanelKeys,
    panels: Option<OneOrMore<PanelKeys>>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code)]
pub(in crate::experiment) struct TableKeys {
    #[schemars(flatten)]
    series: SeriesKeys,
    /// A column, or "seen:" and a column. The table then has the test scores of each segment of the rows.
    segments: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: String,
    pub title: String,
    pub note: Option<String>,
    /// A table has one; a figure has one for each panel.
    pub specs: Vec<PanelSpec>,
    /// Whether the file asks for it. A standard figure is left out when it has nothing to show.
    pub declared: bool,
    /// In a table: a column whose values divide the test rows, or `seen:` and a column.
    pub segments: Option<String>,
}

impl Output {
    /// Every series and reference line.
    pub fn series(&self) -> impl Iterator<Item = &Series> {
        self.specs.iter().flat_map(|spec| spec.series.iter().chain(&spec.lines))
    }

    pub(super) fn table(name: String, section: &Section, paper: &Paper) -> Self {
        section.allow::<TableKeys>();
        let spec = read_panel(section, paper, Split::Test);
        if spec.cost.is_some() {
            section.mistake("x", "a table's `x` is a setting or the epoch; list this under `y`");
        } else if spec.key.as_deref() == Some(EPOCH) && spec.at.is_empty() {
            section.mistake("x", "list the epochs to show, as in at = [1, 10, 100]");
        }
        let segments: Option<String> = section.get("segments");
        if segments.is_some() {
            for key in ["x", "published", "relative_to"].into_iter().filter(|key| section.has(key)) {
                section.mistake(key, "a table with `segments` has no use for it");
            }
            if spec.y.iter().any(|measure| measure.split() != Some(Split::Test)) {
                section.mistake("y", "segments divide the test rows; name test scores");
            }
        }
        Self { segments, ..Self::new(name, section, vec![spec]) }
    }

    pub(super) fn figure(name: String, section: &Section, paper: &Paper) -> Self {
        section.allow::<FigureKeys>();
        let panel = |(list, key): (Section, String)| {
            let panel = list.table(&key);
            panel.allow::<PanelKeys>();
            let title = panel.get("title");
            PanelSpec { title, ..read_panel(&panel.inheriting(section), paper, Split::Valid) }
        };
        let mut specs = section.items("panels").into_iter().map(panel).collect_vec();
        if specs.is_empty() {
            specs.push(read_panel(section, paper, Split::Valid));
        } else if section.has("published") {
            section.mistake("published", "put published values in the panel that shows them");
        }
        let shown = Selection::of(
            specs.iter().flat_map(PanelSpec::selections).flat_map(|selection| selection.trials.clone()),
        );
        if let Some(key) = section.setting_key("panel_by", &shown) {
            if specs.iter().any(|spec| !spec.published.is_empty()) {
                section.mistake("panel_by", "published values need their panel written out, under `panels`");
            }
            specs = specs.iter().flat_map(|spec| spec.panels_by(&key, section.plan)).collect();
        }
        Self::new(name, section, specs)
    }

    fn new(name: String, section: &Section, specs: Vec<PanelSpec>) -> Self {
        let title = section.get("title").unwrap_or_else(|| name.clone());
        Self { name, title, note: section.get("note"), specs, declared: true, segments: None }
    }
}

fn read_panel(section: &Section, paper: &Paper, split: Split) -> PanelSpec {
    let spec = PanelSpec::read(section, split);
    PanelSpec { published: read_published::read_all(section, &spec, paper), ..spec }
}

pub(super) fn suits_a_file(name: &str) -> bool {
    (1..=100).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
}
