//! The legend, which lies below the panels and so never over data.

use anyhow::Result;
use itertools::Itertools;
use plotters::style::text_anchor::HPos;

use super::canvas::{self, Canvas, SMALL, Spot};
use super::{Look, Panel};

const SAMPLE: f64 = 28.0;
const INDENT: f64 = SAMPLE + 5.0;
const GAP: f64 = 14.0;
const LINE: f64 = 17.0;

pub struct Legend {
    /// Each entry's place, from the middle of the legend's top edge.
    entries: Vec<(Spot, String, Look)>,
    pub height: f64,
}

impl Legend {
    /// Sets the entries in as many aligned columns as `room` allows.
    pub fn new(panels: &[Panel], room: f64) -> Self {
        let mut entries: Vec<(String, Look)> = Vec::new();
        for (label, look) in panels.iter().flat_map(|panel| &panel.legend) {
            let entry = (canvas::fitted(label, SMALL, room - INDENT), *look);
            if !entries.contains(&entry) {
                entries.push(entry);
            }
        }
        // Keys that explain a style come after the series.
        entries
            .sort_by_key(|(_, look)| (look.colour == Look::NEUTRAL.colour, *look == Look::any_published()));
        let widths = |rows: usize| {
            let widest = |column: &[(String, Look)]| {
                column.iter().map(|(label, _)| canvas::width(label, SMALL)).fold(0.0, f64::max)
            };
            entries.chunks(rows).map(|column| INDENT + widest(column) + GAP).collect_vec()
        };
        let total = |rows: usize| widths(rows).iter().sum::<f64>() - GAP;
        let Some(rows) = (1..=entries.len()).find_or_last(|&rows| total(rows) <= room) else {
            return Self { entries: Vec::new(), height: 0.0 };
        };
        let (widths, left) = (widths(rows), -total(rows) / 2.0);
        let place = |(at, (label, look)): (usize, (String, Look))| {
            ((left + widths[..at / rows].iter().sum::<f64>(), LINE * ((at % rows) as f64 + 0.5)), label, look)
        };
        Self {
            entries: entries.into_iter().enumerate().map(place).collect(),
            height: LINE * rows as f64 + 4.0,
        }
    }

    pub fn draw(&self, canvas: &Canvas, (middle, top): Spot) -> Result<()> {
        for ((dx, dy), label, look) in &self.entries {
            let (x, y) = (middle + dx, top + dy);
            canvas.line_like(&[(x, y), (x + SAMPLE, y)], *look)?;
            canvas.marker((x + if look.dash.is_some() { SAMPLE / 2.0 } else { SAMPLE - 5.0 }, y), *look)?;
            canvas.text(label, (x + INDENT, y), SMALL, HPos::Left)?;
        }
        Ok(())
    }
}
