//! Fitting vocabularies, scales and buckets. Only training examples are looked at.

use anyhow::{Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;

use super::columns::FittedField;
use super::dictionary::Dictionary;
use super::examples::Examples;
use super::infer::Kind;
use super::plan::Plan;
use super::stage::Staged;
use super::times;
use super::transform::{Scaling, Transform, Vocabulary, values};
use crate::data::Name;
use crate::data::checks::spread;

/// The rows that scales and buckets are fitted on, evenly spread over the training split.
const NUMERIC_SAMPLE: usize = 200_000;
/// A log² bucket with fewer rows takes in the next.
const SMALLEST_BUCKET: usize = 10;

pub fn fit(plan: &Plan, staged: &Staged, training: &Examples) -> Result<(Vec<FittedField>, Vec<Vocabulary>)> {
    let spec = &plan.spec;
    let mut groups: Vec<Vec<&String>> = Vec::new();
    for (name, _) in plan.features().filter(|(_, kind)| matches!(kind, Kind::Categorical | Kind::Multi(_))) {
        let partners = spec.shared.iter().find(|group| group.contains(&name.as_str().into()));
        let is_partner =
            |other: &String| partners.is_some_and(|names| names.contains(&other.as_str().into()));
        match groups.iter_mut().find(|group| is_partner(group[0])) {
            Some(group) => group.push(name),
            None => groups.push(vec![name]),
        }
    }
    let vocabularies: Vec<Result<_>> =
        groups.par_iter().with_max_len(1).map(|group| vocabulary(group, plan, staged, training)).collect();
    let vocabularies: Vec<Vocabulary> = vocabularies.into_iter().try_collect()?;

    let fit_column = |(column, kind): (&String, &Kind)| {
        let name = Name::from(column.as_str());
        let [linear, embedded] = spec.parts(&name);
        let field = |suffix: &str, kind: String, transform| FittedField {
            name: format!("{column}{suffix}"),
            column: column.clone(),
            kind,
            transform,
            first: 0,
            linear,
            embedded,
        };
        if *kind == Kind::Timestamp {
            let read =
                times::read_all(&staged.column(column, true).strings, plan.data.date_format.as_deref(), None);
            let (style, _) = read.map_err(|(code, cause)| staged.blame(column, code, &cause))?;
            return Ok(vec![
                field(".hour", "timestamp (hour)".into(), Transform::Hour(style.clone())),
                field(".weekday", "timestamp (weekday)".into(), Transform::Weekday(style)),
            ]);
        }
        let Some(vocabulary) = groups.iter().position(|group| group.contains(&column)) else {
            let (numbers, rows) = (staged.column(column, false).numbers(), training.rows_of(column));
            let sample = spread(rows.len(), NUMERIC_SAMPLE).map(|at| numbers[rows[at] as usize]);
            let mut sorted = sample.filter(|number| number.is_finite()).collect_vec();
            sorted.sort_unstable_by(f32::total_cmp);
            return Ok(vec![field("", kind.to_string(), numeric(kind, &sorted, spec.buckets))]);
        };
        let hashed = if matches!(vocabularies[vocabulary], Vocabulary::Hashed(_)) { ", hashed" } else { "" };
        let shared = if groups[vocabulary].len() > 1 { ", shared" } else { "" };
        let pooling = spec.pooling.get(&name).copied().unwrap_or_default();
        let transform =
            Transform::Categories { vocabulary, separator: separator(kind).map(Into::into), pooling };
        Ok(vec![field("", format!("{kind}{hashed}{shared}"), transform)])
    };
    let fields: Vec<Result<_>> = plan.features().collect_vec().into_par_iter().map(fit_column).collect();
    let mut fields: Vec<FittedField> = fields.into_iter().flatten_ok().try_collect()?;

    let (mut next, mut firsts) = (0u64, vec![None; vocabularies.len()]);
    for field in &mut fields {
        let mut unshared = None;
        let first = match field.transform {
            Transform::Categories { vocabulary, .. } => &mut firsts[vocabulary],
            _ => &mut unshared,
        };
        let end = next + u64::from(field.transform.size(&vocabularies));
        field.first = *first.get_or_insert_with(|| std::mem::replace(&mut next, end) as u32);
    }
    ensure!(u32::try_from(next).is_ok(), "the columns have {next} features, and the limit is {}", u32::MAX);
    Ok((fields, vocabularies))
}

fn separator(kind: &Kind) -> Option<&str> {
    if let Kind::Multi(separator) = kind { Some(separator) } else { None }
}

/// The values of some columns that have enough training rows, in order of first appearance there.
fn vocabulary(columns: &[&String], plan: &Plan, staged: &Staged, training: &Examples) -> Result<Vocabulary> {
    let slots = columns
        .iter()
        .filter_map(|name| plan.spec.hashed.get(&Name::from(name.as_str())))
        .unique()
        .collect_vec();
    ensure!(
        slots.len() <= 1,
        "`{}` shares its vocabulary with a column that has another number of hashed slots",
        columns[0]
    );
    if let [&slots] = slots[..] {
        return Ok(Vocabulary::Hashed(slots));
    }
    let tally = |name: &str| {
        let column = staged.column(name, true);
        let (mut counts, mut order, codes) = (vec![0u32; column.strings.len()], Vec::new(), column.codes());
        for &row in training.rows_of(name) {
            let code = codes[row as usize];
            if counts[code as usize] == 0 {
                order.push(code);
            }
            counts[code as usize] += 1;
        }
        order.into_iter().map(|code| (column.strings.get(code), counts[code as usize])).collect_vec()
    };
    let mut merged = Dictionary::default();
    let tally = match columns {
        [name] if plan.kinds[*name] == Kind::Categorical => tally(name),
        _ => {
            let mut counts: Vec<u32> = Vec::new();
            for name in columns {
                for (cell, count) in tally(name) {
                    for code in
                        values(cell, separator(&plan.kinds[*name])).map(|value| merged.code(value) as usize)
                    {
                        counts.resize(counts.len().max(code + 1), 0);
                        counts[code] = counts[code].saturating_add(count);
                    }
                }
            }
            merged.strings.iter().zip(counts).collect()
        }
    };
    let least = plan.spec.min_count.unwrap_or_else(|| default_min_count(&tally));
    Ok(Vocabulary::Listed(
        tally.into_iter().filter(|(_, count)| *count >= least).map(|(value, _)| value).collect(),
    ))
}

/// The share of rows whose value is there once estimates how many new rows will have an unseen one
/// (Good–Turing). Where that matters, rare values are pooled, so that the slot for unseen ones is trained.
fn default_min_count(tally: &[(&str, u32)]) -> u32 {
    let rows: usize = tally.iter().map(|(_, count)| *count as usize).sum();
    let singles = tally.iter().filter(|(_, count)| *count == 1).count();
    match rows {
        _ if singles < 20 || 200 * singles < rows => 1,
        ..1000 => 2,
        1000..1_000_000 => 5,
        _ => 10,
    }
}

fn numeric(kind: &Kind, sorted: &[f32], buckets: Option<u32>) -> Transform {
    match kind {
        Kind::Quantile => {
            let buckets =
                buckets.map_or(((sorted.len() as f64).cbrt() as usize).clamp(2, 64), |count| count as usize);
            Transform::Buckets(edges(sorted, sorted.len().div_ceil(buckets), |number| number))
        }
        Kind::LogSquared => Transform::Buckets(edges(sorted, SMALLEST_BUCKET, log_squared_floor)),
        _ => Transform::Scaled(scaling(sorted, *kind == Kind::Log)),
    }
}

/// The least number of a number's bucket, where buckets are ⌊ln² x⌋ from 3 on, and ⌊x⌋ below.
fn log_squared_floor(number: f32) -> f32 {
    if number < 3.0 {
        number.floor()
    } else {
        (f64::from(number).ln().powi(2).floor().sqrt().exp() as f32).max(3.0)
    }
}

/// Starts a bucket wherever `floor` changes and the last has at least `least` rows.
fn edges(sorted: &[f32], least: usize, floor: impl Fn(f32) -> f32) -> Vec<f32> {
    let (mut edges, mut rows) = (Vec::new(), 0);
    for (count, edge) in sorted.iter().map(|&number| floor(number)).dedup_with_count() {
        if rows >= least {
            edges.push(edge);
            rows = 0;
        }
        rows += count;
    }
    edges
}

fn scaling(sorted: &[f32], is_log: bool) -> Scaling {
    let mut scaling = Scaling { is_log, bounds: (0.0, 0.0), mean: 0.0, deviation: 1.0 };
    let (Some(&least), Some(&most)) = (sorted.first(), sorted.last()) else { return scaling };
    // The middle 90% sets how far a number may lie, so that one wild value can't flatten the others.
    let (low, high) = (sorted[sorted.len() / 20], sorted[sorted.len() - 1 - sorted.len() / 20]);
    let reach = if low < high && !is_log { 3.0 * (high - low) } else { f32::INFINITY };
    let span = (most - least).min(reach);
    scaling.bounds =
        ((least - span).max(low - reach).max(f32::MIN), (most + span).min(high + reach).min(f32::MAX));
    if is_log {
        scaling.bounds = (least, most);
    }
    let values = sorted.iter().map(|&number| scaling.apply(number)).collect_vec();
    scaling.mean = values.iter().sum::<f64>() / values.len() as f64;
    let variance =
        values.iter().map(|value| (value - scaling.mean).powi(2)).sum::<f64>() / values.len() as f64;
    scaling.deviation = if least < most && variance > 0.0 { variance.sqrt() } else { 1.0 };
    scaling
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn log_squared_buckets_are_criteos() {
        let sorted = (0..3000).flat_map(|number| [number as f32; SMALLEST_BUCKET]).collect_vec();
        let edges = edges(&sorted, SMALLEST_BUCKET, log_squared_floor);
        let ours = |number: u32| edges.partition_point(|&edge| edge <= number as f32);
        let criteos = |number: u32| f64::from(number).ln().powi(2).floor();
        for number in 3..2999 {
            assert_eq!(ours(number) == ours(number + 1), criteos(number) == criteos(number + 1), "{number}");
        }
        assert_eq!([0, 1, 2, 3].map(ours), [0, 1, 2, 3]);
    }

    #[test]
    fn one_wild_number_does_not_flatten_the_others() {
        let sorted = (0..200).map(|number| number as f32).chain([1e9]).collect_vec();
        let scaling = scaling(&sorted, false);
        assert!(scaling.apply(199.0) - scaling.apply(0.0) > 2.0);
        assert!(scaling.apply(f32::INFINITY) < 10.0 && scaling.apply(f32::NEG_INFINITY) > -10.0);
    }
}
