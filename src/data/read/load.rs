//! The one pass over a table's files, which leaves each column whole.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, mpsc};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use polars::prelude::{NamedFrom, Series};
use rayon::prelude::*;
use tempfile::TempDir;

use super::cast::numbers::{Evidence, is_missing, is_number};
use super::column::{CodedColumn, Origin};
use super::origins::{Origins, excerpt};
use super::scan::{Scan, Wanted};
use super::values::ValueCollector;
use crate::data::disk::cache;
use crate::data::spec::Decimal;

pub struct LoadedTable {
    pub columns: IndexMap<String, CodedColumn>,
    pub origins: Arc<Origins>,
    /// The rows of the files given for each split.
    pub counts: [usize; 3],
    pub notes: Vec<String>,
    common_mark: OnceLock<Option<Decimal>>,
    _folder: TempDir,
}

/// One thread reads the next batch while the others each take a column of this one. `missing` is data.missing.
pub fn load(
    scan: Scan,
    wanted: &[Wanted],
    missing: &[String],
    decimal: Option<Decimal>,
) -> Result<LoadedTable> {
    let folder = cache::scratch()?;
    let inputs = scan.inputs;
    let has_semicolons = scan.first_file().has_semicolons;
    let has_points = decimal.map_or(!has_semicolons, |mark| mark == Decimal::Point);
    let collector = |(index, column): (usize, &Wanted)| {
        ValueCollector::new(folder.path().join(index.to_string()), missing, has_points && !column.is_category)
    };
    let mut collectors = wanted.iter().enumerate().map(collector).collect_vec();
    let mut origins = Origins::default();
    let mut counts = [0; 3];
    let notes = std::thread::scope(|scope| {
        let (sender, batches) = mpsc::sync_channel(2);
        let reader = scope.spawn(move || scan.run(wanted, |rows| sender.send(rows).is_ok()));
        let mut last_file = None;
        for rows in batches {
            let input = &inputs[rows.file];
            if last_file.replace(rows.file) != Some(rows.file) {
                origins.begin_file(input.path.display().to_string());
            }
            rows.lines.iter().for_each(|&line| origins.push(line));
            counts[input.split] += rows.lines.len();
            ensure!(u32::try_from(counts.iter().sum::<usize>()).is_ok(), "the limit is {} rows", u32::MAX);
            let work = collectors.par_iter_mut().zip(&rows.columns).with_max_len(1);
            let outcomes: Vec<_> = work.map(|(collector, batch)| collector.append(batch)).collect();
            for (outcome, column) in outcomes.into_iter().zip(wanted) {
                outcome.with_context(|| {
                    format!("cannot read column `{}` of {}", excerpt(&column.name), input.shown)
                })?;
            }
        }
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    for input in inputs {
        ensure!(counts[input.split] > 0, "{}:1: the file has a header and no rows", input.path.display());
    }
    let origins = Arc::new(origins);
    let finish = |(collector, wanted): (ValueCollector, &Wanted)| {
        let is_usable = collector.is_usable;
        let (values, codes) = collector.finish()?;
        let name = wanted.name.clone();
        let origin = Origin::Rows(origins.clone());
        anyhow::Ok(CodedColumn { name, values, codes: Arc::new(codes), has_semicolons, is_usable, origin })
    };
    let columns: Vec<CodedColumn> =
        collectors.into_par_iter().zip(wanted).map(finish).collect::<Result<_>>()?;
    let columns = columns.into_iter().map(|column| (column.name.clone(), column)).collect();
    Ok(LoadedTable { columns, origins, counts, notes, common_mark: OnceLock::new(), _folder: folder })
}

/// The decimal mark of each column of numbers.
pub type Marks = HashMap<String, Decimal>;

impl LoadedTable {
    /// One column, with a row for each text.
    pub fn of_texts(name: &str, texts: &[String]) -> Result<Self> {
        let shown = format!("`{name}`");
        let column = CodedColumn {
            name: name.to_owned(),
            values: vec![Series::new(name.into(), texts)],
            codes: Arc::new((0..texts.len() as u32).collect_vec().into()),
            has_semicolons: false,
            is_usable: true,
            origin: Origin::Values(Box::new(move |_| shown.clone())),
        };
        Ok(Self {
            columns: [(name.to_owned(), column)].into(),
            origins: Arc::default(),
            counts: [texts.len(), 0, 0],
            notes: Vec::new(),
            common_mark: OnceLock::new(),
            _folder: cache::scratch()?,
        })
    }

    pub fn rows(&self) -> usize {
        self.counts.iter().sum()
    }

    /// A column that does not show its own mark takes `given`, else the one that the table's numbers agree on.
    pub fn decimal_marks<'a>(
        &self,
        names: impl IntoIterator<Item = &'a String>,
        given: Option<Decimal>,
    ) -> Result<Marks> {
        let columns = names.into_iter().unique().map(|name| &self.columns[name]).collect_vec();
        let evidence: Vec<Evidence> = columns.par_iter().map(|column| column.decimal_evidence()).collect();
        let is_in_doubt = evidence.iter().any(|evidence| matches!(evidence, Evidence::Ambiguous(_)));
        let common = given.or_else(|| {
            is_in_doubt.then(|| *self.common_mark.get_or_init(|| self.find_common_mark())).flatten()
        });
        let decide = |(column, evidence): (&CodedColumn, &Evidence)| {
            let mark = match (evidence, common) {
                (Evidence::Shows(mark), _) => *mark,
                // Programs write 1.234 whatever their locale, so only a stated mark makes it over a thousand.
                (Evidence::Ambiguous(cell), _)
                    if given.is_none() && cell.contains('.') && !column.has_semicolons =>
                {
                    Decimal::Point
                }
                (_, Some(mark)) => mark,
                (Evidence::None, None) => Decimal::Point,
                (Evidence::Ambiguous(cell), None) => {
                    let value = column.texts()?.iter().position(|text| text == cell).unwrap_or(0);
                    return Err(column.blame_value(
                        value,
                        "may have a decimal mark or a mark for thousands, and no other cell tells which; set \
                         data.decimal to \".\" or \",\"",
                    ));
                }
            };
            Ok((column.name.clone(), mark))
        };
        columns.into_iter().zip(&evidence).map(decide).collect()
    }

    fn find_common_mark(&self) -> Option<Decimal> {
        let holds_numbers =
            |column: &&CodedColumn| column.written().all(|cell| is_missing(cell) || is_number(cell));
        let shown = |column: &CodedColumn| {
            if let Evidence::Shows(mark) = column.decimal_evidence() { Some(mark) } else { None }
        };
        self.columns.values().filter(holds_numbers).filter_map(shown).all_equal_value().ok()
    }
}
