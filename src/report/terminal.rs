//! A table as text, fitted to the terminal.

use std::collections::HashSet;

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, LineStyle, TableStyle, Width};
use itertools::Itertools;

use super::table::{BOLD_MARKS, Cell, Column, Form, Table};
use super::text;

/// Text is not wrapped to fewer characters than this.
const NARROWEST: u16 = 18;

pub fn table(table: &Table) -> String {
    tables([table].into_iter())
}

/// A note that several tables share is printed under the first.
pub fn tables<'a>(tables: impl Iterator<Item = &'a Table>) -> String {
    let (width, mut said) = (comfy_table::Table::new().width(), HashSet::new());
    let show = |table: &'a Table| {
        let notes = table.notes.iter().filter(|note| said.insert(*note));
        let notes = notes.map(|note| text::plain(note).replace(BOLD_MARKS, "* marks"));
        [table.title.clone(), fitted(table, width)].into_iter().chain(notes).join("\n")
    };
    tables.map(show).join("\n\n")
}

/// With no `width`, as in a pipe, every column is shown and nothing is wrapped.
fn fitted(table: &Table, width: Option<u16>) -> String {
    let mut table = table.narrowed_for(Form::Terminal);
    let drawn = loop {
        let (mut drawn, least) = layout(&table);
        let spare =
            table.columns.iter().rposition(|column| column.omitted_from == Some(Form::NarrowTerminal));
        match (width, spare) {
            (Some(width), _) if least <= usize::from(width) => {
                drawn.set_width(width).set_content_arrangement(ContentArrangement::Dynamic);
                break drawn;
            }
            (Some(_), Some(spare)) => table = table.drop_columns(|_, at| at == spare),
            _ => break drawn,
        }
    };
    drawn.trim_fmt()
}

/// The table, and the least width that it can be wrapped to.
fn layout(table: &Table) -> (comfy_table::Table, usize) {
    let mut drawn = comfy_table::Table::new();
    drawn.load_style(TableStyle::new().header_separator(LineStyle::none().fill('─').junction('─')));
    let heading = |(at, column): (usize, &Column)| {
        let opens_group = at == 0 || table.columns[at - 1].group != column.group;
        let group = column.group.as_deref().filter(|_| opens_group).unwrap_or_default();
        if table.groups().is_empty() { column.title.clone() } else { format!("{group}\n{}", column.title) }
    };
    drawn.set_header(table.columns.iter().enumerate().map(heading));
    let starred = |cell: &Cell| if cell.bold { format!("*{}", cell.full()) } else { cell.full() };
    drawn.add_rows(table.rows.iter().map(|row| row.iter().map(starred).collect_vec()));
    let (widths, mut total) = (drawn.column_max_content_widths(), 0);
    for ((drawn, column), width) in drawn.column_iter_mut().zip(&table.columns).zip(widths) {
        let least = if column.numeric { width } else { width.min(NARROWEST) } + 1;
        drawn.set_padding((0, 1)).set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(least)));
        drawn.set_cell_alignment(if column.numeric { CellAlignment::Right } else { CellAlignment::Left });
        total += usize::from(least) + 1;
    }
    (drawn, total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_terminal_wraps_text_and_then_drops_minor_columns_but_never_splits_a_number() {
        let minor = Column::numeric("Parameters").omitted_from(Form::NarrowTerminal);
        let columns = vec![Column::text("Settings"), Column::numeric("Score"), minor];
        let row =
            vec![Cell::text("dropout=0.5 hidden=[64] l2=0.1"), Cell::number(0.25, 8), Cell::number(7.0, 0)];
        let table = Table::new("a", "A", columns, vec![row]);
        for (width, has_minor) in [(50, true), (36, false)] {
            let text = fitted(&table, Some(width));
            assert!(text.lines().all(|line| line.chars().count() <= width.into()), "{text}");
            assert!(text.contains("0.25000000") && text.contains("Parameters") == has_minor, "{text}");
        }
    }
}
