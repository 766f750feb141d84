//! Tests that run the real binary. They are one program, since each link takes long.

mod compare;
mod data;
mod experiments;
mod faults;
mod formats;
mod predict;
mod report;
mod run;
mod search;
mod slurm;
mod support;
mod tables;
