//! A report as one document, and the files that it is written to.

use std::collections::{BTreeSet, HashSet};
use std::fs;

use anyhow::{Context, Result};
use itertools::Itertools;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Value};
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::table::{Table, Tag, Tone};
use super::{latex, points, terminal};
use crate::files::Checksum;
use crate::plot::{self, Figure};
use crate::sweep::Folder;
use crate::text;

#[derive(Default, Serialize)]
pub struct Page {
    pub title: String,
    /// One line on what was run.
    pub summary: String,
    /// Failed and missing trials, and notes on the data.
    pub warnings: Vec<String>,
    /// What the leaderboard comes to, if it has floors.
    pub findings: Vec<String>,
    /// The verdicts, counted.
    pub headlines: Vec<Tag>,
    /// Claims and published values.
    pub verdicts: Vec<Table>,
    pub every_value: Option<Table>,
    pub tables: Vec<Table>,
    #[serde(serialize_with = "for_template")]
    pub figures: Vec<Figure>,
    /// Lists of remarks, by heading.
    pub remarks: Vec<(String, Vec<String>)>,
    pub trials: Option<Table>,
    pub data: Vec<Table>,
    pub commands: Vec<String>,
    pub environment: Vec<String>,
    /// What `--only` named.
    pub only: Option<String>,
}

/// On a page each panel is an image of its own, so that a narrow screen can stack them.
fn for_template<S: Serializer>(figures: &[Figure], serializer: S) -> Result<S::Ok, S::Error> {
    let entry = |figure: &Figure| {
        let panels: Vec<String> =
            figure.panels.chunks(1).map(|panel| plot::svg(&figure.title, panel)).try_collect()?;
        Ok(
            serde_json::json!({ "name": figure.name, "title": figure.title, "notes": figure.notes, "panels": panels }),
        )
    };
    let entries: Result<Vec<_>> = figures.par_iter().map(entry).collect();
    entries.map_err(serde::ser::Error::custom)?.serialize(serializer)
}

impl Page {
    /// Whether a value is worse than the published one, or a claim fails, or failed trials leave either open.
    pub fn has_failed(&self) -> bool {
        self.headlines.iter().any(|headline| headline.tone == Tone::Bad)
    }

    /// Adds the tables, figures, verdicts and remarks of one of several runs. Its `number` ends their file names.
    pub fn take_in(&mut self, other: Self, number: usize, run: &str) {
        let labelled = |text: &str| text::plain(&format!("{run}: {text}"));
        let table =
            |own: Table| Table { name: format!("{}-{number}", own.name), title: labelled(&own.title), ..own };
        let figure = |own: Figure| Figure {
            name: format!("{}-{number}", own.name),
            title: labelled(&own.title),
            ..own
        };
        self.headlines
            .extend(other.headlines.into_iter().map(|own| Tag { text: labelled(&own.text), ..own }));
        self.verdicts.extend(other.verdicts.into_iter().map(table));
        self.tables.extend(other.tables.into_iter().map(table));
        self.figures.extend(other.figures.into_iter().map(figure));
        self.remarks.extend(other.remarks.into_iter().map(|(heading, lines)| (labelled(&heading), lines)));
    }

    pub fn write(&self, folder: &Folder) -> Result<()> {
        let mut files: Vec<(String, Vec<u8>)> = Vec::new();
        for table in self.verdicts.iter().chain(&self.tables) {
            files.push((format!("tables/{}.csv", table.name), table.to_csv()?));
            files.push((format!("tables/{}.tex", table.name), latex::table(table).into()));
        }
        if let Some(table) = &self.every_value {
            files.push((format!("tables/{}.csv", table.name), table.to_csv()?));
        }
        let context = Value::from(Serde(self));
        for (name, template) in [
            ("report.html", include_str!("templates/report.html")),
            ("report.md", include_str!("templates/report.md")),
        ] {
            files.push((
                name.to_owned(),
                environment(name)?.render_named_str(name, template, context.clone())?.into(),
            ));
        }

        let figure_files =
            self.figures.iter().flat_map(|figure| FIGURE_FORMATS.map(|format| figure_file(figure, format)));
        let names: HashSet<String> = figure_files.chain(files.iter().map(|(name, _)| name.clone())).collect();
        folder.remove(|name| {
            (name.starts_with("figures/") || name.starts_with("tables/")) && !names.contains(name)
        })?;
        folder.claim(&names.iter().map(String::as_str).sorted().collect_vec())?;
        let drawn = folder.drawn_figures();
        let draw =
            |figure| write_figure(folder, figure, &drawn).with_context(|| format!("figure {}", figure.name));
        folder.set_drawn_figures(self.figures.par_iter().map(draw).collect::<Result<_>>()?)?;
        files.iter().try_for_each(|(name, bytes)| folder.write(name, bytes))
    }

    /// What a terminal shows: the tables, then the verdicts, which so stay in view.
    pub fn to_terminal(&self, folder: &Folder) -> String {
        let is_named = |name: &String| self.only.as_ref() == Some(name);
        let shown = self.tables.iter().filter(|table| self.only.is_none() || is_named(&table.name));
        let prose = |lines: Vec<&String>| {
            lines.into_iter().map(|line| terminal::wrapped(&text::plain(line))).join("\n")
        };
        let headlines = self.headlines.iter().map(|headline| &headline.text);
        let of_figure = |figure: &Figure| {
            let file = folder.root().join(figure_file(figure, "svg"));
            format!("{}\nFigure: {}", prose(vec![&figure.title]), file.display())
        };
        let parts = [
            prose(self.findings.iter().filter(|_| self.only.is_none()).collect()),
            self.figures.iter().filter(|figure| is_named(&figure.name)).map(of_figure).join(""),
            terminal::tables(shown.chain(&self.verdicts)),
            prose(headlines.chain([&self.summary]).chain(&self.warnings).collect()),
        ];
        parts.into_iter().filter(|part| !part.is_empty()).join("\n\n")
    }
}

const FIGURE_FORMATS: [&str; 4] = ["csv", "png", "pdf", "svg"];

fn figure_file(figure: &Figure, format: &str) -> String {
    format!("figures/{}.{format}", figure.name)
}

/// Returns the checksum of its three images. If `drawn` has that already, they are left as they are.
fn write_figure(folder: &Folder, figure: &Figure, drawn: &BTreeSet<Checksum>) -> Result<Checksum> {
    let [csv_file, png_file, pdf_file, svg_file] = FIGURE_FORMATS.map(|format| figure_file(figure, format));
    folder.write(&csv_file, &points::to_csv(figure)?)?;
    let svg = plot::svg(&figure.title, &figure.panels)?;
    folder.write(&svg_file, svg.as_bytes())?;
    let [png, pdf] =
        [&png_file, &pdf_file].map(|file| fs::read(folder.root().join(file)).unwrap_or_default());
    let stored = Checksum::of_parts([svg.as_bytes(), &png, &pdf]);
    if drawn.contains(&stored) {
        return Ok(stored);
    }
    let (png, pdf) = plot::png_and_pdf(&svg)?;
    folder.write(&png_file, &png)?;
    folder.write(&pdf_file, &pdf)?;
    Ok(Checksum::of_parts([svg.as_bytes(), &png, &pdf]))
}

/// Every value is escaped for the file's format, unless the template marks it safe.
fn environment(name: &str) -> Result<Environment<'static>> {
    let mut environment = Environment::new();
    let syntax =
        SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?;
    environment.set_syntax(syntax);
    if name.ends_with(".md") {
        environment.set_formatter(|out, _, value| {
            let shown = value.to_string();
            Ok(out.write_str(&if value.is_safe() { shown } else { text::for_markdown(&shown) })?)
        });
    }
    Ok(environment)
}
