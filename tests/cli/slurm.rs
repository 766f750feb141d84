//! `--slurm`: its scripts, and a sweep through a real Slurm.

use crate::support::*;

const SWEEP: &str = "[train]\nepochs = 9\npatience = 0\nembedding_size = 8\n\
    [models.fm]\nkind = \"fm\"\ngrid.learning_rate = [0.001, 0.01, 0.1]\nhalving = { first_epochs = 3 }\n\
    [models.afm]\nkind = \"afm\"\npretrain = \"fm\"\n";

/// A folder name that a shell or Slurm would take apart if it got the chance.
const ODD_FOLDER: &str = "it's %j $(touch odd)";

#[test]
fn a_dry_run_shows_the_scripts_in_stages_with_the_users_options_and_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.experiment(SWEEP);
    let said = sandbox.succeed(&[
        "run",
        "x.toml",
        "--slurm",
        "--dry-run",
        "--out",
        ODD_FOLDER,
        "--sbatch=--time=10 --comment='a b'",
    ]);
    assert_mentions(
        &said.stdout,
        &[
            "#SBATCH --array=0-",
            "#SBATCH --requeue",
            "# stage 4, after stage 3",
            "report.sh",
            "--time=10",
            "comment=a b",
        ],
    );
    let command = said.stdout.lines().rfind(|line| line.starts_with("exec ")).unwrap();
    assert!(shlex::split(command).unwrap()[3].contains(ODD_FOLDER) && !sandbox.path(ODD_FOLDER).exists());
}

#[test]
fn without_slurm_the_error_says_where_it_works() {
    let sandbox = Sandbox::with_rows(100);
    sandbox.experiment(SWEEP);
    let said = Said::from(sandbox.command(&["run", "x.toml", "--slurm"]).env("PATH", "").output().unwrap());
    assert!(said.code == Some(1) && said.stderr.contains("login node"), "{said:?}");
}

#[test]
#[ignore = "needs a running Slurm; .ci/with-slurm starts one"]
fn a_sweep_with_pretraining_through_slurm_survives_a_requeue_and_scores_as_a_local_run() {
    let sandbox = Sandbox::with_rows(20_000);
    sandbox.experiment(&format!("{SWEEP}epochs = 400\n"));
    sandbox.succeed(&["run", "x.toml", "--out", "local"]);
    let slurm = |program: &str, arguments: &[&str]| {
        Said::from(sandbox.program(program).args(arguments).output().unwrap()).stdout
    };
    let submit = || {
        sandbox
            .succeed(&[
                "run",
                "x.toml",
                "--out",
                ODD_FOLDER,
                "--slurm",
                "--sbatch=--time=10",
                "--checkpoint-every",
                "0.05",
            ])
            .stdout
    };

    let submitted = submit();
    let jobs: Vec<&str> =
        submitted.lines().next().unwrap().split("jobs ").nth(1).unwrap().split(' ').collect();
    let afm = format!("{}_0", jobs[jobs.len() - 2]);
    let (finished, checkpoints) =
        (|| sandbox.records(ODD_FOLDER, "scores").len(), || sandbox.records(ODD_FOLDER, "checkpoint").len());
    // The two pruned trials keep their checkpoints until the report.
    wait_until("AFM is training", || {
        assert!(!slurm("squeue", &["-h"]).is_empty(), "the jobs ended early");
        finished() == 1
            && checkpoints() == 3
            && slurm("squeue", &["-h", "-t", "running", "-j", &afm]).contains(&afm)
    });
    slurm("scontrol", &["requeue", &afm]);
    wait_until("it is queued again", || slurm("squeue", &["-h", "-t", "pending", "-j", &afm]).contains(&afm));
    wait_until("the queue is empty", || slurm("squeue", &["-h"]).is_empty());

    assert_eq!(sandbox.trials(ODD_FOLDER), sandbox.trials("local"));
    assert_mentions(&submit(), &["Submitted 0 trials"]);
    wait_until("the queue is empty", || slurm("squeue", &["-h"]).is_empty());
}
