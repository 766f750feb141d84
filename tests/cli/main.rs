//! Tests that run the real binary. They are one program, since each link takes long.

mod compare;
mod data;
mod docs;
mod experiments;
mod faults;
mod formats;
mod install;
mod predict;
mod report;
mod run;
mod search;
mod slurm;
mod support;
mod tables;
