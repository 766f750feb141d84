//! Bi-Interaction pooling, five ways. The backward pass is that of ½ Σ (sum of a row's pooled vector)².

use repro::ops::{
    Batch, Blueprint, Declaration, Entry, Gradients, Graph, Group, Init, Input, Loss, Pass, Rates, Reduction,
    Role, Store,
};
use repro::optim::{Rule, Treatment, Updater};
use tch::{Device, Kind, Tensor};

/// Every shape holds this many input values, so that fixed costs weigh the same on all.
const VALUES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    TorchPairs,
    TorchIdentity,
    LoopPairs,
    LoopIdentity,
    Kernel,
}

impl Form {
    pub const ALL: [Self; 5] =
        [Self::TorchPairs, Self::TorchIdentity, Self::LoopPairs, Self::LoopIdentity, Self::Kernel];

    pub fn title(self) -> &'static str {
        ["libtorch, all pairs", "libtorch, O(nk)", "Rust, all pairs", "Rust, O(nk)", "fused kernel"]
            [self as usize]
    }
}

/// `rows` rows of `n` vectors of size `k`.
pub struct Case {
    pub rows: usize,
    n: usize,
    k: usize,
    store: Store,
    pooling: Graph,
    scoring: Graph,
    batch: Batch,
    gradients: Gradients,
    tensor: Tensor,
    pairs: Tensor,
    values: Vec<f32>,
}

fn to_vec(tensor: &Tensor) -> Vec<f32> {
    Vec::try_from(tensor.reshape([-1])).expect("a float tensor")
}

impl Case {
    pub fn new(n: usize, k: usize) -> Self {
        let (rows, mut blueprint, mut batch) = (VALUES / (n * k), Blueprint::default(), Batch::default());
        let init = Init::Normal { deviation: 0.1 };
        let table = blueprint.parameter(Declaration {
            name: "v".into(),
            group: Group::Embeddings,
            role: Role::Table,
            shape: [rows * n, k],
            init,
            penalty: None,
        });
        let store = Store::new(&[(&blueprint, 1)], Device::Cpu);
        for row in 0..rows {
            let entry = |at| Entry {
                feature: (row * n + at) as u32,
                value: 1.0,
                position: at as u16,
                ..Entry::default()
            };
            batch.embedded.push_present((0..n).map(entry));
        }
        (batch.labels, batch.weights) = (vec![0.0; rows], vec![1.0; rows]);
        batch.number_features((rows * n) as u32);
        let tensor = store.parameters().next().expect("one table").1.to_tensor().view([
            rows as i64,
            n as i64,
            k as i64,
        ]);
        let pairs = Tensor::triu_indices(n as i64, n as i64, 1, (Kind::Int64, Device::Cpu));
        Self {
            rows,
            n,
            k,
            gradients: Gradients::new(&store),
            store,
            pooling: Pass::record(&blueprint.parameters, |pass| pass.bi_interaction(table))
                .expect("shapes fit"),
            scoring: Pass::record(&blueprint.parameters, |pass| pass.bi_interaction(table).sum(0))
                .expect("shapes fit"),
            batch,
            values: to_vec(&tensor),
            tensor,
            pairs,
        }
    }

    /// One pass, for timing.
    pub fn run(&mut self, form: Form, with_backward: bool) {
        match form {
            Form::TorchPairs | Form::TorchIdentity => drop(self.by_torch(form, with_backward)),
            Form::LoopPairs | Form::LoopIdentity => {
                drop(std::hint::black_box(self.by_loops(form, with_backward)))
            }
            Form::Kernel if with_backward => self.differentiate(),
            Form::Kernel => drop(self.pooled()),
        }
    }

    /// The pooled vectors and the gradient, for checking.
    pub fn results(mut self, form: Form) -> [Vec<f32>; 2] {
        match form {
            Form::TorchPairs | Form::TorchIdentity => self.by_torch(form, true).each_ref().map(to_vec),
            Form::LoopPairs | Form::LoopIdentity => self.by_loops(form, true),
            Form::Kernel => {
                // A plain step of size 1 leaves the values less their gradient.
                self.differentiate();
                let pooled = self.pooled();
                let treatment = Treatment {
                    l2: Rates::new(vec![0.0], Device::Cpu),
                    by_rows: true,
                    steps_each: false,
                    frozen: false,
                };
                let mut updater =
                    Updater::new(&self.store, Rule::Sgd { momentum: 0.0 }, vec![treatment], None);
                updater.step(&mut self.store, &mut self.gradients, &self.batch, 1.0, 0);
                let after = self.store.parameters().next().expect("one table").1.to_tensor();
                [to_vec(&pooled), to_vec(&(self.tensor.view_as(&after) - after))]
            }
        }
    }

    fn by_torch(&self, form: Form, with_backward: bool) -> [Tensor; 2] {
        let vectors = self.tensor.detach().set_requires_grad(with_backward);
        let sum = |terms: &Tensor| terms.sum_dim_intlist(1, false, Kind::Float);
        let pooled =
            match form {
                Form::TorchPairs => sum(&(vectors.index_select(1, &self.pairs.get(0))
                    * vectors.index_select(1, &self.pairs.get(1)))),
                _ => (sum(&vectors).square() - sum(&vectors.square())) * 0.5,
            };
        if with_backward {
            (sum(&pooled).square().sum(Kind::Float) * 0.5).backward();
        }
        [pooled, vectors.grad()]
    }

    fn by_loops(&self, form: Form, with_backward: bool) -> [Vec<f32>; 2] {
        let (n, k) = (self.n, self.k);
        let (mut pooled, mut gradients) =
            (vec![0.0; self.rows * k], vec![0.0; if with_backward { self.values.len() } else { 0 }]);
        let (mut sums, mut squares) = (vec![0.0f32; k], vec![0.0f32; k]);
        for (row, (vectors, pooled)) in self.values.chunks(n * k).zip(pooled.chunks_mut(k)).enumerate() {
            if form == Form::LoopPairs {
                for (i, first) in vectors.chunks(k).enumerate() {
                    for second in vectors[(i + 1) * k..].chunks(k) {
                        itertools::izip!(&mut *pooled, first, second)
                            .for_each(|(total, a, b)| *total += a * b);
                    }
                }
            } else {
                sums.fill(0.0);
                squares.fill(0.0);
                for vector in vectors.chunks(k) {
                    itertools::izip!(&mut sums, &mut squares, vector)
                        .for_each(|(sum, square, v)| (*sum, *square) = (*sum + v, *square + v * v));
                }
                itertools::izip!(&mut *pooled, &sums, &squares)
                    .for_each(|(total, sum, square)| *total = 0.5 * (sum * sum - square));
            }
            if !with_backward {
                continue;
            }
            let score: f32 = pooled.iter().sum();
            for (i, (gradient, own)) in
                gradients[row * n * k..].chunks_mut(k).zip(vectors.chunks(k)).enumerate()
            {
                if form == Form::LoopPairs {
                    for (_, other) in vectors.chunks(k).enumerate().filter(|(j, _)| *j != i) {
                        gradient.iter_mut().zip(other).for_each(|(total, v)| *total += score * v);
                    }
                } else {
                    itertools::izip!(gradient, &sums, own)
                        .for_each(|(total, sum, v)| *total = score * (sum - v));
                }
            }
        }
        [pooled, gradients]
    }

    fn pooled(&self) -> Tensor {
        self.pooling.evaluate(&self.store, Input::Listed(&self.batch)).scores
    }

    fn differentiate(&mut self) {
        let objective = (Loss::Squared { unit: 1.0 }, Reduction::Sum);
        self.scoring.differentiate(&self.store, &self.batch, 0, objective, &mut self.gradients);
    }
}
