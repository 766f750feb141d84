//! Reproduce and compare the factorization-machine family: LR, FM, FNN, PNN, DeepFM, NFM and AFM.
//!
//! Data flows one way, and a module imports only from those before it: `files`, `ops`, `data`,
//! `models`, `train`, `experiment`, `sweep`, `report`, `cli`.

pub mod cli;
pub mod data;
pub mod experiment;
pub mod files;
pub mod models;
pub mod ops;
pub mod report;
mod suggest;
pub mod sweep;
pub mod train;
