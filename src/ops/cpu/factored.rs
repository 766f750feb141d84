//! Scoring every context with every item, with all that depends on only one of them computed once.
//!
//! A context's or an item's *half* is what the graph makes of its entries alone. An additive value of a pair is
//! f(context) − f(nothing) + f(item), and Bi-Interaction adds the product of the two sums of vectors.

use itertools::{Itertools, izip};

use super::tape::{Operand, Run};
use crate::ops::batch::{Batch, Entry};
use crate::ops::degree::Degree;
use crate::ops::floats::{Buffer, Floats};
use crate::ops::graph::{Graph, Lookup, Op, Step, schedule};
use crate::ops::matrix::{Matrix, multiply};
use crate::ops::store::{Parameter, Store};

/// Few enough that a layer's output stays in the cache.
const ITEMS_AT_ONCE: usize = 384;

pub struct Factored<'a> {
    graph: &'a Graph,
    store: &'a Store,
    /// The nodes that are put together from halves.
    joints: Vec<Joint>,
    to_joints: Vec<Step>,
    /// From the joints to the score. Empty if the score is the only joint.
    from_joints: Vec<Step>,
}

struct Joint {
    node: usize,
    /// Its value for a row with no entries.
    base: Vec<f32>,
    /// The tables whose cross terms it has, each with the slope of each number.
    crossed: Vec<(Parameter, Vec<f32>)>,
}

impl Joint {
    /// Its numbers in a half: its value, and then the sums of vectors.
    fn width(&self) -> usize {
        self.base.len() + self.crossed.iter().map(|(_, slopes)| slopes.len()).sum::<usize>()
    }
}

/// The halves of all items, laid out for [`Factored::score`].
pub struct ItemHalves {
    values: Buffer,
    count: usize,
}

fn empty_rows(count: usize) -> Batch {
    let mut batch = Batch::default();
    (0..count).for_each(|_| batch.embedded.push_present(std::iter::empty::<Entry>()));
    batch
}

impl<'a> Factored<'a> {
    /// `None` if the graph has a look-up that needs the whole row, as AFM's does.
    pub fn new(graph: &'a Graph, store: &'a Store) -> Option<Self> {
        let nodes = if graph.is_bilinear() { vec![graph.output] } else { joint_nodes(graph)? };
        let mut factored = Self {
            graph,
            store,
            joints: Vec::new(),
            to_joints: schedule(&graph.nodes, &nodes, &[], true),
            from_joints: schedule(&graph.nodes, &[graph.output], &nodes, true),
        };
        let bases = factored.run(&factored.to_joints, &empty_rows(1), Vec::new());
        for node in nodes {
            let crossed = match graph.nodes[node].op {
                Op::Lookup(Lookup::BiInteraction(table)) => vec![(table, vec![1.0; store.shape(table)[1]])],
                _ if node == graph.output => factored.slopes(),
                _ => Vec::new(),
            };
            factored.joints.push(Joint { node, base: values_of(&bases, node).to_vec(), crossed });
        }
        Some(factored)
    }

    fn run(&self, steps: &[Step], batch: &Batch, given: Vec<(usize, Floats)>) -> Vec<Option<Operand>> {
        let mut values = vec![None; self.graph.nodes.len()];
        for (node, own) in given {
            let width = self.graph.nodes[node].shape.last().copied().unwrap_or(1);
            values[node] = Some(Operand::constant(own).with_width(width));
        }
        Run::new(self.store, batch, None).compute(self.graph, steps, &mut values);
        values
    }

    /// How a bilinear score moves with each number of each Bi-Interaction, found by setting one at a time to 1.
    fn slopes(&self) -> Vec<(Parameter, Vec<f32>)> {
        let Graph { nodes, output, .. } = self.graph;
        let slopes_of = |step: &Step| {
            let Op::Lookup(Lookup::BiInteraction(table)) = nodes[step.node].op else { return None };
            let k = nodes[step.node].size();
            let mut units = Floats::output(k + 1, k);
            units.iter_mut().enumerate().for_each(|(index, unit)| *unit = f32::from(index / k == index % k));
            let steps = schedule(nodes, &[*output], &[step.node], true);
            let values = self.run(&steps, &empty_rows(k + 1), vec![(step.node, units)]);
            let scores = values_of(&values, *output);
            Some((table, scores[..k].iter().map(|score| score - scores[k]).collect()))
        };
        self.to_joints.iter().filter_map(slopes_of).collect()
    }

    fn width(&self) -> usize {
        self.joints.iter().map(Joint::width).sum()
    }

    /// Appends the half of each row.
    pub fn push_halves(&self, batch: &Batch, halves: &mut Vec<f32>) {
        let values = self.run(&self.to_joints, batch, Vec::new());
        for row in 0..batch.embedded.len() {
            for Joint { node, base, crossed } in &self.joints {
                halves.extend(&values_of(&values, *node)[row * base.len()..][..base.len()]);
                for (table, slopes) in crossed {
                    let (start, k) = (halves.len(), slopes.len());
                    halves.resize(start + k, 0.0);
                    for entry in batch.embedded.row(row) {
                        let vector = &self.store.slice(*table)[entry.feature as usize * k..][..k];
                        halves[start..]
                            .iter_mut()
                            .zip(vector)
                            .for_each(|(sum, own)| *sum += entry.value * own);
                    }
                }
            }
        }
    }

    pub fn items(&self, halves: &[f32]) -> ItemHalves {
        let matrix = Matrix::new(halves, self.width());
        let matrix = if self.from_joints.is_empty() { matrix.transposed() } else { matrix };
        ItemHalves { values: matrix.to_rows(), count: halves.len() / self.width() }
    }

    /// Fills `scores` with a row for each context, and a column for each item. A bilinear score lacks the term that
    /// [`Self::offsets`] gives, which is the same for all of a context's items.
    pub fn score(&self, contexts: &[f32], items: &ItemHalves, scores: &mut [f32]) {
        if self.from_joints.is_empty() {
            let slopes = self.joints[0].crossed.iter().flat_map(|(_, slopes)| slopes).collect_vec();
            let mut factors = contexts.to_vec();
            for row in factors.chunks_mut(self.width()) {
                row[0] = 1.0;
                row[1..].iter_mut().zip(&slopes).for_each(|(sum, slope)| *sum *= *slope);
            }
            return multiply(
                scores,
                Matrix::new(&factors, self.width()),
                Matrix::new(&items.values, items.count),
                false,
            );
        }
        for (context, scores) in contexts.chunks(self.width()).zip(scores.chunks_mut(items.count)) {
            for (items, scores) in
                items.values.chunks(ITEMS_AT_ONCE * self.width()).zip(scores.chunks_mut(ITEMS_AT_ONCE))
            {
                let values = self.run(&self.from_joints, &Batch::default(), self.join(context, items));
                scores.copy_from_slice(values_of(&values, self.graph.output));
            }
        }
    }

    /// For each context, what [`Self::score`] leaves out.
    pub fn offsets(&self, contexts: &[f32]) -> Vec<f32> {
        let offset = |context: &[f32]| {
            if self.from_joints.is_empty() { context[0] - self.joints[0].base[0] } else { 0.0 }
        };
        contexts.chunks(self.width()).map(offset).collect()
    }

    /// Each joint's values for one context with each of the items.
    fn join(&self, context: &[f32], items: &[f32]) -> Vec<(usize, Floats)> {
        let (width, mut start) = (self.width(), 0);
        let of_joint = |joint: &Joint| {
            let (size, span) = (joint.base.len(), start..start + joint.width());
            start = span.end;
            let (own, sums) = context[span.clone()].split_at(size);
            let own = own.iter().zip(&joint.base).map(|(own, base)| own - base).collect_vec();
            let mut joined = Floats::output(items.len() / width, size);
            vectorized!(|_simd| for (joined, item) in joined.chunks_mut(size).zip(items.chunks(width)) {
                let (item, item_sums) = item[span.clone()].split_at(size);
                izip!(&mut *joined, &own, item).for_each(|(joined, own, item)| *joined = own + item);
                izip!(joined, sums, item_sums).for_each(|(joined, own, item)| *joined += own * item);
            });
            (joint.node, joined)
        };
        self.joints.iter().map(of_joint).collect()
    }
}

fn values_of(values: &[Option<Operand>], node: usize) -> &[f32] {
    &values[node].as_ref().expect("a schedule keeps its outputs").values
}

/// The last additive nodes on each path to the score, and each Bi-Interaction.
fn joint_nodes(graph: &Graph) -> Option<Vec<usize>> {
    let degrees = graph.degrees();
    let mut is_needed = vec![false; graph.nodes.len()];
    is_needed[graph.output] = true;
    let mut joints = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        match (is_needed[index], degrees[index], &node.op) {
            (false, ..) => {}
            (_, Degree::Additive, _) | (.., Op::Lookup(Lookup::BiInteraction(_))) => joints.push(index),
            (.., Op::Lookup(_)) => return None,
            _ => node.needs(true).iter().for_each(|&input| is_needed[input] = true),
        }
    }
    Some(joints)
}
