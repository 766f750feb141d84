//! What an installed program has without the checkout, and a model from outside the crate.

use std::fs;
use std::path::Path;

use crate::support::*;

#[test]
fn a_built_in_experiment_is_listed_written_out_once_and_run_by_name() {
    let sandbox = Sandbox::new();
    let listed = sandbox.succeed(&["init"]).stdout;
    for file in fs::read_dir(in_repository("experiments")).unwrap() {
        assert_mentions(&listed, &[file.unwrap().path().file_stem().unwrap().to_str().unwrap()]);
    }
    sandbox.succeed(&["run", "quickstart", "--set", "train.epochs=1", "--set", "train.seeds=[1]"]);
    assert_eq!(sandbox.trials("results/quickstart").len(), 13);

    sandbox.succeed(&["init", "quickstart"]);
    let shipped = fs::read_to_string(in_repository("experiments/quickstart.toml")).unwrap();
    assert_eq!(sandbox.read("quickstart.toml"), shipped);
    sandbox.write("quickstart.toml", "edited");
    assert_mentions(&sandbox.fail(&["init", "quickstart"]), &["is there already"]);
    assert_eq!(sandbox.read("quickstart.toml"), "edited");
}

#[test]
fn a_misspelt_name_or_a_missing_path_never_runs_a_built_in_experiment() {
    let sandbox = Sandbox::new();
    assert_mentions(&sandbox.fail(&["run", "nfm_frape"]), &["did you mean `nfm_frappe`?"]);
    assert_mentions(&sandbox.fail(&["init", "nfm_frape"]), &["nfm_frappe"]);
    assert_mentions(&sandbox.fail(&["run", "mine/quickstart.toml"]), &["no file mine/", "`quickstart`"]);
}

#[test]
fn bash_completes_commands_and_the_names_of_experiments() {
    let sandbox = Sandbox::new();
    sandbox.write("repro.bash", sandbox.succeed(&["completions", "bash"]).stdout);
    let complete = |words: &str| {
        let script = format!(
            "source repro.bash; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _repro repro \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[@]}}\""
        );
        Said::from(sandbox.program("bash").args(["-c", &script]).output().unwrap()).stdout
    };
    assert_eq!(complete("repro pred"), "predict\n");
    assert_eq!(complete("repro init quick"), "quickstart\n");
    assert_eq!(complete("repro wor"), "\n");
}

#[test]
fn the_wheel_asks_for_the_libtorch_that_the_build_checks() {
    let read = |name| fs::read_to_string(in_repository(name)).unwrap();
    let (project, wanted) = (read("pyproject.toml"), format!("torch=={}", read("libtorch-version").trim()));
    assert_eq!((project.matches("torch==").count(), project.matches(&wanted).count()), (2, 2));
}

#[test]
fn the_example_model_is_swept_reported_and_used_beside_the_built_in_ones() {
    let sandbox = Sandbox::new();
    let program = Path::new(env!("CARGO_BIN_EXE_repro")).with_file_name("examples").join("dlrm");
    assert!(program.exists(), "build the examples first, as `make test` does");
    let succeed = |arguments: &[&str]| {
        let said = Said::from(sandbox.program(program.to_str().unwrap()).args(arguments).output().unwrap());
        assert_eq!(said.code, Some(0), "{said:?}");
        said.stdout
    };
    let said = succeed(&["run", &in_repository("examples/dlrm.toml"), "--check"]);
    assert_mentions(&said, &["1 claim: 1 holds", "21 trials: 21 ok", "pair_dropout"]);
    assert_mentions(&succeed(&["export", "results/dlrm", "--model", "dlrm"]), &["e15"]);
    assert_mentions(&succeed(&["schema"]), &["pair_dropout"]);
    // Its results open without it.
    sandbox.succeed(&["report", "results/dlrm"]);
}

#[test]
#[ignore = "needs check-jsonschema"]
fn the_schema_accepts_every_shipped_experiment_and_refuses_mistakes() {
    let sandbox = Sandbox::new();
    sandbox.write("schema.json", sandbox.succeed(&["schema"]).stdout);
    let check = |files: &[String]| {
        let mut command = sandbox.program("check-jsonschema");
        Said::from(command.args(["--schemafile", "schema.json"]).args(files).output().unwrap())
    };
    let shipped = glob::glob(&in_repository("experiments/*.toml")).unwrap().flatten();
    let mut right: Vec<String> = shipped.map(|path| path.display().to_string()).collect();
    right.push(in_repository("tests/formats/1/x.toml"));
    for (place, text) in crate::docs::experiments().iter().enumerate() {
        right.push(format!("docs{place}.toml"));
        sandbox.write(&right[right.len() - 1], text);
    }
    let said = check(&right);
    assert_eq!(said.code, Some(0), "{}", said.stdout);

    let mistakes = [
        ("[models.a]\nkind = 'deep_fm'", "deep_fm"),
        ("[models.a]\nkind = 'fm'\nhidden = [8]", "hidden"),
        ("[models.a]\nkind = 'fm'\ndropout = 1.5", "1.5"),
        ("[models.a]\nkind = 'lr'\ngrid.dropout = [0]", "dropout"),
        ("[models.a]\nkind = 'lr'\n[train]\noptimizer = 'adamw'", "adamw"),
        ("[models.a]\nkind = 'lr'\n[figures.f]\ny_lable = ''", "y_lable"),
    ];
    for (text, cause) in mistakes {
        sandbox.experiment(text);
        let said = check(&["x.toml".into()]);
        assert!(said.code == Some(1) && said.stdout.contains(cause), "{text}: {said:?}");
    }
}
