//! Dropout masks, from a counter-based hash of the trial's seed, the step and the element's index.
//! They are the same on every device, and a backward pass draws them again instead of storing them.

use std::ops::Range;

use pulp::Simd;
use tch::{Kind, Tensor};

use super::graph::Dropout;
use super::simd::{Lanes, lane_count};
use super::store::{Rate, Store};

// All are below 2³¹, so that a product with 32 bits fits libtorch's 64-bit integers.
const SPREAD: u32 = 0x61C8_8647;
const MIXERS: [u32; 2] = [0x21F0_AAAD, 0x735A_2D97];
const LOW_32: i64 = u32::MAX as i64;

/// An attention weight's index is (row, first position, second position) in this base.
pub const POSITIONS: usize = 256;

/// One use of dropout in one step.
#[derive(Clone, Copy)]
pub struct Draw {
    rate: Rate,
    salts: [u32; 2],
}

/// A draw for the one trial that kernels run.
#[derive(Clone, Copy)]
pub struct Mask {
    keys: [u32; 2],
    /// An element is dropped when the top 24 bits of its hash are below this.
    threshold: f32,
    scale: f32,
}

impl Draw {
    /// `None` when nothing would be dropped, as in evaluation, which has no `step`.
    pub fn new(store: &Store, dropout: Option<Dropout>, step: Option<u64>) -> Option<Self> {
        let Dropout { rate, site } = dropout?;
        let salts = bytemuck::cast(xxhash_rust::xxh3::xxh3_64_with_seed(&step?.to_le_bytes(), site));
        (!store.rates(rate).all_zero()).then_some(Self { rate, salts })
    }

    fn keys(self, store: &Store, trial: usize) -> [u32; 2] {
        [0, 1].map(|which| store.mask_keys[trial][which] ^ self.salts[which])
    }

    pub fn mask(self, store: &Store) -> Mask {
        let rate = store.rates(self.rate).each[0];
        Mask { keys: self.keys(store, 0), threshold: rate * (1 << 24) as f32, scale: 1.0 / (1.0 - rate) }
    }
}

/// 0 or 1 / (1 − rate) for each of `indices`, `[rows, width]`, in each of `steps`: `[steps · trials, rows, width]`.
/// `None` when nothing would be dropped.
pub fn mask_tensor(store: &Store, dropout: Dropout, steps: Range<u64>, indices: &Tensor) -> Option<Tensor> {
    let mut keys = Vec::new();
    for step in steps {
        let draw = Draw::new(store, Some(dropout), Some(step))?;
        keys.extend((0..store.trials()).flat_map(|trial| draw.keys(store, trial)).map(i64::from));
    }
    let keys = Tensor::from_slice(&keys).view([-1, store.trials() as i64, 1, 2]).to(store.device).split(1, 3);
    let times = |hash: &Tensor, factor: u32| (hash * i64::from(factor)).bitwise_and(LOW_32);
    let folded =
        |hash: Tensor, bits: i64| hash.bitwise_xor_tensor(&hash.bitwise_right_shift_tensor_scalar(bits));
    let hash = (times(&indices.bitwise_and(LOW_32), SPREAD) + &keys[0]).bitwise_and(LOW_32);
    let hash = times(&folded(hash, 16), MIXERS[0]).bitwise_xor_tensor(&keys[1]);
    let hash = times(&folded(hash, 15), MIXERS[1]).bitwise_right_shift_tensor_scalar(8);
    let rate = &store.rates(dropout.rate).tensor;
    let mask: Tensor = hash.to_kind(Kind::Float).ge_tensor(&(rate * f64::from(1 << 24))) / (1.0 - rate);
    Some(mask.flatten(0, 1))
}

impl Mask {
    /// Drops or scales `values`, whose first lane has index `first`.
    #[inline(always)]
    pub fn apply<S: Simd, const N: usize>(self, mut values: Lanes<S, N>, first: usize) -> Lanes<S, N> {
        const STEPS: [u32; 16] = {
            let (mut steps, mut lane) = ([0; 16], 0);
            while lane < 16 {
                steps[lane] = (lane as u32).wrapping_mul(SPREAD);
                lane += 1;
            }
            steps
        };
        let simd = values.simd;
        let steps = S::as_simd_u32s(&STEPS).0[0];
        let threshold = simd.splat_i32s(self.threshold.ceil() as i32);
        values = values * self.scale;
        for (part, register) in values.parts.iter_mut().enumerate() {
            let index = (first + part * lane_count(simd)) as u32;
            let mut hash =
                simd.add_u32s(steps, simd.splat_u32s(index.wrapping_mul(SPREAD).wrapping_add(self.keys[0])));
            hash = simd.xor_u32s(hash, simd.wrapping_dyn_shr_u32s(hash, simd.splat_u32s(16)));
            hash =
                simd.xor_u32s(simd.mul_u32s(hash, simd.splat_u32s(MIXERS[0])), simd.splat_u32s(self.keys[1]));
            hash = simd.xor_u32s(hash, simd.wrapping_dyn_shr_u32s(hash, simd.splat_u32s(15)));
            hash = simd
                .wrapping_dyn_shr_u32s(simd.mul_u32s(hash, simd.splat_u32s(MIXERS[1])), simd.splat_u32s(8));
            let dropped = simd.greater_than_i32s(threshold, simd.transmute_i32s_u32s(hash));
            *register = simd.select_f32s(dropped, simd.splat_f32s(0.0), *register);
        }
        values
    }

    /// 0 or 1 / (1 − rate).
    #[inline(always)]
    pub fn at(self, index: usize) -> f32 {
        self.apply(Lanes::<_, 1>::splat(pulp::Scalar, 1.0), index).parts[0]
    }
}
