//! Fitting a table's columns, and writing its three splits.

use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::built::{Built, Keys};
use super::inspection::Inspection;
use super::statistics::key_names;
use super::training_table::{OpenTable, TrainingTable, missing_words};
use super::{ranking, roles};
use crate::data::columns::choose::doubt;
use crate::data::columns::encoder::{Encoder, Features};
use crate::data::columns::fit::{Fitted, Fitter};
use crate::data::columns::fitted::{Conventions, Roles, TableColumns};
use crate::data::columns::kind::ColumnKind;
use crate::data::encoded::lookup::Notation;
use crate::data::encoded::store::SPLIT_NAMES;
use crate::data::encoded::table::{RowValues, TableEncoder};
use crate::data::fetch::inputs::Input;
use crate::data::read::labels::LabelRule;
use crate::data::read::load::{LoadedTable, Marks};
use crate::data::read::origins::{excerpt, quoted_list};
use crate::data::spec::{Name, Request};
use crate::data::split::assign::{SPLIT_TITLES, first_test_row};
use crate::data::split::examples::Examples;
use crate::data::split::ranking::NumberedLog;
use crate::data::split::table::separation;
use crate::files::Checksum;

/// Fails if the table has nothing to learn, or nothing to learn from.
pub fn read(request: &Request, inputs: &[Input]) -> Result<(TrainingTable, Inspection)> {
    let file = inputs[0].path.display();
    let opened = OpenTable::new(request, inputs)?;
    ensure!(
        request.data.label.is_some() || request.data.negatives.is_some(),
        "{file} is a table, so data.label (or --label) must name one of its columns: {}. If it is a log of positive rows, \
         rank its items with --user and --item, or add [data.negatives]",
        opened.hints.keys().take(50).map(|name| excerpt(name)).join(", ")
    );
    let training = opened.read(request)?;
    let inspection = training.inspection()?;
    ensure!(
        training.features().next().is_some() || !request.columns.statistics.is_empty(),
        "{file} has no column to learn from. {}",
        inspection.notes.join(" ")
    );
    Ok((training, inspection))
}

pub fn build(request: &Request, inputs: &[Input], folder: &Path) -> Result<Built> {
    let (mut training, inspection) = read(request, inputs)?;
    let mut notes = std::mem::take(&mut training.table.notes);
    let categories = training.features().filter(|(_, kind)| **kind == ColumnKind::Categorical);
    notes.extend(categories.filter_map(|(name, _)| doubt(&training.table.columns[name])));
    notes.extend(note_on_negatives(&training)?);

    let fitted = FittedTable::new(training)?;
    let FittedTable { request: Request { data, columns: spec, .. }, table, splits, values, .. } = &fitted;
    let encoder = fitted.encoder()?;
    let mut ranking = None;
    if let Some(negatives) = data.negatives.as_ref().filter(|_| data.is_ranking()) {
        let log = NumberedLog::new(table, data, negatives, splits)?;
        notes.extend(log.notes(data));
        ranking::write_log(folder, log, data, negatives, &encoder)?;
        ranking = Some(ranking::describe(negatives, &fitted.columns, &splits[0].item_columns)?);
    } else {
        notes.extend(encoder.shared_rows(splits, values.labels.as_deref())?);
    }
    let (summaries, warnings) = encoder.coverage(&splits[1..], "the validation and test rows")?;
    notes.extend(warnings);
    let write = |split: usize| encoder.write(&splits[split], values, &folder.join(SPLIT_NAMES[split]));
    let shapes = [write(0)?, write(1)?, write(2)?];
    let keys = || {
        let columns = splits.each_ref().map(|examples| encoder.keys(examples));
        anyhow::Ok(Keys {
            spec: spec.clone(),
            columns,
            separation: separation(table, data, &splits[0].rows)?,
        })
    };
    let keys = (!spec.statistics.is_empty()).then(keys).transpose()?;
    let mut test_rows = splits[2].checksum(first_test_row(table.counts));
    if data.is_ranking() {
        let candidates =
            format!("{:?}", data.sampled_candidates().map(|count| (count, data.split_seed.unwrap_or(0))));
        test_rows = Checksum::of_parts([test_rows.as_str(), &candidates]);
    }
    let FittedTable { label, positive, columns, .. } = fitted;
    let encoder = Encoder { label, features: Features::Table(Box::new(columns)), statistics: None };
    Ok(Built {
        encoder,
        shapes,
        columns: summaries,
        positive,
        notes,
        inspection: Some(inspection),
        test_rows,
        keys,
        ranking,
    })
}

pub struct FittedTable {
    pub request: Request,
    pub table: LoadedTable,
    pub splits: [Examples; 3],
    pub columns: TableColumns,
    pub values: RowValues,
    pub label: LabelRule,
    positive: Option<String>,
    marks: Marks,
}

impl FittedTable {
    pub fn new(mut training: TrainingTable) -> Result<Self> {
        let numeric =
            training.features().filter(|(_, kind)| kind.number_form().is_some()).map(|(name, _)| name);
        let weight = training.request.columns.weight.iter().map(|name| &name.0);
        let marks = training.table.decimal_marks(numeric.chain(weight), training.request.data.decimal)?;
        let Fitted { fields, keys, vocabularies, rare } = fit(&mut training, &marks)?;
        let mut values = weights_and_groups(&training, &marks)?;
        let TrainingTable { request, header, sides, table, labels, splits, .. } = training;
        let (label, positive) = match labels {
            Some(labels) => {
                values.labels = Some(labels.values);
                (labels.rule, labels.positive)
            }
            None => (LabelRule::of_sampled(), None),
        };
        let Request { data, columns: spec, .. } = &request;
        let text = |name: &Option<Name>| name.as_ref().map(|name| name.0.clone());
        let columns = TableColumns {
            header,
            reading: data.into(),
            roles: Roles {
                label: text(&data.label),
                positive: text(&data.positive),
                weight: text(&spec.weight),
                group: text(&spec.group),
            },
            decimal: data.decimal,
            missing: missing_words(data),
            sides,
            fields,
            keys,
            vocabularies,
            rare,
            conventions: Conventions::default(),
        };
        Ok(Self { request, table, splits, columns, values, label, positive, marks })
    }

    pub fn encoder(&self) -> Result<TableEncoder<'_>> {
        TableEncoder::new(&self.columns, &self.table, Notation { marks: &self.marks, date_format: None })
    }
}

fn note_on_negatives(training: &TrainingTable) -> Result<Option<String>> {
    let Some(negatives) = &training.request.data.negatives else { return Ok(None) };
    let is_used = |name: &&String| {
        training.kinds[*name].is_feature()
            || training.request.columns.has_statistics_on(&name.as_str().into())
    };
    let swapped = training.splits[0].item_columns.iter().filter(is_used);
    let swapped = quoted_list(swapped);
    ensure!(
        !swapped.is_empty(),
        "data.negatives: no feature describes the item, so negatives would equal positives"
    );
    if training.request.data.is_ranking() {
        return Ok((training.splits[0].item_columns.len() > 1)
            .then(|| format!("These columns follow the item: {swapped}.")));
    }
    Ok(Some(format!(
        "Each row is a positive example; its {} negatives differ from it in {swapped}.",
        negatives.count
    )))
}

/// Uses up the tallies.
fn fit(training: &mut TrainingTable, marks: &Marks) -> Result<Fitted> {
    let mut tallies = std::mem::take(&mut training.tallies);
    let TrainingTable { table, request, splits: [examples, ..], .. } = &*training;
    if examples.item_rows.is_some() {
        for (name, tally) in &mut tallies {
            *tally = table.columns[name].tally(examples.rows_of(name).iter().copied());
        }
    }
    let kinds = training.features().map(|(name, kind)| (name.as_str(), kind)).collect();
    let key_names = key_names(&request.columns);
    let key_kinds = key_names.iter().map(|name| (name.as_str(), &training.kinds[name])).collect();
    Fitter { table, request, kinds, key_kinds, marks, training: examples, tallies: &tallies }.fit()
}

fn weights_and_groups(training: &TrainingTable, marks: &Marks) -> Result<RowValues> {
    let spec = &training.request.columns;
    let mut values = RowValues::default();
    if let Some(Name(name)) = &spec.weight {
        let weights = roles::weights(&training.table.columns[name], marks[name])?;
        for (examples, title) in training.splits.iter().zip(SPLIT_TITLES) {
            ensure!(
                examples.rows.iter().any(|&row| weights[row as usize] > 0.0),
                "`{name}` is 0 in every {title} row"
            );
        }
        // Only their ratios count. Under a summed loss, their size would act as a learning rate.
        let trained = &training.splits[0].rows;
        let mean =
            trained.iter().map(|&row| f64::from(weights[row as usize])).sum::<f64>() / trained.len() as f64;
        values.weights = Some(weights.into_iter().map(|weight| (f64::from(weight) / mean) as f32).collect());
    }
    values.groups =
        spec.group.as_ref().map(|name| roles::groups(&training.table.columns[&name.0])).transpose()?;
    Ok(values)
}
