//! The arguments of the commands that train.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;

use crate::sweep::{Devices, Machine};

/// Train an experiment file's trials, and write their report
#[derive(Args, Debug)]
#[command(
    after_help = "Examples:\n  repro run nfm_frappe\n  repro run sweep.toml --set train.seeds=[1,2,3] --jobs 4"
)]
pub struct RunArguments {
    /// The experiment file, or the name of a built-in one (see `repro init`)
    pub file: PathBuf,
    /// Train only the trials that this table, figure or claim needs
    #[arg(long, value_name = "NAME")]
    pub only: Option<String>,
    /// Fail if a result is worse than a published value, or a claim fails
    #[arg(long)]
    pub check: bool,
    #[command(flatten)]
    pub options: RunOptions,
}

/// The options of every command that trains.
#[derive(Args, Clone, Debug)]
pub struct RunOptions {
    /// The results folder [default: results/<file's name>]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub data_dir: DataDir,
    /// Override a key of the experiment with a TOML value, as in train.epochs=5
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Check the experiment and list its trials, without training
    #[arg(long)]
    pub dry_run: bool,
    /// How many trials or stacks to train at once [default: one on each core or GPU]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..), help_heading = "Machine")]
    pub jobs: Option<u16>,
    /// cpu, cuda for every GPU, or some of them, as in cuda:0,1
    #[arg(long, default_value = "cpu", help_heading = "Machine")]
    pub device: Devices,
    /// The most trials to train as one stack [default: 64 on a GPU, and 1 on the CPU]
    #[arg(long, value_name = "N", help_heading = "Machine")]
    pub stack: Option<NonZeroUsize>,
    /// The most memory for trials to take together [default: all that is free]
    #[arg(long, value_name = "GB", value_parser = positive, help_heading = "Machine")]
    pub memory: Option<f64>,
    /// How often a running trial saves its state
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = positive, help_heading = "Machine")]
    pub checkpoint_every: f64,
    /// Submit the missing trials as Slurm job arrays, and the report after them
    #[arg(long, help_heading = "Cluster")]
    pub slurm: bool,
    /// Options for sbatch, as in --sbatch="--partition=gpu --time=2:00:00"
    #[arg(
        long,
        value_name = "OPTIONS",
        requires = "slurm",
        allow_hyphen_values = true,
        help_heading = "Cluster"
    )]
    pub sbatch: Vec<String>,
    /// The most Slurm tasks to run at once [default: as many as the cluster starts]
    #[arg(long, value_name = "N", requires = "slurm", help_heading = "Cluster")]
    pub max_running: Option<NonZeroUsize>,
}

#[derive(Args, Clone, Debug)]
pub struct DataDir {
    /// Where known data sets lie, or are downloaded to [default: the user's cache folder]
    #[arg(id = "data_dir", long = "data-dir", value_name = "DIR", env = "REPRO_DATA", global = true)]
    pub path: Option<PathBuf>,
}

pub(super) fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number > 0.0)
        .ok_or("expected a number above 0")
}

impl RunOptions {
    pub(super) fn machine(&self) -> Machine {
        Machine {
            devices: self.device.clone(),
            jobs: self.jobs.map(usize::from),
            stack: self.stack.map(usize::from),
            memory: self.memory.map(|gigabytes| (gigabytes * 1e9) as u64),
            checkpoint_seconds: self.checkpoint_every,
        }
    }
}
