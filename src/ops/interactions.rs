//! The ways in which models combine field vectors. Each is written over primitives, and has a fused kernel.

use itertools::Itertools;

use super::graph::{Fused, PairSum, SelfAttention};
use super::pass::Pass;
use super::store::{Parameter, Rate};
use super::value::Value;

impl Pass<'_> {
    /// ⟨fᵢ, fⱼ⟩ for i < j, of n vectors: `[n (n − 1) / 2]`.
    pub fn inner_products(&self, vectors: &Value, fields: usize) -> Value {
        let matrix = vectors.reshape([fields, vectors.size() / fields.max(1)]);
        let products = matrix.matmul(&matrix.transpose(0, 1)).upper_triangle(1);
        products.fused(Fused::InnerProducts { fields }, &[&matrix])
    }

    /// The upper triangle of s sᵀ, where s is the sum of n vectors: `[k (k + 1) / 2]`.
    /// A linear layer on it is sᵀ W s with a symmetric W, the outer product by superposition.
    pub fn outer_product(&self, vectors: &Value, fields: usize) -> Value {
        let matrix = vectors.reshape([fields, vectors.size() / fields.max(1)]);
        let sum = matrix.sum(0);
        (sum.reshape([sum.size(), 1]) * sum)
            .upper_triangle(0)
            .fused(Fused::OuterProduct { fields }, &[&matrix])
    }

    /// Σ ⟨w ⊙ vᵢ, vⱼ⟩ over the `pairs` (i, j) of `[n, k]` vectors: `[1]`. `weights` has a w for each pair, as
    /// `[pairs, k]`. Without them, w is 1.
    pub fn pair_sum(&self, vectors: &Value, pairs: &[[usize; 2]], weights: Option<&Value>) -> Value {
        let [firsts, seconds] = [0, 1].map(|side| vectors.select(0, pairs.iter().map(|pair| pair[side])));
        let products = firsts * seconds;
        let sum = self.row_sums(&weights.map_or(products.clone(), |weights| &products * weights));
        let is_shared = |weights: &Value| !weights.is_per_row() && weights.shape() == products.shape();
        if vectors.shape().len() != 2 || !weights.is_none_or(is_shared) {
            return sum;
        }
        let inputs = std::iter::once(vectors).chain(weights).collect_vec();
        let are_disjoint = pairs.as_flattened().iter().all_unique();
        let kernel = PairSum { vectors: vectors.shape()[0], pairs: pairs.into(), are_disjoint };
        sum.fused(Fused::PairSum(kernel), &inputs)
    }

    /// Σᵢ<ⱼ fᵢᵀ Mᵢⱼ fⱼ of `[n, k]` vectors: `[1]`. `matrices` has each pair's M, one below the other.
    pub fn pair_forms(&self, vectors: &Value, matrices: Parameter) -> Value {
        let (fields, k) = (vectors.shape()[0], vectors.width());
        let vectors = vectors.reshape([fields, k]);
        let (firsts, seconds): (Vec<_>, Vec<_>) =
            (0..fields).array_combinations().map(|[i, j]| (i, j)).unzip();
        let turned = vectors.select(0, firsts).each_times(&self.parameter(matrices));
        let products = turned.flatten() * vectors.select(0, seconds).flatten();
        products.sum(0).fused(Fused::PairForms { fields, matrices }, &[&vectors])
    }

    /// The ANOVA kernel of `[n, k]` vectors: the sum of fᵢ ⊙ … ⊙ fⱼ over all sets of `order` of them, and over k: `[1]`.
    pub fn anova(&self, vectors: &Value, order: usize) -> Value {
        let fields = vectors.shape()[0];
        let vectors = vectors.reshape([fields, vectors.size() / fields]);
        // The products of m vectors that end at j are fⱼ times those of m − 1 that end before j.
        let ending_at = (1..order).fold(vectors.clone(), |shorter, _| &vectors * shorter.sum_before(0));
        self.row_sums(&ending_at).fused(Fused::Anova { fields, order: order.max(1) }, &[&vectors])
    }

    /// A cross layer's x + x₀ ⊙ gate. The gate has the shape of the other two, or one number for their last axis.
    pub fn cross(&self, x: &Value, x0: &Value, gate: &Value) -> Value {
        let crossed = x + x0 * gate;
        let leading = |value: &Value| value.shape()[..value.shape().len() - 1].to_vec();
        let is_whole = |value: &Value| value.shape() == crossed.shape();
        let fits = is_whole(x) && is_whole(x0) && leading(gate) == leading(x);
        match fits {
            true => crossed.fused_by_rows(Fused::Cross, &[x, x0, gate]),
            false => crossed,
        }
    }

    /// A layer of xDeepFM's CIN, Σᵢₘ firstᵢ lastₘ Wᵢₘ for each of k dimensions: `[k, n]` and `[k, m]` → `[k, maps]`.
    pub fn compressed_interaction(&self, first: &Value, last: &Value, weights: Parameter) -> Value {
        let (k, n, m) = (first.shape()[0], first.width(), last.width());
        let products = first.reshape([k, n, 1]) * last.reshape([k, 1, m]);
        let maps = self.linear(&products.reshape([k, n * m]), weights);
        maps.fused_by_rows(Fused::CompressedInteraction(weights), &[first, last])
    }

    /// softmax(scale · Q Kᵀ) V for each head, side by side. All three and the result are `[n, heads · d]`.
    /// `dropout` drops attention weights.
    pub fn self_attention(
        &self,
        inputs: [&Value; 3],
        heads: usize,
        scale: f64,
        dropout: Option<Rate>,
    ) -> Value {
        let (fields, size) = (inputs[0].shape()[0], inputs[0].width());
        let by_head = |input: &Value| input.reshape([fields, heads, size / heads.max(1)]).transpose(0, 1);
        let [query, key, value] = inputs.map(by_head);
        let dropout = self.site(dropout);
        let weights = self.dropped((query.matmul(&key.transpose(1, 2)) * scale).softmax(), dropout);
        let joined = weights.matmul(&value).transpose(0, 1).reshape([fields, size]);
        let kernel = Fused::SelfAttention(SelfAttention { fields, heads, scale: scale as f32, dropout });
        joined.fused_by_rows(kernel, &inputs)
    }
}
