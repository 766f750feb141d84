//! The rows of each split as the files write them, for a model that is trained elsewhere.

use std::io::Write;

use anyhow::{Context, Result};
use itertools::Itertools;
use polars::prelude::{IdxCa, IntoSeries, StringChunked};

use super::kept::{as_text, read_whole};
use super::sparse::{self, SplitSparse};
use super::table;
use super::training_table::TrainingTable;
use crate::data::columns::resolve;
use crate::data::disk::cache;
use crate::data::fetch::inputs::Input;
use crate::data::read::names;
use crate::data::read::scan::Scan;
use crate::data::read::settings::Expected;
use crate::data::spec::{Format, Request, Task};
use crate::data::split::examples::Examples;
use crate::data::split::ranking::NumberedLog;

/// The column that numbers the rows.
pub const ROW: &str = "row";

pub struct SplitRows {
    splits: [Examples; 3],
    /// In a ranking task with sampled candidates, the validation and test rows with those.
    with_candidates: Option<[Examples; 2]>,
    /// The rows of the files.
    count: usize,
    pub(super) task: Task,
    /// After any threshold. A log of positives has none.
    labels: Option<Vec<f32>>,
    label_column: Option<String>,
    /// Each has a cell for every row of the files.
    columns: Vec<StringChunked>,
}

/// Which columns to read as text.
#[derive(Clone, Copy)]
pub enum Columns<'a> {
    All,
    Named(&'a [String]),
}

impl Columns<'_> {
    fn among(self, known: Vec<String>, file: &str) -> Result<Vec<String>> {
        let Self::Named(wanted) = self else { return Ok(known) };
        wanted.iter().map(|name| Ok(known[names::find(&known, name, file)?].clone())).collect()
    }
}

impl Request {
    /// Reads and splits the files again, since the cache has only encoded rows.
    pub fn split_rows(&self, columns: Columns, notify: &dyn Fn(&str)) -> Result<SplitRows> {
        let inputs = self.inputs(notify)?;
        match self.sparse_format(&inputs)? {
            Some(format) => self.split_sparse(columns, &inputs, format),
            None => self.split_table(columns, &inputs),
        }
    }

    fn split_table(&self, columns: Columns, inputs: &[Input]) -> Result<SplitRows> {
        let (TrainingTable { request, table, labels, splits, kinds, sides, .. }, _) =
            table::read(self, inputs)?;
        let read = |name: &String| {
            let joined = sides.iter().flat_map(|side| &side.columns).any(|column| column.name == *name);
            (!joined).then_some(name.clone())
        };
        let scan = Scan::open(inputs, (&self.data).into(), &Expected::names(resolve::mentioned(self)))?;
        let wanted = columns.among(
            kinds.keys().filter(|name| !scan.is_unusable(name)).cloned().collect(),
            &inputs[0].shown,
        )?;
        let own = read_whole(scan, &wanted.iter().filter_map(read).unique().collect_vec())?;
        let text = |name: &String| {
            let whole = match own.iter().find(|column| column.name() == name) {
                Some(column) => as_text(column)?,
                None => {
                    let column = &table.columns[name];
                    let values: StringChunked = column.texts()?.iter().collect();
                    values.into_series().take(&IdxCa::from_vec("".into(), column.codes.to_vec()))?
                }
            };
            anyhow::Ok(whole.str()?.rechunk().into_owned().with_name(name.as_str().into()))
        };
        let sample = |(negatives, count)| {
            let log = NumberedLog::new(&table, &request.data, negatives, &splits)?;
            anyhow::Ok([1, 2].map(|split| {
                log.with_candidates(split, &splits[split], count, request.data.split_seed.unwrap_or(0))
            }))
        };
        let with_candidates =
            request.data.negatives.as_ref().zip(request.data.sampled_candidates()).map(sample).transpose()?;
        Ok(SplitRows {
            count: table.rows(),
            with_candidates,
            task: labels.as_ref().map_or(Task::Binary, |labels| labels.rule.task),
            labels: labels.map(|labels| labels.values),
            label_column: request.data.label.map(|name| name.0),
            columns: wanted.iter().map(text).try_collect()?,
            splits,
        })
    }

    /// A field's cell has its indices, each with its value unless that is 1.
    fn split_sparse(&self, columns: Columns, inputs: &[Input], format: Format) -> Result<SplitRows> {
        let scratch = cache::scratch()?;
        let field_names = self.known()?.map_or(&[][..], |known| known.fields);
        let SplitSparse { rows, label, splits, columns: fitted } =
            sparse::split(&self.data, inputs, format, field_names, scratch.path())?;
        let fields = fitted.blocks().into_iter().map(|block| block.field.name).collect_vec();
        let located = fitted.locate(&rows.keys);
        let text = |name: String| {
            let field = fields.iter().position(|own| *own == name);
            let cell = |row: usize| {
                let is_own = |&(position, entry): &(usize, usize)| {
                    Some(located[rows.codes[entry] as usize].map_or(position, |(field, _)| field)) == field
                };
                let word = |(_, entry): (usize, usize)| match (
                    rows.keys[rows.codes[entry] as usize].1,
                    rows.values[entry],
                ) {
                    (index, 1.0) => index.to_string(),
                    (index, value) => format!("{index}:{value}"),
                };
                rows.entries(row).enumerate().filter(is_own).map(word).join(" ")
            };
            (0..rows.labels.len()).map(cell).collect::<StringChunked>().with_name(name.into())
        };
        Ok(SplitRows {
            count: rows.labels.len(),
            with_candidates: None,
            task: label.task,
            labels: Some(rows.labels.iter().map(|&written| label.apply(written)).collect()),
            label_column: None,
            columns: columns.among(fields.clone(), &inputs[0].shown)?.into_iter().map(text).collect(),
            splits: splits.map(Examples::of),
        })
    }
}

impl SplitRows {
    /// What is written and predicted.
    fn examples(&self, split: usize) -> &Examples {
        self.with_candidates
            .as_ref()
            .filter(|_| split > 0)
            .map_or(&self.splits[split], |held_out| &held_out[split - 1])
    }

    /// Whether only the order of the predictions counts.
    pub(super) fn is_ranked(&self) -> bool {
        self.with_candidates.is_some()
    }

    /// A row's number in the files, from 1. Sampled negatives are numbered on from the last of those.
    pub fn ids(&self) -> [Vec<u64>; 3] {
        let mut unused = self.count as u64 + 1..;
        [0, 1, 2].map(|split| {
            let examples = self.examples(split);
            let items = examples.item_rows.as_ref().unwrap_or(&examples.rows);
            let id = |(&row, &item): (&u32, &u32)| {
                if row == item { Some(u64::from(row) + 1) } else { unused.next() }
            };
            examples.rows.iter().zip(items).filter_map(id).collect()
        })
    }

    /// One split's cells in the column with this index.
    pub(super) fn cells(&self, column: usize, split: usize) -> impl Iterator<Item = &str> + Clone {
        self.cells_of(column, &self.splits[split])
    }

    fn cells_of<'a>(
        &'a self,
        column: usize,
        examples: &'a Examples,
    ) -> impl Iterator<Item = &'a str> + Clone {
        let column = &self.columns[column];
        let rows = examples.rows_of(column.name());
        rows.iter().map(|&row| column.get(row as usize).unwrap_or_default())
    }

    /// One split as CSV. The label is the one that models fit: 0 or 1, in a binary task.
    pub fn write_csv(&self, split: usize, out: &mut dyn Write) -> Result<()> {
        let names = self.columns.iter().map(|column| column.name().to_string()).collect_vec();
        let unused = |name: &str| {
            let mut spellings = (0..).map(|count| format!("{name}{}", "_".repeat(count)));
            spellings.find(|spelling| !names.contains(spelling)).unwrap_or_default()
        };
        let label_index = names.iter().position(|name| Some(name) == self.label_column.as_ref());
        let mut header = vec![ROW.to_owned()];
        header.extend(names.iter().map(|name| if name == ROW { unused(ROW) } else { name.clone() }));
        header.extend(label_index.is_none().then(|| unused("label")));

        let mut writer = csv::Writer::from_writer(out);
        writer.write_record(header)?;
        let mut columns =
            (0..names.len()).map(|column| self.cells_of(column, self.examples(split))).collect_vec();
        for (example, id) in self.ids()[split].iter().enumerate() {
            let label = self.examples(split).label(example, self.labels.as_deref()).to_string();
            writer.write_field(id.to_string())?;
            for (index, cells) in columns.iter_mut().enumerate() {
                let cell = cells.next().context("a column is shorter than the table")?;
                writer.write_field(if Some(index) == label_index && self.task == Task::Binary {
                    &label
                } else {
                    cell
                })?;
            }
            writer.write_record(label_index.is_none().then_some(&label))?;
        }
        Ok(writer.flush()?)
    }
}
