//! What every model's file uses.

pub use anyhow::{Result, ensure};
pub use itertools::Itertools;
pub use schemars::JsonSchema;
pub use serde::{Deserialize, Serialize};

pub use super::bounds::{Depth, NonNegative, Positive, Probability, Size};
pub use super::builder::Builder;
pub use super::layers::{
    Affine, DeepSettings, Fields, Hidden, LayerNorm, Linear, Mlp, MlpSettings, Regulariser,
};
pub use super::registry::{Kind, Model};
pub use crate::ops::{Activation, Group, Init, Parameter, Pass, Role, Shift, Value};
