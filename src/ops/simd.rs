//! Loops over SIMD lanes, on the best instruction set that the processor has.

use std::ops::{Add, Div, Mul, Sub};
use std::sync::LazyLock;

use pulp::{MemMask, Simd};

/// The widest instruction set that the processor has. `REPRO_NO_AVX512=1` makes that AVX2 at most.
#[inline(always)]
pub fn best_arch() -> pulp::Arch {
    static BEST: LazyLock<pulp::Arch> = LazyLock::new(|| {
        #[cfg(target_arch = "x86_64")]
        if avoids_avx512() {
            return pulp::x86::V3::try_new().map_or(pulp::Arch::Scalar, pulp::Arch::V3);
        }
        pulp::Arch::new()
    });
    *BEST
}

#[cfg(target_arch = "x86_64")]
pub fn avoids_avx512() -> bool {
    std::env::var_os("REPRO_NO_AVX512").is_some_and(|value| value == "1")
}

/// Runs `$body` compiled for this processor, with `$simd` as the proof of its instruction set.
/// What `$body` calls must be `#[inline(always)]`, or it loses that instruction set.
macro_rules! vectorized {
    (|$simd:ident| $body:expr) => {
        match $crate::ops::simd::best_arch() {
            #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
            pulp::Arch::V4($simd) => $crate::ops::simd::with_features(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3($simd) => $crate::ops::simd::with_features(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon($simd) => $crate::ops::simd::with_features(
                $simd,
                #[inline(always)]
                || $body,
            ),
            _ => {
                let $simd = pulp::Scalar;
                $crate::ops::simd::with_features(
                    $simd,
                    #[inline(always)]
                    || $body,
                )
            }
        }
    };
}

/// Runs `$body` for each [`Span`] of `0..$len`. `wide` takes four registers at a time while it can,
/// which pays where each span costs an index look-up.
macro_rules! spans {
    ($simd:ident, $len:expr, |$span:ident| $body:expr) => {
        spans!(@from 0, $simd, $len, |$span| $body)
    };
    (wide $simd:ident, $len:expr, |$span:ident| $body:expr) => {{
        let (mut at, len, lanes) = (0, $len, 4 * $crate::ops::simd::lane_count($simd));
        while at + lanes <= len {
            let $span = $crate::ops::simd::Span::<_, 4, false>::new($simd, at, lanes);
            $body;
            at += lanes;
        }
        spans!(@from at, $simd, len, |$span| $body)
    }};
    (@from $start:expr, $simd:ident, $len:expr, |$span:ident| $body:expr) => {{
        let (mut at, len, lanes) = ($start, $len, $crate::ops::simd::lane_count($simd));
        while at + lanes <= len {
            let $span = $crate::ops::simd::Span::<_, 1, false>::new($simd, at, lanes);
            $body;
            at += lanes;
        }
        if at < len {
            let $span = $crate::ops::simd::Span::<_, 1, true>::new($simd, at, len - at);
            $body;
        }
    }};
}

/// Asking for `FnOnce` matters: any other closure is called through a shim that is not inlined.
#[inline(always)]
pub fn with_features<S: Simd, R>(simd: S, body: impl FnOnce() -> R) -> R {
    simd.vectorize(body)
}

#[inline(always)]
pub fn lane_count<S: Simd>(_: S) -> usize {
    size_of::<S::f32s>() / size_of::<f32>()
}

/// The elements `at..at + len` of any slice: `N` whole registers, or part of one.
#[derive(Clone, Copy)]
pub struct Span<S: Simd, const N: usize, const PARTIAL: bool> {
    simd: S,
    pub at: usize,
    len: usize,
    mask: MemMask<S::m32s>,
}

impl<S: Simd, const N: usize, const PARTIAL: bool> Span<S, N, PARTIAL> {
    #[inline(always)]
    pub fn new(simd: S, at: usize, len: usize) -> Self {
        assert!(if PARTIAL { N == 1 && len < lane_count(simd) } else { len == N * lane_count(simd) });
        // pulp's own masks go through a table of routines, which is slower than the masked instructions.
        Self { simd, at, len, mask: MemMask::new(simd.mask_between_m32s(0, len as u32).mask()) }
    }

    #[inline(always)]
    pub fn splat(self, value: f32) -> Lanes<S, N> {
        Lanes::splat(self.simd, value)
    }

    /// Lanes past the span's end are 0.
    #[inline(always)]
    pub fn load(self, from: &[f32]) -> Lanes<S, N> {
        let from = &from[self.at..self.at + self.len];
        let parts = if PARTIAL {
            // SAFETY: the mask covers `len` lanes, and `from` is that long.
            [unsafe { self.simd.mask_load_ptr_f32s(self.mask, from.as_ptr()) }; N]
        } else {
            // SAFETY: `from` is `N` registers long, and any bits are a valid register.
            unsafe { from.as_ptr().cast::<[S::f32s; N]>().read_unaligned() }
        };
        Lanes { simd: self.simd, parts }
    }

    #[inline(always)]
    pub fn store(self, to: &mut [f32], lanes: Lanes<S, N>) {
        let to = &mut to[self.at..self.at + self.len];
        if PARTIAL && lane_count(self.simd) <= 8 {
            // AVX2's masked store takes AMD's processors some twenty cycles.
            let from: &[f32] = bytemuck::cast_slice(&lanes.parts);
            match self.len {
                4.. => copy_both_ends::<4>(to, from),
                2.. => copy_both_ends::<2>(to, from),
                1 => to[0] = from[0],
                0 => {}
            }
        } else if PARTIAL {
            // SAFETY: the mask covers `len` lanes, and `to` is that long.
            unsafe { self.simd.mask_store_ptr_f32s(self.mask, to.as_mut_ptr(), lanes.parts[0]) }
        } else {
            // SAFETY: `to` is `N` registers long.
            unsafe { to.as_mut_ptr().cast::<[S::f32s; N]>().write_unaligned(lanes.parts) }
        }
    }

    #[inline(always)]
    pub fn add_to(self, to: &mut [f32], lanes: Lanes<S, N>) {
        self.store(to, self.load(to) + lanes);
    }

    /// The same span, `offset` elements further on: within row `r` of a matrix, for `offset = r * width`.
    #[inline(always)]
    pub fn plus(self, offset: usize) -> Self {
        Self { at: self.at + offset, ..self }
    }
}

/// Fills a slice of `N` to `2 N` numbers with two copies of a fixed size, which may overlap.
#[inline(always)]
fn copy_both_ends<const N: usize>(to: &mut [f32], from: &[f32]) {
    let last = to.len() - N;
    to[..N].copy_from_slice(&from[..N]);
    if last > 0 {
        to[last..].copy_from_slice(&from[last..][..N]);
    }
}

/// `N` registers of `f32`.
#[derive(Clone, Copy)]
pub struct Lanes<S: Simd, const N: usize = 1> {
    pub simd: S,
    pub parts: [S::f32s; N],
}

macro_rules! binary {
    ($($visibility:vis $name:ident => $instruction:ident),*) => {$(
        #[inline(always)]
        $visibility fn $name(mut self, other: Self) -> Self {
            for part in 0..N {
                self.parts[part] = self.simd.$instruction(self.parts[part], other.parts[part]);
            }
            self
        }
    )*};
}

macro_rules! operators {
    ($($operator:ident $name:ident => $instruction:ident),*) => {$(
        impl<S: Simd, const N: usize> $operator for Lanes<S, N> {
            type Output = Self;
            binary!($name => $instruction);
        }

        impl<S: Simd, const N: usize> $operator<f32> for Lanes<S, N> {
            type Output = Self;
            #[inline(always)]
            fn $name(self, other: f32) -> Self {
                self.$name(self.filled(other))
            }
        }
    )*};
}

operators!(Add add => add_f32s, Sub sub => sub_f32s, Mul mul => mul_f32s, Div div => div_f32s);

impl<S: Simd, const N: usize> Lanes<S, N> {
    // On x86 these give `other` where it is NaN; callers put the data there, so that divergence shows.
    binary!(pub max => max_f32s, pub min => min_f32s);

    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self { simd, parts: [simd.splat_f32s(value); N] }
    }

    #[inline(always)]
    pub fn filled(self, value: f32) -> Self {
        Self::splat(self.simd, value)
    }

    /// `self * factor + term`.
    #[inline(always)]
    pub fn mul_add(mut self, factor: Self, term: Self) -> Self {
        for part in 0..N {
            self.parts[part] =
                self.simd.mul_add_e_f32s(self.parts[part], factor.parts[part], term.parts[part]);
        }
        self
    }

    #[inline(always)]
    pub fn sqrt(mut self) -> Self {
        for part in &mut self.parts {
            *part = self.simd.sqrt_f32s(*part);
        }
        self
    }

    /// `self` where `test` is positive, and 0 elsewhere.
    #[inline(always)]
    pub fn where_positive(mut self, test: Self) -> Self {
        let (simd, zero) = (self.simd, self.simd.splat_f32s(0.0));
        for part in 0..N {
            self.parts[part] =
                simd.select_f32s(simd.greater_than_f32s(test.parts[part], zero), self.parts[part], zero);
        }
        self
    }

    /// eˣ = 2ⁿ eʳ with |r| ≤ ln 2 / 2, to within 2 units in the last place; x is first held within ±80.
    #[inline(always)]
    pub fn exp(self) -> Self {
        // Adding this leaves n + 127 in the lowest bits.
        const ROUNDER: f32 = 12_582_912.0 + 127.0;
        const LN_2_HIGH: f32 = 355.0 / 512.0;
        const LN_2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;
        let (simd, x) = (self.simd, self.filled(80.0).min(self.filled(-80.0).max(self)));
        let mut power = x * std::f32::consts::LOG2_E + ROUNDER;
        let n = power - ROUNDER;
        let r = x - n * LN_2_HIGH - n * LN_2_LOW;
        for part in &mut power.parts {
            *part = simd.transmute_f32s_u32s(
                simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(*part), simd.splat_u32s(23)),
            );
        }
        let mut series = self.filled(1.0 / 5040.0);
        for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
            series = series.mul_add(r, self.filled(1.0 / factorial));
        }
        series * power
    }

    #[inline(always)]
    pub fn sigmoid(self) -> Self {
        self.filled(1.0) / ((self * -1.0).exp() + 1.0)
    }

    /// Adds the registers together.
    #[inline(always)]
    pub fn fold(self) -> Lanes<S> {
        let mut total = self.parts[0];
        for part in 1..N {
            total = self.simd.add_f32s(total, self.parts[part]);
        }
        Lanes { simd: self.simd, parts: [total] }
    }

    #[inline(always)]
    pub fn sum(self) -> f32 {
        self.simd.reduce_sum_f32s(self.fold().parts[0])
    }
}

#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let (mut total, lanes) = (Lanes::<S>::splat(simd, 0.0), 4 * lane_count(simd));
    let whole = a.len() / lanes * lanes;
    if whole > 0 {
        let mut wide = Lanes::<S, 4>::splat(simd, 0.0);
        for (a, b) in a.chunks_exact(lanes).zip(b[..whole].chunks_exact(lanes)) {
            let span = Span::<S, 4, false>::new(simd, 0, lanes);
            wide = span.load(a).mul_add(span.load(b), wide);
        }
        total = wide.fold();
    }
    spans!(@from whole, simd, a.len(), |span| total = span.load(a).mul_add(span.load(b), total));
    total.sum()
}

#[inline(always)]
pub fn sum<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let mut total = Lanes::splat(simd, 0.0);
    spans!(wide simd, values.len(), |span| total = total + span.load(values).fold());
    total.sum()
}

/// In place.
#[inline(always)]
pub fn softmax<S: Simd>(simd: S, values: &mut [f32]) {
    let top = values.iter().fold(f32::MIN, |top, &value| if value > top { value } else { top });
    spans!(simd, values.len(), |span| span.store(values, (span.load(values) - top).exp()));
    let share = 1.0 / sum(simd, values);
    spans!(simd, values.len(), |span| span.store(values, span.load(values) * share));
}

/// `to += scale * from`.
#[inline(always)]
pub fn add_scaled<S: Simd>(simd: S, to: &mut [f32], scale: f32, from: &[f32]) {
    spans!(wide simd, from.len(), |span| span.store(to, span.load(from).mul_add(span.splat(scale), span.load(to))));
}

/// Asks for `items[range]` to be brought into the second-level cache, which can have the most misses under way.
/// A range past the end does no harm.
#[inline(always)]
pub fn prefetch<T>(items: &[T], range: std::ops::Range<usize>) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        let mut line =
            items.as_ptr().wrapping_add(range.start).cast::<i8>().map_addr(|address| address & !63);
        while line < items.as_ptr().wrapping_add(range.end).cast() {
            // SAFETY: a prefetch reads nothing, whatever the address.
            unsafe { _mm_prefetch(line, _MM_HINT_T1) };
            line = line.wrapping_add(64);
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (items, range);
}

#[cfg(test)]
mod tests {
    #[test]
    fn spans_touch_each_place_once_and_nothing_beyond() {
        for len in 0..150 {
            let mut values = vec![1.0; len + 20];
            vectorized!(
                |simd| spans!(wide simd, len, |span| span.plus(3).add_to(&mut values, span.splat(1.0)))
            );
            let expected: Vec<f32> =
                (0..len + 20).map(|at| if (3..len + 3).contains(&at) { 2.0 } else { 1.0 }).collect();
            assert_eq!(values, expected);
        }
    }

    #[test]
    #[should_panic(expected = "out of range")]
    fn a_span_past_the_end_of_a_slice_is_refused() {
        let values = [0.0; 20];
        vectorized!(|simd| spans!(simd, 21, |span| span.load(&values)));
    }

    #[test]
    fn exp_is_accurate_over_its_whole_range() {
        let inputs: Vec<f32> = (-7999..8000).map(|step| step as f32 / 100.0).collect();
        let mut outputs = vec![0.0; inputs.len()];
        vectorized!(
            |simd| spans!(simd, inputs.len(), |span| span.store(&mut outputs, span.load(&inputs).exp()))
        );
        for (&x, &y) in inputs.iter().zip(&outputs) {
            assert!((f64::from(y) / f64::from(x).exp() - 1.0).abs() < 3e-7, "exp({x}) = {y}");
        }
    }
}
