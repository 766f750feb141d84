//! Each kernel against its libtorch expression, for values and gradients, on shapes of every remainder.

use anyhow::Result;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use repro::data::{Dataset, Task};
use repro::models::{Builder, Kind, Model, Registry, Size};
use repro::ops::{Activation, AttentionNetwork, Group, Pass, Shift};
use repro::train::{Setup, Training};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::*;

const OPS: [&str; 23] = [
    "first_order",
    "bi_interaction",
    "field_vectors",
    "linear",
    "norm",
    "bias",
    "inner",
    "outer",
    "attention",
    "combine",
    "mixed",
    "tiles",
    "axes",
    "pair_sum",
    "weighted_pair_sum",
    "pair_forms",
    "anova",
    "cross",
    "gated_cross",
    "cin",
    "self_attention",
    "layer_norm",
    "each_times",
];

/// A kind from outside the crate, whose score is a projection of one op's output.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Probe {
    op: String,
    k: usize,
    units: usize,
    activation: Option<Activation>,
    dropout: f64,
}

impl Kind for Probe {
    const NAME: &str = "probe";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let (op, k, units, n) = (self.op.clone(), self.k, self.units, builder.field_count()?);
        let (bias, linear, embeddings) =
            (builder.bias(), builder.linear_weights(), builder.embeddings(Size(k)));
        let (activation, dropout, norm) = (
            self.activation.unwrap_or(Activation::Identity),
            Some(builder.rate(self.dropout)),
            builder.batch_norm("norm", n * k),
        );
        let mut weights = |name, shape| builder.weights(name, Group::Network, shape);
        let (matrix, offset) = (weights("matrix", [n * k, units]), weights("offset", [1, n * k]));
        let network = AttentionNetwork {
            weights: weights("w", [k, units]),
            bias: weights("b", [1, units]),
            projection: weights("h", [units, 1]),
        };
        let pairs = (0..n).flat_map(|i| (i + 1..n).map(move |j| [i, j])).collect::<Vec<_>>();
        let own = match op.as_str() {
            "weighted_pair_sum" => weights("own", [pairs.len(), k]),
            "pair_forms" => weights("own", [pairs.len() * k, k]),
            "cin" => weights("own", [n * n, units]),
            _ => weights("own", [1, n * k]),
        };
        let width = match op.as_str() {
            "first_order" | "pair_sum" | "weighted_pair_sum" | "pair_forms" | "anova" => 1,
            "cin" => k * units,
            "self_attention" | "each_times" => n * units,
            "bi_interaction" | "attention" => k,
            "linear" | "mixed" => units,
            "axes" => 3 * units,
            "inner" => n * (n - 1) / 2,
            "outer" => k * (k + 1) / 2,
            "combine" => n * k + 1,
            _ => n * k,
        };
        let projection = weights("projection", [width, 1]);
        Ok(move |pass: &Pass| {
            let x = pass.field_vectors(embeddings, n);
            let vectors = x.reshape([n, k]);
            let output = match op.as_str() {
                "first_order" => pass.first_order(bias, Some(linear)),
                "bi_interaction" => pass.bi_interaction(embeddings),
                "linear" => pass.linear(&x, matrix),
                "norm" => pass.activate(&x, Shift::Norm(norm), activation, dropout),
                "bias" => pass.activate(&x, Shift::Bias(offset), activation, dropout),
                "inner" => pass.inner_products(&x, n),
                "outer" => pass.outer_product(&x, n),
                "attention" => pass.attention_pooling(embeddings, network, dropout),
                "combine" => pass.concatenate(&[pass.row_sums(&x), pass.add(&[x.clone(), x.clone()])]),
                // An expression feeds two kernels, and a parameter is used both ways.
                "mixed" => {
                    let shared = pass.raw(std::slice::from_ref(&x), [n * k], |x| x[0].sin())
                        * pass.parameter(offset).flatten();
                    pass.linear(&shared, matrix) * pass.row_sums(&shared).tanh()
                        - x.reshape([1, n * k]).matmul(&pass.parameter(matrix)).flatten()
                }
                "tiles" => &x * &x * pass.parameter(offset).flatten() + pass.parameter(offset).flatten(),
                // Kernels on a value of two axes.
                "axes" => {
                    let chosen = x.reshape([n, k]).select(0, [1, 0, 1]).select(1, (0..k).rev());
                    let layer = pass.linear(&chosen, network.weights);
                    (pass.activate(&layer, Shift::Bias(network.bias), activation, dropout)
                        + chosen.sum(1).reshape([3, 1]))
                    .flatten()
                }
                "pair_sum" => pass.pair_sum(&vectors, &pairs, None),
                "weighted_pair_sum" => pass.pair_sum(&vectors, &pairs, Some(&pass.parameter(own))),
                "pair_forms" => pass.pair_forms(&vectors, own),
                "anova" => pass.anova(&vectors, 2 + units % 3),
                "cross" => pass.cross(&x.tanh(), &x, &x.sigmoid()),
                "gated_cross" => pass.cross(&x, &x, &pass.row_sums(&x).tanh()),
                "cin" => {
                    let first = vectors.transpose(0, 1);
                    pass.compressed_interaction(&first, &first.tanh(), own).flatten()
                }
                "self_attention" => {
                    let query = pass.linear(&vectors, network.weights);
                    let heads = if units.is_multiple_of(2) { 2 } else { 1 };
                    pass.self_attention([&query, &query.tanh(), &query.sigmoid()], heads, 0.3, dropout)
                        .flatten()
                }
                "layer_norm" => pass.layer_norm(&(&x + pass.parameter(offset).flatten()), own, offset),
                "each_times" => vectors.each_times(&pass.parameter(matrix)).flatten(),
                _ => x,
            };
            pass.linear(&output, projection)
        })
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_kernel_agrees_with_its_expression(
        k in prop_oneof![1usize..20, 60usize..85],
        units in prop_oneof![1usize..20, 60usize..85],
        fields in 2u16..7,
        rows in prop_oneof![2usize..40, 250usize..300],
        form in prop::sample::select(vec![Form::OneHot, Form::Ragged]),
        activation in prop::sample::select(vec!["relu", "tanh", "sigmoid", "identity"]),
        dropout in prop::sample::select(vec![0.0, 0.3]),
        task in prop::sample::select(vec![Task::Regression, Task::Binary]),
        seed in 0u64..1000,
    ) {
        let data = dataset(&random_rows(form, fields, rows, seed), form, fields, task);
        for op in OPS {
            assert_engines_agree(&data, &json!({"op": op, "k": k, "units": units, "activation": activation, "dropout": dropout}), seed);
        }
    }

    #[test]
    fn attention_on_long_rows_agrees_with_its_expression(
        k in 1usize..20,
        units in 1usize..20,
        fields in 16u16..24,
        rows in 2usize..40,
        form in prop::sample::select(vec![Form::OneHot, Form::Ragged]),
        seed in 0u64..1000,
    ) {
        let mut rows = random_rows(form, fields, rows, seed);
        if form == Form::Ragged {
            rows[0].truncate(seed as usize % 3);
        }
        let data = dataset(&rows, form, fields, Task::Binary);
        assert_engines_agree(&data, &json!({"op": "attention", "k": k, "units": units}), seed);
    }
}

fn assert_engines_agree(data: &Dataset, probe: &serde_json::Value, seed: u64) {
    let (registry, settings) = (Registry::default().with::<Probe>(), settings(&[&one_plain_step(), probe]));
    let [kernel, expression] = ENGINES.map(|engine| {
        let setup = Setup { kind: "probe", settings: &settings, seed };
        let mut training = Training::new(&registry, data, &[setup], &[None], engine).unwrap();
        scramble(&mut training, 0, seed);
        let scores = scores(&training, data).remove(0);
        training.steps(1);
        (scores, values(&training, 0))
    });
    assert_close(&kernel.0, &expression.0, 1e-5, &probe.to_string());
    assert_same_values(&kernel.1, &expression.1, 1e-5, &probe.to_string());
}

#[test]
fn dropout_drops_its_share_independently_and_keeps_the_mean() {
    use repro::ops::{Batch, Blueprint, Gradients, Loss, Reduction, Store};
    let mut blueprint = Blueprint::default();
    let (rate, mut batch) = (blueprint.rate(0.3), Batch::default());
    (0..1000).for_each(|_| batch.embedded.push_present(std::iter::empty()));
    (batch.labels, batch.weights) = (vec![0.0; 1000], vec![1.0; 1000]);
    // A training pass shows its values only to a raw expression.
    let masks = |seed: u64, step: u64| {
        let (sender, seen) = std::sync::mpsc::channel();
        let graph = Pass::record(&[], |pass| {
            let ones = pass.pair_counts().at_least(1.0).select(0, [0; 100]);
            pass.raw(&[pass.dropout(&ones, rate), pass.dropout(&ones, rate)], [1], move |masks| {
                sender
                    .send([0, 1].map(|site| Vec::<f32>::try_from(masks[site].flatten(0, -1)).unwrap()))
                    .unwrap();
                masks[0].narrow(2, 0, 1)
            })
        });
        let store = Store::new(&[(&blueprint, seed)], tch::Device::Cpu);
        let objective = (Loss::Logistic, Reduction::Sum);
        graph.unwrap().differentiate(&store, &batch, step, objective, &mut Gradients::new(&store));
        seen.recv().unwrap()
    };
    let [first, second_site] = masks(1, 0);
    assert!((first.iter().map(|&value| f64::from(value)).sum::<f64>() / 1e5 - 1.0).abs() < 0.01);
    assert_eq!(first, masks(1, 0)[0]);
    for other in [&second_site[..], &masks(1, 1)[0], &masks(2, 0)[0], &first[1..], &first[100..]] {
        let both = first.iter().zip(other).filter(|(a, b)| **a == 0.0 && **b == 0.0).count() as f64
            / other.len() as f64;
        assert!((both - 0.09).abs() < 0.004, "{both}");
    }
}

#[test]
fn the_switch_that_ci_uses_turns_avx512_off() {
    let is_off = std::env::var_os("REPRO_NO_AVX512").is_some_and(|value| value == "1");
    assert!(!is_off || repro::ops::system::instruction_set() != "AVX-512");
}
