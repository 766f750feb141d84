//! Drawing lines, bands, points and bars within a frame.

use anyhow::Result;
use itertools::Itertools;
use plotters::style::Color;

use super::canvas::{Canvas, INK, Spot, stroke};
use super::frame::Frame;
use super::{Dash, Datum, Look, Panel, Shape, Trace};

/// The markers on a long curve.
const CURVE_MARKERS: f64 = 5.0;

/// Bands lie beneath all lines, and the run's own markers above the published ones.
pub fn draw(canvas: &Canvas, frame: Frame, panel: &Panel) -> Result<()> {
    let worst = if panel.y.higher_is_better { frame.far_corner().1 - 6.0 } else { frame.corner.1 };
    let pens = panel.traces.iter().map(|trace| Pen { canvas, frame, trace, worst }).collect_vec();
    pens.iter().try_for_each(Pen::fill)?;
    let pens = pens.iter().sorted_by_key(|pen| !pen.trace.published).collect_vec();
    pens.iter().try_for_each(|pen| pen.line())?;
    pens.iter().enumerate().try_for_each(|(at, pen)| pen.markers((at as f64 + 0.5) / pens.len() as f64))
}

struct Pen<'a, 'b> {
    canvas: &'a Canvas<'b>,
    frame: Frame<'a>,
    trace: &'a Trace,
    /// The height at which failed trials are marked.
    worst: f64,
}

impl Pen<'_, '_> {
    /// Where a point lies, moved by so many of its deviations.
    fn spot(&self, datum: &Datum, deviations: f64) -> Option<Spot> {
        let y = datum.y? + deviations * datum.deviation.unwrap_or(0.0);
        Some(self.frame.spot(datum.x + self.trace.shift, y))
    }

    fn clamped(&self, (x, y): Spot) -> Spot {
        (x, y.clamp(self.frame.corner.1, self.frame.far_corner().1))
    }

    fn is_inside(&self, spot: &Spot) -> bool {
        (self.clamped(*spot).1 - spot.1).abs() < 1e-6
    }

    /// The stretches between failed points.
    fn stretches(&self) -> impl Iterator<Item = &[Datum]> {
        self.trace.points.split(|datum| datum.y.is_none())
    }

    fn fill(&self) -> Result<()> {
        let colour = self.trace.look.colour;
        match self.trace.shape {
            Shape::Bars(width) => {
                let half = (self.frame.spot(width, 0.0).0 - self.frame.spot(0.0, 0.0).0) / 2.0;
                let base = self.clamped(self.frame.spot(0.0, 0.0)).1;
                let mut tops =
                    self.trace.points.iter().filter_map(|datum| Some(self.clamped(self.spot(datum, 0.0)?)));
                tops.try_for_each(|(x, y)| {
                    self.canvas.rectangle((x - half, y), (x + half, base), colour.mix(0.85))
                })
            }
            Shape::Line | Shape::Curve => {
                let has_band = |stretch: &&[Datum]| stretch.iter().any(|datum| datum.deviation.is_some());
                self.stretches().filter(has_band).try_for_each(|stretch| {
                    let edge = |side: f64| stretch.iter().filter_map(move |datum| self.spot(datum, side));
                    let outline = edge(1.0).chain(edge(-1.0).rev()).map(|spot| self.clamped(spot));
                    self.canvas.polygon(outline, colour.mix(0.16))
                })
            }
            _ => Ok(()),
        }
    }

    fn line(&self) -> Result<()> {
        for stretch in self.stretches() {
            let mut spots = stretch.iter().filter_map(|datum| self.spot(datum, 0.0)).collect_vec();
            match (self.trace.shape, spots.as_slice()) {
                (Shape::Level, &[(_, y)]) => {
                    spots = vec![(self.frame.corner.0, y), (self.frame.far_corner().0, y)]
                }
                // A lone point has no band.
                (Shape::Points | Shape::Bars(_), _) | (_, [_]) => {
                    stretch.iter().try_for_each(|datum| self.error_bar(datum))?;
                    continue;
                }
                _ => {}
            }
            self.clip(&spots).iter().try_for_each(|part| self.canvas.line_like(part, self.trace.look))?;
        }
        Ok(())
    }

    /// The parts of a line that lie between the frame's top and bottom.
    fn clip(&self, spots: &[Spot]) -> Vec<Vec<Spot>> {
        let mut parts: Vec<Vec<Spot>> = Vec::new();
        for &[a, b] in spots.array_windows() {
            let cut = |end: Spot| match self.clamped(end).1 {
                _ if self.is_inside(&end) => end,
                y => (a.0 + (b.0 - a.0) * (y - a.1) / (b.1 - a.1), y),
            };
            if !self.is_inside(&a) && self.clamped(a).1 == self.clamped(b).1 {
                continue;
            }
            match parts.last_mut().filter(|_| self.is_inside(&a)) {
                Some(part) => part.push(cut(b)),
                None => parts.push(vec![cut(a), cut(b)]),
            }
        }
        parts
    }

    fn error_bar(&self, datum: &Datum) -> Result<()> {
        let ends = self.spot(datum, -1.0).zip(self.spot(datum, 1.0)).filter(|(low, high)| low != high);
        let Some((low, high)) = ends else { return Ok(()) };
        let colour = if matches!(self.trace.shape, Shape::Bars(_)) { INK } else { self.trace.look.colour };
        let caps = [low, high]
            .into_iter()
            .filter(|end| self.is_inside(end))
            .map(|(x, y)| [(x - 3.0, y), (x + 3.0, y)]);
        let mut lines = caps.chain([[self.clamped(low), self.clamped(high)]]);
        lines.try_for_each(|line| self.canvas.line(&line, stroke(colour, 1.0), Dash::Solid))
    }

    /// `phase`, from 0 to 1, staggers the markers of curves that run close together.
    fn markers(&self, phase: f64) -> Result<()> {
        let Trace { shape, look, points, .. } = self.trace;
        let stride =
            if *shape == Shape::Curve { (points.len() as f64 / CURVE_MARKERS).max(1.0) } else { 1.0 };
        for datum in points.iter().skip((phase * stride) as usize).step_by(stride.round() as usize) {
            match self.spot(datum, 0.0) {
                None => {
                    let x = self.frame.spot(datum.x + self.trace.shift, 0.0).0;
                    self.canvas.marker((x, self.worst), Look { colour: look.colour, ..Look::FAILED })?;
                }
                Some(spot) if self.is_inside(&spot) && !matches!(shape, Shape::Bars(_)) => {
                    self.canvas.marker(spot, *look)?
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}
