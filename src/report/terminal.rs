//! Tables and prose, fitted to the terminal without breaking a word.

use std::collections::HashSet;

use comfy_table::{CellAlignment, LineStyle, TableStyle};
use itertools::Itertools;
use textwrap::core::display_width;

use super::table::{BOLD_MARKS, Cell, Form, Table, UNDERLINE_MARKS};
use crate::text;

/// Text is not wrapped to fewer characters than this.
const NARROWEST: usize = 16;
/// Between two columns.
const GAP: usize = 2;

/// `COLUMNS`, or else the terminal's. In a pipe it is `None`, and nothing is wrapped.
fn width() -> Option<usize> {
    let given = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    given.or_else(|| comfy_table::Table::new().width().map(usize::from)).filter(|&width| width > 0)
}

fn wrapped_to(text: &str, width: usize) -> String {
    let options =
        textwrap::Options::new(width).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options)
}

/// Each line of the text, wrapped to the terminal.
pub fn wrapped(text: &str) -> String {
    width().map_or_else(|| text.to_owned(), |width| wrapped_to(text, width))
}

pub fn table(table: &Table) -> String {
    tables([table].into_iter())
}

/// A note that several tables share is printed under the first.
pub fn tables<'a>(tables: impl Iterator<Item = &'a Table>) -> String {
    let mut said = HashSet::new();
    let show = |table: &'a Table| {
        let notes = table.notes.iter().filter(|note| said.insert(*note));
        let in_signs = |note: &String| {
            text::plain(note).replace(BOLD_MARKS, "* marks").replace(UNDERLINE_MARKS, "_ marks")
        };
        [wrapped(&table.title), fitted(table, width())]
            .into_iter()
            .chain(notes.map(|note| wrapped(&in_signs(note))))
            .join("\n")
    };
    tables.map(show).join("\n\n")
}

/// One column's text.
#[derive(Clone)]
struct Strip {
    group: Option<String>,
    title: String,
    cells: Vec<String>,
    is_numeric: bool,
    is_minor: bool,
}

impl Strip {
    fn texts(&self) -> impl Iterator<Item = &String> {
        self.group.iter().chain([&self.title]).chain(&self.cells)
    }

    fn full_width(&self) -> usize {
        self.texts().map(|text| display_width(text)).max().unwrap_or(0)
    }

    /// A number stays on one line with its deviation.
    fn least_width(&self) -> usize {
        let words = self.texts().flat_map(|text| text.split(' ')).map(display_width).max().unwrap_or(0);
        let cells = self.cells.iter().map(|cell| display_width(cell)).max().unwrap_or(0);
        words.max(if self.is_numeric { cells } else { cells.min(NARROWEST) })
    }
}

fn least_width(strips: &[Strip]) -> usize {
    strips.iter().map(|strip| strip.least_width() + GAP).sum::<usize>().saturating_sub(GAP)
}

fn strips(table: &Table) -> Vec<Strip> {
    let signed = |cell: &Cell| {
        format!(
            "{}{}",
            if cell.bold {
                "*"
            } else if cell.underlined {
                "_"
            } else {
                ""
            },
            cell.full()
        )
    };
    let strip = |(index, column): (usize, &super::table::Column)| Strip {
        group: column.group.clone(),
        title: column.title.clone(),
        cells: table.cells(index).map(signed).collect(),
        is_numeric: column.numeric,
        is_minor: column.omitted_from == Some(Form::NarrowTerminal),
    };
    table.columns.iter().enumerate().map(strip).collect()
}

/// A table that is too wide loses its minor columns. Then it goes on below, with its first column again.
fn fitted(table: &Table, width: Option<usize>) -> String {
    let mut strips = strips(&table.narrowed_for(Form::Terminal));
    let Some(width) = width else { return drawn(&strips, usize::MAX) };
    while let Some(minor) =
        strips.iter().rposition(|strip| strip.is_minor).filter(|_| least_width(&strips) > width)
    {
        strips.remove(minor);
    }
    let mut parts: Vec<Vec<Strip>> = Vec::new();
    for strip in strips {
        match parts.last_mut() {
            Some(part) if part.len() == 1 || least_width(part) + GAP + strip.least_width() <= width => {
                part.push(strip)
            }
            Some(_) => parts.push(vec![parts[0][0].clone(), strip]),
            None => parts.push(vec![strip]),
        }
    }
    parts.iter().map(|part| drawn(part, width)).join("\n\n")
}

fn drawn(strips: &[Strip], width: usize) -> String {
    let mut widths = strips.iter().map(Strip::full_width).collect_vec();
    let spare = |widths: &[usize], index: usize| widths[index] - strips[index].least_width();
    while widths.iter().sum::<usize>() + GAP * strips.len().saturating_sub(1) > width {
        // Headings give way first, since they add a line once and not in every row.
        let key = |&index: &usize| (strips[index].is_numeric, spare(&widths, index));
        let Some(index) = (0..strips.len()).filter(|&index| spare(&widths, index) > 0).max_by_key(key) else {
            break;
        };
        widths[index] -= 1;
    }
    let has_groups = strips.iter().any(|strip| strip.group.is_some());
    let opening = |index: usize| {
        let opens_group = index == 0 || strips[index - 1].group != strips[index].group;
        wrapped_to(strips[index].group.as_deref().filter(|_| opens_group).unwrap_or_default(), widths[index])
    };
    let group_lines = (0..strips.len()).map(|index| opening(index).split('\n').count()).max().unwrap_or(0);
    let heading = |index: usize| {
        let (group, title) = (opening(index), wrapped_to(&strips[index].title, widths[index]));
        let breaks = "\n".repeat(1 + group_lines - group.split('\n').count());
        if has_groups { format!("{group}{breaks}{title}") } else { title }
    };

    let mut drawn = comfy_table::Table::new();
    drawn.load_style(TableStyle::new().header_separator(LineStyle::none().fill('─').junction('─')));
    drawn.set_header((0..strips.len()).map(heading));
    for row in 0..strips.first().map_or(0, |strip| strip.cells.len()) {
        drawn.add_row(strips.iter().zip(&widths).map(|(strip, &width)| wrapped_to(&strip.cells[row], width)));
    }
    for (index, (column, strip)) in drawn.column_iter_mut().zip(strips).enumerate() {
        column.set_padding((0, u16::from(index + 1 < strips.len())));
        column.set_cell_alignment(if strip.is_numeric { CellAlignment::Right } else { CellAlignment::Left });
    }
    drawn.trim_fmt()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::table::Column;

    #[test]
    fn a_narrow_terminal_wraps_text_drops_minor_columns_and_goes_on_below_but_never_breaks_a_word() {
        let minor = Column::numeric("Parameters").omitted_from(Form::NarrowTerminal);
        let columns =
            vec![Column::text("Model"), Column::numeric("Test score"), minor, Column::text("Settings")];
        let settings = "hidden_dropout=0.5-or-so hidden=[64] l2=0.1";
        let row = vec![Cell::text("fm"), Cell::number(0.25, 8), Cell::number(7.0, 0), Cell::text(settings)];
        let table = Table::new("a", "A", columns, vec![row]);
        for (width, has_minor, parts) in [(60, true, 1), (45, false, 1), (32, false, 2)] {
            let text = fitted(&table, Some(width));
            assert!(text.lines().all(|line| line.chars().count() <= width), "{text}");
            assert!(settings.split(' ').chain(["0.25000000"]).all(|word| text.contains(word)), "{text}");
            assert_eq!(
                (text.contains("Parameters"), text.matches("Model").count()),
                (has_minor, parts),
                "{text}"
            );
        }
    }
}
