//! A table that is read, joined and split, and whose columns have their kinds.

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::inspection::{Contents, InspectedColumn, Inspection};
use crate::data::columns::choose::{Training, check_keys, inferred_kind, settled_kind};
use crate::data::columns::kind::ColumnKind;
use crate::data::columns::resolve;
use crate::data::fetch::inputs::Input;
use crate::data::read::column::{CodedColumn, Tally};
use crate::data::read::frame::Hint;
use crate::data::read::join::SideTable;
use crate::data::read::labels::{LabelRule, training_labels};
use crate::data::read::load::{LoadedTable, load};
use crate::data::read::origins::excerpt;
use crate::data::read::scan::{Scan, Wanted};
use crate::data::read::settings::Expected;
use crate::data::spec::{DataSpec, Decimal, Name, Request};
use crate::data::split::assign::class_of;
use crate::data::split::examples::Examples;
use crate::data::split::negatives::split_with_negatives;
use crate::data::split::ranking::split_log;
use crate::data::split::table::{drop_unlabelled, split_rows};

pub struct TrainingTable {
    /// With every name spelt as the table spells it.
    pub request: Request,
    /// The columns of the first file.
    pub header: Vec<String>,
    pub sides: Vec<SideTable>,
    pub table: LoadedTable,
    pub labels: Option<Labels>,
    /// Without a label or negatives, every row counts as a training row.
    pub splits: [Examples; 3],
    /// Every column, in the table's order.
    pub kinds: IndexMap<String, ColumnKind>,
    /// Of each loaded column's training rows, without sampled negatives.
    pub tallies: IndexMap<String, Tally>,
}

pub struct Labels {
    pub rule: LabelRule,
    /// For each row, after the rule; NaN for a row that is left out.
    pub values: Vec<f32>,
    pub positive: Option<String>,
}

/// A table whose columns are known, and whose rows are yet to be read.
pub struct OpenTable<'a> {
    scan: Scan<'a>,
    sides: Vec<SideTable>,
    pub hints: IndexMap<String, Hint>,
}

impl<'a> OpenTable<'a> {
    pub fn new(request: &Request, inputs: &'a [Input]) -> Result<Self> {
        let data = &request.data;
        let scan = Scan::open(inputs, data.into(), &Expected::names(resolve::mentioned(request)))?;
        let mut hints: IndexMap<String, Hint> = scan.columns().into_iter().collect();
        let mut sides = Vec::new();
        for spec in &data.join {
            let side = SideTable::read(
                spec,
                &request.base,
                &hints.keys().cloned().collect_vec(),
                &missing_words(data),
            )?;
            hints.extend(side.columns.iter().map(|column| (column.name.clone(), column.hint)));
            sides.push(side);
        }
        Ok(Self { scan, sides, hints })
    }

    pub fn read(self, request: &Request) -> Result<TrainingTable> {
        let Self { scan, sides, hints } = self;
        let header = scan.first_file().names.clone();
        let request = resolve::resolved(request, &hints, &scan.first_file().shown)?;
        let data = &request.data;
        let settled: Vec<Option<ColumnKind>> = hints
            .iter()
            .map(|(name, &hint)| settled_kind(&name.as_str().into(), hint, &request))
            .try_collect()?;
        let own_columns = hints.keys().zip(&settled).take(scan.columns().len());
        let wanted = own_columns
            .filter_map(|(name, kind)| wanted(name, kind.as_ref(), &request, &sides))
            .collect_vec();
        let mut table = load(scan, &wanted, &missing_words(data), data.decimal)?;
        sides.iter().try_for_each(|side| side.join_to(&mut table, true))?;

        let labels = data.label.as_ref().map(|name| read_labels(&table, name, data)).transpose()?;
        let splits = split(&mut table, data, labels.as_ref(), &sides)?;
        let rows = splits[0].original_rows();
        let tally = |column: &CodedColumn| (column.name.clone(), column.tally(rows.iter().copied()));
        let tallies: Vec<_> =
            table.columns.values().collect_vec().into_par_iter().with_max_len(1).map(tally).collect();
        let tallies: IndexMap<String, Tally> = tallies.into_iter().collect();

        let training = Training {
            table: &table,
            rows: &rows,
            labels: labels.as_ref().map(|labels| labels.values.as_slice()),
        };
        let choose = |((name, &hint), settled): ((&String, &Hint), Option<ColumnKind>)| {
            let infer = || inferred_kind(&table.columns[name], hint, &tallies[name], &training, &request);
            let kind = settled.map_or_else(infer, Ok)?;
            check_keys(&name.as_str().into(), &kind, &request)?;
            anyhow::Ok((name.clone(), kind))
        };
        let kinds: Vec<_> =
            hints.iter().zip(settled).collect_vec().into_par_iter().with_max_len(1).map(choose).collect();
        let kinds = kinds.into_iter().try_collect()?;
        Ok(TrainingTable { request, header, sides, table, labels, splits, kinds, tallies })
    }
}

pub fn missing_words(data: &DataSpec) -> Vec<String> {
    data.missing.iter().map(|word| word.0.clone()).collect()
}

/// How to read one of the table's own columns, if anything needs it. `kind` is `None` until it is inferred.
fn wanted(name: &str, kind: Option<&ColumnKind>, request: &Request, sides: &[SideTable]) -> Option<Wanted> {
    let Request { data, columns: spec, .. } = request;
    let own = Name::from(name);
    let sampled = data.negatives.iter().flat_map(|negatives| [&negatives.user, &negatives.item]);
    let mut keys = data.split_group.iter().chain(&spec.group).chain(sampled);
    let is_key =
        keys.contains(&own) || sides.iter().any(|side| side.on == name) || spec.implies_categories(&own);
    let has_role =
        [&data.label, &spec.weight, &data.split_time, &data.split_last].into_iter().flatten().contains(&own);
    let is_key = is_key || (spec.has_statistics_on(&own) && kind.is_some_and(|kind| !kind.is_feature()));
    let is_category = is_key || kind.is_some_and(ColumnKind::has_categories);
    let is_needed = is_key || has_role || kind.is_none_or(ColumnKind::is_feature);
    is_needed.then_some(Wanted { name: own.0, is_optional: false, is_category })
}

fn read_labels(table: &LoadedTable, name: &Name, data: &DataSpec) -> Result<Labels> {
    let column = &table.columns[&name.0];
    let mark = if data.positive.is_some() {
        Decimal::Point
    } else {
        table.decimal_marks([&name.0], data.decimal)?[&name.0]
    };
    let written = training_labels(column, data, mark)?;
    let rule = match &data.positive {
        Some(positive) => LabelRule::fit_classes(column, &positive.0, data.task, table.counts[0])?,
        None => LabelRule::fit(data, &written, table.counts[0], |row| table.origins.of(row))?,
    };
    let spelling = |label: f32| {
        let row = written.iter().position(|&own| own == label).unwrap_or(0);
        excerpt(&column.text(column.codes[row] as usize))
    };
    let positive = rule.positive_class(data, spelling);
    let values =
        written.iter().map(|&label| if label.is_nan() { label } else { rule.apply(label) }).collect();
    Ok(Labels { rule, values, positive })
}

fn split(
    table: &mut LoadedTable,
    data: &DataSpec,
    labels: Option<&Labels>,
    sides: &[SideTable],
) -> Result<[Examples; 3]> {
    if let Some(negatives) = &data.negatives {
        return if data.is_ranking() {
            split_log(table, data, negatives, sides)
        } else {
            split_with_negatives(table, data, negatives, sides)
        };
    }
    let Some(Labels { rule, values, .. }) = labels else {
        return Ok([(0..table.counts[0] as u32).collect(), Vec::new(), Vec::new()].map(Examples::of));
    };
    let mut splits = split_rows(table, data, &|row| class_of(values[row as usize], rule.task))?;
    table.notes.extend(drop_unlabelled(&mut splits, values)?);
    Ok(splits.map(Examples::of))
}

impl TrainingTable {
    /// The columns that models see.
    pub fn features(&self) -> impl Iterator<Item = (&String, &ColumnKind)> + Clone {
        self.kinds.iter().filter(|(_, kind)| kind.is_feature())
    }

    pub fn inspection(&self) -> Result<Inspection> {
        let mut explicit = self.request.columns.clone();
        self.kinds.iter().for_each(|(name, kind)| explicit.declare(name.as_str().into(), kind));
        let reason = |(name, kind): (&String, &ColumnKind)| {
            Some(format!("`{}` ({})", excerpt(name), kind.unasked_reason()?))
        };
        let reasons = self.kinds.iter().filter_map(reason).join(", ");
        let left_out = format!("Left out: {reasons}. To use a column, give it a kind under [columns].");
        let inspect = |(name, kind): (&String, &ColumnKind)| {
            let contents = self
                .table
                .columns
                .get(name)
                .map(|column| contents(column, &self.tallies[name]))
                .transpose()?;
            Ok(InspectedColumn { name: excerpt(name), kind: kind.to_string(), contents })
        };
        Ok(Inspection {
            rows: self.table.rows(),
            columns: self.kinds.iter().collect_vec().into_par_iter().map(inspect).collect::<Result<_>>()?,
            explicit,
            notes: Vec::from_iter((!reasons.is_empty()).then_some(left_out)),
        })
    }
}

fn contents(column: &CodedColumn, tally: &Tally) -> Result<Contents> {
    let is_blank = column.blanks();
    let rows: u64 = tally.counts.iter().copied().map(u64::from).sum();
    let blank_rows: u64 = tally
        .counts
        .iter()
        .zip(&is_blank)
        .filter(|(_, is_blank)| **is_blank)
        .map(|(&count, _)| u64::from(count))
        .sum();
    let filled = is_blank.iter().positions(|is_blank| !is_blank);
    Ok(Contents {
        distinct: column.distinct_count()?,
        blank_share: blank_rows as f64 / rows.max(1) as f64,
        examples: filled.take(100).map(|value| excerpt(&column.text(value))).unique().take(3).collect(),
    })
}
