//! One pass over a batch. Each kernel leaves its backward step on a tape, which is then run in reverse, once.

use std::rc::Rc;

use crate::ops::batch::Batch;
use crate::ops::floats::{Buffer, Floats, Shared};
use crate::ops::matrix::Precision;
use crate::ops::simd::add_scaled;
use crate::ops::store::{Gradients, Parameter, Store};

type Backward<'a> = Box<dyn FnOnce(Buffer, &mut Flow) + 'a>;

pub struct Run<'a> {
    pub store: &'a Store,
    pub batch: &'a Batch,
    /// The number of this training step; `None` in evaluation.
    pub step: Option<u64>,
    pub attention: Vec<f32>,
    tape: Vec<Backward<'a>>,
}

/// A node's values, seen as a matrix whose columns are its last axis.
#[derive(Clone)]
pub struct Operand {
    pub values: Rc<Shared>,
    pub width: usize,
    /// The index on the tape of the kernel that made it, if it has a gradient.
    origin: Option<usize>,
}

impl Operand {
    pub fn constant(values: Floats) -> Self {
        Self { values: Rc::new(values.into()), width: 1, origin: None }
    }

    /// The same values, in rows of another width.
    pub fn with_width(&self, width: usize) -> Self {
        Self { width, ..self.clone() }
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.width
    }
}

/// Where a kernel's backward step sends its gradients.
pub struct Flow<'a> {
    store: &'a Store,
    gradients: &'a mut Gradients,
    /// The gradient of each kernel's output, so far.
    pending: Vec<Option<Buffer>>,
    distinct: usize,
}

impl<'a> Run<'a> {
    pub fn new(store: &'a Store, batch: &'a Batch, step: Option<u64>) -> Self {
        assert_eq!(store.trials(), 1, "kernels take one trial");
        Self { store, batch, step, attention: Vec::new(), tape: Vec::new() }
    }

    /// Evaluation is in fp32, so that a model scores alike on every machine.
    pub fn precision(&self) -> Precision {
        self.step.map_or(Precision::Fp32, |_| self.store.precision)
    }

    /// `backward` gets the gradient of `output`. The graph gives the result its width.
    pub fn record(
        &mut self,
        output: impl Into<Shared>,
        backward: impl FnOnce(Buffer, &mut Flow) + 'a,
    ) -> Operand {
        let origin = self.step.map(|_| {
            self.tape.push(Box::new(backward));
            self.tape.len() - 1
        });
        Operand { values: Rc::new(output.into()), width: 1, origin }
    }

    /// Runs the tape backwards from the gradient of `output`.
    pub fn unwind(self, output: &Operand, gradient: Buffer, gradients: &mut Gradients) {
        let (store, distinct) = (self.store, self.batch.slot_features.len());
        let mut flow = Flow { store, gradients, pending: vec![None; self.tape.len()], distinct };
        flow.send(output, gradient);
        for backward in self.tape.into_iter().rev() {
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

    /// Adds to the gradient of a kernel's input in place, which saves a pass where the input has other uses.
    pub fn add_to(&mut self, to: &Operand, add: impl FnOnce(&mut [f32])) {
        if let Some(origin) = to.origin {
            add(self.pending[origin].get_or_insert_with(|| Buffer::zeros(to.values.len())));
        }
    }

    /// Passes on the gradient of a kernel's input.
    pub fn send(&mut self, to: &Operand, gradient: Buffer) {
        match to.origin.map(|origin| &mut self.pending[origin]) {
            Some(Some(total)) => vectorized!(|simd| add_scaled(simd, total, 1.0, &gradient)),
            Some(empty) => *empty = Some(gradient),
            None => {}
        }
    }
}
