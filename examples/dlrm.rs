// DLRM (Naumov et al. 2019) on categories: ŷ = w₀ + MLP(⟨fᵢ, fⱼ⟩ for each pair of fields).
//
//     cargo run --release --example dlrm -- run examples/dlrm.toml

use repro::prelude::*;
use serde::{Deserialize, Serialize};

/// The fields are the model's keys in an experiment file.
#[derive(Serialize, Deserialize)]
#[serde(default)]
struct Dlrm {
    embedding_size: Size,
    pair_dropout: Probability,
    #[serde(flatten)]
    top: MlpSettings,
}

impl Default for Dlrm {
    fn default() -> Self {
        Self { embedding_size: Size(16), pair_dropout: Probability(0.0), top: MlpSettings::default() }
    }
}

impl Kind for Dlrm {
    const NAME: &str = "dlrm";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.embedding_size)?;
        let pairs = fields.pairs()?.0.len();
        let top = Mlp::new(&mut builder.scope("top"), pairs, &self.top);
        let (bias, dropout) = (builder.bias(), builder.rate(self.pair_dropout.0));
        Ok(move |pass: &Pass| {
            let vectors = fields.matrix(pass); // [fields, k]
            let products = vectors.matmul(&vectors.transpose(0, 1)).upper_triangle(1); // [pairs]
            pass.first_order(bias, None) + top.forward(pass, &pass.dropout(&products, dropout))
        })
    }
}

fn main() -> std::process::ExitCode {
    repro::cli::main(&Registry::default().with::<Dlrm>())
}
