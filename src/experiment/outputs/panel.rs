//! A table, or one panel of a figure. Both are series of trials, spread over a key and read by some measures.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Published;
use super::section::Section;
use super::selection::{Condition, same};
use super::{EPOCH, Epoch, Measure, Selection, Split};
use crate::experiment::{PlannedTrial, show_value};
use crate::plot::Scale;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PanelKind {
    #[default]
    Lines,
    Dots,
    Bars,
    Curves,
    Heatmap,
    Scatter,
    Roc,
    Calibration,
    Attention,
}

#[derive(Clone, Debug)]
pub struct Series {
    pub label: String,
    pub selection: Selection,
    /// Whether the file gave the label. Series with the same given label are one model to a reader.
    pub is_named: bool,
}

#[derive(Clone, Debug, Default)]
pub struct PanelSpec {
    pub title: Option<String>,
    pub kind: PanelKind,
    pub series: Vec<Series>,
    /// Reference lines.
    pub lines: Vec<Series>,
    /// The key that has split the series.
    pub by: Option<String>,
    /// The setting, or the epoch, that each series is spread over.
    pub key: Option<String>,
    /// The values of `key`. Curves may have none.
    pub at: Vec<Value>,
    /// What to call each of `at`.
    pub labels: Option<Vec<String>>,
    /// What the horizontal axis shows in place of `key`.
    pub cost: Option<Measure>,
    pub y: Vec<Measure>,
    /// Values are divided by this selection's.
    pub relative_to: Option<Series>,
    pub published: Vec<Published>,
    pub x_label: Option<String>,
    pub y_label: Option<String>,
    pub x_scale: Option<Scale>,
    pub y_scale: Option<Scale>,
    pub y_range: Option<(f64, f64)>,
}

impl Series {
    fn unnamed(label: String, selection: Selection) -> Self {
        Self { label, selection, is_named: false }
    }

    /// One for each entry under `[models]`.
    pub(super) fn of_models(plan: &[PlannedTrial]) -> Vec<Self> {
        let models = plan.iter().filter(|trial| !trial.automatic).map(|trial| &trial.model).unique();
        models.map(|model| Self::unnamed(model.clone(), Selection::of_model(model, plan))).collect()
    }

    /// Reads a selector, a list of them, or a table of them by label.
    fn read(section: &Section, key: &str) -> Option<Vec<Self>> {
        if section.raw(key)?.is_object() {
            let table = section.table(key);
            let labelled =
                |label: String| Some(Self { selection: table.selection(&label)?, label, is_named: true });
            return Some(table.keys().into_iter().filter_map(labelled).collect());
        }
        let plain =
            |(list, key): (Section, String)| Some(Self::unnamed(list.get(&key)?, list.selection(&key)?));
        Some(section.items(key).into_iter().filter_map(plain).collect())
    }

    fn split(self, key: &str, is_alone: bool, plan: &[PlannedTrial]) -> Vec<Self> {
        let part = |(value, selection): (Value, Selection)| {
            let value = value.as_str().map_or_else(|| format!("{key}={value}"), str::to_owned);
            Self::unnamed(if is_alone { value } else { format!("{} {value}", self.label) }, selection)
        };
        let parts = self.selection.split(key, plan).into_iter().map(part).collect_vec();
        if parts.is_empty() { vec![self] } else { parts }
    }
}

impl PanelSpec {
    pub(super) fn selections(&self) -> impl Iterator<Item = &Selection> {
        self.series.iter().chain(&self.lines).chain(&self.relative_to).map(|series| &series.selection)
    }

    /// Every trial of the series.
    pub fn trials(&self) -> Selection {
        Selection::of(self.series.iter().flat_map(|series| series.selection.trials.iter().copied()))
    }

    /// What a value of the key is called.
    pub fn label(&self, value: &Value) -> String {
        let given = self.labels.as_ref().and_then(|labels| {
            self.at.iter().zip(labels).find(|(at, _)| same(at, value)).map(|(_, label)| label.clone())
        });
        let is_whole = self.key.as_deref() == Some("without") && value.as_array().is_some_and(Vec::is_empty);
        given.unwrap_or_else(|| if is_whole { "none".to_owned() } else { show_value(value) })
    }

    /// The index of a value of the key in `at`.
    pub fn index(&self, value: &Value) -> Option<usize> {
        self.at.iter().position(|at| same(at, value))
    }

    /// All but its published values.
    pub(super) fn read(section: &Section, split: Split) -> Self {
        let mut spec = Self {
            series: Series::read(section, "series").unwrap_or_else(|| Series::of_models(section.plan)),
            lines: Series::read(section, "lines").unwrap_or_default(),
            relative_to: Series::read(section, "relative_to").and_then(|series| series.into_iter().next()),
            x_label: section.get("x_label"),
            y_label: section.get("y_label"),
            x_scale: section.get("x_scale"),
            y_scale: section.get("y_scale"),
            y_range: section.get("y_range"),
            ..Self::default()
        };
        spec.read_conditions(section);
        spec.read_x(section);
        spec.by = section.setting_key("by", &spec.trials());
        if let Some(key) = &spec.by {
            let is_alone = spec.series.len() == 1;
            spec.series =
                spec.series.drain(..).flat_map(|one| one.split(key, is_alone, section.plan)).collect();
        }
        let splits =
            if spec.kind == PanelKind::Curves { vec![Split::Train, Split::Valid] } else { vec![split] };
        let standard = || splits.iter().map(|&split| Measure::Score(split, None)).collect();
        spec.y = section.measures("y").unwrap_or_else(standard);
        spec.check(section);
        spec
    }

    /// Applies each condition of `where` to the series and lines that have its key.
    fn read_conditions(&mut self, section: &Section) {
        let Some(text) = section.get::<String>("where") else { return };
        let conditions = Condition::parse_all(&text).map_err(|why| section.unmatched("where", why));
        for condition in conditions.unwrap_or_default() {
            let all = self.trials();
            if !all.trials.is_empty() && !all.has_key(&condition.key, section.plan) {
                section.mistake("where", all.unknown_key(&condition.key, section.plan));
            }
            for Series { selection, .. } in self.series.iter_mut().chain(&mut self.lines) {
                if selection.has_key(&condition.key, section.plan)
                    && !selection.pinned.contains(&condition.key)
                {
                    let narrowed = condition.apply(selection.clone(), section.plan);
                    *selection = narrowed.map_err(|why| section.unmatched("where", why)).unwrap_or_default();
                }
            }
        }
    }

    fn read_x(&mut self, section: &Section) {
        let (plan, all) = (section.plan, self.trials());
        let x: Option<String> = section.get("x");
        let kind: Option<PanelKind> = section.get("kind");
        // `epochs` is both a setting and a measure; here it is the setting.
        self.cost = x.clone().filter(|x| !all.has_key(x, plan)).and_then(|x| x.try_into().ok());
        let over_epochs = x.as_deref() == Some(EPOCH) || kind == Some(PanelKind::Curves);
        self.key = match (over_epochs, self.cost) {
            (true, _) => Some(EPOCH.to_owned()),
            (false, Some(_)) => section.setting_key("over", &all),
            (false, None) => section.setting_key("x", &all),
        };
        self.kind = kind.unwrap_or(match (over_epochs, self.cost, &self.key) {
            (true, ..) => PanelKind::Curves,
            (_, Some(_), _) => PanelKind::Scatter,
            (_, _, Some(key)) if is_joinable(section, key, &all) => PanelKind::Lines,
            _ => PanelKind::Dots,
        });
        let at: Option<Vec<Value>> = section.get("at");
        match (&self.key, at) {
            (Some(_), at) if over_epochs => self.at = at.unwrap_or_default(),
            (Some(key), None) => self.at = all.values(key, plan),
            (Some(key), Some(at)) => {
                // A published baseline may have a value that no trial has, so one match is enough.
                let known = all.values(key, plan);
                let is_known = |value: &&Value| known.iter().any(|own| same(own, value));
                let is_excused =
                    known.is_empty() || section.has("published") && at.iter().any(|v| is_known(&v));
                for value in at.iter().filter(|value| !is_known(value) && !is_excused) {
                    section.unmatched(
                        "at",
                        all.unknown_value(key, &format!("{key}={}", show_value(value)), plan),
                    );
                }
                self.series
                    .iter_mut()
                    .for_each(|series| series.selection = series.selection.within(key, &at, plan));
                self.at = at;
            }
            (None, Some(_)) if x.is_none() => {
                section.mistake("at", "`at` lists values of `x`, which is missing")
            }
            (None, _) => {}
        }
        self.labels = section.get("labels");
    }

    fn check(&self, section: &Section) {
        let refuse = |is_wrong: bool, key: &str, message: &str| {
            if is_wrong {
                section.mistake(key, message);
            }
        };
        let has_x = section.has("x");
        let over_epochs = self.key.as_deref() == Some(EPOCH);
        let reads_curves = over_epochs || self.selections().any(|selection| selection.epoch != Epoch::Best);
        let off_curve = self.y.iter().any(|measure| !measure.is_on_curve(section.plan));
        refuse(reads_curves && off_curve, "y", Measure::NOT_ON_CURVE);
        let counted =
            self.labels.as_ref().is_none_or(|labels| section.has("at") && labels.len() == self.at.len());
        refuse(!counted, "labels", "give one label for each value of `at`");
        refuse(self.y_range.is_some_and(|(low, high)| low >= high), "y_range", "write [low, high]");
        refuse(self.y_scale == Some(Scale::Even), "y_scale", "expected \"linear\" or \"log\"");
        refuse(self.series.is_empty() && section.has("series"), "series", "name at least one model");
        refuse(
            section.has("over") && self.kind != PanelKind::Scatter,
            "over",
            "only a scatter plot takes `over`",
        );
        match self.kind {
            PanelKind::Heatmap => {
                refuse(!has_x || self.cost.is_some(), "kind", "a heat map needs a setting as `x`")
            }
            PanelKind::Scatter => {
                refuse(self.cost.is_none(), "kind", "set `x` to train_seconds, parameters or the like")
            }
            PanelKind::Curves => {
                let is_time =
                    self.cost == Some(Measure::TrainSeconds) || section.raw("x").is_none_or(|x| x == EPOCH);
                refuse(!is_time, "x", "curves run over `epoch` or `train_seconds`");
            }
            PanelKind::Lines | PanelKind::Dots | PanelKind::Bars => {
                refuse(self.cost.is_some(), "kind", "a measure on the x axis needs kind = \"scatter\"");
                refuse(over_epochs && self.at.is_empty(), "x", "list the epochs, as in at = [1, 10, 100]");
            }
            PanelKind::Roc | PanelKind::Calibration | PanelKind::Attention => {
                for key in ["x", "y", "lines", "published"] {
                    refuse(section.has(key), key, "this kind of figure has no use for it");
                }
                let is_regression =
                    section.source.get(&["data", "task"]).is_some_and(|task| task == "regression");
                refuse(
                    self.kind == PanelKind::Calibration && is_regression,
                    "kind",
                    "calibration needs a binary task",
                );
            }
        }
    }

    pub(super) fn panels_by(&self, key: &str, plan: &[PlannedTrial]) -> Vec<Self> {
        let panel = |value: Value| {
            let mut panel = self.clone();
            for series in panel.series.iter_mut().chain(&mut panel.lines) {
                series.selection = series.selection.at(key, &value, plan);
            }
            panel.series.retain(|series| !series.selection.trials.is_empty());
            let setting = format!("{key} = {}", show_value(&value));
            Self { title: Some(self.title.iter().chain([&setting]).join(", ")), ..panel }
        };
        self.trials().values(key, plan).into_iter().map(panel).collect()
    }
}

/// Whether a line should join these trials' values of `key`: not if they are names, or drawn at random.
pub(super) fn is_joinable(section: &Section, key: &str, trials: &Selection) -> bool {
    let draws = |owner: &[&str]| section.source.get(&[owner, &["random", key]].concat()).is_some();
    let mut models = trials.plans(section.plan).map(|trial| trial.model.as_str()).dedup();
    let has_order = key != "without"
        && trials.values(key, section.plan).iter().all(|value| value.is_number() || value.is_array());
    has_order && !draws(&["train"]) && !models.any(|model| draws(&["models", model]))
}
