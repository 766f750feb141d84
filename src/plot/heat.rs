//! Drawing a heat map and its colour key.

use anyhow::Result;
use itertools::Itertools;
use plotters::style::colors::colormaps::ViridisRGB;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{BLACK, RGBColor, WHITE};

use super::Scale;
use super::canvas::{self, Canvas, LARGE, SMALL, Spot};
use super::frame::Frame;
use super::ruler::{Direction, Ruler, widened};
use super::{Axis, Heat, Look, Panel};
use crate::text;

const VALUE_SIZE: f64 = 9.0;
const KEY_GAP: f64 = 10.0;
const KEY_WIDTH: f64 = 10.0;
const KEY_STEPS: u32 = 48;

fn values(heat: &Heat) -> impl Iterator<Item = f64> {
    heat.rows.iter().flatten().filter_map(|datum| datum.y)
}

fn cell_width(heat: &Heat) -> f64 {
    values(heat).map(|value| canvas::width(&text::fixed(value, heat.places), VALUE_SIZE)).fold(0.0, f64::max)
        + 5.0
}

/// Large enough for each cell's value, within limits.
pub fn size(panel: &Panel, heat: &Heat) -> Spot {
    let (columns, rows) = (panel.x.categories.len() as f64, panel.y.categories.len() as f64);
    ((columns * cell_width(heat)).clamp(280.0, 560.0), (rows * 24.0).clamp(200.0, 560.0))
}

fn ruler(heat: &Heat) -> Ruler {
    let range = values(heat).minmax().into_option().map(|(low, high)| widened(low, high));
    let scale = range.filter(|&(low, high)| low <= 0.0 || high < 50.0 * low).map(|_| Scale::Linear);
    Ruler::new(&Axis { range, scale, ..Axis::default() }, &[], Direction::Up, 200.0)
}

/// The room that the key takes, to the right of the map.
pub fn key_width(heat: &Heat) -> f64 {
    KEY_GAP + KEY_WIDTH + 4.0 + ruler(heat).widest_label() + 6.0 + LARGE
}

fn colour(share: f64) -> RGBColor {
    ViridisRGB::get_color(share.clamp(0.0, 1.0))
}

pub fn draw(canvas: &Canvas, frame: Frame, heat: &Heat) -> Result<()> {
    let (ruler, needed) = (ruler(heat), cell_width(heat));
    for (row, data) in heat.rows.iter().enumerate() {
        for datum in data {
            let spot = |offset: f64| frame.spot(datum.x + offset, row as f64 + offset);
            let Some(value) = datum.y else {
                canvas.marker(spot(0.0), Look::FAILED)?;
                continue;
            };
            let ((left, top), (right, bottom)) = (spot(-0.5), spot(0.5));
            canvas.rectangle(
                (left + 0.4, top + 0.4),
                (right - 0.4, bottom - 0.4),
                colour(ruler.share(value)),
            )?;
            if right - left >= needed - 0.01 && bottom - top >= VALUE_SIZE + 2.0 {
                let ink = if ruler.share(value) > 0.55 { &BLACK } else { &WHITE };
                let style = canvas::font(VALUE_SIZE).color(ink).pos(Pos::new(HPos::Center, VPos::Center));
                canvas.styled_text(&text::fixed(value, heat.places), spot(0.0), style)?;
            }
        }
    }

    let (edge, bottom) = frame.far_corner();
    let (left, height) = (edge + KEY_GAP, |share: f64| bottom - share * frame.size.1);
    for step in 0..KEY_STEPS {
        // Each step reaches the top, so that no seam shows between steps.
        let share = f64::from(step) / f64::from(KEY_STEPS);
        canvas.rectangle((left, height(1.0)), (left + KEY_WIDTH, height(share)), colour(share + 0.01))?;
    }
    for (tick, label) in &ruler.ticks {
        canvas.text(label, (left + KEY_WIDTH + 4.0, height(ruler.share(*tick))), SMALL, HPos::Left)?;
    }
    let title = canvas::fitted(&heat.measure, LARGE, frame.size.1);
    canvas.upright_text(&title, (edge + key_width(heat) - LARGE / 2.0, height(0.5)))
}
