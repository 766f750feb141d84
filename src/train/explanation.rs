//! What each pair of a row's columns adds to its score.
//!
//! For any model, that is s(x) − s(x without a) − s(x without b) + s(x without both), which for FM is
//! exactly ⟨vₐ, v_b⟩ xₐx_b. For AFM it is the pair's own term, aₐ_b pᵀ(xₐvₐ ⊙ x_bv_b).

use std::ops::Range;

use itertools::Itertools;

use super::feed::Reader;
use super::{Predictor, Weights};
use crate::data::{Layout, Rows, Schema};

/// One pair in one row.
#[derive(Clone, Copy, Debug)]
pub struct Interaction {
    pub row: usize,
    /// Two fields, or two features where the data has no fields.
    pub pair: [u32; 2],
    /// In the units of the score: a logit, in a binary task.
    pub contribution: f32,
    pub attention: Option<f32>,
}

/// An entry that is present and embedded.
#[derive(Clone, Copy)]
struct Part {
    /// Its field, or else its feature.
    unit: u32,
    feature: u32,
    value: f32,
    /// Its place in the row.
    position: usize,
}

pub struct Explainer<'a> {
    predictor: &'a Predictor,
    schema: &'a Schema,
    /// AFM's embeddings, and its projection p.
    attentive: Option<(Vec<f32>, Vec<f32>)>,
}

impl<'a> Explainer<'a> {
    pub fn new(predictor: &'a Predictor, schema: &'a Schema, kind: &str, weights: &Weights) -> Self {
        let attentive = (kind == "afm" && predictor.has_attention())
            .then(|| weights.values("embeddings").zip(weights.values("projection")));
        Self { predictor, schema, attentive: attentive.flatten() }
    }

    pub fn has_attention(&self) -> bool {
        self.attentive.is_some()
    }

    /// The pairs of these rows, row after row.
    pub fn explain(&self, rows: &Rows, chosen: Range<usize>) -> Vec<Interaction> {
        let reader = Reader::new(self.schema, rows);
        let parts = chosen.map(|row| {
            let span = rows.entries(row);
            let present = reader
                .entries(row)
                .enumerate()
                .filter(|(_, entry)| entry.1 != 0.0 && entry.2.embedded.is_some());
            let part = |(position, (feature, value, ..)): (usize, (u32, f32, _, _))| {
                let unit = rows.field(span.start + position).map_or(feature, u32::from);
                Part { unit, feature, value, position }
            };
            (row, present.map(part).collect_vec())
        });
        let parts = parts.collect_vec();
        match &self.attentive {
            Some((embeddings, projection)) => self.attended(rows, &parts, embeddings, projection),
            None => self.occluded(rows, &parts),
        }
    }

    fn attended(
        &self,
        rows: &Rows,
        parts: &[(usize, Vec<Part>)],
        embeddings: &[f32],
        p: &[f32],
    ) -> Vec<Interaction> {
        let mut attention =
            self.predictor.attention(rows, parts.iter().map(|(row, _)| *row as u32).collect()).into_iter();
        let vector = |part: &Part| &embeddings[part.feature as usize * p.len()..][..p.len()];
        let (mut all, unit) = (Vec::new(), self.predictor.label_unit());
        for (row, parts) in parts {
            let terms = parts.iter().array_combinations().zip(&mut attention).map(|([a, b], weight)| {
                let product: f32 = itertools::izip!(vector(a), vector(b), p).map(|(a, b, p)| a * b * p).sum();
                ([a.unit, b.unit], weight * product * a.value * b.value * unit, weight)
            });
            // A column of several values has several terms with each other column, and some with itself.
            for (pair, terms) in &terms.sorted_by_key(|term| term.0).chunk_by(|term| term.0) {
                let (contribution, weight) =
                    terms.fold((0.0, 0.0), |sums, term| (sums.0 + term.1, sums.1 + term.2));
                all.push(Interaction { row: *row, pair, contribution, attention: Some(weight) });
            }
        }
        all
    }

    fn occluded(&self, rows: &Rows, parts: &[(usize, Vec<Part>)]) -> Vec<Interaction> {
        let units = |parts: &[Part]| parts.iter().map(|part| part.unit).unique().collect_vec();
        let (mut features, mut values, mut fields, mut starts) =
            (Vec::new(), Vec::new(), Vec::new(), vec![0]);
        for (row, parts) in parts {
            let (span, units) = (rows.entries(*row), units(parts));
            let singles = units.iter().map(|&unit| [Some(unit), None]);
            let pairs = units.iter().array_combinations().map(|[&a, &b]| [Some(a), Some(b)]);
            for hidden in [[None, None]].into_iter().chain(singles).chain(pairs) {
                let first = values.len();
                features.extend_from_slice(&rows.features[span.clone()]);
                fields.extend(span.clone().filter_map(|entry| rows.field(entry)));
                values.extend(
                    span.clone().map(|entry| rows.values.as_ref().map_or(1.0, |values| values[entry])),
                );
                parts
                    .iter()
                    .filter(|part| hidden.contains(&Some(part.unit)))
                    .for_each(|part| values[first + part.position] = 0.0);
                starts.push(values.len() as u64);
            }
        }
        let variants = Rows {
            labels: vec![0.0; starts.len() - 1].into(),
            layout: Layout::Ragged {
                starts: starts.into(),
                fields: self.schema.fields.is_ok().then(|| fields.into()),
            },
            features: features.into(),
            values: Some(values.into()),
            weights: None,
            groups: None,
        };
        let (mut scores, mut all) = (self.predictor.scores(&variants).into_iter().map(f64::from), Vec::new());
        for (row, parts) in parts {
            let whole = scores.next().unwrap_or_default();
            let singles = units(parts).into_iter().zip(&mut scores).collect_vec();
            all.extend(singles.iter().array_combinations().zip(&mut scores).map(|([a, b], neither)| {
                Interaction {
                    row: *row,
                    pair: [a.0, b.0],
                    contribution: (whole - a.1 - b.1 + neither) as f32,
                    attention: None,
                }
            }));
        }
        all
    }
}
