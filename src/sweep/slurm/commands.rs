//! Slurm's own programs, and what they answer.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

/// Slurm's default `MaxArraySize`, for a dry run where there is no Slurm to ask.
pub const USUAL_ARRAY_LIMIT: usize = 1001;

/// The most tasks in one array.
pub fn array_limit() -> Result<usize> {
    let config = output(Command::new("scontrol").args(["show", "config"]))?;
    let number = |key: &str| -> Option<usize> {
        let value = config.split_once(key)?.1.trim_start_matches([' ', '=']);
        value.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
    };
    let size = number("MaxArraySize").filter(|&size| size > 0);
    let size = size.context("this cluster allows no job arrays (MaxArraySize)")?;
    Ok(number("max_array_tasks").map_or(size, |tasks| tasks.clamp(1, size)))
}

/// Refuses those of a user's options for sbatch that would undo the sweep's own.
pub fn check_options(options: &[String]) -> Result<()> {
    for option in options {
        match option.split('=').next().unwrap_or_default() {
            name if name == "--array" || name.starts_with("-a") => {
                bail!(
                    "--sbatch {option}: repro numbers the arrays itself; to throttle them, use --max-running"
                )
            }
            "--quiet" | "-Q" | "--wait" | "-W" | "--test-only" | "--wrap" => {
                bail!(
                    "--sbatch {option}: each stage needs the job id of the one before at once; leave it out"
                )
            }
            _ => {}
        }
    }
    Ok(())
}

/// Submits a script that lies in `folder`, and returns its job's id.
pub fn sbatch(folder: &Path, options: &[String], script: &str) -> Result<u64> {
    // Slurm expands `%` anywhere in a log's path, and so would in a working folder put before it.
    let log = format!("--output={}/%x-%j.log", folder.to_string_lossy().replace('%', "%%"));
    let answer = output(
        Command::new("sbatch").current_dir(folder).args(["--parsable", &log]).args(options).arg(script),
    )?;
    // A site's own messages may come first, and a cluster's name after a semicolon.
    let id = answer.trim().lines().last().and_then(|line| line.split(';').next()?.parse().ok());
    id.with_context(|| {
        format!("sbatch answered `{}`, and a job id must be a number; check `squeue`", answer.trim())
    })
}

/// Whether sbatch failed because the user may not queue so many jobs.
pub fn is_over_limit(error: &anyhow::Error) -> bool {
    let message = format!("{error:#}");
    ["MaxSubmit", "GrpSubmit", "job submit limit"].iter().any(|sign| message.contains(sign))
}

pub fn cancel(jobs: &[u64]) -> Result<()> {
    output(Command::new("scancel").args(jobs.iter().map(u64::to_string))).map(drop)
}

/// The user's jobs that wait or run.
pub fn active_jobs() -> Result<Vec<u64>> {
    let listed = output(Command::new("squeue").args(["--me", "--noheader", "--format=%F"]))?;
    Ok(listed.split_whitespace().filter_map(|id| id.parse().ok()).collect())
}

fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command
        .output()
        .with_context(|| format!("cannot run `{name}`; --slurm works on a cluster's login node"))?;
    ensure!(output.status.success(), "`{name}` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
