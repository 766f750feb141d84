//! Tests that run the real binary. They are one program, since each link takes long.

mod experiments;
mod faults;
mod report;
mod run;
mod search;
mod slurm;
mod support;
