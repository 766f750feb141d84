//! Laying panels out so that every label has room, and drawing their axes.

use anyhow::Result;
use itertools::Itertools;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{self, Canvas, INK, LARGE, SLANT_DEGREES, SMALL, Spot, fine, stroke};
use super::figure::heights;
use super::frame::Frame;
use super::legend::Legend;
use super::ruler::{Direction, Ruler};
use super::{Panel, Shape, heat, traces};

/// The size of a plot, within its axes, in pixels.
const PLOT: Spot = (340.0, 230.0);
const EDGE: f64 = 8.0;
const TICK: f64 = 3.5;
const TITLE: f64 = 20.0;

/// A panel, measured.
struct Layout<'a> {
    panel: &'a Panel,
    x: Ruler,
    y: Ruler,
    size: Spot,
    is_slanted: bool,
    /// Left, top, right and bottom.
    margins: [f64; 4],
}

impl<'a> Layout<'a> {
    fn new(panel: &'a Panel) -> Self {
        let size = panel.heat.as_ref().map_or(PLOT, |heat| heat::size(panel, heat));
        let spread = panel.traces.iter().filter(|trace| trace.shape != Shape::Level);
        let xs = spread.flat_map(|trace| &trace.points).map(|datum| datum.x).collect_vec();
        let x = Ruler::new(&panel.x, &xs, Direction::Across, size.0);
        let y = Ruler::new(&panel.y, &heights(panel), Direction::Up, size.1);

        let width = |(_, label): &(f64, String)| canvas::width(label, SMALL);

        let slot = size.0 / panel.x.categories.len() as f64;
        let is_slanted = !x.ticks.array_windows().all(|[a, b]| (width(a) + width(b)) / 2.0 + 6.0 <= slot);
        let (sin, cos) = SLANT_DEGREES.to_radians().sin_cos();
        // How far the labels below the plot reach past its left or right end.
        let overhang = |reach: f64, room: &dyn Fn(f64) -> f64| {
            x.ticks
                .iter()
                .map(|tick| reach * width(tick) - room(x.share(tick.0)) * size.0)
                .fold(0.0, f64::max)
        };
        let titled = |title: &str| if title.is_empty() { 0.0 } else { TITLE };
        let left = overhang(if is_slanted { cos } else { 0.5 }, &|share| share) + 4.0;
        let right = overhang(if is_slanted { 0.0 } else { 0.5 }, &|share| 1.0 - share);
        let margins = [
            EDGE + left.max(titled(&panel.y.title) + y.widest_label() + 2.0 * TICK),
            EDGE + if panel.title.is_some() { TITLE } else { 2.0 },
            EDGE + right.max(panel.heat.as_ref().map_or(4.0, heat::key_width)),
            titled(&panel.x.title)
                + 2.0 * TICK
                + SMALL
                + 6.0
                + if is_slanted { x.widest_label() * sin } else { 0.0 },
        ];
        Self { panel, x, y, size, is_slanted, margins }
    }

    fn draw(&self, canvas: &Canvas, corner: Spot) -> Result<()> {
        let (panel, [.., bottom]) = (self.panel, self.margins);
        let frame = Frame { corner, size: self.size, x: &self.x, y: &self.y };
        let (middle, far) =
            ((corner.0 + self.size.0 / 2.0, corner.1 + self.size.1 / 2.0), frame.far_corner());
        self.draw_axes(canvas, frame)?;
        if self.is_slanted {
            for (tick, label) in &self.x.ticks {
                canvas.slanted_text(label, (frame.spot(*tick, 0.0).0 + 2.0, far.1 + TICK + 6.0))?;
            }
        }
        let across = |text: &str| canvas::fitted(text, LARGE, self.size.0 + 2.0 * EDGE);
        if let Some(title) = &panel.title {
            canvas.text(&across(title), (middle.0, corner.1 - TITLE + 6.0), LARGE, HPos::Center)?;
        }
        canvas.text(
            &across(&panel.x.title),
            (middle.0, far.1 + bottom - TITLE / 2.0 - 2.0),
            LARGE,
            HPos::Center,
        )?;
        let upright = canvas::fitted(&panel.y.title, LARGE, self.size.1 + 2.0 * EDGE);
        canvas.upright_text(
            &upright,
            (corner.0 - self.y.widest_label() - 2.0 * TICK - TITLE + LARGE / 2.0, middle.1),
        )?;
        if panel.traces.is_empty() && panel.heat.is_none() {
            canvas.text("no results", middle, LARGE, HPos::Center)?;
        }
        match &panel.heat {
            Some(values) => heat::draw(canvas, frame, values),
            None => traces::draw(canvas, frame, panel),
        }
    }

    fn draw_axes(&self, canvas: &Canvas, frame: Frame) -> Result<()> {
        let ([left, _, _, bottom], (x, y)) = (self.margins.map(fine), frame.corner);
        let size = (left + fine(frame.size.0), bottom + fine(frame.size.1));
        let area = canvas.area.clone().shrink((fine(x) - left, fine(y)), size);
        let mut chart = ChartBuilder::on(&area)
            .y_label_area_size(left)
            .x_label_area_size(bottom)
            .build_cartesian_2d(self.x.clone(), self.y.clone())?;
        let unlabelled = |_: &f64| String::new();
        let mut mesh = chart.configure_mesh();
        mesh.label_style(canvas::font(SMALL))
            .axis_style(stroke(INK, 0.8))
            .bold_line_style(stroke(RGBColor(228, 228, 228), 0.7))
            .set_all_tick_mark_size(fine(TICK))
            .disable_x_mesh();
        if self.panel.heat.is_some() {
            mesh.disable_y_mesh();
        }
        if self.is_slanted {
            mesh.x_label_formatter(&unlabelled);
        }
        Ok(mesh.draw()?)
    }
}

/// Panels in a grid, over one legend.
pub fn svg(title: &str, panels: &[Panel]) -> Result<String> {
    let layouts = panels.iter().map(Layout::new).collect_vec();
    let most = |of: &dyn Fn(&Layout) -> f64| layouts.iter().map(of).fold(0.0, f64::max);
    let [left, top, right, bottom] = [0, 1, 2, 3].map(|side| most(&|layout| layout.margins[side]));
    let cell = (left + most(&|layout| layout.size.0) + right, top + most(&|layout| layout.size.1) + bottom);
    let columns = if panels.len() == 4 { 2 } else { panels.len().clamp(1, 3) };
    let (width, height) = (cell.0 * columns as f64, cell.1 * panels.len().div_ceil(columns) as f64);
    let legend = Legend::new(panels, width - 2.0 * EDGE);
    canvas::document(title, (width, height + legend.height + 2.0), |canvas| {
        for (at, layout) in layouts.iter().enumerate() {
            layout.draw(
                canvas,
                (cell.0 * (at % columns) as f64 + left, cell.1 * (at / columns) as f64 + top),
            )?;
        }
        legend.draw(canvas, (width / 2.0, height))
    })
}
