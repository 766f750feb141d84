//! The training keys, and the protocols that bundle their defaults.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Metric;
use super::view::{UseNumbers, UseStatistics, viewed};
use crate::data::{Combination, Schema, Task};
use crate::models::{
    Count, DenseInit, Factor, Initialisation, NonNegative, Positive, Settings, Share, to_settings,
};
use crate::ops::{Group, Precision, Reduction, system};
use crate::optim::Rule;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Optimizer {
    Adagrad,
    Adam,
    Sgd,
    Ftrl,
}

/// Which rows of a table a step penalises and moves.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TableUpdates {
    /// Those in the batch.
    Rows,
    /// Every row: whole-table L2, and dense Adam or momentum.
    All,
}

/// What the optimizer does with a feature that occurs several times in a batch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RepeatedFeatures {
    /// One step on the sum of its gradients.
    Summed,
    /// As in the NFM code: an Adagrad step for each occurrence, after one for the L2 term alone.
    Each,
}

/// What training minimises.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Objective {
    /// Each row's log loss or squared error.
    Pointwise,
    /// In a ranking task: the log loss of a positive's score less each of its negatives' (Rendle et al. 2009).
    Bpr,
}

/// How an epoch's batches are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sampling {
    /// Every row once.
    Shuffle,
    /// As in the NFM and AFM code: whole batches at random offsets in the shuffled rows, which overlap.
    Windows,
}

/// The training keys. Their comments are what editors show, through `repro schema`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TrainSettings {
    /// A bundle of defaults for the other training keys.
    pub protocol: Protocol,
    /// The update rule.
    pub optimizer: Optimizer,
    /// The default follows the optimizer.
    pub learning_rate: Positive,
    /// SGD's momentum.
    pub momentum: Factor,
    /// Adagrad's initial sum of squares.
    pub accumulator: Positive,
    /// FTRL's β.
    pub ftrl_beta: Positive,
    /// FTRL's L1.
    pub ftrl_l1: NonNegative,
    /// Rows in a step.
    pub batch_size: Count,
    pub sampling: Sampling,
    /// The most epochs to train.
    pub epochs: Count,
    /// Stop after this many validations without a gain; 0 never stops.
    pub patience: usize,
    /// Steps between validations; 0 is once an epoch.
    pub validate_every: usize,
    /// The most training rows that the training curve is measured on; 0 leaves that to repro.
    pub curve_rows: usize,
    /// What early stopping and selection watch; the task's loss, if left out.
    pub monitor: Option<Metric>,
    /// The decay of a moving average of the weights; 1 is their plain mean, and 0 is off.
    pub weight_averaging: Factor,
    /// The least that counts as a gain.
    pub min_improvement: NonNegative,
    /// Multiplies the learning rate at each validation without a gain.
    pub rate_decay: Factor,
    /// The limit of the gradient's global norm; 0 is none.
    pub clip_norm: NonNegative,
    pub objective: Objective,
    pub loss: Reduction,
    /// λ in (λ/2)‖θ‖² of the embeddings.
    pub l2: NonNegative,
    /// Whether `l2` covers the linear weights.
    pub l2_on_linear: bool,
    /// λ for the weight matrices.
    pub network_l2: NonNegative,
    pub table_updates: TableUpdates,
    pub repeated_features: RepeatedFeatures,
    /// Clip a regression's predictions to the range of the training labels.
    pub clip_predictions: bool,
    /// The standard deviation of the initial embeddings.
    pub embedding_init: NonNegative,
    /// The standard deviation of the initial linear weights.
    pub linear_init: NonNegative,
    pub dense_init: DenseInit,
    /// Start the global bias at the labels' mean.
    pub bias_at_mean: bool,
    /// Train a regression in units of the labels' spread, if that is far from 1.
    pub scale_labels: bool,
    /// Batch norm's ε.
    pub batch_norm_epsilon: Positive,
    /// Of the matrix products in training.
    pub precision: Precision,
    /// Groups of parameters that do not train.
    pub freeze: Vec<Group>,
    /// Whether the model gets columns.statistics, and the columns that they stand for.
    pub use_statistics: UseStatistics,
    /// Which forms it gets of a column that is both scaled and bucketed.
    pub use_numbers: UseNumbers,
    /// A column, or a list of them, that the model does without. Its statistics go too.
    pub without: Combination,
    /// The share of the training rows that it trains on.
    pub train_share: Share,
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
            curve_rows: 0,
            monitor: None,
            weight_averaging: Factor(0.0),
            min_improvement: NonNegative(0.0),
            rate_decay: Factor(1.0),
            clip_norm: NonNegative(0.0),
            objective: Objective::Pointwise,
            loss: Reduction::Sum,
            l2: NonNegative(0.0),
            l2_on_linear: false,
            network_l2: NonNegative(0.0),
            table_updates: TableUpdates::All,
            repeated_features: RepeatedFeatures::Summed,
            clip_predictions: true,
            embedding_init: NonNegative(0.01),
            linear_init: NonNegative(0.0),
            dense_init: DenseInit::Nfm,
            bias_at_mean: false,
            scale_labels: false,
            batch_norm_epsilon: Positive(1e-3),
            precision: Precision::Fp32,
            freeze: Vec::new(),
            use_statistics: UseStatistics::Beside,
            use_numbers: UseNumbers::Both,
            without: Combination::Several(Vec::new()),
            train_share: Share(1.0),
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

    /// As [`Kind::neutral`](crate::models::Kind::neutral), for training keys that are added after format 1.
    pub fn neutral() -> Settings {
        to_settings(&serde_json::json!({
            "use_statistics": UseStatistics::Beside,
            "use_numbers": UseNumbers::Both,
            "without": [],
            "train_share": 1.0,
            "objective": Objective::Pointwise,
            "precision": Precision::Fp32,
            "repeated_features": RepeatedFeatures::Summed,
            "curve_rows": 0,
        }))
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

    /// What the trials of a stack must have in common.
    pub fn shared(&self) -> Settings {
        let none = NonNegative(0.0);
        to_settings(&Self {
            learning_rate: Positive(1.0),
            l2: none,
            network_l2: none,
            patience: 0,
            ..self.clone()
        })
    }

    /// Fails if two keys cannot go together.
    pub fn check(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            !self.steps_each() || (self.optimizer == Optimizer::Adagrad && self.clip_norm.0 == 0.0),
            "repeated_features = \"each\" needs optimizer = \"adagrad\" and clip_norm = 0"
        );
        Ok(())
    }

    pub fn steps_each(&self) -> bool {
        self.repeated_features == RepeatedFeatures::Each
    }

    /// Fails if this processor would have to emulate the precision.
    pub fn require_instructions(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.precision == Precision::Fp32 || system::has_bf16(),
            "this processor has no bf16 instructions, so bf16 would be slower than fp32; set precision = \"fp32\""
        );
        Ok(())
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

    /// The schema as the trial sees it.
    pub fn view(&self, schema: &Schema) -> anyhow::Result<Schema> {
        viewed(schema, self.use_statistics, self.use_numbers, self.without.columns())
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
