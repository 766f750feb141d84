//! `--slurm`: its scripts, and a sweep through a real Slurm.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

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

/// Ten trials that each deserve a task.
const LONG: &str = "[models.fm]\nkind = 'fm'\nepochs = 100000000\nseeds = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]\n";

/// Stand-ins for Slurm's programs. They keep the queue in a file, a line of id and options for each job, and refuse
/// more tasks than `limit`.
fn mock_cluster(experiment: &str, limit: usize) -> Sandbox {
    let sandbox = Sandbox::with_rows(300);
    sandbox.experiment(experiment);
    let sbatch = format!(
        r#"tasks=$({{ cat "$QUEUE"; echo "$*"; }} | sed 's/.*--array=0-\([0-9]*\).*/\1/;t;s/.*/0/' | awk '{{n += $1 + 1}} END {{print n}}')
        [ "$tasks" -le {limit} ] || {{ echo AssocMaxSubmitJobLimit >&2; exit 1; }}
        echo "$$ $*" >> "$QUEUE"; echo "${{ANSWER-$$}}""#
    );
    let programs = [
        ("sbatch", sbatch.as_str()),
        (
            "scontrol",
            "echo 'MaxArraySize = 1001'; echo 'SchedulerParameters = bf_window=9,max_array_tasks=4'",
        ),
        ("squeue", r#"cut -d' ' -f1 "$QUEUE""#),
        ("scancel", r#"for id; do sed -i "/^$id /d" "$QUEUE"; done"#),
    ];
    for (name, script) in programs {
        sandbox.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(sandbox.path(&format!("bin/{name}")), PermissionsExt::from_mode(0o755))
            .unwrap();
    }
    sandbox.write("queue", "");
    sandbox
}

fn submission(sandbox: &Sandbox, more: &[&str]) -> std::process::Command {
    let mut command = sandbox.command(&[&["run", "x.toml", "--out", "out", "--slurm"], more].concat());
    let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
    command.env("PATH", path).env("QUEUE", sandbox.path("queue"));
    command
}

fn submit(sandbox: &Sandbox, more: &[&str]) -> Said {
    submission(sandbox, more).output().unwrap().into()
}

fn arrays(sandbox: &Sandbox) -> Vec<String> {
    sandbox
        .read("queue")
        .split_whitespace()
        .filter_map(|word| Some(word.strip_prefix("--array=")?.into()))
        .collect()
}

#[test]
fn arrays_keep_to_the_clusters_limits_and_the_throttle_and_short_trials_share_a_task() {
    let cases = [
        (LONG, 100, &["0-3%2", "0-3%2", "0-1%2"][..]),
        (LONG, 4, &["0-1%6"]),
        (&LONG.replace("100000000", "3"), 100, &["0-0%6"]),
    ];
    for (experiment, limit, expected) in cases {
        let sandbox = mock_cluster(experiment, limit);
        assert_mentions(&submit(&sandbox, &["--max-running", "6"]).stdout, &["Submitted 10 trials"]);
        assert_eq!(arrays(&sandbox), expected);
    }
}

#[test]
fn options_and_answers_that_would_lose_the_order_of_stages_are_refused() {
    let sandbox = mock_cluster(LONG, 100);
    assert_mentions(&submit(&sandbox, &["--sbatch=--quiet"]).stderr, &["job id"]);
    assert_mentions(&submit(&sandbox, &["--sbatch=--array=0-9%2"]).stderr, &["--max-running"]);
    assert_eq!(sandbox.read("queue"), "");
    let said = Said::from(submission(&sandbox, &[]).env("ANSWER", "").output().unwrap());
    assert!(said.code == Some(1) && said.stderr.contains("must be a number"), "{said:?}");
}

#[test]
fn a_sweep_is_queued_once() {
    let sandbox = mock_cluster(LONG, 100);
    submit(&sandbox, &[]);
    let queue = sandbox.read("queue");
    assert_mentions(&submit(&sandbox, &[]).stdout, &["queued already"]);
    assert_mentions(
        &submit(&sandbox, &["--set", "models.fm.l2=0.1"]).stderr,
        &["other trials are queued", "scancel"],
    );
    assert_eq!(sandbox.read("queue"), queue);
    sandbox.write("queue", "");
    assert_mentions(&submit(&sandbox, &[]).stdout, &["Submitted 10 trials"]);
}

#[test]
fn a_task_waits_for_a_lock_and_names_a_prerequisite_that_is_missing() {
    let sandbox = mock_cluster("[train]\nepochs = 1\n[models.afm]\nkind = 'afm'\n", 100);
    let said = submit(&sandbox, &[]).stdout;
    let description =
        said.lines().find_map(|line| line.strip_prefix("Logs: ")).unwrap().to_owned() + "/submission.json";
    assert_mentions(&sandbox.fail(&["slurm-task", &description, "1"]), &["afm seed 1 needs afm_fm_start"]);

    let lock = std::fs::File::open(sandbox.path("out/records/.repro-lock")).unwrap();
    lock.lock().unwrap();
    let log = std::fs::File::create(sandbox.path("log")).unwrap();
    let mut task =
        sandbox.command(&["slurm-task", &description, "0"]).stderr(Stdio::from(log)).spawn().unwrap();
    wait_until("it waits", || sandbox.read("log").contains("Waiting") || task.try_wait().unwrap().is_some());
    lock.unlock().unwrap();
    assert!(task.wait().unwrap().success());
    sandbox.succeed(&["slurm-task", &description, "1"]);
    sandbox.succeed(&["slurm-task", &description]);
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
