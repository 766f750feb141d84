//! Side tables. They are held in memory, and stored with the model so that `predict` needs no copy.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use polars::prelude::{
    DataFrame, DataFrameJoinOps, IdxCa, IntoColumn, IntoSeries, JoinArgs, JoinType, MaintainOrderJoin,
    NewChunkedArray, StringChunked,
};
use serde::{Deserialize, Serialize};

use super::cast::text::category;
use super::column::{CodedColumn, Origin};
use super::dictionary::Strings;
use super::frame::Hint;
use super::load::{LoadedTable, load};
use super::names;
use super::origins::{Origins, excerpt, quoted_list};
use super::scan::{Scan, Wanted};
use super::settings::Expected;
use crate::data::fetch::inputs;
use crate::data::spec::JoinSpec;

#[derive(Debug, Serialize, Deserialize)]
pub struct SideTable {
    pub file: String,
    /// The column that holds its key: the main table's, or an earlier side table's.
    pub on: String,
    pub keys: Strings,
    pub columns: Vec<SideColumn>,
    #[serde(default)]
    has_semicolons: bool,
    #[serde(skip)]
    origins: Option<Arc<Origins>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SideColumn {
    pub name: String,
    pub hint: Hint,
    cells: Strings,
}

impl SideTable {
    /// `earlier` are the columns so far. A name that they have, or a mere number, gets the file's in front.
    pub fn read(spec: &JoinSpec, base: &Path, earlier: &[String], missing: &[String]) -> Result<Self> {
        let on = earlier[names::find(earlier, &spec.on.0, "the table that data.join adds to")?].clone();
        let key = &spec.key.as_ref().unwrap_or(&spec.on).0;
        let inputs = inputs::expand(&spec.path, base, 0)?;
        let scan = Scan::open(&inputs, spec.into(), &Expected::names([key]))?;
        let header = scan.columns();
        let own_names = header.iter().map(|(name, _)| name.clone()).collect_vec();
        let key = &own_names[names::find(&own_names, key, &scan.first_file().shown)?];
        let is_read = |(name, hint): &&(String, Hint)| *hint != Hint::Unusable || name == key;
        let wanted =
            |(name, _): &(String, Hint)| Wanted { name: name.clone(), is_optional: false, is_category: true };
        let table = load(scan, &header.iter().filter(is_read).map(wanted).collect_vec(), missing, None)?;

        let stem = inputs[0].path.file_prefix().unwrap_or_default().display();
        let mut columns = Vec::new();
        for (own_name, hint) in header.iter().filter(|(name, _)| name != key) {
            let is_taken = earlier.contains(own_name) || own_name.parse::<usize>().is_ok();
            let name = if is_taken { format!("{stem}.{own_name}") } else { own_name.clone() };
            ensure!(!earlier.contains(&name), "two columns would be named `{name}`; rename one with `names`");
            columns.push(match table.columns.get(own_name).filter(|column| column.is_usable) {
                Some(column) => SideColumn { name, hint: *hint, cells: cells(column)? },
                None => {
                    SideColumn { name, hint: Hint::Unusable, cells: (0..table.rows()).map(|_| "").collect() }
                }
            });
        }
        let keys = cells(&table.columns[key])?;
        if let Some((row, key)) = keys.iter().enumerate().duplicates_by(|(_, key)| category(key)).next() {
            let origin = table.origins.of(row);
            bail!(
                "{origin}: the key `{}` is there twice; a side table has one row for each key",
                excerpt(key)
            );
        }
        let has_semicolons = table.columns[key].has_semicolons;
        Ok(Self {
            file: inputs[0].shown.clone(),
            on,
            keys,
            columns,
            has_semicolons,
            origins: Some(table.origins),
        })
    }

    /// Whether every column, as read from a file, has a cell for each key.
    pub fn is_sound(&self) -> bool {
        self.columns.iter().all(|column| column.cells.len() == self.keys.len())
    }

    /// Adds those of its columns that `table` lacks, so new rows may describe new items themselves.
    /// With `must_match`, it is an error that no row has a partner.
    pub fn join_to(&self, table: &mut LoadedTable, must_match: bool) -> Result<()> {
        let key = &table.columns[&self.on];
        let partners = Arc::new(self.partners(key)?);
        let is_unmatched = partners.iter().map(|row| row.is_none()).collect_vec();
        let unmatched = key.codes.iter().filter(|&&code| is_unmatched[code as usize]).count();
        let Self { file, on, .. } = self;
        ensure!(
            unmatched < table.rows() || !must_match,
            "data.join: no value of `{on}` is a key of {file}. `{on}` has {}, and the keys are {}; check `on` and `key`",
            quoted_list(key.texts()?.iter().take(3)),
            quoted_list(self.keys.iter().take(3))
        );
        if unmatched > 0 {
            let rows = table.rows();
            table.notes.push(format!(
                "In {unmatched} of {rows} rows, `{on}` is not a key of {file}, so that table's columns are blank there."
            ));
        }
        // The join is of distinct keys, so a joined column shares the key's codes.
        let codes = key.codes.clone();
        for column in
            self.columns.iter().filter(|column| !table.columns.contains_key(&column.name)).collect_vec()
        {
            let cells = StringChunked::from_iter_values("".into(), column.cells.iter()).into_series();
            let joined = CodedColumn {
                name: column.name.clone(),
                values: vec![cells.take(&partners)?],
                codes: codes.clone(),
                has_semicolons: self.has_semicolons,
                is_usable: column.hint != Hint::Unusable,
                origin: self.origin(partners.clone()),
            };
            table.columns.insert(column.name.clone(), joined);
        }
        Ok(())
    }

    /// For each value of the key column, its row here.
    fn partners(&self, key: &CodedColumn) -> Result<IdxCa> {
        let texts = key.texts()?;
        let wanted = StringChunked::from_iter_values("key".into(), texts.iter().map(category));
        let own = (0u32..).zip(self.keys.iter().map(category)).unique_by(|(_, key)| key.clone());
        let (rows, keys): (Vec<u32>, Vec<_>) = own.unzip();
        let keys = StringChunked::from_iter_values("key".into(), keys.into_iter());
        let left = DataFrame::new(wanted.len(), vec![wanted.into_column()])?;
        let right = DataFrame::new(
            rows.len(),
            vec![keys.into_column(), IdxCa::from_vec("row".into(), rows).into_column()],
        )?;
        let in_order = JoinArgs { maintain_order: MaintainOrderJoin::Left, ..JoinArgs::new(JoinType::Left) };
        Ok(left.join(&right, ["key"], ["key"], in_order, None)?.column("row")?.idx()?.rechunk().into_owned())
    }

    fn origin(&self, partners: Arc<IdxCa>) -> Origin {
        let file = self.file.clone();
        let origins = self.origins.clone();
        Origin::Values(Box::new(move |value| match (&origins, partners.get(value)) {
            (Some(origins), Some(row)) => origins.of(row as usize),
            _ => file.clone(),
        }))
    }
}

fn cells(column: &CodedColumn) -> Result<Strings> {
    let texts = column.texts()?;
    Ok(column.codes.iter().map(|&code| texts.get(code)).collect())
}
