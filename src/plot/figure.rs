//! The one figure type: panels of traces or heat maps.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Look;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    Linear,
    Log,
    /// Evenly spaced values.
    Even,
}

#[derive(Clone, Debug)]
pub struct Figure {
    /// Names its files.
    pub name: String,
    /// The caption, which is not drawn.
    pub title: String,
    pub panels: Vec<Panel>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Panel {
    pub title: Option<String>,
    pub x: Axis,
    pub y: Axis,
    pub traces: Vec<Trace>,
    pub heat: Option<Heat>,
    pub legend: Vec<(String, Look)>,
}

#[derive(Clone, Debug, Default)]
pub struct Axis {
    pub title: String,
    /// Chosen from the data, if `None`.
    pub scale: Option<Scale>,
    /// The names of positions 0, 1, 2, …; empty on an axis of numbers.
    pub categories: Vec<String>,
    /// The values that ticks should stand at, if they fit.
    pub marks: Vec<f64>,
    pub range: Option<(f64, f64)>,
    /// Values that it must reach besides the panel's own.
    pub reach: Vec<f64>,
    /// Puts the marks of failed trials at the bottom, where the worst scores are.
    pub higher_is_better: bool,
}

#[derive(Clone, Debug)]
pub struct Trace {
    pub label: String,
    /// What `y` is, for the CSV.
    pub measure: String,
    pub shape: Shape,
    pub look: Look,
    pub published: bool,
    /// Moves it sideways, to stand beside other traces in a category.
    pub shift: f64,
    pub points: Vec<Datum>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// Joined, with a marker at every point.
    Line,
    /// Joined, with a few markers.
    Curve,
    Points,
    /// Bars of this width.
    Bars(f64),
    /// A flat line at its one point's height.
    Level,
    /// A line that is not data, such as the diagonal.
    Guide,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Datum {
    pub x: f64,
    /// `None` where the trials failed.
    pub y: Option<f64>,
    pub deviation: Option<f64>,
}

/// A value for each pair of the axes' categories.
#[derive(Clone, Debug)]
pub struct Heat {
    pub measure: String,
    /// By row of `y`, from the top.
    pub rows: Vec<Vec<Datum>>,
    pub places: usize,
}

impl Datum {
    pub fn at(x: f64, y: f64) -> Self {
        Self { x, y: Some(y), deviation: None }
    }
}

impl Trace {
    pub fn new(label: &str, measure: &str, shape: Shape, look: Look, points: Vec<Datum>) -> Self {
        Self {
            label: label.to_owned(),
            measure: measure.to_owned(),
            shape,
            look,
            published: false,
            shift: 0.0,
            points,
        }
    }
}

impl Panel {
    /// Whether it shows nothing of the run's own.
    pub fn is_empty(&self) -> bool {
        let own = self.traces.iter().filter(|trace| trace.shape != Shape::Guide && !trace.published);
        let heat = self.heat.iter().flat_map(|heat| heat.rows.iter().flatten());
        own.flat_map(|trace| &trace.points).chain(heat).all(|datum| datum.y.is_none())
    }
}

impl Figure {
    /// Gives one range to panels that show the same quantities, so that the eye can compare them.
    pub fn with_shared_ranges(mut self) -> Self {
        let quantities = |panel: &Panel| (panel.x.title.clone(), panel.y.title.clone());
        let heights: Vec<_> = self.panels.iter().map(|panel| (quantities(panel), heights(panel))).collect();
        for panel in &mut self.panels {
            let own = quantities(panel);
            panel.y.reach =
                heights.iter().filter(|(shown, _)| *shown == own).flat_map(|(_, all)| all.clone()).collect();
        }
        self
    }
}

/// Every height that the vertical axis must reach.
pub(super) fn heights(panel: &Panel) -> Vec<f64> {
    let reach = |datum: &Datum| {
        let (y, deviation) = (datum.y?, datum.deviation.unwrap_or(0.0));
        // A band wider than its value would rule a log scale out.
        Some([if y > 0.0 && y <= deviation { y } else { y - deviation }, y + deviation])
    };
    let has_bars = panel.traces.iter().any(|trace| matches!(trace.shape, Shape::Bars(_)));
    let floor = (has_bars && panel.y.scale != Some(Scale::Log)).then_some(0.0);
    panel.traces.iter().flat_map(|trace| &trace.points).filter_map(reach).flatten().chain(floor).collect()
}
