//! Tables and figures. Both are series of trials, spread over a key and read by some measures.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::published::{Paper, Published};
use super::scope::Scope;
use super::subset::{Condition, same};
use super::{EPOCH, Epoch, Measure, Split, Subset};
use crate::experiment::{PlannedTrial, keys, show_value};

#[derive(Clone, Debug)]
pub struct Output {
    pub name: String,
    pub title: String,
    pub note: Option<String>,
    /// A table has one; a figure has one for each panel.
    pub views: Vec<View>,
    /// Whether the file asks for it. A standard figure is left out when it has nothing to show.
    pub declared: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    Linear,
    Log,
    /// Evenly spaced values.
    Even,
}

#[derive(Clone, Debug)]
pub struct Series {
    pub label: String,
    pub subset: Subset,
    /// Whether the file gave the label. Series with the same given label are one model to a reader.
    pub is_named: bool,
}

#[derive(Clone, Debug, Default)]
pub struct View {
    pub title: Option<String>,
    pub kind: Kind,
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
    /// Values are divided by this subset's.
    pub relative_to: Option<Series>,
    pub published: Vec<Published>,
    pub x_label: Option<String>,
    pub y_label: Option<String>,
    pub x_scale: Option<Scale>,
    pub y_scale: Option<Scale>,
    pub y_range: Option<(f64, f64)>,
}

impl Output {
    /// Every series and reference line.
    pub fn series(&self) -> impl Iterator<Item = &Series> {
        self.views.iter().flat_map(|view| view.series.iter().chain(&view.lines))
    }

    pub(super) fn table(name: String, scope: &Scope, paper: &Paper) -> Self {
        scope.allow::<keys::Table>();
        let view = View::read(scope, paper, Split::Test);
        if view.cost.is_some() {
            scope.mistake("x", "a table's `x` is a setting or the epoch; list this under `y`");
        } else if view.key.as_deref() == Some(EPOCH) && view.at.is_empty() {
            scope.mistake("x", "list the epochs to show, as in at = [1, 10, 100]");
        }
        Self::new(name, scope, vec![view])
    }

    pub(super) fn figure(name: String, scope: &Scope, paper: &Paper) -> Self {
        scope.allow::<keys::Figure>();
        let panel = |(list, key): (Scope, String)| {
            let panel = list.table(&key);
            panel.allow::<keys::Panel>();
            let title = panel.get("title");
            View { title, ..View::read(&panel.inheriting(scope), paper, Split::Valid) }
        };
        let mut views = scope.items("panels").into_iter().map(panel).collect_vec();
        if views.is_empty() {
            views.push(View::read(scope, paper, Split::Valid));
        } else if scope.has("published") {
            scope.mistake("published", "put published values in the panel that shows them");
        }
        let shown = Subset::of(views.iter().flat_map(View::subsets).flat_map(|subset| subset.trials.clone()));
        if let Some(key) = scope.setting_key("panel_by", &shown) {
            if views.iter().any(|view| !view.published.is_empty()) {
                scope.mistake("panel_by", "published values need their panel written out, under `panels`");
            }
            views = views.iter().flat_map(|view| view.panels_by(&key, scope.plan)).collect();
        }
        Self::new(name, scope, views)
    }

    fn new(name: String, scope: &Scope, views: Vec<View>) -> Self {
        let title = scope.get("title").unwrap_or_else(|| name.clone());
        Self { name, title, note: scope.get("note"), views, declared: true }
    }
}

impl Series {
    fn unnamed(label: String, subset: Subset) -> Self {
        Self { label, subset, is_named: false }
    }

    /// One for each entry under `[models]`.
    pub(super) fn of_models(plan: &[PlannedTrial]) -> Vec<Self> {
        let models = plan.iter().filter(|trial| !trial.automatic).map(|trial| &trial.model).unique();
        models.map(|model| Self::unnamed(model.clone(), Subset::of_model(model, plan))).collect()
    }

    /// Reads a selector, a list of them, or a table of them by label.
    fn read(scope: &Scope, key: &str) -> Option<Vec<Self>> {
        if scope.raw(key)?.is_object() {
            let table = scope.table(key);
            let labelled =
                |label: String| Some(Self { subset: table.subset(&label)?, label, is_named: true });
            return Some(table.keys().into_iter().filter_map(labelled).collect());
        }
        let plain = |(list, key): (Scope, String)| Some(Self::unnamed(list.get(&key)?, list.subset(&key)?));
        Some(scope.items(key).into_iter().filter_map(plain).collect())
    }

    fn split(self, key: &str, is_alone: bool, plan: &[PlannedTrial]) -> Vec<Self> {
        let part = |(value, subset): (Value, Subset)| {
            let value = value.as_str().map_or_else(|| format!("{key}={value}"), str::to_owned);
            Self::unnamed(if is_alone { value } else { format!("{} {value}", self.label) }, subset)
        };
        let parts = self.subset.split(key, plan).into_iter().map(part).collect_vec();
        if parts.is_empty() { vec![self] } else { parts }
    }
}

impl View {
    pub(super) fn subsets(&self) -> impl Iterator<Item = &Subset> {
        self.series.iter().chain(&self.lines).chain(&self.relative_to).map(|series| &series.subset)
    }

    /// Every trial of the series.
    pub fn trials(&self) -> Subset {
        Subset::of(self.series.iter().flat_map(|series| series.subset.trials.iter().copied()))
    }

    /// What a value of the key is called.
    pub fn label(&self, value: &Value) -> String {
        let given = self.labels.as_ref().and_then(|labels| {
            self.at.iter().zip(labels).find(|(at, _)| same(at, value)).map(|(_, label)| label.clone())
        });
        given.unwrap_or_else(|| show_value(value))
    }

    /// The place of a value of the key in `at`.
    pub fn place(&self, value: &Value) -> Option<usize> {
        self.at.iter().position(|at| same(at, value))
    }

    fn read(scope: &Scope, paper: &Paper, split: Split) -> Self {
        let mut view = Self {
            series: Series::read(scope, "series").unwrap_or_else(|| Series::of_models(scope.plan)),
            lines: Series::read(scope, "lines").unwrap_or_default(),
            relative_to: Series::read(scope, "relative_to").and_then(|series| series.into_iter().next()),
            x_label: scope.get("x_label"),
            y_label: scope.get("y_label"),
            x_scale: scope.get("x_scale"),
            y_scale: scope.get("y_scale"),
            y_range: scope.get("y_range"),
            ..Self::default()
        };
        view.read_conditions(scope);
        view.read_x(scope);
        view.by = scope.setting_key("by", &view.trials());
        if let Some(key) = &view.by {
            let is_alone = view.series.len() == 1;
            view.series =
                view.series.drain(..).flat_map(|one| one.split(key, is_alone, scope.plan)).collect();
        }
        let splits = if view.kind == Kind::Curves { vec![Split::Train, Split::Valid] } else { vec![split] };
        let standard = || splits.iter().map(|&split| Measure::Score(split, None)).collect();
        view.y = scope.measures("y").unwrap_or_else(standard);
        view.check(scope);
        view.published = Published::read_all(scope, &view, paper);
        view
    }

    /// Applies each condition of `where` to the series and lines that have its key.
    fn read_conditions(&mut self, scope: &Scope) {
        let Some(text) = scope.get::<String>("where") else { return };
        let conditions = Condition::parse_all(&text).map_err(|why| scope.unmatched("where", why));
        for condition in conditions.unwrap_or_default() {
            let all = self.trials();
            if !all.trials.is_empty() && !all.has_key(&condition.key, scope.plan) {
                scope.mistake("where", all.unknown_key(&condition.key, scope.plan));
            }
            for Series { subset, .. } in self.series.iter_mut().chain(&mut self.lines) {
                if subset.has_key(&condition.key, scope.plan) && !subset.pinned.contains(&condition.key) {
                    let narrowed = condition.apply(subset.clone(), scope.plan);
                    *subset = narrowed.map_err(|why| scope.unmatched("where", why)).unwrap_or_default();
                }
            }
        }
    }

    fn read_x(&mut self, scope: &Scope) {
        let (plan, all) = (scope.plan, self.trials());
        let x: Option<String> = scope.get("x");
        let kind: Option<Kind> = scope.get("kind");
        // `epochs` is both a setting and a measure; here it is the setting.
        self.cost = x.clone().filter(|x| !all.has_key(x, plan)).and_then(|x| x.try_into().ok());
        let over_epochs = x.as_deref() == Some(EPOCH) || kind == Some(Kind::Curves);
        self.key = match (over_epochs, self.cost) {
            (true, _) => Some(EPOCH.to_owned()),
            (false, Some(_)) => scope.setting_key("over", &all),
            (false, None) => scope.setting_key("x", &all),
        };
        self.kind = kind.unwrap_or(match (over_epochs, self.cost, &self.key) {
            (true, ..) => Kind::Curves,
            (_, Some(_), _) => Kind::Scatter,
            (_, _, Some(key)) if is_joinable(scope, key, &all) => Kind::Lines,
            _ => Kind::Dots,
        });
        let at: Option<Vec<Value>> = scope.get("at");
        match (&self.key, at) {
            (Some(_), at) if over_epochs => self.at = at.unwrap_or_default(),
            (Some(key), None) => self.at = all.values(key, plan),
            (Some(key), Some(at)) => {
                // A published baseline may have a value that no trial has, so one match is enough.
                let known = all.values(key, plan);
                let is_known = |value: &&Value| known.iter().any(|own| same(own, value));
                let is_excused =
                    known.is_empty() || scope.has("published") && at.iter().any(|v| is_known(&v));
                for value in at.iter().filter(|value| !is_known(value) && !is_excused) {
                    scope.unmatched(
                        "at",
                        all.unknown_value(key, &format!("{key}={}", show_value(value)), plan),
                    );
                }
                self.series
                    .iter_mut()
                    .for_each(|series| series.subset = series.subset.within(key, &at, plan));
                self.at = at;
            }
            (None, Some(_)) if x.is_none() => {
                scope.mistake("at", "`at` lists values of `x`, which is missing")
            }
            (None, _) => {}
        }
        self.labels = scope.get("labels");
    }

    fn check(&self, scope: &Scope) {
        let refuse = |is_wrong: bool, key: &str, message: &str| {
            if is_wrong {
                scope.mistake(key, message);
            }
        };
        let has_x = scope.has("x");
        let over_epochs = self.key.as_deref() == Some(EPOCH);
        let reads_curves = over_epochs || self.subsets().any(|subset| subset.epoch != Epoch::Best);
        let off_curve = self.y.iter().any(|measure| !measure.is_on_curve());
        refuse(reads_curves && off_curve, "y", Measure::NOT_ON_CURVE);
        let counted =
            self.labels.as_ref().is_none_or(|labels| scope.has("at") && labels.len() == self.at.len());
        refuse(!counted, "labels", "give one label for each value of `at`");
        refuse(self.y_range.is_some_and(|(low, high)| low >= high), "y_range", "write [low, high]");
        refuse(self.y_scale == Some(Scale::Even), "y_scale", "expected \"linear\" or \"log\"");
        refuse(self.series.is_empty() && scope.has("series"), "series", "name at least one model");
        refuse(scope.has("over") && self.kind != Kind::Scatter, "over", "only a scatter plot takes `over`");
        match self.kind {
            Kind::Heatmap => {
                refuse(!has_x || self.cost.is_some(), "kind", "a heat map needs a setting as `x`")
            }
            Kind::Scatter => {
                refuse(self.cost.is_none(), "kind", "set `x` to train_seconds, parameters or the like")
            }
            Kind::Curves => {
                let is_time =
                    self.cost == Some(Measure::TrainSeconds) || scope.raw("x").is_none_or(|x| x == EPOCH);
                refuse(!is_time, "x", "curves run over `epoch` or `train_seconds`");
            }
            Kind::Lines | Kind::Dots | Kind::Bars => {
                refuse(self.cost.is_some(), "kind", "a measure on the x axis needs kind = \"scatter\"");
                refuse(over_epochs && self.at.is_empty(), "x", "list the epochs, as in at = [1, 10, 100]");
            }
            Kind::Roc | Kind::Calibration | Kind::Attention => {
                for key in ["x", "y", "lines", "published"] {
                    refuse(scope.has(key), key, "this kind of figure has no use for it");
                }
                let is_regression =
                    scope.source.get(&["data", "task"]).is_some_and(|task| task == "regression");
                refuse(
                    self.kind == Kind::Calibration && is_regression,
                    "kind",
                    "calibration needs a binary task",
                );
            }
        }
    }

    fn panels_by(&self, key: &str, plan: &[PlannedTrial]) -> Vec<Self> {
        let panel = |value: Value| {
            let mut panel = self.clone();
            for series in panel.series.iter_mut().chain(&mut panel.lines) {
                series.subset = series.subset.at(key, &value, plan);
            }
            panel.series.retain(|series| !series.subset.trials.is_empty());
            let setting = format!("{key} = {}", show_value(&value));
            Self { title: Some(self.title.iter().chain([&setting]).join(", ")), ..panel }
        };
        self.trials().values(key, plan).into_iter().map(panel).collect()
    }
}

/// Whether a line should join these trials' values of `key`: not if they are names, or drawn at random.
pub(super) fn is_joinable(scope: &Scope, key: &str, trials: &Subset) -> bool {
    let draws = |owner: &[&str]| scope.source.get(&[owner, &["random", key]].concat()).is_some();
    let mut models = trials.plans(scope.plan).map(|trial| trial.model.as_str()).dedup();
    let has_order = trials.values(key, scope.plan).iter().all(|value| value.is_number() || value.is_array());
    has_order && !draws(&["train"]) && !models.any(|model| draws(&["models", model]))
}
