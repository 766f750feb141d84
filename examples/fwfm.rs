// The field-weighted FM (Pan et al. 2018): ŷ = w₀ + Σ wᵢxᵢ + Σₐ<ᵦ rₐᵦ ⟨fₐ, fᵦ⟩, with a weight for each pair of fields.
//
//     cargo run --release --example fwfm -- run examples/fwfm.toml

use repro::prelude::*;
use serde::{Deserialize, Serialize};

/// The fields are the model's keys in an experiment file.
#[derive(Serialize, Deserialize)]
#[serde(default)]
struct FwFm {
    embedding_size: Size,
    pair_dropout: Probability,
}

impl Default for FwFm {
    fn default() -> Self {
        Self { embedding_size: Size(16), pair_dropout: Probability(0.0) }
    }
}

impl Kind for FwFm {
    const NAME: &str = "fwfm";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let linear = Linear::new(builder);
        let fields = Fields::new(builder, self.embedding_size)?;
        let pairs = fields.count * (fields.count - 1) / 2;
        ensure!(pairs > 0, "it needs two fields");
        // With every weight at 1, it starts as FM.
        let weights =
            builder.parameter("pairs", Group::Network, Role::Weights, [pairs, 1], Init::Constant(1.0));
        let dropout = Regulariser::new(builder, Size(pairs), false, self.pair_dropout);
        Ok(move |pass: &Pass| {
            let products = pass.inner_products(&fields.forward(pass), fields.count);
            pass.add(&[linear.forward(pass), pass.linear(&dropout.forward(pass, &products), weights)])
        })
    }
}

fn main() -> std::process::ExitCode {
    repro::cli::main(&Registry::default().with::<FwFm>())
}
