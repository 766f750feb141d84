//! Matching the settings' names to a table's columns, and giving each column its kind.

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::infer::{Kind, Observed};
use super::join::Side;
use super::names;
use super::sample::{Sample, Tally};
use super::scan::Table;
use super::source::{Hint, Reading, Source};
use crate::data::inputs::Input;
use crate::data::text::excerpt;
use crate::data::{ColumnSpec, DataSpec, Name, Request};

pub const IGNORED: &str = "ignored";
pub const LABEL: &str = "label";
pub const WEIGHT: &str = "row weight";

pub struct Plan {
    /// The settings, with every name spelt as the table spells it.
    pub data: DataSpec,
    pub spec: ColumnSpec,
    pub reading: Reading,
    pub header: Vec<String>,
    pub sides: Vec<Side>,
    pub sample: Sample,
    /// Every column, in the table's order.
    pub kinds: IndexMap<String, Kind>,
}

/// Applies `visit` to every column name in the settings, with its key.
fn each_name(
    data: &mut DataSpec,
    spec: &mut ColumnSpec,
    mut visit: impl FnMut(&str, &mut Name) -> Result<()>,
) -> Result<()> {
    fn keys<T>(map: &mut IndexMap<Name, T>, mut visit: impl FnMut(&mut Name) -> Result<()>) -> Result<()> {
        let visited =
            std::mem::take(map).into_iter().map(|(mut name, value)| visit(&mut name).map(|()| (name, value)));
        *map = visited.try_collect()?;
        Ok(())
    }
    let negatives = data.negatives.iter_mut().flat_map(|negatives| {
        [&mut negatives.user, &mut negatives.item]
            .into_iter()
            .chain(negatives.item_columns.iter_mut().flatten())
    });
    let lists: [(&str, Vec<&mut Name>); 16] = [
        ("data.label", data.label.iter_mut().collect()),
        ("data.split_time", data.split_time.iter_mut().collect()),
        ("data.split_group", data.split_group.iter_mut().collect()),
        ("data.negatives", negatives.collect()),
        ("columns.categorical", spec.categorical.iter_mut().collect()),
        ("columns.numeric", spec.numeric.iter_mut().collect()),
        ("columns.log", spec.log.iter_mut().collect()),
        ("columns.quantile", spec.quantile.iter_mut().collect()),
        ("columns.log_squared", spec.log_squared.iter_mut().collect()),
        ("columns.timestamp", spec.timestamp.iter_mut().collect()),
        ("columns.ignore", spec.ignore.iter_mut().collect()),
        ("columns.shared", spec.shared.iter_mut().flatten().collect()),
        ("columns.linear", spec.linear.iter_mut().flatten().collect()),
        ("columns.embedded", spec.embedded.iter_mut().flatten().collect()),
        ("columns.weight", spec.weight.iter_mut().collect()),
        ("columns.group", spec.group.iter_mut().collect()),
    ];
    for (key, names) in lists {
        names.into_iter().try_for_each(|name| visit(key, name))?;
    }
    keys(&mut spec.multi, |name| visit("columns.multi", name))?;
    keys(&mut spec.pooling, |name| visit("columns.pooling", name))?;
    keys(&mut spec.hashed, |name| visit("columns.hashed", name))
}

impl ColumnSpec {
    /// The lists that each give a kind.
    fn lists(&mut self) -> [(&mut Vec<Name>, Kind); 7] {
        [
            (&mut self.categorical, Kind::Categorical),
            (&mut self.numeric, Kind::Numeric),
            (&mut self.log, Kind::Log),
            (&mut self.quantile, Kind::Quantile),
            (&mut self.log_squared, Kind::LogSquared),
            (&mut self.timestamp, Kind::Timestamp),
            (&mut self.ignore, Kind::LeftOut(IGNORED)),
        ]
    }

    fn declared(&mut self, name: &Name) -> Option<Kind> {
        let multi = self.multi.get(name).map(|separator| Kind::Multi(separator.clone()));
        multi.or_else(|| self.lists().into_iter().find(|(list, _)| list.contains(name)).map(|(_, kind)| kind))
    }

    /// Whether the column is in the linear part, and whether it is embedded.
    pub(super) fn parts(&self, name: &Name) -> [bool; 2] {
        [&self.linear, &self.embedded].map(|list| list.as_ref().is_none_or(|list| list.contains(name)))
    }
}

impl Plan {
    pub fn new(request: &Request, inputs: &[Input]) -> Result<Self> {
        let (mut data, mut spec) = (request.data.clone(), request.columns.clone());
        let mut expected = Vec::new();
        each_name(&mut data, &mut spec, |_, name| {
            expected.push(name.0.clone());
            Ok(())
        })?;
        let reading = Reading::from(&data);
        let Source { file, names: header, mut hints, .. } =
            Source::open(&inputs[0].path, &reading, &expected)?;
        let (mut columns, mut sides) = (header.clone(), Vec::new());
        for side in &data.join {
            let side = Side::read(side, &request.base, &columns)?;
            columns.extend(side.columns.iter().map(|column| column.name.clone()));
            hints.extend(side.columns.iter().map(|column| column.hint));
            sides.push(side);
        }
        each_name(&mut data, &mut spec, |key, name| {
            let at = names::find(&columns, &name.0, &file).context(key.to_owned())?;
            let is_usable = hints[at] != Hint::Unusable || key == "columns.ignore";
            ensure!(is_usable, "{key}: `{name}` in {file} holds neither values nor lists of categories");
            name.0.clone_from(&columns[at]);
            Ok(())
        })?;
        // Two spellings may have turned out to be one column.
        Request { data: data.clone(), columns: spec.clone(), ..Request::default() }.check()?;

        let is_read = |(name, hint): &(&String, &Hint)| {
            **hint != Hint::Unusable && !spec.ignore.contains(&name.as_str().into())
        };
        let roles = [&data.label, &spec.weight].into_iter().flatten().map(|name| name.0.clone());
        let read = columns
            .iter()
            .zip(&hints)
            .filter(is_read)
            .map(|(name, _)| name.clone())
            .chain(roles)
            .unique()
            .collect_vec();
        ensure!(!read.is_empty(), "every column of {file} is ignored");
        let inputs = &inputs[..inputs.partition_point(|input| input.split == 0)];
        let table = Table { inputs, reading: &reading, header: &header, omissible: None, sides: &sides };
        let sample = Sample::read(table, &read)?;

        let kind = |(name, &hint): (&String, &Hint)| {
            let infer = || {
                let (tally, pattern) = (&sample.tally(name), data.date_format.as_deref());
                Observed { name, hint, tally, rows: sample.rows(), is_partial: sample.is_partial, pattern }
                    .kind()
            };
            Ok((name.clone(), decide(&name.as_str().into(), hint, &data, &spec, infer)?))
        };
        let kinds: Vec<Result<_>> = columns.par_iter().zip(&hints).map(kind).collect();
        let kinds = kinds.into_iter().try_collect()?;
        Ok(Self { data, spec, reading, header, sides, sample, kinds })
    }

    pub fn table<'a>(&'a self, inputs: &'a [Input]) -> Table<'a> {
        Table { inputs, reading: &self.reading, header: &self.header, omissible: None, sides: &self.sides }
    }

    /// The columns that models see.
    pub fn features(&self) -> impl Iterator<Item = (&String, &Kind)> {
        self.kinds.iter().filter(|(_, kind)| !matches!(kind, Kind::LeftOut(_)))
    }

    /// The settings, with every inferred kind written out.
    pub fn explicit(&self) -> ColumnSpec {
        let mut spec = self.spec.clone();
        spec.lists().into_iter().for_each(|(list, _)| list.clear());
        for (name, kind) in &self.kinds {
            let listed = match kind {
                Kind::LeftOut(LABEL | WEIGHT) => continue,
                Kind::LeftOut(_) => &Kind::LeftOut(IGNORED),
                Kind::Multi(separator) => {
                    spec.multi.insert(name.as_str().into(), separator.clone());
                    continue;
                }
                kind => kind,
            };
            spec.lists()
                .into_iter()
                .filter(|(_, kind)| kind == listed)
                .for_each(|(list, _)| list.push(name.as_str().into()));
        }
        spec
    }

    /// What was left out unasked, and categories that look spoilt.
    pub fn notes(&self) -> Vec<String> {
        let reasons = self.kinds.iter().filter_map(|(name, kind)| match kind {
            Kind::LeftOut(LABEL | WEIGHT | IGNORED) => None,
            Kind::LeftOut(reason) => Some(format!("`{}` ({reason})", excerpt(name))),
            _ => None,
        });
        let reasons = reasons.collect_vec();
        let left_out = (!reasons.is_empty()).then(|| {
            format!("Left out: {}. To use a column, give it a kind under [columns].", reasons.join(", "))
        });
        let categories = self.features().filter(|(_, kind)| **kind == Kind::Categorical);
        left_out
            .into_iter()
            .chain(categories.filter_map(|(name, _)| doubt(name, &self.sample.tally(name))))
            .collect()
    }
}

/// A sign that a column's categories are not what their author meant.
fn doubt(name: &str, tally: &Tally) -> Option<String> {
    let mut cells = tally.iter().map(|(cell, _)| *cell);
    if let Some(cell) = cells.clone().find(|cell| cell.contains("E+") && super::numbers::is_number(cell)) {
        return Some(format!(
            "`{name}` has ids such as {cell}: a spreadsheet has rounded them, and may have merged some."
        ));
    }
    // Among many ids, such as Base64 ones, case is meant to matter.
    let twice =
        cells.clone().duplicates_by(|cell| cell.to_lowercase()).next().filter(|_| tally.len() <= 1000)?;
    let first = cells.find(|cell| cell.to_lowercase() == twice.to_lowercase())?;
    Some(format!(
        "`{name}` has both `{}` and `{}`, which count as two categories.",
        excerpt(first),
        excerpt(twice)
    ))
}

/// A column's kind: the one that the settings give or imply, or else the inferred one.
fn decide(
    name: &Name,
    hint: Hint,
    data: &DataSpec,
    spec: &ColumnSpec,
    infer: impl Fn() -> Kind,
) -> Result<Kind> {
    let is = |role: &Option<Name>| role.as_ref() == Some(name);
    let declared = spec.clone().declared(name);
    let is_sampled =
        data.negatives.as_ref().is_some_and(|negatives| [&negatives.user, &negatives.item].contains(&name));
    let is_category = spec.hashed.contains_key(name) || spec.shared.iter().flatten().contains(name);
    ensure!(!(is(&data.label) && is(&spec.weight)), "`{name}` can't be both the label and the row weight");
    let kind = match declared {
        None | Some(Kind::LeftOut(_)) if is(&data.label) => Kind::LeftOut(LABEL),
        None | Some(Kind::LeftOut(_)) if is(&spec.weight) => Kind::LeftOut(WEIGHT),
        Some(_) if is(&data.label) => {
            bail!("`{name}` is the label, so it can't be a feature; take it out of [columns]")
        }
        Some(_) if is(&spec.weight) => bail!("`{name}` is the row weight, so it can't be a feature too"),
        _ if spec.parts(name) == [false; 2] => Kind::LeftOut(IGNORED),
        Some(kind) => kind,
        None if hint == Hint::Unusable => Kind::LeftOut("neither values nor categories"),
        None if is(&data.split_group) && !is_sampled => Kind::LeftOut("each value is in one split only"),
        None => match infer() {
            Kind::Multi(separator) if !is_sampled => Kind::Multi(separator),
            _ if is_category || is_sampled => Kind::Categorical,
            kind => kind,
        },
    };
    let is_listed = matches!(kind, Kind::Multi(_) | Kind::LeftOut(IGNORED));
    ensure!(
        !is_category || is_listed || kind == Kind::Categorical,
        "`{name}` is {kind}, and only categories can be hashed or shared"
    );
    ensure!(
        is_listed || !spec.pooling.contains_key(name),
        "columns.pooling: `{name}` is {kind}; list it under `multi`"
    );
    Ok(kind)
}
