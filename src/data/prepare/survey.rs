//! What `compare` learns of the data before it trains: the columns' kinds, and the statistics that may help.

use anyhow::Result;
use itertools::Itertools;

use super::cached::prepare;
use super::table::{self, FittedTable};
use super::training_table::TrainingTable;
use crate::data::columns::fitted::Transform;
use crate::data::columns::kind::{ColumnKind, NumberForm};
use crate::data::columns::scales::{Scaling, signed_log};
use crate::data::draws::spread;
use crate::data::encoded::statistics::keys_of_fields;
use crate::data::fetch::inputs::Input;
use crate::data::spec::{ColumnSpec, Combination, Name, Request, Task};
use crate::data::split::item_columns::decides;
use crate::data::split::separation::Separation;
use crate::data::split::table::separation;
use crate::data::statistics::fitted::{Evidence, Prior};
use crate::data::statistics::keys::KeyColumn;
use crate::data::statistics::screening::screen;

/// The training rows that statistics are screened on.
const SAMPLE: usize = 200_000;

pub struct Survey {
    /// The request's, with every inferred kind written out. A column of numbers is both scaled and bucketed.
    pub columns: ColumnSpec,
    pub statistics: Vec<Combination>,
    /// The rows of each split.
    pub rows: [usize; 3],
    /// The columns, or the entries of a usual row.
    pub width: usize,
    /// What inference left out, which `columns` no longer shows.
    pub notes: Vec<String>,
}

/// Some training rows.
struct Sample {
    task: Task,
    names: Vec<String>,
    is_category: Vec<bool>,
    keys: Vec<KeyColumn>,
    labels: Vec<f32>,
    separation: Separation,
}

impl Sample {
    fn statistics(&self) -> Result<Vec<Combination>> {
        let mean = self.labels.iter().copied().map(f64::from).sum::<f64>() / self.labels.len() as f64;
        let prior = Prior { task: self.task, mean: mean as f32 };
        let evidence = Evidence { prior, labels: &self.labels, weights: None, separation: &self.separation };
        let named =
            |columns: Vec<usize>| columns.into_iter().map(|at| Name(self.names[at].clone())).collect();
        Ok(screen(&self.keys, &self.is_category, &evidence)?.into_iter().map(named).collect())
    }
}

impl Request {
    pub fn survey(&self, notify: &dyn Fn(&str)) -> Result<Survey> {
        let inputs = self.inputs(notify)?;
        match self.sparse_format(&inputs)? {
            Some(_) => self.survey_sparse(notify),
            None => self.survey_table(&inputs),
        }
    }

    fn survey_sparse(&self, notify: &dyn Fn(&str)) -> Result<Survey> {
        let plain =
            Self { columns: ColumnSpec { statistics: Vec::new(), ..self.columns.clone() }, ..self.clone() };
        let data = prepare(&plain, notify)?.dataset;
        let fields = data.schema.fields.as_deref().unwrap_or_default();
        let rows = spread(data.train.len(), SAMPLE).map(|row| row as u32).collect_vec();
        let names = fields.iter().map(|field| field.name.clone()).collect_vec();
        let sample = Sample {
            task: data.schema.task,
            is_category: vec![true; names.len()],
            keys: keys_of_fields(&data.train, &rows, fields, &names),
            names,
            labels: rows.iter().map(|&row| data.train.labels[row as usize]).collect(),
            separation: Separation::of_groups(rows.iter().map(|&row| row.into())),
        };
        let statistics = sample.statistics()?;
        Ok(Survey {
            columns: self.columns.clone(),
            statistics,
            rows: data.summary.rows,
            width: data.train.features.len().div_ceil(data.train.len()),
            notes: Vec::new(),
        })
    }

    fn survey_table(&self, inputs: &[Input]) -> Result<Survey> {
        let (mut training, mut inspection) = table::read(self, inputs)?;
        if self.data.is_ranking() {
            leave_out_context(&mut training)?;
            inspection = training.inspection()?;
        }
        let mut columns = inspection.explicit;
        add_second_forms(&training, &mut columns)?;

        let names = training.features().map(|(name, _)| name.clone()).collect_vec();
        let rows = training.splits.each_ref().map(|examples| examples.rows.len());
        if self.data.is_ranking() {
            return Ok(Survey {
                columns,
                statistics: Vec::new(),
                rows,
                width: names.len(),
                notes: inspection.notes,
            });
        }
        training.request.columns.statistics =
            names.iter().map(|name| Combination::One(Name(name.clone()))).collect();
        let fitted = FittedTable::new(training)?;
        let examples = fitted.splits[0].sample(SAMPLE);
        let is_category = |transform: &Transform| matches!(transform, Transform::Categories { .. });
        let sample = Sample {
            task: fitted.label.task,
            names,
            is_category: fitted.columns.keys.iter().map(|key| is_category(&key.transform)).collect(),
            keys: fitted.encoder()?.keys(&examples),
            labels: (0..examples.rows.len())
                .map(|at| examples.label(at, fitted.values.labels.as_deref()))
                .collect(),
            separation: separation(&fitted.table, &fitted.request.data, &examples.rows)?,
        };

        Ok(Survey {
            columns,
            statistics: sample.statistics()?,
            rows,
            width: sample.names.len(),
            notes: inspection.notes,
        })
    }
}

/// A column that neither the user nor the item decides, such as a rating, may be an outcome of the choice. It would
/// then give the held-out item away, and `recommend` could not know it.
fn leave_out_context(training: &mut TrainingTable) -> Result<()> {
    let TrainingTable { request, table, kinds, splits: [examples, ..], .. } = training;
    let Some(negatives) = &request.data.negatives else { return Ok(()) };
    let users = table.columns[&negatives.user.0].category_codes()?;
    for (name, kind) in
        kinds.iter_mut().filter(|(name, kind)| kind.is_feature() && **name != negatives.user.0)
    {
        let is_wanted =
            examples.item_columns.contains(name) || request.columns.declared(&Name(name.clone())).is_some();
        if !is_wanted && !decides(&users, &table.columns[name].category_codes()?, &examples.rows) {
            *kind = ColumnKind::LeftOut("may be known only after the choice");
        }
    }
    Ok(())
}

/// Buckets catch a bend or a step, and the scaled number a trend. Kinds that the user gave stay as they are.
fn add_second_forms(training: &TrainingTable, columns: &mut ColumnSpec) -> Result<()> {
    for (name, kind) in training.features() {
        let own = Name(name.clone());
        let (Some(form), None) = (kind.number_form(), training.request.columns.declared(&own)) else {
            continue;
        };
        let list = match form {
            // Its categories are its buckets.
            NumberForm::Standard | NumberForm::Log if matches!(kind, ColumnKind::BothWays(_)) => continue,
            NumberForm::Standard | NumberForm::Log => &mut columns.quantile,
            NumberForm::LogSquared => &mut columns.log,
            NumberForm::Quantile if is_evener_in_logs(training, name)? => &mut columns.log,
            NumberForm::Quantile => &mut columns.numeric,
        };
        list.push(own);
    }
    Ok(())
}

/// Whether taking logarithms removes most of a column's skew.
fn is_evener_in_logs(training: &TrainingTable, name: &String) -> Result<bool> {
    let column = &training.table.columns[name];
    let marks = training.table.decimal_marks([name], training.request.data.decimal)?;
    let numbers = column.numbers(marks[name], true)?;
    let rows = training.splits[0].sample(SAMPLE / 10).rows;
    let sample = rows.iter().map(|&row| numbers[column.codes[row as usize] as usize]);
    let sorted = sample.filter(|number| number.is_finite()).sorted_by(f64::total_cmp).collect_vec();
    let skew = |sorted: &[f64]| {
        let scaling = Scaling::fit(sorted, false);
        sorted.iter().map(|&number| scaling.apply(number).powi(3)).sum::<f64>().abs()
    };
    Ok(2.0 * skew(&sorted.iter().copied().map(signed_log).collect_vec()) < skew(&sorted))
}
