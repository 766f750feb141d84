//! A table as a LaTeX float, which needs only the booktabs package.

use itertools::Itertools;

use super::table::{Cell, Form, Table};
use crate::text;

/// Characters that fit on a line of an article, and in a column that is not wrapped.
const LINE: usize = 72;
const COLUMN: usize = 36;

/// pdfLaTeX stops at a character that it has no font for, so there such a character is shown by its number.
const UNICODE: &str =
    r"\providecommand{\unicodeor}[2]{\ifdefined\Umathchar#1\else\ifdefined\CJKfamily#1\else#2\fi\fi}";

pub fn table(table: &Table) -> String {
    let table = &table.narrowed_for(Form::Latex);
    let width = |at: usize| {
        let texts = table.cells(at).map(Cell::full).chain([table.columns[at].title.clone()]);
        texts.map(|text| text.chars().count()).max().unwrap_or(0)
    };
    let alignment = |at: usize| match table.columns[at].numeric {
        true => "r",
        false if width(at) > COLUMN => "p{16em}",
        false => "l",
    };
    let indices = 0..table.columns.len();
    let row = |cells: Vec<String>| format!(r"    {} \\", cells.join(" & "));

    let mut lines = vec![format!(r"  \begin{{tabular}}{{{}}}", indices.clone().map(alignment).join(""))];
    lines.push(r"    \toprule".to_owned());
    let groups = table.groups();
    if !groups.is_empty() {
        let heading =
            |&(title, span): &(&str, usize)| format!(r"\multicolumn{{{span}}}{{c}}{{{}}}", escape(title));
        lines.push(row(groups.iter().map(heading).collect()));
        let mut end = 0;
        for (title, span) in groups {
            end += span;
            lines.extend(
                (!title.is_empty()).then(|| format!(r"    \cmidrule(lr){{{}-{end}}}", end + 1 - span)),
            );
        }
    }
    lines.push(row(table.columns.iter().map(|column| escape(&column.title)).collect()));
    lines.push(r"    \midrule".to_owned());
    lines.extend(table.rows.iter().map(|cells| row(cells.iter().map(cell).collect())));
    lines.extend([r"    \bottomrule", r"  \end{tabular}"].map(str::to_owned));
    let mut body = lines.join("\n");
    if indices.map(|at| width(at).min(COLUMN) + 2).sum::<usize>() > LINE {
        let fallback =
            r"\providecommand{\resizebox}[3]{\footnotesize#3}% fits the line if graphicx is loaded";
        body = format!("  {fallback}\n  \\resizebox{{\\linewidth}}{{!}}{{%\n{body}}}");
    }
    let mut body =
        format!("  \\caption{{{}}}\n  \\label{{tab:{}}}\n{body}\n", escape(&table.title), label(&table.name));
    if !table.notes.is_empty() {
        let notes = table.notes.iter().map(|note| escape(note)).join("\n    ");
        body += &format!("  \\par\\smallskip\n  \\parbox{{\\linewidth}}{{\\footnotesize\n    {notes}}}\n");
    }
    let preamble = if body.contains(r"\unicodeor") { format!("{UNICODE}\n") } else { String::new() };
    format!(
        "% Needs \\usepackage{{booktabs}}.\n{preamble}\\begin{{table}}[htbp]\n  \\centering\n{body}\\end{{table}}\n"
    )
}

fn label(name: &str) -> String {
    let safe = |c: char| if c.is_ascii() { c.to_string() } else { format!("{:x}", u32::from(c)) };
    name.chars().map(safe).collect()
}

fn cell(cell: &Cell) -> String {
    let full = escape(&cell.full());
    match (cell.bold, cell.underlined) {
        (true, _) => format!(r"\textbf{{{full}}}"),
        (_, true) => format!(r"\underline{{{full}}}"),
        _ => full,
    }
}

fn escape(text: &str) -> String {
    let escape_one = |c: char| {
        let command = match c {
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => return format!(r"\{c}"),
            // At the start of a row these would be read as arguments of the line break before it.
            '[' | ']' | '*' => return format!("{{{c}}}"),
            '\\' => r"\textbackslash{}",
            '~' => r"\textasciitilde{}",
            '^' => r"\textasciicircum{}",
            '<' => r"\textless{}",
            '>' => r"\textgreater{}",
            '|' => r"\textbar{}",
            '"' => "''",
            '±' => r"$\pm$",
            '×' => r"$\times$",
            '≈' => r"$\approx$",
            '≤' => r"$\leq$",
            '≥' => r"$\geq$",
            '−' => "$-$",
            '↑' => r"$^{\uparrow}$",
            '↓' => r"$^{\downarrow}$",
            'λ' => r"$\lambda$",
            '–' | '—' | '‘' | '’' | '“' | '”' | '…' | '·' | ' '..='~' => return c.to_string(),
            'À'..='ÿ' if !"ÐÞðþ".contains(c) => return c.to_string(),
            _ => return format!(r"\protect\unicodeor{{{c}}}{{[U+{:04X}]\allowbreak}}", u32::from(c)),
        };
        command.to_owned()
    };
    text::plain(text).chars().map(escape_one).collect()
}
