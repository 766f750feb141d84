//! Sweeps that are killed, interrupted, starved of disk or run twice at once.

use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use rand::RngExt;

use crate::support::*;

/// One quick trial, and one that outlasts any test.
const ENDLESS: &str = "[train]\npatience = 0\n[models.quick]\nkind = \"fm\"\nepochs = 1\n[models.endless]\nkind = \"lr\"\nepochs = 1000000000\n";

fn start(sandbox: &Sandbox, arguments: &[&str]) -> Child {
    let mut command = sandbox.command(&["run", "x.toml", "--out", "out", "--checkpoint-every", "0.02"]);
    command.args(arguments).process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// A negative `process` is a whole group.
fn signal(process: i32, signal: i32) {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(process, signal) };
}

fn workers_of(run: &Child) -> Vec<i32> {
    let mut system = sysinfo::System::new().unwrap();
    system.refresh_processes(sysinfo::ProcessesToUpdate::All, false);
    let is_worker = |process: &&sysinfo::Process| {
        process.thread_kind().is_none() && process.parent().is_some_and(|parent| parent.as_u32() == run.id())
    };
    system.processes().values().filter(is_worker).map(|process| process.pid().as_u32() as i32).collect()
}

#[test]
fn a_sweep_killed_at_20_random_moments_ends_with_the_scores_of_an_unbroken_one() {
    let sandbox = Sandbox::with_rows(6000);
    sandbox.experiment(
        "[train]\nepochs = 45\npatience = 0\nembedding_size = 16\nbatch_size = 16\nvalidate_every = 300\nseeds = [1, 2]\n\
         [models.fm]\nkind = \"fm\"\ngrid.dropout = [0.1, 0.3]\n[models.afm]\nkind = \"afm\"\npretrain = \"fm\"\n\
         [models.nfm]\nkind = \"nfm\"\nbatch_norm = true\noptimizer = \"adam\"\nhalving = true\ngrid.dropout = [0.1, 0.2, 0.3, 0.4]\n",
    );
    sandbox.succeed(&["run", "x.toml", "--out", "unbroken"]);
    let (mut random, mut kills) = (repro::ops::stream(1, "kills"), 0);
    // Listing names would miss a checkpoint that replaces another, so the folder's time is watched.
    let changed = || sandbox.path("out/records").metadata().and_then(|folder| folder.modified()).ok();
    while kills < 20 {
        let mut run = start(&sandbox, &["--jobs", "2"]);
        for _ in 0..random.random_range(0..8) {
            let before = changed();
            wait_until("it writes", || changed() != before || run.try_wait().unwrap().is_some());
        }
        std::thread::sleep(Duration::from_millis(random.random_range(0..40)));
        // Every other time the workers outlive their sweep for a moment.
        signal(if kills % 2 == 0 { -(run.id() as i32) } else { run.id() as i32 }, libc::SIGKILL);
        match run.wait().unwrap().code() {
            None => kills += 1,
            Some(_) => {
                assert_eq!(sandbox.trials("out"), sandbox.trials("unbroken"));
                std::fs::remove_dir_all(sandbox.path("out")).unwrap();
            }
        }
    }
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    assert_eq!(sandbox.trials("out"), sandbox.trials("unbroken"));
    assert!(sandbox.records("out", "checkpoint").is_empty());
}

#[test]
fn ctrl_c_leaves_a_checkpoint_and_a_report_and_a_second_run_is_kept_out_meanwhile() {
    let sandbox = Sandbox::with_rows(20_000);
    sandbox.experiment(ENDLESS);
    let run = start(&sandbox, &["--jobs", "2"]);
    wait_until("one trial ends", || {
        sandbox.records("out", "json").len() == 1 && !sandbox.records("out", "checkpoint").is_empty()
    });
    let second = sandbox.attempt(&["run", "x.toml", "--out", "out", "--set", "models.endless.epochs=1"]);
    signal(-(run.id() as i32), libc::SIGINT);
    let said = Said::from(run.wait_with_output().unwrap());
    assert!(second.code == Some(1) && second.stderr.contains("another run"), "{second:?}");
    assert!(said.code == Some(130) && said.stderr.contains("interrupted"), "{said:?}");
    let trials = sandbox.trials("out");
    assert_eq!(
        (&*trials[0]["status"], &*trials[1]["status"], sandbox.records("out", "checkpoint").len()),
        ("ok", "pending", 1)
    );
}

#[test]
fn a_crash_takes_one_trial_is_recorded_with_its_cause_and_shows_in_the_exit_status() {
    let sandbox = Sandbox::with_rows(20_000);
    // The larger model runs first.
    sandbox.experiment("[train]\npatience = 0\n[models.endless]\nkind = \"fm\"\nepochs = 1000000000\n[models.quick]\nkind = \"lr\"\nepochs = 1\n");
    for _attempt in 0..2 {
        let run = start(&sandbox, &["--jobs", "1"]);
        wait_until("a worker starts", || !workers_of(&run).is_empty());
        signal(workers_of(&run)[0], libc::SIGKILL);
        let said = Said::from(run.wait_with_output().unwrap());
        assert!(said.code == Some(3) && said.stderr.contains("memory"), "{said:?}");
        let trials = sandbox.trials("out");
        assert_eq!((&*trials[0]["status"], &*trials[1]["status"]), ("crashed", "ok"));
    }
}

#[test]
fn no_more_trials_run_at_once_than_fit_in_memory() {
    let sandbox = Sandbox::with_rows(20_000);
    sandbox.experiment("[models.fm]\nkind = \"fm\"\npatience = 0\nepochs = 1000000000\nseeds = [1, 2, 3]\n");
    let mut run = start(&sandbox, &["--jobs", "3", "--memory", "0.4"]);
    wait_until("two trials run", || sandbox.records("out", "checkpoint").len() >= 2);
    let workers = workers_of(&run).len();
    signal(-(run.id() as i32), libc::SIGKILL);
    run.wait().unwrap();
    assert_eq!(workers, 2);
}

#[test]
fn a_write_that_fails_gives_a_clear_error_and_loses_no_finished_trial() {
    let sandbox = Sandbox::with_rows(1000);
    sandbox.experiment("[train]\nepochs = 2\n[models.fm]\nkind = \"fm\"\n[models.large]\nkind = \"nfm\"\npretrain = \"fm\"\nhidden = [600, 600]\n");
    sandbox.succeed(&["run", "x.toml", "--out", "unbroken"]);
    // A limit on file size fails a write midway as a full disk does, and needs no privileges.
    let script = "trap '' XFSZ; ulimit -f 500; exec \"$0\" run x.toml --out out";
    let said =
        Said::from(sandbox.program("sh").args(["-c", script, env!("CARGO_BIN_EXE_repro")]).output().unwrap());
    assert_eq!((said.code, sandbox.records("out", "json").len()), (Some(1), 1), "{said:?}");
    assert_mentions(&said.stderr, &["cannot write", ".safetensors", "finished trials are kept"]);
    assert_mentions(
        &sandbox.succeed(&["run", "x.toml", "--out", "out"]).stderr,
        &["1 of 2 trials are stored"],
    );
    assert_eq!(sandbox.trials("out"), sandbox.trials("unbroken"));
}

#[test]
fn a_truncated_record_checkpoint_or_score_file_is_made_again() {
    let sandbox = Sandbox::with_rows(1000);
    sandbox.experiment("[models.fm]\nkind = \"fm\"\nepochs = 2\nseeds = [1, 2]\n");
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    let (whole, record) = (sandbox.trials("out"), sandbox.records("out", "json").remove(0));
    for path in [&record, &sandbox.records("out", "scores")[1]] {
        std::fs::write(path, &std::fs::read(path).unwrap()[..200]).unwrap();
    }
    std::fs::write(record.with_extension("checkpoint"), [0xFF; 30]).unwrap();
    assert!(!sandbox.succeed(&["run", "x.toml", "--out", "out"]).stderr.contains("stored already"));
    assert_eq!(sandbox.trials("out"), whole);
}

#[test]
fn out_never_replaces_or_removes_a_file_that_repro_did_not_write() {
    let sandbox = Sandbox::with_rows(300);
    sandbox.experiment("[models.fm]\nkind = \"fm\"\nepochs = 1\n");
    for (name, is_in_the_way) in [
        ("report.md", true),
        ("records/a.safetensors", true),
        ("notes.txt", false),
        ("figures/mine.svg", false),
    ] {
        let folder = name.replace(['/', '.'], "_");
        sandbox.write(&format!("{folder}/{name}"), "mine");
        let said = sandbox.attempt(&["run", "x.toml", "--out", &folder]);
        assert_eq!(
            (said.code == Some(1), said.stderr.contains("did not write")),
            (is_in_the_way, is_in_the_way),
            "{said:?}"
        );
        assert_eq!(sandbox.read(&format!("{folder}/{name}")), "mine");
    }
}

#[test]
fn weights_that_were_cut_short_are_trained_again() {
    let sandbox = Sandbox::with_rows(1000);
    sandbox.experiment("[train]\nepochs = 2\n[models.afm]\nkind = \"afm\"\n");
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    let whole = sandbox.succeed(&["export", "out", "--model", "afm"]).stdout;
    sandbox.records("out", "safetensors").iter().for_each(|path| std::fs::write(path, []).unwrap());
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    assert_eq!(sandbox.succeed(&["export", "out", "--model", "afm"]).stdout, whole);
}

#[test]
fn a_stack_that_gains_a_trial_keeps_the_progress_of_the_others() {
    let sandbox = Sandbox::with_rows(2000);
    sandbox.experiment("[models.lr]\nkind = \"lr\"\npatience = 0\nepochs = 1000000000\n");
    let step = || {
        sandbox
            .records("out", "checkpoint")
            .iter()
            .filter_map(|path| repro::train::Training::checkpoint_step(path))
            .max()
    };
    let mut reached = 500;
    for seeds in ["train.seeds=[1, 2]", "train.seeds=[1, 2, 3]"] {
        let (before, mut run) = (step(), start(&sandbox, &["--stack", "4", "--jobs", "1", "--set", seeds]));
        let mut lowest = before;
        wait_until("it gets further", || {
            lowest = lowest.min(step());
            step() > Some(reached)
        });
        signal(-(run.id() as i32), libc::SIGINT);
        run.wait().unwrap();
        assert_eq!(lowest, before);
        reached = step().unwrap();
    }
}
