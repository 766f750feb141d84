//! A training pass, and its gradients.

use itertools::Itertools;
use tch::Tensor;

use super::masks::Masks;
use super::primitives::{self, shaped};
use super::state::Run;
use crate::ops::batch::Padded;
use crate::ops::graph::Graph;
use crate::ops::loss::{self, Loss, Reduction};
use crate::ops::store::{Parameter, Role, Store};

/// What a pass found for one parameter.
pub struct Derivative {
    /// In a statistic's place, the batch's value. For a table, a row for each entry.
    pub gradient: Tensor,
    /// For a table: the index that gathers those rows, and their values.
    pub rows: Option<(Tensor, Tensor)>,
}

enum Use {
    Fixed,
    /// The parameter's own memory, for autograd.
    Leaf(Tensor),
    Table,
    Statistic,
}

/// What each training pass of a stack needs, made once.
pub struct Differentiator {
    /// By parameter.
    uses: Vec<Use>,
    /// By node.
    indices: Vec<Option<Tensor>>,
}

impl Differentiator {
    /// The parameters that `moves` must have been packed, so that they can be read without a copy.
    pub fn new(graph: &Graph, store: &Store, moves: impl Fn(Parameter) -> bool) -> Self {
        let uses =
            store.parameters().enumerate().map(|(index, (declaration, values))| match declaration.role {
                _ if !moves(Parameter(index)) => Use::Fixed,
                Role::Table => Use::Table,
                Role::Statistic => Use::Statistic,
                _ => Use::Leaf(values.to_tensor().set_requires_grad(true)),
            });
        Self { uses: uses.collect(), indices: primitives::indices(graph, store.device) }
    }

    /// By parameter, for those that move.
    pub fn differentiate(
        &self,
        graph: &Graph,
        store: &Store,
        (padded, masks): (&Padded, &Masks),
        objective: (Loss, Reduction),
    ) -> Vec<Option<Derivative>> {
        let mut run = Run::new(store, padded, Some(masks));
        let mut leaves = Vec::new();
        let mut indices = store.values.iter().map(|_| None).collect_vec();
        for (position, used) in self.uses.iter().enumerate() {
            let leaf = match used {
                Use::Leaf(leaf) => leaf.shallow_clone(),
                Use::Table => {
                    let index = indices[position].insert(run.table_index(Parameter(position)));
                    store.values[position].gather(index).set_requires_grad(true)
                }
                Use::Fixed | Use::Statistic => continue,
            };
            run.read[position] = leaf.shallow_clone().into();
            leaves.push((position, leaf));
        }
        let scores = shaped(&run.forward(graph, &self.indices), &[1]);
        let mut gradients = std::mem::take(&mut run.observed);
        if scores.requires_grad() {
            let slopes = tch::no_grad(|| loss::gradient_tensor(&scores, padded, objective));
            let inputs = leaves.iter().map(|(_, leaf)| leaf).collect_vec();
            let found = Tensor::run_backward(&[scores * slopes], &inputs, false, false);
            for ((position, _), gradient) in leaves.iter().zip(found) {
                gradients[*position] = gradient.defined().then_some(gradient);
            }
        }
        let derivative = |(position, (gradient, index)): (usize, (Option<Tensor>, Option<Tensor>))| {
            let read = || run.parameter(Parameter(position));
            (!matches!(self.uses[position], Use::Fixed)).then(|| Derivative {
                gradient: gradient.unwrap_or_else(|| read().zeros_like()),
                rows: index.map(|index| (index, read().shallow_clone())),
            })
        };
        gradients.into_iter().zip(indices).enumerate().map(derivative).collect()
    }
}
