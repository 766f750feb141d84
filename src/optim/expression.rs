//! The step of a stack, as libtorch expressions. Parameters that are updated alike are packed into one tensor, so
//! the number of operations does not grow with the model's depth.

use itertools::Itertools;
use tch::{Kind, Tensor};

use super::rule::{Rule, Whole};
use super::updater::{Tracked, Updater};
use crate::ops::floats::{Floats, side_by_side};
use crate::ops::{Derivative, Parameter, Role, Store};

/// A table, or other parameters that have one rule and one penalty.
struct Pack {
    members: Vec<Parameter>,
    values: Tensor,
    states: Vec<Tensor>,
    rule: Rule,
    l2: Option<Tensor>,
    /// For a table that is updated by rows: where a feature's gradients are added up. It is zero between steps.
    totals: Option<Tensor>,
    steps_each: bool,
}

/// The part of a pack that a step moves.
struct Moving {
    /// Of a table's rows, or `None` for all.
    index: Option<Tensor>,
    values: Tensor,
    gradient: Tensor,
}

/// It shares its memory with the store and the [`Updater`] that it was made from.
pub struct PackedUpdater {
    packs: Vec<Pack>,
    clip_norm: Option<f32>,
}

impl PackedUpdater {
    pub fn new(updater: &mut Updater, store: &mut Store) -> Self {
        let moving = updater.tracked.iter_mut().filter(|tracked| !tracked.treatment.frozen);
        let is_table = |tracked: &Tracked| store.declarations[tracked.parameter.0].role == Role::Table;
        let mut groups: Vec<Vec<&mut Tracked>> = Vec::new();
        for tracked in moving {
            let is_alike = |other: &Tracked| {
                let has_table = is_table(other) || is_table(tracked);
                !has_table
                    && other.rule == tracked.rule
                    && other.treatment.l2.each == tracked.treatment.l2.each
            };
            match groups.iter_mut().find(|group| is_alike(group[0])) {
                Some(group) => group.push(tracked),
                None => groups.push(vec![tracked]),
            }
        }
        let packs = groups.into_iter().map(|group| Pack::new(group, store)).collect();
        Self { packs, clip_norm: updater.clip_norm }
    }

    pub fn moves(&self, parameter: Parameter) -> bool {
        self.packs.iter().any(|pack| pack.members.contains(&parameter))
    }

    /// `derivatives` is by parameter. The rates and Adam's corrections are `[trials, 1, 1]`.
    pub fn step(
        &self,
        derivatives: &[Option<Derivative>],
        rates: &Tensor,
        corrections: Option<&[Tensor; 2]>,
    ) {
        let _no_gradients = tch::no_grad_guard();
        let (stepping_each, summed): (Vec<_>, Vec<_>) = self.packs.iter().partition(|pack| pack.steps_each);
        for pack in stepping_each {
            derivatives[pack.members[0].0].iter().for_each(|own| pack.update_each(own, rates));
        }
        let mut moving = summed.into_iter().map(|pack| (pack, pack.moving(derivatives))).collect_vec();
        if let Some(limit) = self.clip_norm {
            let mut learned = moving.iter_mut().filter(|(pack, _)| pack.rule != Rule::Average).collect_vec();
            let squared_norm =
                learned.iter().map(|(pack, own)| pack.squared_norm(own)).reduce(|sum, own| sum + own);
            if let Some(squared_norm) = squared_norm {
                let clip = (squared_norm.rsqrt() * f64::from(limit)).clamp_max(1.0);
                learned.iter_mut().for_each(|(_, own)| own.gradient = &own.gradient * &clip);
            }
        }
        moving.into_iter().for_each(|(pack, own)| pack.update(own, rates, corrections));
    }
}

impl Pack {
    fn new(mut group: Vec<&mut Tracked>, store: &mut Store) -> Self {
        let members = group.iter().map(|tracked| tracked.parameter).collect_vec();
        let own =
            store.values.iter_mut().enumerate().filter(|(index, _)| members.contains(&Parameter(*index)));
        let values = Floats::pack(own.map(|(_, values)| values).collect());
        let rule = group[0].rule;
        let states = (0..rule.states())
            .map(|which| Floats::pack(group.iter_mut().map(|tracked| &mut tracked.states[which]).collect()))
            .collect();
        let treatment = &group[0].treatment;
        let l2 = (!treatment.l2.all_zero()).then(|| treatment.l2.tensor.shallow_clone());
        Self {
            members,
            totals: treatment.by_rows.then(|| values.zeros_like()),
            steps_each: treatment.steps_each,
            values,
            states,
            rule,
            l2,
        }
    }

    fn moving(&self, derivatives: &[Option<Derivative>]) -> Moving {
        let own = self.members.iter().flat_map(|member| &derivatives[member.0]).collect_vec();
        let whole = |gradient| Moving { index: None, values: self.values.shallow_clone(), gradient };
        let mut moving = match (&own[0].rows, &self.totals) {
            (None, _) => whole(side_by_side(own.iter().map(|own| &own.gradient))),
            (Some((index, _)), None) => {
                whole(self.values.zeros_like().scatter_add_(1, index, &own[0].gradient))
            }
            // A repeated feature is gathered, updated and written back as often as it occurs, each time alike.
            // Finding the distinct ones would make the host wait for the device.
            (Some((index, values)), Some(totals)) => {
                let mut totals = totals.shallow_clone();
                let gradient = totals.scatter_add_(1, index, &own[0].gradient).gather(1, index, false);
                let _ = totals.scatter_value_(1, index, 0.0);
                Moving { index: Some(index.shallow_clone()), values: values.shallow_clone(), gradient }
            }
        };
        if let Some(l2) = &self.l2 {
            moving.gradient = moving.gradient.addcmul(&moving.values, l2);
        }
        moving
    }

    /// `[trials, 1, 1]`.
    fn squared_norm(&self, moving: &Moving) -> Tensor {
        let mut squares = moving.gradient.square();
        if let Some(index) = &moving.index {
            squares *= once_per_feature(&index.select(2, 0), self.values.size()[1]);
        }
        squares.sum_dim_intlist([1, 2].as_slice(), true, Kind::Float)
    }

    /// Adagrad's steps for the L2 term and for each entry in turn. An entry's step depends on those before it only
    /// through the sum of their squares, so all are taken at once.
    fn update_each(&self, derivative: &Derivative, rates: &Tensor) {
        let Some((index, rows)) = &derivative.rows else { return };
        if let Some(l2) = &self.l2 {
            let index = self.totals.as_ref().map(|_| index.shallow_clone());
            let values = if index.is_some() { rows } else { &self.values }.shallow_clone();
            self.update(Moving { index, gradient: &values * l2, values }, rates, None);
        }
        let squares = derivative.gradient.square();
        let so_far = self.states[0].gather(1, index, false) + sums_before(&squares, &index.select(2, 0));
        let rate = || Whole(rates.shallow_clone());
        let (zero, gradient) = (Whole(rates.zeros_like()), Whole(derivative.gradient.shallow_clone()));
        let (change, _) = self.rule.next(zero, gradient, [Whole(so_far), rate()], rate(), [rate(), rate()]);
        let _ = self.values.shallow_clone().scatter_add_(1, index, &change.0);
        let _ = self.states[0].shallow_clone().scatter_add_(1, index, &squares);
    }

    fn update(&self, moving: Moving, rates: &Tensor, corrections: Option<&[Tensor; 2]>) {
        let Moving { index, values, gradient } = moving;
        let read = |whole: &Tensor| match &index {
            Some(index) => whole.gather(1, index, false),
            None => whole.shallow_clone(),
        };
        let write = |whole: &Tensor, new: Whole| match &index {
            Some(index) => drop(whole.shallow_clone().scatter_(1, index, &new.0)),
            None => whole.shallow_clone().copy_(&new.0),
        };
        // It also stands in for what the rule does not read.
        let rate = || Whole(rates.shallow_clone());
        let states = [0, 1].map(|which| self.states.get(which).map_or_else(rate, |state| Whole(read(state))));
        let corrections =
            [0, 1].map(|which| corrections.map_or_else(rate, |both| Whole(both[which].shallow_clone())));
        let (values, states) = self.rule.next(Whole(values), Whole(gradient), states, rate(), corrections);
        write(&self.values, values);
        self.states.iter().zip(states).for_each(|(whole, state)| write(whole, state));
    }
}

/// For each row of `[trials, entries, columns]`, the sum of the earlier rows that have its feature.
fn sums_before(rows: &Tensor, features: &Tensor) -> Tensor {
    let (sorted, order) = features.sort_stable(true, 1, false);
    let firsts = sorted.searchsorted::<Tensor>(&sorted, false, false, "left", None);
    let [order, firsts] = [order, firsts].map(|indices| indices.unsqueeze(2).expand_as(rows));
    // The difference of two running totals needs more digits than its terms.
    let in_order = rows.gather(1, &order, false).to_kind(Kind::Double);
    let before = in_order.cumsum(1, Kind::Double) - in_order;
    let own = (&before - before.gather(1, &firsts, false)).clamp_min(0.0).to_kind(Kind::Float);
    rows.empty_like().scatter_(1, &order, &own)
}

/// 1 at one occurrence of each feature of `[trials, entries]`, and 0 at the others: `[trials, entries, 1]`.
fn once_per_feature(features: &Tensor, feature_count: i64) -> Tensor {
    let options = (Kind::Int64, features.device());
    let indices = Tensor::arange(features.size()[1], options).expand_as(features);
    let winners = Tensor::empty([features.size()[0], feature_count], options).scatter_(1, features, &indices);
    winners.gather(1, features, false).eq_tensor(&indices).unsqueeze(-1)
}
