//! Dropout masks, drawn ahead for several steps at once.

use std::collections::BTreeMap;
use std::ops::Range;

use tch::{Kind, Tensor};

use crate::ops::batch::Padded;
use crate::ops::dropout::{POSITIONS, mask_tensor};
use crate::ops::graph::{Dropout, Graph, Lookup, Op};
use crate::ops::store::Store;

/// By dropout site, for those that drop anything: `[steps · trials, rows, numbers]`.
pub struct Masks(BTreeMap<u64, Tensor>);

impl Masks {
    /// `padded` has the rows of those steps.
    pub fn draw(graph: &Graph, store: &Store, padded: &Padded, steps: Range<u64>) -> Self {
        let (size, options) = (padded.features.size(), (Kind::Int64, store.device));
        let mut masks = BTreeMap::new();
        for node in graph.steps(false).iter().map(|step| &graph.nodes[step.node]) {
            let rows = if node.is_per_row { size[1] } else { 1 };
            let (dropout, indices) = match node.op {
                Op::Dropout(dropout) => {
                    (dropout, Tensor::arange(rows * node.size() as i64, options).view([rows, -1]))
                }
                Op::Lookup(Lookup::AttentionPooling { dropout: Some(dropout), .. }) => {
                    let (pairs, base) =
                        (Tensor::triu_indices(size[2], size[2], 1, options), POSITIONS as i64);
                    (
                        dropout,
                        (Tensor::arange(rows, options).unsqueeze(1) * base + pairs.get(0)) * base
                            + pairs.get(1),
                    )
                }
                _ => continue,
            };
            masks.extend(
                mask_tensor(store, dropout, steps.clone(), &indices).map(|mask| (dropout.site, mask)),
            );
        }
        Self(masks)
    }

    pub(super) fn at(&self, dropout: Dropout) -> Option<&Tensor> {
        self.0.get(&dropout.site)
    }

    pub fn map(&self, change: impl Fn(&Tensor) -> Tensor) -> Self {
        Self(self.0.iter().map(|(&site, mask)| (site, change(mask))).collect())
    }

    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.0.values()
    }
}
