//! The bridge between kernels and libtorch's autograd.
//!
//! A kernel's output is a leaf to libtorch, and its backward step goes on a tape that is run in reverse.
//! Where a kernel's input came from a libtorch expression, autograd carries the gradient back through that
//! expression to the leaves. A chain of kernels never enters autograd's engine, which costs more than a
//! small model's whole step.

use tch::{Kind, Tensor};

use super::floats::{Buffer, Floats, Shared};
use super::simd::add_scaled;
use super::{Gradients, Parameter, Pass, Store};

type Backward<'a> = Box<dyn FnOnce(Buffer, &mut Flow) + 'a>;

#[derive(Default)]
pub struct Tape<'a> {
    outputs: Vec<Shared>,
    backwards: Vec<Backward<'a>>,
    leaves: Vec<Leaf>,
    /// Statistics of this batch, from expressions.
    observed: Vec<(Parameter, Tensor)>,
}

/// A parameter, or rows gathered from a table, that an expression has used.
struct Leaf {
    parameter: Parameter,
    tensor: Tensor,
    index: Option<Tensor>,
}

/// A kernel's input.
pub struct Operand {
    pub values: Shared,
    pub width: usize,
    origin: Origin,
}

enum Origin {
    Constant,
    Kernel(usize),
    Expression,
}

impl Operand {
    pub fn rows(&self) -> usize {
        self.values.len() / self.width
    }
}

/// Where a kernel's backward step sends its gradients.
pub struct Flow<'a> {
    store: &'a Store,
    gradients: &'a mut Gradients,
    tape: &'a Tape<'a>,
    /// The gradient of each kernel's output, so far.
    pending: Vec<Option<Buffer>>,
    distinct: usize,
}

impl<'a> Pass<'a> {
    pub(super) fn operand(&self, tensor: &Tensor) -> Operand {
        let shape = tensor.size();
        let (len, width) =
            (shape.iter().product::<i64>() as usize, shape.last().map_or(1, |&width| width as usize));
        if self.step.is_none() || !tensor.requires_grad() {
            return Operand { values: Shared::new(tensor), width, origin: Origin::Constant };
        }
        let outputs = &self.tape.borrow().outputs;
        match outputs.iter().rposition(|output| output.is(tensor, len)) {
            Some(node) => Operand { values: outputs[node].clone(), width, origin: Origin::Kernel(node) },
            None => Operand { values: Shared::new(tensor), width, origin: Origin::Expression },
        }
    }

    /// Hands a kernel's output to the model. `backward` gets the gradient of that output.
    pub(super) fn record(&self, output: Floats, backward: impl FnOnce(Buffer, &mut Flow) + 'a) -> Tensor {
        let output = output.into_shared();
        if self.step.is_none() {
            return output.tensor().shallow_clone();
        }
        let tensor = output.tensor().set_requires_grad(true);
        let mut tape = self.tape.borrow_mut();
        tape.outputs.push(output);
        tape.backwards.push(Box::new(backward));
        tensor
    }

    pub(super) fn leaf(&self, parameter: Parameter, values: Tensor, index: Option<Tensor>) -> Tensor {
        if self.step.is_some() {
            self.tape.borrow_mut().leaves.push(Leaf {
                parameter,
                tensor: values.set_requires_grad(true),
                index,
            });
        }
        values
    }

    pub(super) fn observe(&self, statistic: Parameter, value: &Tensor) {
        self.tape.borrow_mut().observed.push((statistic, value.detach()));
    }

    /// Runs the tape backwards from what `seed` sends.
    pub(super) fn unwind(self, gradients: &mut Gradients, seed: impl FnOnce(&mut Flow)) {
        let (store, distinct) = (self.store, self.listed().map_or(0, |batch| batch.distinct.len()));
        let mut tape = self.tape.into_inner();
        let backwards = std::mem::take(&mut tape.backwards);
        for (statistic, value) in &tape.observed {
            gradients.whole(store, *statistic).assign(value);
        }
        let mut flow = Flow { store, gradients, tape: &tape, pending: vec![None; backwards.len()], distinct };
        seed(&mut flow);
        for backward in backwards.into_iter().rev() {
            if let Some(gradient) = flow.pending.pop().flatten() {
                backward(gradient, &mut flow);
            }
        }
    }
}

impl Flow<'_> {
    /// A parameter's gradient, to add to.
    pub fn parameter(&mut self, parameter: Parameter) -> &mut [f32] {
        self.gradients.whole(self.store, parameter)
    }

    /// A table's gradient, to add to: a row per slot.
    pub fn table(&mut self, table: Parameter) -> &mut [f32] {
        self.gradients.compact(self.store, table, self.distinct)
    }

    /// Passes on the gradient of a kernel's input.
    pub fn send(&mut self, to: &Operand, gradient: Buffer) {
        match to.origin {
            Origin::Constant => {}
            Origin::Kernel(node) => self.add_pending(node, gradient),
            Origin::Expression => {
                let input = to.values.tensor();
                self.differentiate(&(input * Tensor::from_slice(&gradient).view_as(input)).sum(Kind::Float));
            }
        }
    }

    /// Has autograd add the gradient of `scalar` to every leaf behind it.
    pub fn differentiate(&mut self, scalar: &Tensor) {
        let (tape, nodes) = (self.tape, self.pending.len());
        let outputs = tape.outputs[..nodes].iter().map(Shared::tensor);
        let inputs: Vec<&Tensor> = outputs.chain(tape.leaves.iter().map(|leaf| &leaf.tensor)).collect();
        // The graph is kept, since another kernel's input may share part of it.
        let gradients = Tensor::run_backward(&[scalar], &inputs, true, false);
        for (place, gradient) in gradients.iter().enumerate().filter(|(_, gradient)| gradient.defined()) {
            let Some(leaf) = place.checked_sub(nodes).map(|leaf| &tape.leaves[leaf]) else {
                self.add_pending(place, Buffer::from_slice(&Shared::new(gradient)));
                continue;
            };
            self.gradients.whole(self.store, leaf.parameter).add(leaf.index.as_ref(), gradient);
        }
    }

    fn add_pending(&mut self, node: usize, gradient: Buffer) {
        match &mut self.pending[node] {
            Some(total) => vectorized!(|simd| add_scaled(simd, total, 1.0, &gradient)),
            empty => *empty = Some(gradient),
        }
    }
}
