//! The step of one trial on the CPU. A table that is updated by rows costs the same whatever its size.

use itertools::Itertools;
use pulp::Simd;

use super::rule::Rule;
use super::updater::{Tracked, Updater};
use crate::ops::floats::Buffer;
use crate::ops::simd::{Lanes, prefetch};
use crate::ops::{Batch, Gradients, PREFETCH_ABOVE, Parameter, Role, Store};

impl Updater {
    /// Applies `gradients`, which came from a pass over `batch`, and leaves them zero.
    pub fn step(
        &mut self,
        store: &mut Store,
        gradients: &mut Gradients,
        batch: &Batch,
        rate: f32,
        step: u64,
    ) {
        let distinct = &batch.slot_features[..];
        for tracked in &self.tracked {
            if store.declarations[tracked.parameter.0].role == Role::Table && !tracked.has_slots() {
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
            if tracked.treatment.steps_each {
                let penalised = match tracked.treatment.by_rows {
                    _ if kernel.l2 == 0.0 => Vec::new(),
                    true => distinct.iter().copied().unique().collect(),
                    false => (0..(arrays[0].len() / width) as u32).collect(),
                };
                kernel.update_each(arrays, width, &penalised, distinct, gradient);
                continue;
            }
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
    /// Whether its gradient has a row for each of the batch's slots.
    fn has_slots(&self) -> bool {
        self.treatment.by_rows || self.treatment.steps_each
    }

    fn gradient<'g>(&self, store: &Store, gradients: &'g mut Gradients, distinct: &[u32]) -> &'g mut [f32] {
        if self.has_slots() {
            gradients.compact(store, self.parameter, distinct.len())
        } else {
            gradients.whole(store, self.parameter)
        }
    }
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
            let (value, states) = self.rule.next(
                value,
                full,
                states,
                span.splat(self.rate),
                [span.splat(self.corrections[0]), span.splat(self.corrections[1])],
            );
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

    /// A step on the L2 term for each of the `penalised` rows, and then one for each of `rows` in turn.
    fn update_each(
        self,
        mut arrays: Arrays,
        width: usize,
        penalised: &[u32],
        rows: &[u32],
        gradient: &mut [f32],
    ) {
        let mut zeros = Buffer::zeros(width);
        vectorized!(|simd| for &row in penalised {
            self.update_row(simd, &mut arrays, row as usize * width, &mut zeros);
        });
        let unpenalised = Self { l2: 0.0, ..self };
        if width > 1 {
            return unpenalised.update_rows(arrays, width, rows, gradient);
        }
        for (&row, gradient) in rows.iter().zip(gradient.as_chunks_mut::<1>().0) {
            unpenalised.update_row(pulp::Scalar, &mut arrays, row as usize, gradient);
        }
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
