//! One optimizer step: L2 joins the gradient, the global norm is clipped, and the rule moves the values.
//! A table that is updated by rows costs the same whatever its size.

use pulp::Simd;
use tch::{Kind, Tensor};

use super::rule::{Rule, Whole};
use crate::ops::floats::{Buffer, Floats};
use crate::ops::simd::{Lanes, prefetch};
use crate::ops::{
    Batch, Declaration, Gradients, Input, PREFETCH_ABOVE, Padded, Parameter, Rates, Role, Store,
};

/// How one parameter is updated.
pub struct Treatment {
    /// λ, in the gradient λθ of (λ/2)‖θ‖².
    pub l2: Rates,
    /// For a table: whether a step moves and penalises the batch's rows alone.
    pub by_rows: bool,
    pub frozen: bool,
}

struct Tracked {
    parameter: Parameter,
    treatment: Treatment,
    rule: Rule,
    states: Vec<Floats>,
}

/// An optimizer's state, for a whole stack.
pub struct Updater {
    tracked: Vec<Tracked>,
    clip_norm: Option<f32>,
    /// The batch's values and states of a one-column table, side by side so that they fill SIMD lanes.
    gathered: [Buffer; 3],
}

impl Updater {
    /// `treatments` has one item per parameter. The store must hold the values that training starts from.
    pub fn new(store: &Store, rule: Rule, treatments: Vec<Treatment>, clip_norm: Option<f32>) -> Self {
        let track =
            |(index, ((declaration, value), treatment)): (usize, ((&Declaration, &Floats), Treatment))| {
                let rule = if declaration.role == Role::Statistic { Rule::Average } else { rule };
                let count = if treatment.frozen { 0 } else { rule.states() };
                let mut states: Vec<Floats> =
                    (0..count).map(|_| Floats::zeros(&value.shape(), store.device)).collect();
                if let (Some(first), Some(initial)) = (states.first_mut(), rule.initial_state(value)) {
                    first.assign(&initial);
                }
                Tracked { parameter: Parameter(index), treatment, rule, states }
            };
        let all = store.parameters().zip(treatments).enumerate();
        Self {
            tracked: all.filter(|(_, ((own, _), _))| own.role != Role::Memory).map(track).collect(),
            clip_norm,
            gathered: Default::default(),
        }
    }

    /// For checkpoints.
    pub fn states(&self) -> impl Iterator<Item = &Floats> {
        self.tracked.iter().flat_map(|tracked| &tracked.states)
    }

    pub fn states_mut(&mut self) -> impl Iterator<Item = &mut Floats> {
        self.tracked.iter_mut().flat_map(|tracked| &mut tracked.states)
    }

    /// Applies `gradients`, which came from a pass over `input`, and leaves them zero.
    pub fn step(
        &mut self,
        store: &mut Store,
        gradients: &mut Gradients,
        input: Input,
        rates: &Rates,
        step: u64,
    ) {
        match input {
            Input::Listed(batch) => self.step_kernel(store, gradients, batch, rates.each[0], step),
            Input::Padded(padded) => self.step_expression(store, gradients, padded, rates, step),
        }
    }

    fn step_expression(
        &mut self,
        store: &mut Store,
        gradients: &mut Gradients,
        padded: &Padded,
        rates: &Rates,
        step: u64,
    ) {
        // A repeated feature is gathered, updated and written back as often as it occurs, each time alike.
        // Finding the distinct ones would make the host wait for the device.
        let index = |tracked: &Tracked| {
            tracked.treatment.by_rows.then(|| padded.table_index(store.shape(tracked.parameter)[1]))
        };
        let read = |whole: &Floats, index: &Option<Tensor>| match index {
            Some(index) => whole.gather(index),
            None => whole.to_tensor(),
        };
        let write = |whole: &mut Floats, index: &Option<Tensor>, values: &Tensor| match index {
            Some(index) => whole.scatter(index, values),
            None => whole.assign(values),
        };
        let zero = Tensor::zeros([1], (Kind::Float, store.device));
        let mut moving = Vec::new();
        let mut squared_norm = rates.tensor.zeros_like();
        for tracked in &mut self.tracked {
            let (index, whole) = (index(tracked), gradients.whole(store, tracked.parameter));
            let value = read(&store.values[tracked.parameter.0], &index);
            let gradient = read(whole, &index) + &value * &tracked.treatment.l2.tensor;
            write(whole, &index, &zero);
            if tracked.treatment.frozen {
                continue;
            }
            if self.clip_norm.is_some() && tracked.rule != Rule::Average {
                let mut squares = gradient.square();
                if tracked.treatment.by_rows {
                    squares *= once_per_feature(padded, store.shape(tracked.parameter)[0]);
                }
                squared_norm += squares.sum_dim_intlist([1, 2].as_slice(), true, Kind::Float);
            }
            moving.push((tracked, index, value, gradient));
        }
        let clip = self.clip_norm.map(|limit| (f64::from(limit) / squared_norm.sqrt()).clamp_max(1.0));
        for (tracked, index, value, mut gradient) in moving {
            if let Some(clip) = clip.as_ref().filter(|_| tracked.rule != Rule::Average) {
                gradient *= clip;
            }
            let states = [0, 1].map(|which| {
                Whole(tracked.states.get(which).map_or(zero.shallow_clone(), |state| read(state, &index)))
            });
            let rate = Whole(rates.tensor.shallow_clone());
            let (value, states) = tracked.rule.next(
                Whole(value),
                Whole(gradient),
                states,
                rate,
                tracked.rule.corrections(step),
            );
            write(&mut store.values[tracked.parameter.0], &index, &value.0);
            tracked.states.iter_mut().zip(states).for_each(|(whole, state)| write(whole, &index, &state.0));
        }
    }

    fn step_kernel(
        &mut self,
        store: &mut Store,
        gradients: &mut Gradients,
        batch: &Batch,
        rate: f32,
        step: u64,
    ) {
        let distinct = &batch.distinct[..];
        for tracked in &self.tracked {
            if store.declarations[tracked.parameter.0].role == Role::Table && !tracked.treatment.by_rows {
                spread(store, gradients, tracked.parameter, distinct);
            }
        }
        let clip = self
            .clip_norm
            .map_or(1.0, |limit| (limit / self.gradient_norm(store, gradients, distinct)).min(1.0));
        for tracked in &mut self.tracked {
            let gradient = tracked.gradient(store, gradients, distinct);
            if tracked.treatment.frozen {
                gradient.fill(0.0);
                continue;
            }
            let kernel = Kernel {
                rule: tracked.rule,
                l2: tracked.treatment.l2.each[0],
                clip: if tracked.rule == Rule::Average { 1.0 } else { clip },
                rate,
                corrections: tracked.rule.corrections(step),
            };
            let width = store.shape(tracked.parameter)[1];
            let mut states = tracked.states.iter_mut().map(|state| &mut state[..]);
            let mut next = || states.next().unwrap_or_default();
            let arrays = [&mut store.values[tracked.parameter.0][..], next(), next()];
            match (tracked.treatment.by_rows, width) {
                (false, _) => kernel.update_rows(arrays, gradient.len(), &[0], gradient),
                (true, 1) => kernel.update_scattered(arrays, distinct, gradient, &mut self.gathered),
                (true, _) => kernel.update_rows(arrays, width, distinct, gradient),
            }
        }
    }

    fn gradient_norm(&self, store: &Store, gradients: &mut Gradients, distinct: &[u32]) -> f32 {
        let mut total = 0.0;
        for tracked in
            self.tracked.iter().filter(|tracked| !tracked.treatment.frozen && tracked.rule != Rule::Average)
        {
            let (values, l2) = (store.slice(tracked.parameter), tracked.treatment.l2.each[0]);
            let gradient = &*tracked.gradient(store, gradients, distinct);
            let (rows, width) = if tracked.treatment.by_rows {
                (distinct, store.shape(tracked.parameter)[1])
            } else {
                (&[0][..], values.len())
            };
            total += vectorized!(|simd| {
                let mut squares = Lanes::splat(simd, 0.0);
                for (&row, gradient) in rows.iter().zip(gradient.chunks(width)) {
                    spans!(wide simd, width, |span| {
                        let full = span.plus(row as usize * width).load(values).mul_add(span.splat(l2), span.load(gradient));
                        squares = squares + (full * full).fold();
                    });
                }
                squares.sum()
            });
        }
        total.sqrt()
    }
}

impl Tracked {
    fn gradient<'g>(&self, store: &Store, gradients: &'g mut Gradients, distinct: &[u32]) -> &'g mut [f32] {
        if self.treatment.by_rows {
            gradients.compact(store, self.parameter, distinct.len())
        } else {
            gradients.whole(store, self.parameter)
        }
    }
}

/// 1 at one occurrence of each feature and 0 at the others: `[trials, entries, 1]`.
fn once_per_feature(padded: &Padded, feature_count: usize) -> Tensor {
    let (features, options) = (padded.features.flatten(1, 2), (Kind::Int64, padded.features.device()));
    let places = Tensor::arange(features.size()[1], options).expand_as(&features);
    let winners =
        Tensor::empty([features.size()[0], feature_count as i64], options).scatter_(1, &features, &places);
    winners.gather(1, &features, false).eq_tensor(&places).unsqueeze(-1)
}

/// Moves a table's gradient from the batch's slots to the table's rows.
fn spread(store: &Store, gradients: &mut Gradients, table: Parameter, distinct: &[u32]) {
    let width = store.shape(table)[1];
    let mut compact = std::mem::take(&mut gradients.compact[table.0]);
    compact.resize(distinct.len() * width);
    let whole = &mut gradients.whole(store, table)[..];
    for (row, &feature) in compact.chunks(width).zip(distinct) {
        whole[feature as usize * width..][..width].copy_from_slice(row);
    }
    compact.fill(0.0);
    gradients.compact[table.0] = compact;
}

#[derive(Clone, Copy)]
struct Kernel {
    rule: Rule,
    l2: f32,
    clip: f32,
    rate: f32,
    corrections: [f32; 2],
}

/// The values and the two states; a state that the rule lacks is empty.
type Arrays<'a> = [&'a mut [f32]; 3];

impl Kernel {
    /// Updates `rows` of `arrays`, given a row of `gradient` for each.
    fn update_rows(self, mut arrays: Arrays, width: usize, rows: &[u32], gradient: &mut [f32]) {
        let (is_large, lead) = (arrays[0].len() > PREFETCH_ABOVE, (512 / width).clamp(1, 32));
        vectorized!(|simd| for (slot, (&row, gradient)) in
            rows.iter().zip(gradient.chunks_exact_mut(width)).enumerate()
        {
            if is_large && let Some(&ahead) = rows.get(slot + lead) {
                let start = ahead as usize * width;
                arrays[..=self.rule.states()].iter().for_each(|array| prefetch(array, start..start + width));
            }
            self.update_row(simd, &mut arrays, row as usize * width, gradient);
        });
    }

    #[inline(always)]
    fn update_row<S: Simd>(
        self,
        simd: S,
        [values, first, second]: &mut Arrays,
        start: usize,
        gradient: &mut [f32],
    ) {
        let count = self.rule.states();
        spans!(simd, gradient.len(), |span| {
            let (own, zero) = (span.plus(start), span.splat(0.0));
            let value = own.load(values);
            let full = value.mul_add(span.splat(self.l2), span.load(gradient)) * self.clip;
            let states = [
                if count > 0 { own.load(first) } else { zero },
                if count > 1 { own.load(second) } else { zero },
            ];
            let (value, states) =
                self.rule.next(value, full, states, span.splat(self.rate), self.corrections);
            span.store(gradient, zero);
            own.store(values, value);
            if count > 0 {
                own.store(first, states[0]);
            }
            if count > 1 {
                own.store(second, states[1]);
            }
        });
    }

    fn update_scattered(
        self,
        mut arrays: Arrays,
        rows: &[u32],
        gradient: &mut [f32],
        gathered: &mut [Buffer; 3],
    ) {
        if rows.is_empty() {
            return;
        }
        let arrays = &mut arrays[..=self.rule.states()];
        for (array, gathered) in arrays.iter().zip(&mut *gathered) {
            gathered.resize(rows.len());
            gathered.iter_mut().zip(rows).for_each(|(own, &row)| *own = array[row as usize]);
        }
        self.update_rows(gathered.each_mut().map(|own| &mut own[..]), rows.len(), &[0], gradient);
        for (array, gathered) in arrays.iter_mut().zip(&*gathered) {
            gathered.iter().zip(rows).for_each(|(own, &row)| array[row as usize] = *own);
        }
    }
}
