//! Tables: CSV and its kin, and Parquet.
//!
//! [`plan`] tells each column's kind from the first rows; [`stage`] reads every row once; [`examples`]
//! splits them; [`fit`] fits on the training split; [`columns`] encodes.

mod columns;
mod cut;
mod delimited;
mod dialect;
mod dictionary;
mod examples;
mod fit;
mod infer;
mod join;
mod names;
mod numbers;
mod parquet;
mod plan;
mod records;
mod sample;
mod scan;
mod source;
mod stage;
mod survey;
mod times;
mod transform;
mod vectors;

use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::encoder::{Applied, Built, Encoder, Features};
use super::inputs::Input;
use super::labels::LabelRule;
use super::spec::Decimal;
use super::split::SPLIT_TITLES;
use super::store::SPLIT_NAMES;
use super::{DataSpec, Name, Request};
pub use columns::Columns;
use columns::Roles;
use examples::Examples;
use plan::Plan;
use sample::Sample;
use scan::Table;
use source::Reading;
use stage::{Parse, stage};
pub use survey::{ColumnSurvey, Survey, survey};
pub use vectors::{VECTOR_KEYS, Vectors};

/// How to stage the features, each with whether it holds numbers, and the columns with a role.
fn parsing<'a>(
    features: impl Iterator<Item = (&'a String, bool)>,
    roles: &'a Roles,
    sample: &Sample,
    decimal: Option<Decimal>,
) -> Result<Vec<(String, Parse)>> {
    type Make = fn(Decimal) -> Parse;
    let (mut wanted, mut numeric) = (Vec::new(), Vec::<(&str, Make)>::new());
    for (name, is_numeric) in features.chain(roles.group.iter().map(|name| (name, false))) {
        if is_numeric {
            numeric.push((name, Parse::Number))
        } else {
            wanted.push((name.clone(), Parse::Text))
        }
    }
    numeric.extend(roles.weight.as_deref().map(|name| (name, Parse::Weight as Make)));
    match (&roles.label, &roles.positive) {
        (Some(name), Some(word)) => wanted.push((name.clone(), Parse::Positive(word.clone()))),
        (Some(name), None) => numeric.push((name, Parse::Label)),
        (None, _) => {}
    }
    let marks = sample.decimals(&numeric.iter().map(|(name, _)| *name).collect_vec(), decimal)?;
    wanted.extend(numeric.into_iter().zip(marks).map(|((name, make), mark)| (name.to_owned(), make(mark))));
    Ok(wanted)
}

/// Writes the three splits into `folder`.
pub fn build(request: &Request, inputs: &[Input], folder: &Path) -> Result<Built> {
    let plan = Plan::new(request, inputs)?;
    let (data, file) = (&plan.data, inputs[0].path.display());
    ensure!(
        data.label.is_some() || data.negatives.is_some(),
        "{file} is a table, so data.label must name one of its columns: {}. For a log of positive rows, add \
         [data.negatives]",
        plan.header.iter().take(50).map(|name| super::text::excerpt(name)).join(", ")
    );
    let mut notes = plan.notes();
    ensure!(plan.features().next().is_some(), "{file} has no column to learn from. {}", notes.join(" "));
    let text = |name: &Option<Name>| name.as_ref().map(|name| name.0.clone());
    let roles = Roles {
        label: text(&data.label),
        positive: text(&data.positive),
        weight: text(&plan.spec.weight),
        group: text(&plan.spec.group),
    };
    let features = || plan.features().map(|(name, kind)| (name, kind.is_numeric()));
    let mut wanted = parsing(features(), &roles, &plan.sample, data.decimal)?;
    for (_, parse) in &mut wanted {
        if data.skip_unlabelled && matches!(parse, Parse::Label(_) | Parse::Positive(_)) {
            *parse = Parse::Omissible(Box::new(parse.clone()));
        }
    }
    let sampled = data.negatives.iter().flat_map(|negatives| [&negatives.user, &negatives.item]);
    let keys = [&data.split_time, &data.split_group].into_iter().flatten().chain(sampled);
    wanted.extend(keys.map(|name| (name.0.clone(), Parse::Text)));
    let staged = stage(plan.table(inputs), &wanted, usize::MAX)?;
    notes.extend(staged.notes.iter().cloned());

    let labels =
        roles.label.as_ref().map_or([0.0, 1.0].as_slice(), |name| staged.column(name, false).numbers());
    let label = LabelRule::fit(data, labels, |row| staged.places.of(row))?;
    let mut splits = examples::split(&plan, &staged, &mut notes)?;
    examples::drop_unlabelled(&mut splits, labels, &mut notes)?;
    if let Some(name) = &roles.weight {
        let weights = staged.column(name, false).numbers();
        for (examples, title) in splits.iter().zip(SPLIT_TITLES) {
            ensure!(
                examples.rows.iter().any(|&row| weights[row as usize] > 0.0),
                "`{name}` is 0 in every {title} row"
            );
        }
    }
    let compared = features().chain(roles.label.iter().map(|name| (name, true))).collect_vec();
    notes.extend(examples::shared_rows(&splits, &staged, &compared));

    let (fields, vocabularies) = fit::fit(&plan, &staged, &splits[0])?;
    let columns = Columns {
        header: plan.header,
        reading: plan.reading,
        roles,
        decimal: data.decimal,
        sides: plan.sides,
        fields,
        vocabularies,
    };
    let bound = columns.bind(&staged, None)?;
    let write =
        |split: usize| bound.write(&splits[split], &columns.roles, label, &folder.join(SPLIT_NAMES[split]));
    let shapes = [write(0)?, write(1)?, write(2)?];
    Ok(Built { encoder: Encoder { label, features: Features::Table(Box::new(columns)) }, shapes, notes })
}

impl Columns {
    /// Encodes new rows. They may be written otherwise than the training data, so its settings come second.
    pub(super) fn apply(
        &self,
        label: LabelRule,
        data: &DataSpec,
        inputs: &[Input],
        stem: &Path,
    ) -> Result<Applied> {
        let (given, omissible) = (Reading::from(data), self.roles.label.as_deref());
        let table = Table { inputs, reading: &given, header: &self.header, omissible, sides: &self.sides };
        self.apply_to(table, label, data, stem).or_else(|error| {
            if given != Reading::default() || given == self.reading {
                return Err(error);
            }
            self.apply_to(Table { reading: &self.reading, ..table }, label, data, stem).map_err(|_| error)
        })
    }

    /// The label, weight and group are read if the rows have them.
    fn apply_to(&self, table: Table, label: LabelRule, data: &DataSpec, stem: &Path) -> Result<Applied> {
        let mut roles = self.roles.clone();
        for role in [&mut roles.label, &mut roles.weight, &mut roles.group] {
            role.take_if(|name| !table.has(name));
        }
        let features = || self.fields.iter().map(|field| (&field.column, field.transform.is_numeric()));
        let numeric = features().filter(|(_, is_numeric)| *is_numeric).map(|(name, _)| name);
        let sampled = numeric.chain(&roles.label).chain(&roles.weight).chain([&self.fields[0].column]);
        let sample = Sample::read(table, &sampled.cloned().collect_vec())?;
        let mut wanted = parsing(features(), &roles, &sample, data.decimal.or(self.decimal))?;
        for (_, parse) in
            wanted.iter_mut().filter(|(_, parse)| !matches!(parse, Parse::Text | Parse::Number(_)))
        {
            *parse = Parse::Lenient(Box::new(parse.clone()));
        }
        let staged = stage(table, &wanted, usize::MAX)?;
        for role in [&mut roles.label, &mut roles.weight] {
            role.take_if(|name| staged.column(name, false).numbers().iter().any(|number| number.is_nan()));
        }
        let examples = Examples::of((0..staged.counts[0] as u32).collect());
        let shape = self.bind(&staged, data.date_format.as_deref())?.write(&examples, &roles, label, stem)?;
        Ok(Applied { shape, is_labelled: roles.label.is_some(), notes: staged.notes })
    }
}
