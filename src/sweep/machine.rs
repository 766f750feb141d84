//! The cores, memory and GPUs that a sweep may use.

use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, ProcessesToUpdate, RefreshKind, System};
use tch::Device;

use super::Environment;
use crate::ops::system::{Card, cuda_card, cuda_devices, instruction_set};
use crate::train::{Engine, SEMANTICS};

const CUDA_NEEDS: &str = "libtorch for CUDA 13 needs an NVIDIA driver of version 580 or later, and a Turing card \
    (compute capability 7.5) or a newer one. With an older driver or card, build against libtorch for CUDA 12 (see \
    \"An older GPU\" in docs/install.md), or leave out --device";
/// Larger stacks gain little, and wait longer for their slowest trial.
const GPU_STACK: usize = 64;

/// The value of `--device`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Devices {
    #[default]
    Cpu,
    /// Every GPU, if the list is empty.
    Cuda(Vec<usize>),
}

impl FromStr for Devices {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let index = |part: &str| part.trim().trim_start_matches("cuda:").parse().ok();
        match text {
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(Vec::new())),
            _ => {
                let listed = text
                    .strip_prefix("cuda:")
                    .and_then(|list| list.split(',').map(index).collect::<Option<Vec<usize>>>());
                listed
                    .map(|list| Self::Cuda(list.into_iter().unique().collect()))
                    .ok_or("expected cpu, cuda, cuda:0 or cuda:0,1".into())
            }
        }
    }
}

/// What the user asked for. Those left out follow the machine that runs the trials.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Machine {
    pub devices: Devices,
    /// How many worker processes to run.
    pub jobs: Option<usize>,
    /// The most trials in one stack.
    pub stack: Option<usize>,
    /// In bytes.
    pub memory: Option<u64>,
    pub checkpoint_seconds: f64,
}

/// Where one worker runs.
#[derive(Clone, Copy, Debug)]
pub struct Seat {
    pub gpu: Option<usize>,
    /// Its share of a GPU's memory; workers on the CPU share [`Machine::free_memory`].
    pub memory: u64,
}

impl Machine {
    /// The most trials in one stack; `None` where kernels run them singly.
    pub fn stack(&self) -> Option<usize> {
        if self.devices == Devices::Cpu {
            self.stack.filter(|&size| size > 1)
        } else {
            self.stack.or(Some(GPU_STACK))
        }
    }

    /// How ops run, as far as sizes go: the device's number plays no part.
    pub fn engine(&self) -> Engine {
        if self.stack().is_some() { Engine::Expressions(Device::Cpu) } else { Engine::Kernels }
    }

    /// How many trials train at once on the CPU.
    pub fn jobs(&self) -> usize {
        self.jobs.unwrap_or_else(cores)
    }

    /// The most that one trial may take, in bytes.
    pub fn memory_of_a_trial(&self) -> Result<u64> {
        Ok(self.seats()?.iter().map(|seat| seat.memory).min().unwrap_or(u64::MAX))
    }

    /// Fails if a GPU is asked for and missing.
    pub fn seats(&self) -> Result<Vec<Seat>> {
        let Devices::Cuda(listed) = &self.devices else {
            return Ok(vec![Seat { gpu: None, memory: self.free_memory()? }; self.jobs()]);
        };
        let count = cuda_devices().map_err(|cause| {
            anyhow!(
                "a GPU was asked for, but libtorch's CUDA libraries do not load ({cause}); run `make build` on a \
                 machine with an NVIDIA driver, or leave out --device"
            )
        })?;
        ensure!(count > 0, "a GPU was asked for, but CUDA finds none. {CUDA_NEEDS}");
        let gpus = if listed.is_empty() { (0..count).collect() } else { listed.clone() };
        let jobs = self.jobs.unwrap_or(gpus.len());
        let each = jobs.div_ceil(gpus.len());
        let seat = |gpu: usize| {
            ensure!(gpu < count, "there is no cuda:{gpu}; this machine has cuda:0 to cuda:{}", count - 1);
            let Card { name, free, capability } =
                cuda_card(gpu).with_context(|| format!("cuda:{gpu} does not answer. {CUDA_NEEDS}"))?;
            ensure!(is_supported(capability), "cuda:{gpu} is a {name}, which is too old. {CUDA_NEEDS}");
            Ok(Seat { gpu: Some(gpu), memory: self.memory.unwrap_or(free / 5 * 4) / each as u64 })
        };
        let seats: Vec<Seat> = gpus.into_iter().map(seat).try_collect()?;
        Ok(seats.into_iter().cycle().take(jobs).collect())
    }

    /// The name of the first GPU that is asked for, if this machine has it.
    fn gpu_name(&self) -> Option<String> {
        let Devices::Cuda(listed) = &self.devices else { return None };
        let first = listed.first().copied().unwrap_or(0);
        cuda_devices().ok().filter(|&count| first < count)?;
        Some(cuda_card(first).ok()?.name)
    }

    /// The memory that trials may take together, within the limit of a container or a cluster job.
    pub fn free_memory(&self) -> Result<u64> {
        let mut system = System::new().context("cannot read how much memory is free")?;
        let own = sysinfo::Pid::from_u32(std::process::id());
        system.refresh_memory();
        system.refresh_processes(ProcessesToUpdate::Some(&[own]), false);
        let limits = system
            .process(own)
            .and_then(sysinfo::Process::cgroup_limits)
            .into_iter()
            .chain(system.cgroup_limits());
        // A group's page cache can be reclaimed, so only its resident memory counts as taken.
        let free = limits
            .map(|limit| limit.total_memory.saturating_sub(limit.rss))
            .fold(system.available_memory(), u64::min);
        Ok(self.memory.map_or(free, |given| given.min(free)))
    }

    pub fn environment(&self) -> Environment {
        let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        let processor = system.iter().flat_map(System::cpus).next();
        let device = match (&self.devices, self.stack()) {
            (Devices::Cuda(_), _) => "cuda",
            (Devices::Cpu, Some(_)) => "cpu-stacked",
            (Devices::Cpu, None) => "cpu",
        };
        Environment {
            repro: env!("CARGO_PKG_VERSION").into(),
            libtorch: include_str!("../../libtorch-version").trim().into(),
            semantics: SEMANTICS,
            device: device.into(),
            gpu: self.gpu_name(),
            processor: processor.map(|cpu| cpu.brand().trim().to_owned()).unwrap_or_default(),
            instruction_set: instruction_set().into(),
            cores: cores(),
            system: format!("{}, {}", System::long_os_version().unwrap_or_default(), std::env::consts::ARCH),
        }
    }
}

/// libtorch for CUDA 13 has no code for older cards. One for CUDA 12 does.
fn is_supported(capability: (i32, i32)) -> bool {
    capability >= (7, 5) || tch::utils::version_cudart() < 13_000
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
