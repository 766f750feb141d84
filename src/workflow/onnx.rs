//! A chosen model as one ONNX file.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::trained::Chosen;
use crate::data::{Encoder, Inputs, Task};
use crate::models::Registry;
use crate::onnx::Type;

impl Chosen<'_> {
    /// The file's bytes, and its inputs.
    pub fn to_onnx(&self, registry: &Registry) -> Result<(Vec<u8>, Inputs)> {
        let datasets = self.datasets();
        let encoders: Vec<Encoder> =
            datasets.iter().map(|&dataset| self.results.encoder(dataset)).try_collect()?;
        let mut inputs = Inputs::new(&encoders);
        let mut shares = Vec::new();
        let refusal = || format!("cannot export `{}`", self.plan().model);
        for (&dataset, encoder) in datasets.iter().zip(&encoders) {
            let blend = self.blend(registry, dataset)?;
            let wired = encoder.to_onnx(&mut inputs).with_context(refusal)?;
            shares.extend(blend.to_onnx(&wired).with_context(refusal)?);
        }
        let scores = shares.into_iter().reduce(|sum, share| sum + share).with_context(refusal)?;
        let bytes = match (self.results.run.schema.task, self.clip()) {
            (Task::Binary, _) => {
                // A runtime's own sigmoid loses the digits of a small probability.
                let odds_against = scores.cast(Type::Float64).unary("Neg").unary("Exp");
                (odds_against + 1f64)
                    .unary("Reciprocal")
                    .cast(Type::Float32)
                    .finish("the probability of a positive label")
            }
            (Task::Regression, clip) => clip
                .map_or(scores.clone(), |(low, high)| scores.clamp(low, high))
                .finish("the predicted label"),
        };
        Ok((bytes.with_context(refusal)?, inputs))
    }
}
