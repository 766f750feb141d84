//! A figure's points, as CSV.

use anyhow::Result;

use super::table::{Cell, Column, Table};
use crate::plot::{Datum, Figure, Shape};

/// Every point that is drawn.
pub fn to_csv(figure: &Figure) -> Result<Vec<u8>> {
    let mut rows = Vec::new();
    for (number, panel) in (1..).zip(&figure.panels) {
        let mut add = |series: &str, measure: &str, published: bool, has_x: bool, datum: &Datum| {
            let x = panel.x.categories.get(datum.x as usize).cloned().unwrap_or_else(|| datum.x.to_string());
            let title = panel.title.clone().unwrap_or_else(|| u32::to_string(&number));
            let origin = if published { "published" } else { "ours" };
            let texts =
                [title.as_str(), series, origin, &panel.x.title, if has_x { &x } else { "" }, measure];
            let numbers = [datum.y, datum.deviation].map(|number| Cell { number, ..Cell::default() });
            rows.push(texts.map(Cell::text).into_iter().chain(numbers).collect());
        };
        for trace in panel.traces.iter().filter(|trace| trace.shape != Shape::Guide) {
            for datum in &trace.points {
                add(&trace.label, &trace.measure, trace.published, trace.shape != Shape::Level, datum);
            }
        }
        if let Some(heat) = &panel.heat {
            for (label, row) in panel.y.categories.iter().zip(&heat.rows) {
                row.iter().for_each(|datum| add(label, &heat.measure, false, true, datum));
            }
        }
    }
    let texts = ["panel", "series", "origin", "x_name", "x", "y_name"].map(Column::text);
    let columns = texts.into_iter().chain(["y", "sd"].map(Column::numeric)).collect();
    Table::new(&figure.name, &figure.title, columns, rows).to_csv()
}
