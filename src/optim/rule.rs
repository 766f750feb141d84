//! The optimizers' formulas, each written once for SIMD lanes and for tensors.

use std::ops::{Add, Div, Mul, Sub};

use pulp::Simd;
use tch::Tensor;

use crate::ops::floats::Floats;
use crate::ops::simd::Lanes;

const ADAM_DECAYS: [f64; 2] = [0.9, 0.999];
const ADAM_EPSILON: f32 = 1e-8;
/// The weight of each batch in a moving average.
const AVERAGE_SHARE: f32 = 0.1;

/// How a value θ follows its gradient g.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// A += g²; θ −= rate · g / √A, with A starting at `accumulator`.
    Adagrad { accumulator: f32 },
    /// With β₁ = 0.9, β₂ = 0.999 and ε = 1e-8.
    Adam,
    /// v = momentum · v + g; θ −= rate · v.
    Sgd { momentum: f32 },
    /// FTRL-Proximal, centred on the initial values so that it can start from embeddings that are not 0.
    Ftrl { beta: f32, l1: f32 },
    /// A moving average of g, for batch norm's statistics.
    Average,
}

/// What the formulas need of a number.
pub trait Number:
    Clone
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f32, Output = Self>
    + Mul<f32, Output = Self>
{
    fn root(self) -> Self;
    /// `self` held within ±`limit`.
    fn within(self, limit: Self) -> Self;
}

impl Rule {
    /// How many values it keeps for each θ.
    #[inline(always)]
    pub fn states(self) -> usize {
        match self {
            Self::Average => 0,
            Self::Adagrad { .. } | Self::Sgd { .. } => 1,
            Self::Adam | Self::Ftrl { .. } => 2,
        }
    }

    /// The first state's initial value, where it is not 0.
    pub(super) fn initial_state(self, value: &Floats) -> Option<Tensor> {
        match self {
            Self::Adagrad { accumulator } => Some(Tensor::from(accumulator)),
            Self::Ftrl { beta, .. } => Some(value.to_tensor() * f64::from(-beta)),
            _ => None,
        }
    }

    /// Adam's corrections of its two averages' bias at step `step`, counted from 0.
    pub fn corrections(self, step: u64) -> [f32; 2] {
        if self == Self::Adam {
            ADAM_DECAYS.map(|decay| (1.0 / (1.0 - decay.powf(step as f64 + 1.0))) as f32)
        } else {
            [1.0; 2]
        }
    }

    /// The next value and states.
    #[inline(always)]
    pub(super) fn next<N: Number>(
        self,
        value: N,
        gradient: N,
        [first, second]: [N; 2],
        rate: N,
        [mean_correction, squares_correction]: [N; 2],
    ) -> (N, [N; 2]) {
        let g = gradient;
        match self {
            Self::Adagrad { .. } => {
                let squares = first + g.clone() * g.clone();
                (value - rate * g / squares.clone().root(), [squares, second])
            }
            Self::Adam => {
                let [fast, slow] = ADAM_DECAYS;
                let mean = first * fast as f32 + g.clone() * (1.0 - fast) as f32;
                let squares = second * slow as f32 + g.clone() * g * (1.0 - slow) as f32;
                let step = mean.clone() * mean_correction
                    / ((squares.clone() * squares_correction).root() + ADAM_EPSILON);
                (value - rate * step, [mean, squares])
            }
            Self::Sgd { momentum } => {
                let velocity = first * momentum + g;
                (value - rate * velocity.clone(), [velocity, second])
            }
            Self::Ftrl { beta, l1 } => {
                // The first state is the paper's z times the rate, so that the rate may decay.
                let squares = second.clone() + g.clone() * g.clone();
                let root = squares.clone().root();
                let z = first + rate.clone() * g - (root.clone() - second.root()) * value;
                ((z.clone().within(rate * l1) - z.clone()) / (root + beta), [z, squares])
            }
            Self::Average => (value.clone() + (g - value) * AVERAGE_SHARE, [first, second]),
        }
    }
}

impl<S: Simd, const N: usize> Number for Lanes<S, N> {
    #[inline(always)]
    fn root(self) -> Self {
        self.sqrt()
    }

    #[inline(always)]
    fn within(self, limit: Self) -> Self {
        limit.min((limit * -1.0).max(self))
    }
}

/// A tensor as a [`Number`].
pub struct Whole(pub Tensor);

impl Clone for Whole {
    fn clone(&self) -> Self {
        Self(self.0.shallow_clone())
    }
}

macro_rules! operators {
    ($($operator:ident $name:ident),*) => {$(
        impl $operator for Whole {
            type Output = Self;
            fn $name(self, other: Self) -> Self {
                Self(self.0.$name(other.0))
            }
        }

        impl $operator<f32> for Whole {
            type Output = Self;
            fn $name(self, other: f32) -> Self {
                Self(self.0.$name(f64::from(other)))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl Number for Whole {
    fn root(self) -> Self {
        Self(self.0.sqrt())
    }

    fn within(self, limit: Self) -> Self {
        Self(self.0.maximum(&-&limit.0).minimum(&limit.0))
    }
}
