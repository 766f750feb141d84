//! Trained models whose weighted scores add up to one model's.

use anyhow::Result;
use itertools::Itertools;

use super::Predictor;
use super::blend::add_scores;
use super::ranking::Recommender;
use crate::data::{Log, Rows, WiredField};
use crate::onnx::Wire;

/// Trained models on the same feature columns.
#[derive(Default)]
pub struct Blend {
    members: Vec<Member>,
}

struct Member {
    predictor: Predictor,
    weight: f64,
    clip: Option<(f32, f32)>,
}

impl Blend {
    pub fn add(&mut self, predictor: Predictor, weight: f64, clip: Option<(f32, f32)>) {
        self.members.push(Member { predictor, weight, clip });
    }

    /// Scales the weights to add up to 1.
    pub fn normalised(mut self) -> Self {
        let total: f64 = self.members.iter().map(|member| member.weight).sum();
        self.members.iter_mut().for_each(|member| member.weight /= total);
        self
    }

    /// The model, if there is just one.
    pub fn only(&self) -> Option<&Predictor> {
        self.members.iter().exactly_one().ok().map(|member| &member.predictor)
    }

    pub fn recommender<'a>(&'a self, log: &'a Log) -> Recommender<'a> {
        Recommender::new(
            self.members.iter().map(|member| (member.predictor.scorer(log), member.weight)).collect(),
            log,
        )
    }

    /// Each member's share of [`Self::scores`], in an ONNX graph.
    pub fn to_onnx(&self, wired: &[WiredField]) -> Result<Vec<Wire>> {
        let share = |Member { predictor, weight, clip }: &Member| {
            let scores = predictor.to_onnx(wired)?;
            Ok(clip.map_or(scores.clone(), |(low, high)| scores.clamp(low, high)) * *weight as f32)
        };
        self.members.iter().map(share).collect()
    }

    pub fn scores(&self, rows: &Rows) -> Vec<f32> {
        let mut sums = Vec::new();
        for Member { predictor, weight, clip } in &self.members {
            add_scores(&mut sums, &predictor.scores(rows), *weight, *clip);
        }
        sums
    }
}
