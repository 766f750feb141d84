//! What an optimizer keeps for each parameter.

use super::rule::Rule;
use crate::ops::floats::{Buffer, Floats};
use crate::ops::{Declaration, Parameter, Rates, Role, Store};

/// How one parameter is updated.
pub struct Treatment {
    /// λ, in the gradient λθ of (λ/2)‖θ‖².
    pub l2: Rates,
    /// For a table: whether a step moves and penalises the batch's rows alone.
    pub by_rows: bool,
    /// For a table: whether L2 makes a step of its own, and then each occurrence of a feature makes one.
    pub steps_each: bool,
    pub frozen: bool,
}

pub(super) struct Tracked {
    pub parameter: Parameter,
    pub treatment: Treatment,
    pub rule: Rule,
    pub states: Vec<Floats>,
}

/// An optimizer's state, for a whole stack.
pub struct Updater {
    pub(super) tracked: Vec<Tracked>,
    pub(super) clip_norm: Option<f32>,
    /// The batch's values and states of a one-column table, side by side so that they fill SIMD lanes.
    pub(super) gathered: [Buffer; 3],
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
}
