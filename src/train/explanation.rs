//! What each pair of a row's columns adds to its score.
//!
//! For any model, that is s(x) − s(x without a) − s(x without b) + s(x without both), which for FM is
//! exactly ⟨vₐ, v_b⟩ xₐx_b. For AFM it is the pair's own term, aₐ_b pᵀ(xₐvₐ ⊙ x_bv_b).
//!
//! Such a term may be large where there is no interaction: if all of b's vectors are alike, it is an effect of a
//! alone. So a pair's strength puts another row's values in place of those left out. For FM that gives
//! ⟨vₐ − vₐ′, v_b − v_b′⟩, in which each column's own effect cancels.

use std::ops::Range;

use itertools::Itertools;
use rand::RngExt;

use super::feed::Reader;
use super::{Blend, Predictor, Weights};
use crate::data::{Layout, Rows, Schema};
use crate::ops::stream;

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
    /// Its index in the row.
    position: usize,
}

pub struct Explainer<'a> {
    model: &'a Blend,
    schema: &'a Schema,
    rows: &'a Rows,
    reader: Reader<'a>,
    /// AFM, its embeddings, and its projection p.
    attentive: Option<(&'a Predictor, Vec<f32>, Vec<f32>)>,
}

impl<'a> Explainer<'a> {
    /// `weights` are those of the model's first member.
    pub fn new(model: &'a Blend, schema: &'a Schema, rows: &'a Rows, weights: &Weights) -> Self {
        let schema = model.only().map_or(schema, Predictor::schema);
        let with_weights = |afm| Some((afm, weights.values("embeddings")?, weights.values("projection")?));
        let attentive = model.only().filter(|only| only.sums_attended_pairs()).and_then(with_weights);
        Self { model, schema, rows, reader: Reader::new(schema, rows), attentive }
    }

    /// The entries of a row that take part in pairs.
    pub fn width(&self, row: usize) -> usize {
        self.parts(row).len()
    }

    pub fn has_attention(&self) -> bool {
        self.attentive.is_some()
    }

    /// The pairs of these rows, row after row.
    pub fn explain(&self, chosen: Range<usize>) -> Vec<Interaction> {
        let parts = chosen.map(|row| (row, self.parts(row))).collect_vec();
        match &self.attentive {
            Some((afm, embeddings, projection)) => self.attended(afm, &parts, embeddings, projection),
            None => self.differences(&parts, |_| Vec::new()),
        }
    }

    /// The pairs of these rows, each against another row's values. Halving undoes the spread that the other row adds.
    pub fn contrast(&self, chosen: impl Iterator<Item = usize>) -> Vec<Interaction> {
        let parts = chosen.map(|row| (row, self.parts(row))).collect_vec();
        let donor = |row: usize| {
            let ahead = stream(row as u64, "donor").random_range(1..self.rows.len().max(2));
            self.parts((row + ahead) % self.rows.len())
        };
        let halved = |one: Interaction| Interaction { contribution: one.contribution / 2.0, ..one };
        self.differences(&parts, donor).into_iter().map(halved).collect()
    }

    fn parts(&self, row: usize) -> Vec<Part> {
        let first = self.rows.entries(row).start;
        let entries = self.reader.entries(row).enumerate();
        let present = entries.filter(|(_, entry)| entry.1 != 0.0 && entry.2.embedded.is_some());
        let part = |(position, (feature, value, ..)): (usize, (u32, f32, _, _))| {
            let unit = self.rows.field(first + position).map_or(feature, u32::from);
            Part { unit, feature, value, position }
        };
        present.map(part).collect()
    }

    fn attended(
        &self,
        afm: &Predictor,
        parts: &[(usize, Vec<Part>)],
        embeddings: &[f32],
        p: &[f32],
    ) -> Vec<Interaction> {
        let mut attention =
            afm.attention(self.rows, parts.iter().map(|(row, _)| *row as u32).collect()).into_iter();
        let vector = |part: &Part| &embeddings[part.feature as usize * p.len()..][..p.len()];
        let (mut all, unit) = (Vec::new(), afm.label_unit());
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

    /// The second difference of the score, when two units give way to those among the row's `substitutes`.
    fn differences(
        &self,
        parts: &[(usize, Vec<Part>)],
        substitutes: impl Fn(usize) -> Vec<Part>,
    ) -> Vec<Interaction> {
        let units = |parts: &[Part]| parts.iter().map(|part| part.unit).unique().collect_vec();
        // Each is a field, a feature and a value.
        let (mut entries, mut starts) = (Vec::<(u16, u32, f32)>::new(), vec![0]);
        for (row, parts) in parts {
            let (units, substitutes) = (units(parts), substitutes(*row));
            let own = self
                .rows
                .entries(*row)
                .map(|at| (self.rows.field(at).unwrap_or(0), self.rows.features[at], self.rows.value(at)));
            let singles = units.iter().map(|&unit| [Some(unit), None]);
            let pairs = units.iter().array_combinations().map(|[&a, &b]| [Some(a), Some(b)]);
            for hidden in [[None, None]].into_iter().chain(singles).chain(pairs) {
                let (first, is_hidden) = (entries.len(), |part: &&Part| hidden.contains(&Some(part.unit)));
                entries.extend(own.clone());
                parts.iter().filter(is_hidden).for_each(|part| entries[first + part.position].2 = 0.0);
                let field = |part: &Part| if self.schema.fields.is_ok() { part.unit as u16 } else { 0 };
                entries.extend(
                    substitutes.iter().filter(is_hidden).map(|part| (field(part), part.feature, part.value)),
                );
                entries[first..].sort_by_key(|entry| entry.0);
                starts.push(entries.len() as u64);
            }
        }
        let (fields, features, values): (Vec<_>, Vec<_>, Vec<_>) = entries.into_iter().multiunzip();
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
        let (mut scores, mut all) = (self.model.scores(&variants).into_iter().map(f64::from), Vec::new());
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
