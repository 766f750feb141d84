//! The one table type, and its form as CSV.

use anyhow::Result;

use itertools::Itertools;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::names;
use super::reading::{Missing, Reading};
use crate::experiment::PlannedTrial;
use crate::text;

/// Begins the note that explains bold cells, which a terminal shows with a star.
pub const BOLD_MARKS: &str = "Bold marks";
/// Likewise, for underlined cells.
pub const UNDERLINE_MARKS: &str = "An underline marks";

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Names its files.
    pub name: String,
    pub title: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Column {
    pub title: String,
    /// A heading above this column and its neighbours of the same group.
    pub group: Option<String>,
    pub numeric: bool,
    /// A narrow form that has no room for it.
    #[serde(skip)]
    pub omitted_from: Option<Form>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Terminal,
    /// A terminal that the whole table does not fit.
    NarrowTerminal,
    Latex,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Cell {
    pub text: String,
    /// The unrounded value, for CSV and for sorting.
    pub number: Option<f64>,
    /// The standard deviation over seeds, unrounded and as shown.
    pub deviation: Option<(f64, String)>,
    /// The best of its column, or tied with it.
    pub bold: bool,
    /// The runner-up.
    pub underlined: bool,
    pub mark: Option<Mark>,
    /// What CSV has in place of `text`: a model's name as the experiment file spells it.
    #[serde(skip)]
    pub name: Option<String>,
    /// A verdict or status, after the text or in place of it.
    pub tag: Option<Tag>,
}

/// How a result differs from a named model's, beyond noise.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Mark {
    #[serde(rename = "↑")]
    Better,
    #[serde(rename = "↓")]
    Worse,
}

#[derive(Clone, Debug, Serialize)]
pub struct Tag {
    pub text: String,
    pub tone: Tone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Good,
    Neutral,
    Bad,
}

impl Cell {
    pub fn text(text: impl AsRef<str>) -> Self {
        Self { text: text::plain(text.as_ref()), ..Self::default() }
    }

    /// A label that begins with a model's name.
    pub fn model(plans: &[PlannedTrial], label: &str) -> Self {
        Self { name: Some(text::plain(label)), ..Self::text(names::shown(plans, label)) }
    }

    pub fn number(number: f64, places: usize) -> Self {
        Self { text: text::fixed(number, places), number: Some(number), ..Self::default() }
    }

    pub fn reading(reading: &Result<Reading, Missing>) -> Self {
        match reading {
            Ok(reading) => {
                // Counts are the same for every seed, and `± 0` is noise to the eye.
                let deviation =
                    reading.spread.deviation.filter(|sd| *sd > 0.0 || reading.measure.metric().is_some());
                let deviation = deviation.map(|sd| (sd, text::fixed(sd, reading.places())));
                Self { deviation, ..Self::number(reading.spread.mean, reading.places()) }
            }
            Err(missing) => Self::default()
                .tagged(missing.name(), if missing.is_failure() { Tone::Bad } else { Tone::Neutral }),
        }
    }

    pub fn without_deviation(self) -> Self {
        Self { deviation: None, ..self }
    }

    pub fn tagged(self, text: &str, tone: Tone) -> Self {
        Self { tag: Some(Tag { text: text.to_owned(), tone }), ..self }
    }

    /// The value with its deviation and its mark.
    pub fn value(&self) -> String {
        let deviation = self.deviation.as_ref().map(|(_, shown)| format!(" ± {shown}")).unwrap_or_default();
        let mark = self.mark.map_or("", |mark| if mark == Mark::Better { "↑" } else { "↓" });
        format!("{}{deviation}{mark}", self.text)
    }

    /// All that it holds, as plain text.
    pub fn full(&self) -> String {
        match &self.tag {
            None => self.value(),
            Some(tag) if self.text.is_empty() => tag.text.clone(),
            Some(tag) => format!("{} ({})", self.value(), tag.text),
        }
    }
}

impl Column {
    pub fn text(title: impl AsRef<str>) -> Self {
        Self { title: text::plain(title.as_ref()), group: None, numeric: false, omitted_from: None }
    }

    pub fn numeric(title: impl AsRef<str>) -> Self {
        Self { numeric: true, ..Self::text(title) }
    }

    pub fn under(self, group: Option<&str>) -> Self {
        Self { group: group.map(text::plain), ..self }
    }

    pub fn omitted_from(self, form: Form) -> Self {
        Self { omitted_from: Some(form), ..self }
    }

    /// Its title with its group's, for forms with one row of headings.
    pub fn heading(&self) -> String {
        self.group.iter().chain([&self.title]).join(": ")
    }
}

/// For templates, which need the groups too.
impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", &self.name)?;
        map.serialize_entry("title", &self.title)?;
        map.serialize_entry("groups", &self.groups())?;
        map.serialize_entry("columns", &self.columns)?;
        map.serialize_entry("rows", &self.rows)?;
        map.serialize_entry("notes", &self.notes)?;
        map.end()
    }
}

impl Table {
    pub fn new(name: &str, title: &str, columns: Vec<Column>, rows: Vec<Vec<Cell>>) -> Self {
        Self { name: name.to_owned(), title: text::plain(title), columns, rows, notes: Vec::new() }
    }

    pub fn cells(&self, column: usize) -> impl Iterator<Item = &Cell> {
        self.rows.iter().map(move |row| &row[column])
    }

    pub fn without_empty_columns(self) -> Self {
        self.drop_columns(|table, at| table.cells(at).all(|cell| cell.text.is_empty() && cell.tag.is_none()))
    }

    pub fn narrowed_for(&self, form: Form) -> Self {
        self.clone().drop_columns(|table, at| table.columns[at].omitted_from == Some(form))
    }

    pub fn drop_columns(mut self, is_unwanted: impl Fn(&Self, usize) -> bool) -> Self {
        for at in (0..self.columns.len()).rev() {
            if is_unwanted(&self, at) {
                self.columns.remove(at);
                self.rows.iter_mut().for_each(|row| drop(row.remove(at)));
            }
        }
        self
    }

    /// Each run of columns with one group, and its length. Empty if no column has a group.
    pub fn groups(&self) -> Vec<(&str, usize)> {
        let runs = self.columns.chunk_by(|a, b| a.group == b.group);
        let groups = runs.map(|run| (run[0].group.as_deref().unwrap_or_default(), run.len()));
        if self.columns.iter().any(|column| column.group.is_some()) { groups.collect() } else { Vec::new() }
    }

    /// Numbers are unrounded. Deviations, and the tags of numbers, get columns of their own.
    pub fn to_csv(&self) -> Result<Vec<u8>> {
        let number = |number: Option<f64>| number.map(|number| number.to_string());
        let mut fields: Vec<Vec<String>> = Vec::new();
        for (at, column) in self.columns.iter().enumerate() {
            let mut add = |suffix: &str, field: &dyn Fn(&Cell) -> Option<String>| {
                if suffix.is_empty() || self.cells(at).any(|cell| field(cell).is_some()) {
                    let values = self.cells(at).map(|cell| field(cell).unwrap_or_default());
                    fields.push([column.heading() + suffix].into_iter().chain(values).collect());
                }
            };
            if column.numeric {
                add("", &|cell| number(cell.number));
                add(" sd", &|cell| number(cell.deviation.as_ref().map(|(deviation, _)| *deviation)));
                let marked = |cell: &Cell| {
                    Some(if cell.mark? == Mark::Better { "better" } else { "worse" }.to_owned())
                };
                add(" verdict", &|cell| {
                    cell.tag.as_ref().map(|tag| tag.text.clone()).or_else(|| marked(cell))
                });
            } else {
                add("", &|cell| Some(cell.name.clone().unwrap_or_else(|| cell.full())));
            }
        }
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in 0..=self.rows.len() {
            writer.write_record(fields.iter().map(|column| crate::spreadsheet::quoted(&column[row])))?;
        }
        Ok(writer.into_inner()?)
    }
}
