//! AFM's pooling for long rows and a narrow attention network. Each SIMD lane takes a row, so no lane idles however
//! small k and t are, and a pair's vector is never stored.

use pulp::Simd;

use super::pairs::pair_count;
use super::tape::{Flow, Operand, Run};
use crate::ops::batch::Listed;
use crate::ops::floats::{Buffer, Floats};
use crate::ops::graph::AttentionNetwork;
use crate::ops::simd::{Lanes, lane_count};
use crate::ops::store::{Parameter, Store};

/// The hidden units that stay in registers together.
const UNITS: usize = 8;
/// Shorter rows share so many pairs that it pays to list each once.
const FEWEST_ENTRIES: usize = 14;
/// A wider network is faster as a matrix product.
const WIDEST_NETWORK: usize = 32;

/// Whether this kernel is the faster one. Rows are padded to the longest, so they must be alike.
pub fn suits(rows: &Listed, t: usize) -> bool {
    let lengths = (0..rows.len()).map(|row| rows.row(row).len());
    let longest = lengths.clone().max().unwrap_or(0);
    let pairs: usize = lengths.map(pair_count).sum();
    t <= WIDEST_NETWORK && longest >= FEWEST_ENTRIES && 2 * rows.len() * pair_count(longest) <= 3 * pairs
}

impl Run<'_> {
    pub fn attention_by_rows(&mut self, embeddings: Parameter, parameters: AttentionNetwork) -> Operand {
        let rows = &self.batch.embedded;
        let (table, network) = (self.store.slice(embeddings), Network::new(self.store, parameters));
        let mut output = Floats::output(rows.len(), network.k);
        let mut weights = Vec::new();
        vectorized!(|simd| {
            let mut block = Block::new(simd, network.k);
            for first in (0..rows.len()).step_by(lane_count(simd)) {
                block.gather(rows, first, table);
                let own = block.weigh(&network);
                block.pool(&own, &mut output[first * network.k..]);
                match self.step {
                    Some(_) => weights.push(own),
                    None => block.list_weights(&own, rows, first, &mut self.attention),
                }
            }
        });
        self.record(output, move |gradient, flow| {
            vectorized!(|simd| {
                let mut block = Block::new(simd, network.k);
                let mut totals = NetworkGradient::new(simd, &network);
                for (first, own) in (0..rows.len()).step_by(lane_count(simd)).zip(&weights) {
                    block.gather(rows, first, table);
                    let vectors = block.backward(&network, own, &gradient[first * network.k..], &mut totals);
                    block.scatter(&vectors, rows, first, flow.table(embeddings));
                }
                totals.send(&network, parameters, flow);
            });
        })
    }
}

/// The attention network, in groups of [`UNITS`] that are padded with zeros.
struct Network {
    k: usize,
    t: usize,
    groups: Vec<Group<f32>>,
}

struct Group<T> {
    /// `[k, UNITS]`.
    weights: Vec<[T; UNITS]>,
    bias: [T; UNITS],
    projection: [T; UNITS],
}

impl Network {
    fn new(store: &Store, parameters: AttentionNetwork) -> Self {
        let [k, t] = store.shape(parameters.weights);
        let group = |first: usize| {
            let units =
                |row: &[f32]| std::array::from_fn(|unit| row.get(first + unit).copied().unwrap_or(0.0));
            Group {
                weights: store.slice(parameters.weights).chunks_exact(t).map(units).collect(),
                bias: units(store.slice(parameters.bias)),
                projection: units(store.slice(parameters.projection)),
            }
        };
        Self { k, t, groups: (0..t).step_by(UNITS).map(group).collect() }
    }
}

/// The network's gradient, with each lane's share apart.
struct NetworkGradient<S: Simd>(Vec<Group<Lanes<S>>>);

impl<S: Simd> NetworkGradient<S> {
    #[inline(always)]
    fn new(simd: S, network: &Network) -> Self {
        let zeros = [Lanes::splat(simd, 0.0); UNITS];
        let group = |_| Group { weights: vec![zeros; network.k], bias: zeros, projection: zeros };
        Self(network.groups.iter().map(group).collect())
    }

    #[inline(always)]
    fn send(&self, network: &Network, parameters: AttentionNetwork, flow: &mut Flow) {
        for unit in 0..network.t {
            let (group, within) = (&self.0[unit / UNITS], unit % UNITS);
            flow.parameter(parameters.bias)[unit] += group.bias[within].sum();
            flow.parameter(parameters.projection)[unit] += group.projection[within].sum();
            for (axis, weights) in group.weights.iter().enumerate() {
                flow.parameter(parameters.weights)[axis * network.t + unit] += weights[within].sum();
            }
        }
    }
}

/// As many rows as there are lanes.
struct Block<S: Simd> {
    simd: S,
    k: usize,
    /// The entries of the longest.
    length: usize,
    /// xᵢvᵢ: `[length, k, lanes]`.
    vectors: Buffer,
    /// 1 where a row has the entry: `[length, lanes]`.
    present: Buffer,
}

#[inline(always)]
fn registers<S: Simd>(values: &[f32]) -> &[S::f32s] {
    bytemuck::cast_slice(values)
}

#[inline(always)]
fn registers_mut<S: Simd>(values: &mut [f32]) -> &mut [S::f32s] {
    bytemuck::cast_slice_mut(values)
}

impl<S: Simd> Block<S> {
    #[inline(always)]
    fn new(simd: S, k: usize) -> Self {
        Self { simd, k, length: 0, vectors: Buffer::default(), present: Buffer::default() }
    }

    #[inline(always)]
    fn lanes(&self, register: S::f32s) -> Lanes<S> {
        Lanes { simd: self.simd, parts: [register] }
    }

    #[inline(always)]
    fn splat(&self, value: f32) -> Lanes<S> {
        Lanes::splat(self.simd, value)
    }

    #[inline(always)]
    fn zeros(&self, registers: usize) -> Buffer {
        Buffer::zeros(registers * lane_count(self.simd))
    }

    /// The batch's rows that it holds, from `first` on.
    #[inline(always)]
    fn own_rows(&self, rows: &Listed, first: usize) -> std::ops::Range<usize> {
        first..rows.len().min(first + lane_count(self.simd))
    }

    #[inline(always)]
    fn vector(&self, entry: usize) -> &[S::f32s] {
        &registers::<S>(&self.vectors)[entry * self.k..][..self.k]
    }

    #[inline(always)]
    fn gather(&mut self, rows: &Listed, first: usize, table: &[f32]) {
        let (k, lanes) = (self.k, lane_count(self.simd));
        self.length = self.own_rows(rows, first).map(|row| rows.row(row).len()).max().unwrap_or(0);
        (self.vectors, self.present) = (self.zeros(self.length * k), self.zeros(self.length));
        for (lane, row) in self.own_rows(rows, first).enumerate() {
            for (index, (entry, vector)) in
                rows.row(row).iter().zip(self.vectors.chunks_exact_mut(k * lanes)).enumerate()
            {
                self.present[index * lanes + lane] = 1.0;
                for (axis, value) in
                    vector.chunks_exact_mut(lanes).zip(&table[entry.feature as usize * k..][..k])
                {
                    axis[lane] = entry.value * value;
                }
            }
        }
    }

    /// eᵢⱼ W + b, for one group of units.
    #[inline(always)]
    fn hidden(&self, group: &Group<f32>, i: usize, j: usize) -> [Lanes<S>; UNITS] {
        let mut sums = [self.splat(0.0); UNITS];
        for (sum, &bias) in sums.iter_mut().zip(&group.bias) {
            *sum = self.splat(bias);
        }
        for ((&a, &b), weights) in self.vector(i).iter().zip(self.vector(j)).zip(&group.weights) {
            let product = self.lanes(a) * self.lanes(b);
            for unit in 0..UNITS {
                sums[unit] = product.mul_add(self.splat(weights[unit]), sums[unit]);
            }
        }
        sums
    }

    /// aᵢⱼ for each pair i < j: `[pairs, lanes]`. It is 0 where a row lacks the pair.
    #[inline(always)]
    fn weigh(&self, network: &Network) -> Buffer {
        const ABSENT: f32 = -1e30;
        let mut buffer = self.zeros(pair_count(self.length));
        let (weights, present) = (registers_mut::<S>(&mut buffer), registers::<S>(&self.present));
        let (mut top, mut pair) = (self.splat(ABSENT), 0);
        for i in 0..self.length {
            for (j, &has_j) in present.iter().enumerate().skip(i + 1) {
                // A row that has j has i too.
                let mut score = (self.splat(1.0) - self.lanes(has_j)) * ABSENT;
                for group in &network.groups {
                    let hidden = self.hidden(group, i, j);
                    for (hidden, &projection) in hidden.iter().zip(&group.projection) {
                        score = self.splat(0.0).max(*hidden).mul_add(self.splat(projection), score);
                    }
                }
                top = top.max(score);
                weights[pair] = score.parts[0];
                pair += 1;
            }
        }
        let mut total = self.splat(f32::MIN_POSITIVE);
        for weight in weights.iter_mut() {
            let score = self.lanes(*weight);
            let power = (score - top).exp().where_positive(score - ABSENT / 2.0);
            total = total + power;
            *weight = power.parts[0];
        }
        let share = self.splat(1.0) / total;
        for weight in weights {
            *weight = (self.lanes(*weight) * share).parts[0];
        }
        buffer
    }

    /// Writes Σ aᵢⱼ eᵢⱼ for each of its rows, which are the first of `output`.
    #[inline(always)]
    fn pool(&self, weights: &[f32], output: &mut [f32]) {
        let (mut pooled, mut partners) = (self.zeros(self.k), self.zeros(self.k));
        let mut weights = registers::<S>(weights).iter();
        for i in 0..self.length {
            partners.fill(0.0);
            let partners = registers_mut::<S>(&mut partners);
            for (j, &weight) in (i + 1..self.length).zip(&mut weights) {
                for (sum, &b) in partners.iter_mut().zip(self.vector(j)) {
                    *sum = self.simd.mul_add_e_f32s(b, weight, *sum);
                }
            }
            for ((sum, &a), &partner) in
                registers_mut::<S>(&mut pooled).iter_mut().zip(self.vector(i)).zip(&*partners)
            {
                *sum = self.simd.mul_add_e_f32s(a, partner, *sum);
            }
        }
        let lanes = lane_count(self.simd);
        for (lane, row) in output.chunks_exact_mut(self.k).take(lanes).enumerate() {
            row.iter_mut().zip(pooled.chunks_exact(lanes)).for_each(|(value, axis)| *value = axis[lane]);
        }
    }

    /// Appends the weights of each row's own pairs.
    #[inline(always)]
    fn list_weights(&self, weights: &[f32], rows: &Listed, first: usize, list: &mut Vec<f32>) {
        let lanes = lane_count(self.simd);
        for (lane, row) in self.own_rows(rows, first).enumerate() {
            let (length, mut start) = (rows.row(row).len(), 0);
            for i in 0..length {
                list.extend(
                    weights[start * lanes..].chunks_exact(lanes).take(length - 1 - i).map(|pair| pair[lane]),
                );
                start += self.length - 1 - i;
            }
        }
    }

    /// The gradient of each pair's score, through the softmax. `pulled` is that of the pooled vector.
    #[inline(always)]
    fn score_gradients(&self, weights: &[S::f32s], pulled: &[S::f32s]) -> Buffer {
        let (mut buffer, mut gated) = (self.zeros(weights.len()), self.zeros(self.k));
        let (pulls, gated) = (registers_mut::<S>(&mut buffer), registers_mut::<S>(&mut gated));
        let (mut mean, mut pair) = (self.splat(0.0), 0);
        for i in 0..self.length {
            for ((gated, &a), &pull) in gated.iter_mut().zip(self.vector(i)).zip(pulled) {
                *gated = self.simd.mul_f32s(a, pull);
            }
            for j in i + 1..self.length {
                let mut pull = self.splat(0.0);
                for (&gated, &b) in gated.iter().zip(self.vector(j)) {
                    pull = self.lanes(gated).mul_add(self.lanes(b), pull);
                }
                mean = pull.mul_add(self.lanes(weights[pair]), mean);
                pulls[pair] = pull.parts[0];
                pair += 1;
            }
        }
        for (pull, &weight) in pulls.iter_mut().zip(weights) {
            *pull = ((self.lanes(*pull) - mean) * self.lanes(weight)).parts[0];
        }
        buffer
    }

    /// Adds to the network's gradient, and returns that of `vectors`. Its rows are the first of `gradient`.
    #[inline(always)]
    fn backward(
        &self,
        network: &Network,
        weights: &[f32],
        gradient: &[f32],
        totals: &mut NetworkGradient<S>,
    ) -> Buffer {
        let (k, lanes) = (self.k, lane_count(self.simd));
        let mut pulled = self.zeros(k);
        for (lane, row) in gradient.chunks_exact(k).take(lanes).enumerate() {
            pulled.chunks_exact_mut(lanes).zip(row).for_each(|(axis, value)| axis[lane] = *value);
        }
        let (weights, pulled) = (registers::<S>(weights), registers::<S>(&pulled));
        let scores = self.score_gradients(weights, pulled);
        let mut buffer = self.zeros(self.length * k);
        let (result, vectors) = (registers_mut::<S>(&mut buffer), registers::<S>(&self.vectors));
        let mut inner = vec![[self.splat(0.0); UNITS]; self.length];
        let mut start = 0;
        for i in 0..self.length {
            let later = i + 1..self.length;
            let own = start..start + later.len();
            start = own.end;
            for (index, (group, total)) in network.groups.iter().zip(&mut totals.0).enumerate() {
                for ((j, inner), &score) in
                    later.clone().zip(&mut inner).zip(&registers::<S>(&scores)[own.clone()])
                {
                    let hidden = self.hidden(group, i, j);
                    for unit in 0..UNITS {
                        let passed = self.lanes(score).where_positive(hidden[unit]);
                        total.projection[unit] = passed.mul_add(hidden[unit], total.projection[unit]);
                        inner[unit] = passed * group.projection[unit];
                        total.bias[unit] = total.bias[unit] + inner[unit];
                    }
                }
                for axis in 0..k {
                    let a = self.lanes(vectors[i * k + axis]);
                    // The weighted sum's own share of a pair's gradient is added once, with the first group.
                    let pull = if index == 0 { self.lanes(pulled[axis]) } else { self.splat(0.0) };
                    let matrix = group.weights[axis];
                    let (mut own_gradient, mut products) = (self.splat(0.0), [self.splat(0.0); UNITS]);
                    for ((j, inner), &weight) in later.clone().zip(&inner).zip(&weights[own.clone()]) {
                        let b = self.lanes(vectors[j * k + axis]);
                        let mut of_pair = pull * self.lanes(weight);
                        for unit in 0..UNITS {
                            of_pair = inner[unit].mul_add(self.splat(matrix[unit]), of_pair);
                            products[unit] = inner[unit].mul_add(b, products[unit]);
                        }
                        own_gradient = of_pair.mul_add(b, own_gradient);
                        result[j * k + axis] = of_pair.mul_add(a, self.lanes(result[j * k + axis])).parts[0];
                    }
                    result[i * k + axis] = (own_gradient + self.lanes(result[i * k + axis])).parts[0];
                    for (total, product) in total.weights[axis].iter_mut().zip(products) {
                        *total = product.mul_add(a, *total);
                    }
                }
            }
        }
        buffer
    }

    /// Adds the gradient of `vectors` to that of the table, which has a row per slot.
    #[inline(always)]
    fn scatter(&self, gradient: &[f32], rows: &Listed, first: usize, totals: &mut [f32]) {
        let (k, lanes) = (self.k, lane_count(self.simd));
        for (lane, row) in self.own_rows(rows, first).enumerate() {
            for (entry, vector) in rows.row(row).iter().zip(gradient.chunks_exact(k * lanes)) {
                for (total, axis) in
                    totals[entry.slot as usize * k..][..k].iter_mut().zip(vector.chunks_exact(lanes))
                {
                    *total += entry.value * axis[lane];
                }
            }
        }
    }
}
