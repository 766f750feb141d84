//! Fitting vocabularies, scales and buckets. Only training examples are looked at.

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::field::FieldRole;
use super::fitted::{FittedField, Transform};
use super::kind::{ColumnKind, NumberForm};
use super::scales::{Scaling, log_squared_edges, quantile_edges};
use super::vocabulary::{RareValues, Vocabulary};
use crate::data::draws::spread;
use crate::data::read::cast::text::category;
use crate::data::read::column::{CodedColumn, Tally};
use crate::data::read::dictionary::{Dictionary, Key};
use crate::data::read::load::{LoadedTable, Marks};
use crate::data::spec::{Name, Request};
use crate::data::split::examples::Examples;

/// The rows that scales and buckets are fitted on, evenly spread over the training split.
const NUMERIC_SAMPLE: usize = 200_000;
/// A statistic groups numbers in this many buckets of equal size,
const KEY_BUCKETS: u32 = 16;
/// and times by their day. If training has fewer days than this, it groups them by their hour.
const FEWEST_DAYS: usize = 16;

pub struct Fitter<'a> {
    pub table: &'a LoadedTable,
    pub request: &'a Request,
    /// The columns that models see.
    pub kinds: IndexMap<&'a str, &'a ColumnKind>,
    /// The columns of the statistics.
    pub key_kinds: IndexMap<&'a str, &'a ColumnKind>,
    pub marks: &'a Marks,
    pub training: &'a Examples,
    /// Of the training examples, for each of those columns.
    pub tallies: &'a IndexMap<String, Tally>,
}

pub struct Fitted {
    pub fields: Vec<FittedField>,
    pub keys: Vec<FittedField>,
    pub vocabularies: Vec<Vocabulary>,
    pub rare: Vec<RareValues>,
}

impl Fitter<'_> {
    pub fn fit(&self) -> Result<Fitted> {
        let groups = self.vocabulary_groups();
        let fit_group = |group: &Vec<&str>| {
            self.vocabulary(
                &group.iter().map(|&name| (name, self.kinds[name])).collect_vec(),
                // Items that share a feature could not be told apart.
                self.request.columns.min_count.or(self.request.data.is_ranking().then_some(1)),
            )
        };
        let vocabularies: Vec<_> = groups.par_iter().with_max_len(1).map(fit_group).collect();
        let (mut vocabularies, rare): (Vec<_>, Vec<_>) = vocabularies.into_iter().collect::<Result<_>>()?;
        let fields_of = |(name, kind): (&&str, &&ColumnKind)| {
            let column = &self.table.columns[*name];
            let mut fields = Vec::new();
            if let Some(index) = groups.iter().position(|group| group.contains(name)) {
                let hashed =
                    if matches!(vocabularies[index], Vocabulary::Hashed(_)) { ", hashed" } else { "" };
                let shared = if groups[index].len() > 1 { ", shared" } else { "" };
                fields.push(self.category_field(column, kind, index, &format!("{hashed}{shared}")));
            }
            if let Some(form) = kind.number_form() {
                fields.extend(self.number_fields(column, form, kind.has_categories())?);
            }
            if **kind == ColumnKind::Timestamp {
                fields.extend(self.time_fields(column)?);
            }
            anyhow::Ok(fields)
        };
        let fields: Vec<_> = self.kinds.iter().collect_vec().into_par_iter().map(fields_of).collect();
        let mut fields: Vec<FittedField> = fields.into_iter().flatten_ok().try_collect()?;
        number_features(&mut fields, &vocabularies)?;
        let keys = self.keys(&mut vocabularies)?;
        Ok(Fitted { fields, keys, vocabularies, rare })
    }

    /// Adds their vocabularies to the list. A column that is no feature counts as a category.
    fn keys(&self, vocabularies: &mut Vec<Vocabulary>) -> Result<Vec<FittedField>> {
        let fit_key = |(&name, &kind): (&&str, &&ColumnKind)| {
            let column = &self.table.columns[name];
            anyhow::Ok(match kind {
                ColumnKind::Number(_) => {
                    (self.number_field(column, NumberForm::Quantile, Some(KEY_BUCKETS), false)?, None)
                }
                ColumnKind::Timestamp => (self.time_key(column)?, None),
                _ => (
                    self.category_field(column, kind, 0, ""),
                    Some(self.vocabulary(&[(name, kind)], Some(1))?.0),
                ),
            })
        };
        let fitted: Vec<_> = self.key_kinds.iter().collect_vec().into_par_iter().map(fit_key).collect();
        let mut keys = Vec::new();
        for one in fitted {
            let (mut key, own) = one?;
            if let Transform::Categories { vocabulary, .. } = &mut key.transform {
                *vocabulary = vocabularies.len();
            }
            vocabularies.extend(own);
            keys.push(key);
        }
        Ok(keys)
    }

    fn time_key(&self, column: &CodedColumn) -> Result<FittedField> {
        let mut key = self.time_fields(column)?.pop().expect("a time has a period");
        let (style, moments) = column.moments(self.request.data.date_format.as_deref(), None)?;
        let starts = |seconds: f64| {
            let trained =
                self.tallies[&column.name].order.iter().filter_map(|&value| moments[value as usize]);
            let starts = trained.map(|moment| (moment.clock / seconds).floor() * seconds);
            starts.sorted_unstable_by(f64::total_cmp).dedup().collect_vec()
        };
        let days = starts(86_400.0);
        key.transform =
            Transform::Period(style, if days.len() < FEWEST_DAYS { starts(3600.0) } else { days });
        Ok(key)
    }

    /// The columns of each vocabulary.
    fn vocabulary_groups(&self) -> Vec<Vec<&str>> {
        let mut groups: Vec<Vec<&str>> = Vec::new();
        for (&name, _) in self.kinds.iter().filter(|(_, kind)| kind.has_categories()) {
            let partners = self.request.columns.shared.iter().find(|group| group.contains(&name.into()));
            let is_partner = |other: &str| partners.is_some_and(|names| names.contains(&other.into()));
            match groups.iter_mut().find(|group| is_partner(group[0])) {
                Some(group) => group.push(name),
                None => groups.push(vec![name]),
            }
        }
        groups
    }

    /// Categories are listed in order of first appearance in training.
    fn vocabulary(
        &self,
        columns: &[(&str, &ColumnKind)],
        min_count: Option<u32>,
    ) -> Result<(Vocabulary, RareValues)> {
        let spec = &self.request.columns;
        let slots =
            columns.iter().filter_map(|&(name, _)| spec.hashed.get(&Name::from(name))).unique().collect_vec();
        ensure!(
            slots.len() <= 1,
            "`{}` shares its vocabulary with a column that has another number of hashed slots",
            columns[0].0
        );
        if let [&slots] = slots[..] {
            return Ok((Vocabulary::Hashed(slots), RareValues::default()));
        }
        let mut categories = Dictionary::default();
        let mut counts: Vec<u32> = Vec::new();
        let mut add = |counted: Vec<(&str, u32)>| {
            let spellings = counted.iter().map(|(text, _)| category(text)).collect_vec();
            let keys = spellings.iter().map(|spelling| Key::of(spelling)).collect_vec();
            let codes = categories.codes(&keys, |index| &spellings[index]);
            counts.resize(categories.strings.len(), 0);
            for (code, (_, count)) in codes.into_iter().zip(counted) {
                counts[code as usize] = counts[code as usize].saturating_add(count);
            }
        };
        for &(name, kind) in columns {
            let column = &self.table.columns[name];
            let tally = &self.tallies[name];
            let values = tally.order.iter().map(|&value| (value, tally.counts[value as usize]));
            if let Some(separator) = kind.separator() {
                let lists = &column.lists(separator, false)?;
                let items = |(value, count)| {
                    lists.range(value as usize).map(move |item| (lists.items.get(item), count))
                };
                add(values.flat_map(items).collect());
            } else {
                let texts = column.texts()?;
                add(values.map(|(value, count)| (texts.get(value), count)).collect());
            }
        }
        Ok(Vocabulary::fit(&categories.strings, &counts, min_count))
    }

    fn field(&self, column: &CodedColumn, suffix: &str, kind: String, transform: Transform) -> FittedField {
        let [linear, embedded] = self.request.columns.parts(&column.name.as_str().into());
        let name = format!("{}{suffix}", column.name);
        FittedField {
            name,
            column: column.name.clone(),
            kind,
            transform,
            first: 0,
            linear,
            embedded,
            role: FieldRole::Plain,
            range: None,
            clock: None,
            offsets: Vec::new(),
        }
    }

    fn category_field(
        &self,
        column: &CodedColumn,
        kind: &ColumnKind,
        vocabulary: usize,
        remarks: &str,
    ) -> FittedField {
        let pooling =
            self.request.columns.pooling.get(&Name::from(column.name.as_str())).copied().unwrap_or_default();
        let transform =
            Transform::Categories { vocabulary, separator: kind.separator().map(Into::into), pooling };
        let shown = if kind.separator().is_some() { kind } else { &ColumnKind::Categorical };
        self.field(column, "", format!("{shown}{remarks}"), transform)
    }

    /// Some training examples' finite numbers, ascending.
    fn sorted_sample(&self, column: &CodedColumn, number: impl Fn(usize) -> f64) -> Vec<f64> {
        let rows = self.training.rows_of(&column.name);
        let sample = spread(rows.len(), NUMERIC_SAMPLE)
            .map(|index| number(column.codes[rows[index] as usize] as usize));
        sample.filter(|number| number.is_finite()).sorted_unstable_by(f64::total_cmp).collect()
    }

    /// A field for `form`, and one more if the column is listed as both scaled and bucketed.
    fn number_fields(
        &self,
        column: &CodedColumn,
        form: NumberForm,
        is_category: bool,
    ) -> Result<Vec<FittedField>> {
        let spec = &self.request.columns;
        let first = self.number_field(column, form, spec.buckets, is_category)?;
        let [_, bucketed] = spec.number_forms(&column.name.as_str().into())[..] else {
            return Ok(vec![first]);
        };
        let second = self.number_field(column, bucketed, spec.buckets, is_category)?;
        let name = format!("{}.bucket", column.name);
        Ok(vec![
            FittedField { role: FieldRole::Scaled, ..first },
            FittedField { role: FieldRole::Bucketed, name, ..second },
        ])
    }

    fn number_field(
        &self,
        column: &CodedColumn,
        form: NumberForm,
        buckets: Option<u32>,
        is_second_form: bool,
    ) -> Result<FittedField> {
        let numbers = column.numbers(self.marks[&column.name], is_second_form)?;
        let sorted = self.sorted_sample(column, |value| numbers[value]);
        let transform = match form {
            NumberForm::Quantile => Transform::Buckets(quantile_edges(&sorted, buckets)),
            NumberForm::LogSquared => Transform::Buckets(log_squared_edges(&sorted)),
            NumberForm::Standard | NumberForm::Log => {
                Transform::Scaled(Scaling::fit(&sorted, form == NumberForm::Log))
            }
        };
        let trained = self.tallies[&column.name].order.iter().map(|&value| numbers[value as usize]);
        let range = trained.filter(|number| number.is_finite()).minmax().into_option();
        let suffix = if is_second_form { ".number" } else { "" };
        Ok(FittedField { range, ..self.field(column, suffix, form.to_string(), transform) })
    }

    fn time_fields(&self, column: &CodedColumn) -> Result<Vec<FittedField>> {
        let (style, moments) = column.moments(self.request.data.date_format.as_deref(), None)?;
        let trained = || self.tallies[&column.name].order.iter().filter_map(|&value| moments[value as usize]);
        let clock = trained().map(|moment| moment.offset).all_equal_value().ok().flatten();
        let offsets =
            trained().filter_map(|moment| moment.offset).filter(|_| clock.is_none()).unique().collect_vec();
        let sorted =
            self.sorted_sample(column, |value| moments[value].map_or(f64::NAN, |moment| moment.clock));
        let edges = quantile_edges(&sorted, self.request.columns.buckets);
        let are_dates = trained().all(|moment| moment.clock.rem_euclid(86_400.0) == 0.0);
        let parts = [
            (!are_dates).then(|| ("hour", Transform::Hour(style.clone()))),
            Some(("weekday", Transform::Weekday(style.clone()))),
            Some(("period", Transform::Period(style, edges))),
        ];
        let field = |(part, transform)| FittedField {
            clock,
            offsets: offsets.clone(),
            ..self.field(column, &format!(".{part}"), format!("timestamp ({part})"), transform)
        };
        Ok(parts.into_iter().flatten().map(field).collect())
    }
}

/// Gives each field its first feature. Fields of one vocabulary have the same.
fn number_features(fields: &mut [FittedField], vocabularies: &[Vocabulary]) -> Result<()> {
    let mut next = 0u64;
    let mut firsts = vec![None; vocabularies.len()];
    for field in fields {
        let mut unshared = None;
        let first = match field.transform {
            Transform::Categories { vocabulary, .. } => &mut firsts[vocabulary],
            _ => &mut unshared,
        };
        let end = next + u64::from(field.transform.size(vocabularies));
        field.first = *first.get_or_insert_with(|| std::mem::replace(&mut next, end) as u32);
    }
    ensure!(u32::try_from(next).is_ok(), "the columns have {next} features, and the limit is {}", u32::MAX);
    Ok(())
}
