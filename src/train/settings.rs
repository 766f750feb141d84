//! The training keys, and the protocols that bundle their defaults.

use serde::{Deserialize, Serialize};

use super::Metric;
use crate::data::{Schema, Task};
use crate::models::{Count, DenseInit, Factor, Initialisation, NonNegative, Positive, Settings, to_settings};
use crate::ops::{Group, Reduction, Rule};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    /// For one's own data.
    #[default]
    Standard,
    /// The NFM and AFM papers'.
    Nfm,
    /// The BARS benchmark's.
    Bars,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Optimizer {
    Adagrad,
    Adam,
    Sgd,
    Ftrl,
}

/// Which rows of a table a step penalises and moves.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TableUpdates {
    /// Those in the batch.
    Rows,
    /// Every row: whole-table L2, and dense Adam or momentum.
    All,
}

/// How an epoch's batches are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sampling {
    /// Every row once.
    Shuffle,
    /// As in the NFM and AFM code: whole batches at random offsets in the shuffled rows, which overlap.
    Windows,
}

/// docs/experiments.md says what each key means.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrainSettings {
    pub protocol: Protocol,
    pub optimizer: Optimizer,
    pub learning_rate: Positive,
    pub momentum: Factor,
    pub accumulator: Positive,
    pub ftrl_beta: Positive,
    pub ftrl_l1: NonNegative,
    pub batch_size: Count,
    pub sampling: Sampling,
    pub epochs: Count,
    pub patience: usize,
    pub validate_every: usize,
    /// `None` for the task's loss.
    pub monitor: Option<Metric>,
    pub weight_averaging: Factor,
    pub min_improvement: NonNegative,
    pub rate_decay: Factor,
    pub clip_norm: NonNegative,
    pub loss: Reduction,
    pub l2: NonNegative,
    pub l2_on_linear: bool,
    pub network_l2: NonNegative,
    pub table_updates: TableUpdates,
    pub clip_predictions: bool,
    pub embedding_init: NonNegative,
    pub linear_init: NonNegative,
    pub dense_init: DenseInit,
    pub bias_at_mean: bool,
    pub scale_labels: bool,
    pub batch_norm_epsilon: Positive,
    pub freeze: Vec<Group>,
}

impl TrainSettings {
    /// The protocol's conventions, with a learning rate that suits the optimizer.
    pub fn defaults(protocol: Protocol, optimizer: Option<Optimizer>) -> Self {
        let optimizer = optimizer.unwrap_or(if protocol == Protocol::Bars {
            Optimizer::Adam
        } else {
            Optimizer::Adagrad
        });
        let learning_rate = match optimizer {
            Optimizer::Adagrad | Optimizer::Ftrl => 0.05,
            Optimizer::Adam => 0.001,
            // SGD alone follows the gradient's size, which a summed loss multiplies by the batch's.
            Optimizer::Sgd if protocol == Protocol::Bars => 0.05,
            Optimizer::Sgd => 0.0005,
        };
        let nfm = Self {
            protocol,
            optimizer,
            learning_rate: Positive(learning_rate),
            momentum: Factor(0.9),
            accumulator: Positive(1e-8),
            ftrl_beta: Positive(1.0),
            ftrl_l1: NonNegative(0.0),
            batch_size: Count(128),
            sampling: Sampling::Shuffle,
            epochs: Count(100),
            patience: 10,
            validate_every: 0,
            monitor: None,
            weight_averaging: Factor(0.0),
            min_improvement: NonNegative(0.0),
            rate_decay: Factor(1.0),
            clip_norm: NonNegative(0.0),
            loss: Reduction::Sum,
            l2: NonNegative(0.0),
            l2_on_linear: false,
            network_l2: NonNegative(0.0),
            table_updates: TableUpdates::All,
            clip_predictions: true,
            embedding_init: NonNegative(0.01),
            linear_init: NonNegative(0.0),
            dense_init: DenseInit::Nfm,
            bias_at_mean: false,
            scale_labels: false,
            batch_norm_epsilon: Positive(1e-3),
            freeze: Vec::new(),
        };
        match protocol {
            Protocol::Nfm => nfm,
            Protocol::Standard => Self {
                patience: 5,
                l2_on_linear: true,
                table_updates: TableUpdates::Rows,
                bias_at_mean: true,
                scale_labels: true,
                ..nfm
            },
            Protocol::Bars => Self {
                batch_size: Count(4096),
                patience: 2,
                monitor: Some(Metric::Auc),
                min_improvement: NonNegative(1e-6),
                rate_decay: Factor(0.1),
                clip_norm: NonNegative(10.0),
                loss: Reduction::Mean,
                l2_on_linear: true,
                embedding_init: NonNegative(1e-4),
                linear_init: NonNegative(1e-4),
                dense_init: DenseInit::Xavier,
                batch_norm_epsilon: Positive(1e-5),
                ..nfm
            },
        }
    }

    /// The training keys of `given`, over its protocol's defaults. Other keys are ignored.
    pub fn resolve(given: &Settings) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Bundle {
            #[serde(default)]
            protocol: Protocol,
            optimizer: Option<Optimizer>,
        }
        let Bundle { protocol, optimizer } = Bundle::deserialize(given)?;
        let mut settings = to_settings(&Self::defaults(protocol, optimizer));
        for (key, value) in given {
            if let Some(default) = settings.get_mut(key) {
                default.clone_from(value);
            }
        }
        Self::deserialize(&settings)
    }

    /// What early stopping and selection watch.
    pub fn monitor(&self, task: Task) -> Metric {
        self.monitor.unwrap_or(Metric::loss(task))
    }

    /// The unit in which a model predicts. Rates and initial values suit labels that spread by about 1, so
    /// prices or tiny shares are predicted in standard deviations.
    pub fn label_unit(&self, schema: &Schema) -> f32 {
        let is_scaled = self.scale_labels && schema.task == Task::Regression && schema.label_deviation > 0.0;
        if is_scaled && !(0.2..=3.0).contains(&schema.label_deviation) { schema.label_deviation } else { 1.0 }
    }

    /// Whether a step leaves a table's rows that are not in the batch as they are.
    /// Adagrad does so by itself where no penalty gives them a gradient.
    pub fn leaves_other_rows(&self, is_unpenalised: bool) -> bool {
        self.table_updates == TableUpdates::Rows || (self.optimizer == Optimizer::Adagrad && is_unpenalised)
    }

    /// The range that predictions are clipped to.
    pub fn clip(&self, schema: &Schema) -> Option<(f32, f32)> {
        self.clip_predictions.then_some(schema.label_range)
    }

    pub fn rule(&self) -> Rule {
        match self.optimizer {
            Optimizer::Adagrad => Rule::Adagrad { accumulator: self.accumulator.0 as f32 },
            Optimizer::Adam => Rule::Adam,
            Optimizer::Sgd => Rule::Sgd { momentum: self.momentum.0 as f32 },
            Optimizer::Ftrl => Rule::Ftrl { beta: self.ftrl_beta.0 as f32, l1: self.ftrl_l1.0 as f32 },
        }
    }

    pub fn initialisation(&self, schema: &Schema) -> Initialisation {
        Initialisation {
            embedding_deviation: self.embedding_init.0 as f32,
            linear_deviation: self.linear_init.0 as f32,
            dense: self.dense_init,
            bias_at_mean: self.bias_at_mean,
            label_unit: self.label_unit(schema),
            batch_norm_epsilon: self.batch_norm_epsilon.0 as f32,
        }
    }
}
