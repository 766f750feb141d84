//! Parameters and rates. A model holds handles; their values lie in a [`Store`], for a whole stack of trials.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Device, Tensor};

use super::floats::{Buffer, Floats};
use super::matrix::Precision;

/// A handle on a `[trials, rows, columns]` parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parameter(pub(crate) usize);

/// A handle on a number, such as a dropout probability, that may differ between the trials of a stack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate(pub(crate) usize);

/// Parameters are penalised, started from another trial, or frozen by group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Group {
    Bias,
    Linear,
    Embeddings,
    Network,
    Attention,
}

/// How a parameter is read, penalised and updated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A row per feature.
    Table,
    /// A weight matrix.
    Weights,
    /// Biases and batch norm's scales, which no penalty covers.
    Offsets,
    /// A moving average, which has no gradient.
    Statistic,
    /// What a model has read off the training rows beforehand. Training leaves it alone.
    Memory,
}

impl Role {
    /// Whether such a parameter follows a gradient.
    pub fn is_learned(self) -> bool {
        !matches!(self, Self::Statistic | Self::Memory)
    }
}

/// A parameter's initial values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Init {
    Constant(f32),
    Normal {
        deviation: f32,
    },
    /// Normal values, each with a negative sign.
    NegativeNormal {
        deviation: f32,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    pub name: String,
    pub group: Group,
    pub role: Role,
    pub shape: [usize; 2],
    pub init: Init,
    /// An L2 coefficient of this parameter's own.
    pub penalty: Option<Rate>,
}

impl Declaration {
    pub fn count(&self) -> u64 {
        (self.shape[0] as u64).saturating_mul(self.shape[1] as u64)
    }
}

/// What one trial's model declares. It takes no memory to speak of, so sizes can be checked first.
#[derive(Clone, Debug, Default)]
pub struct Blueprint {
    pub parameters: Vec<Declaration>,
    rates: Vec<f32>,
}

impl Blueprint {
    pub fn parameter(&mut self, declaration: Declaration) -> Parameter {
        self.parameters.push(declaration);
        Parameter(self.parameters.len() - 1)
    }

    pub fn rate(&mut self, value: f32) -> Rate {
        self.rates.push(value);
        Rate(self.rates.len() - 1)
    }
}

/// A number per trial, on the host and on the device.
pub struct Rates {
    pub each: Vec<f32>,
    /// `[trials, 1, 1]`.
    pub(crate) tensor: Tensor,
}

impl Rates {
    pub fn new(each: Vec<f32>, device: Device) -> Self {
        Self { tensor: Tensor::from_slice(&each).view([-1, 1, 1]).to(device), each }
    }

    pub fn all_zero(&self) -> bool {
        self.each.iter().all(|&rate| rate == 0.0)
    }
}

/// The random stream that a trial's seed gives to one purpose.
pub fn stream(seed: u64, purpose: &str) -> Pcg64Mcg {
    Pcg64Mcg::seed_from_u64(xxhash_rust::xxh3::xxh3_64_with_seed(purpose.as_bytes(), seed))
}

/// The values of a stack of trials that have one shape.
pub struct Store {
    pub declarations: Vec<Declaration>,
    pub device: Device,
    /// Of the matrix products in training.
    pub precision: Precision,
    pub(crate) values: Vec<Floats>,
    rates: Vec<Rates>,
    /// Two 32-bit keys per trial for its dropout masks.
    pub(crate) mask_keys: Vec<[u32; 2]>,
}

// SAFETY: libtorch lets threads read one tensor together, and `&Store` only reads: see `Floats`. The rates
// never change, and stay inside the crate.
unsafe impl Sync for Store {}

impl Store {
    /// Draws each trial's initial values from its seed.
    pub fn new(trials: &[(&Blueprint, u64)], device: Device) -> Self {
        super::system::prepare();
        let first = trials[0].0;
        let values = first.parameters.iter().map(|declaration| {
            let [rows, columns] = declaration.shape;
            let mut values = Floats::zeros(&[trials.len() as i64, rows as i64, columns as i64], Device::Cpu);
            for (own, (_, seed)) in values.chunks_mut((rows * columns).max(1)).zip(trials) {
                let mut random = stream(*seed, &declaration.name);
                match declaration.init {
                    Init::Constant(value) => own.fill(value),
                    Init::NegativeNormal { deviation } => {
                        own.fill_with(|| -deviation * random.sample::<f32, _>(StandardNormal).abs())
                    }
                    Init::Normal { deviation } => {
                        own.fill_with(|| deviation * random.sample::<f32, _>(StandardNormal))
                    }
                }
            }
            values.moved_to(device)
        });
        let rates =
            |index: usize| Rates::new(trials.iter().map(|(own, _)| own.rates[index]).collect(), device);
        Self {
            declarations: first.parameters.clone(),
            precision: Precision::Fp32,
            device,
            values: values.collect(),
            rates: (0..first.rates.len()).map(rates).collect(),
            mask_keys: trials.iter().map(|(_, seed)| stream(*seed, "masks").random()).collect(),
        }
    }

    /// A copy of one trial's part, on the CPU.
    pub fn of_trial(&self, trial: usize) -> Self {
        let own = |all: &Floats| {
            let mut own = Floats::zeros(&[&[1], &all.shape()[1..]].concat(), Device::Cpu);
            own.assign(&all.trial(trial));
            own
        };
        Self {
            declarations: self.declarations.clone(),
            device: Device::Cpu,
            precision: self.precision,
            values: self.values.iter().map(own).collect(),
            rates: self.rates.iter().map(|rates| Rates::new(vec![rates.each[trial]], Device::Cpu)).collect(),
            mask_keys: vec![self.mask_keys[trial]],
        }
    }

    pub fn trials(&self) -> usize {
        self.mask_keys.len()
    }

    pub fn rates(&self, rate: Rate) -> &Rates {
        &self.rates[rate.0]
    }

    pub fn parameters(&self) -> impl Iterator<Item = (&Declaration, &Floats)> {
        self.declarations.iter().zip(&self.values)
    }

    pub fn parameters_mut(&mut self) -> impl Iterator<Item = (&Declaration, &mut Floats)> {
        self.declarations.iter().zip(&mut self.values)
    }

    /// Gives every trial the same values of a parameter.
    pub fn fill(&mut self, parameter: Parameter, values: &[f32]) {
        let values = Tensor::from_slice(values).view(self.shape(parameter).map(|size| size as i64));
        self.values[parameter.0].assign(&values.to(self.device));
    }

    pub(crate) fn shape(&self, parameter: Parameter) -> [usize; 2] {
        self.declarations[parameter.0].shape
    }

    pub(crate) fn slice(&self, parameter: Parameter) -> &[f32] {
        &self.values[parameter.0]
    }
}

/// What the kernels' backward pass adds to. All of it is zero between steps.
/// In a statistic's place it holds the batch's value.
pub struct Gradients {
    /// Shaped as the parameters, and made on first use: a table that is updated by rows needs none.
    pub(crate) whole: Vec<Option<Floats>>,
    /// For a table: a row for each of the batch's distinct features.
    pub(crate) compact: Vec<Buffer>,
}

impl Gradients {
    pub fn new(store: &Store) -> Self {
        Self {
            whole: store.values.iter().map(|_| None).collect(),
            compact: vec![Buffer::default(); store.values.len()],
        }
    }

    pub(crate) fn whole(&mut self, store: &Store, parameter: Parameter) -> &mut Floats {
        self.whole[parameter.0]
            .get_or_insert_with(|| Floats::zeros(&store.values[parameter.0].shape(), store.device))
    }

    pub(crate) fn compact(&mut self, store: &Store, table: Parameter, distinct: usize) -> &mut [f32] {
        self.compact[table.0].resize(distinct * store.shape(table)[1]);
        &mut self.compact[table.0]
    }
}
