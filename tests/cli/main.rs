//! Tests that run the real binary. They are one program, since each link takes long.

mod ablations;
mod compare;
mod damage;
mod data;
mod docs;
mod ensembles;
mod experiments;
mod faults;
mod formats;
mod honesty;
mod install;
mod kinds;
mod labels;
mod outputs;
mod outside;
mod predict;
mod reading;
mod report;
mod run;
mod same_values;
mod search;
mod slurm;
mod statistics;
mod support;
mod tables;
mod terminal;
