//! What a report writes, and that other programs can read it.

use std::fs;
use std::process::Command;

use itertools::Itertools;
use serde_json::json;

use super::fixture::{Fixture, grid, plan};
use crate::data::Task;
use crate::report::side_by_side;
use crate::sweep::Folder;
use crate::train::Status;

const NAMES: [&str; 12] = [
    "<script>alert(1)</script>",
    "R&D 100% a_b",
    "../../up",
    "=1+1",
    "因子分解机",
    r"[x] \input{y} $^~#",
    "*a* | `b`",
    "line\nbreak\u{1b}[2J",
    "A name that goes on for much longer than any legend or axis could make room for",
    "\"quoted\" é λ",
    "{{ title }}",
    "@mention",
];

fn gallery() -> Fixture {
    let mut fixture = Fixture::new(Task::Binary, plan(), include_str!("gallery.toml"));
    fixture.set("nfm", |point| point.starts_with("dropout=0.4 embedding_size=64"), Some(Status::Diverged));
    fixture.report();
    fixture
}

fn with_awkward_names() -> Fixture {
    let plan = NAMES.map(|name| grid(name, json!({ "dropout": [0, 0.2, 0.5] }), 2)).concat();
    let declarations = "tables.t.title = '<script>& 50%_'\nfigures.lines.x = 'dropout'\nfigures.dots = {}\n\
                        figures.curves.x = 'epoch'\nfigures.heat = { kind = 'heatmap', x = 'dropout' }\n\
                        claims.c = { text = '<script>_%&', order = ['=1+1', '因子分解机'] }";
    let mut fixture = Fixture::new(Task::Regression, plan, declarations);
    fixture.results.run.title = NAMES[0].to_owned();
    fixture.results.run.data.columns[0].name = NAMES[0].to_owned();
    fixture.set(NAMES[1], |point| point == "dropout=0.5", Some(Status::Diverged));
    fixture.report();
    fixture
}

#[test]
fn with_nothing_declared_there_are_a_leaderboard_curves_and_a_plot_for_each_swept_key() {
    let fixture = Fixture::new(
        Task::Regression,
        [grid("lr", json!({}), 1), grid("fm", json!({ "dropout": [0, 0.2] }), 1)].concat(),
        "",
    );
    assert!(fixture.report().terminal.starts_with("Leaderboard"));
    assert_eq!(fixture.files("tables"), ["leaderboard.csv", "leaderboard.tex"]);
    let expected = ["dropout", "learning_curves"].iter().cartesian_product(["csv", "pdf", "png", "svg"]);
    assert_eq!(
        fixture.files("figures"),
        expected.map(|(name, format)| format!("{name}.{format}")).collect_vec()
    );
    assert_eq!(
        fixture.text("trials.csv").lines().next().unwrap(),
        "model,kind,seed,status,dropout,epochs,best_epoch,train_seconds,\
         valid_rmse,valid_mae,valid_auc,test_rmse,test_mae,test_auc,parameters,record"
    );
}

#[test]
fn every_kind_of_figure_is_written_with_its_data() {
    let fixture = gallery();
    let figures =
        fixture.files("figures").into_iter().filter_map(|file| Some(file.strip_suffix(".svg")?.to_owned()));
    let figures = figures.collect_vec();
    assert_eq!(figures.len(), include_str!("gallery.toml").matches("\n[figures.").count() - 1);
    for name in figures {
        assert!(fs::read(fixture.path(&format!("figures/{name}.png"))).unwrap().starts_with(b"\x89PNG"));
        assert!(fs::read(fixture.path(&format!("figures/{name}.pdf"))).unwrap().starts_with(b"%PDF"));
        assert!(fixture.column(&format!("figures/{name}.csv"), "y").len() >= 4, "{name}");
    }
    let html = fixture.text("report.html");
    let sections = ["verdicts", "tables", "figures", "trials", "data", "rerun"];
    assert!(sections.map(|id| html.find(&format!("id=\"{id}\"")).unwrap()).is_sorted());
}

#[test]
fn a_figure_shows_the_mean_over_seeds_of_the_best_other_settings() {
    let fixture = Fixture::new(Task::Regression, plan(), "figures.a = { series = 'nfm', x = 'dropout' }");
    fixture.report();
    let best = fixture
        .results
        .trials
        .iter()
        .filter(|trial| trial.plan.point() == "dropout=0 embedding_size=256 hidden=[64]");
    let sum: f64 = best.map(|trial| trial.ok().unwrap().valid[&fixture.results.run.monitor]).sum();
    assert!((fixture.column("figures/a.csv", "y")[0].parse::<f64>().unwrap() - sum / 2.0).abs() < 1e-12);
}

#[test]
fn a_label_keeps_its_colour_when_another_entry_stands_behind_it() {
    let figures =
        "figures.a.series = { FM = 'fm' }\nfigures.b.series = { FM = 'twin' }\nfigures.c.series = 'twin'";
    let fixture = Fixture::new(Task::Regression, plan(), figures);
    fixture.report();
    let has_fms_colour =
        ["a", "b", "c"].map(|name| fixture.text(&format!("figures/{name}.svg")).contains("#D55E00"));
    assert_eq!(has_fms_colour, [true, true, false]);
}

#[test]
fn a_run_with_no_finished_or_no_good_trial_still_gets_a_report() {
    for (status, said) in [(None, "still to run"), (Some(Status::Diverged), "is marked diverged")] {
        let mut fixture = Fixture::new(Task::Binary, plan(), include_str!("gallery.toml"));
        ["lr", "fm", "twin", "nfm"].into_iter().for_each(|model| fixture.set(model, |_| true, status));
        let report = fixture.report();
        assert!(report.terminal.contains(said) && fixture.text("report.md").contains(said));
        assert_eq!(report.check_failed, status.is_some());
    }
}

#[test]
fn figures_that_are_no_longer_declared_go_and_a_users_own_files_stay() {
    let mut fixture = Fixture::new(Task::Regression, plan(), "figures.old.series = 'lr'");
    fixture.report();
    fs::write(fixture.path("figures/mine.txt"), "mine").unwrap();
    fixture.results.run.experiment["figures"] = json!({ "new": { "series": "lr" } });
    fixture.report();
    assert_eq!(fixture.files("figures"), ["mine.txt", "new.csv", "new.pdf", "new.png", "new.svg"]);
}

#[test]
fn users_names_stay_text_in_every_output() {
    let fixture = with_awkward_names();
    assert!(!fixture.report().terminal.contains('\u{1b}'));
    for file in ["report.html", "report.md", "figures/lines.svg", "tables/leaderboard.tex"] {
        let text = fixture.text(file);
        assert!(!text.contains("<script>alert") && !text.contains('\u{1b}'), "{file}");
        assert!(text.contains("因") && text.contains("alert(1)"), "{file}");
    }
    assert_eq!(fixture.text("report.html").matches("<script").count(), 1);
    assert!(fixture.text("tables/leaderboard.tex").contains(r"R\&D 100\% a\_b"));
    for (file, heading) in
        [("trials.csv", "model"), ("tables/t.csv", "Model"), ("figures/lines.csv", "series")]
    {
        let names = fixture.column(file, heading);
        assert!(names.contains(&"'=1+1".to_owned()) && names.contains(&"../../up".to_owned()), "{file}");
    }
}

#[test]
fn runs_are_ranked_together_only_when_their_data_are_the_same() {
    let [first, second] =
        ["fm", "lr"].map(|model| Fixture::new(Task::Regression, grid(model, json!({}), 2), ""));
    let folder = Folder::new(&first.path("both"));
    let mut runs = [("a".to_owned(), first.results), ("b".to_owned(), second.results)];
    let text = side_by_side::write(&runs, &Default::default(), &folder).unwrap().terminal;
    assert!(text.contains("worse, p < 0.001") && !text.contains("differ,"), "{text}");
    runs[1].1.run.data_fingerprint = "other".to_owned();
    let text = side_by_side::write(&runs, &Default::default(), &folder).unwrap().terminal;
    assert!(text.contains("rows differ") && !text.contains("Leaderboard"), "{text}");
}

#[track_caller]
fn run(command: &mut Command) {
    let output = command.output().unwrap();
    let said = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&said));
}

#[test]
#[ignore = "needs pdflatex with booktabs and graphicx"]
fn the_tables_and_figures_compile_in_pdflatex() {
    for fixture in [gallery(), with_awkward_names()] {
        let include = |folder: &'static str, format: &'static str, command: &'static str| {
            let files = fixture.files(folder).into_iter().filter(move |file| file.ends_with(format));
            files.map(move |file| format!("{command}{{{folder}/{file}}}\n\n"))
        };
        let tables = include("tables", ".tex", r"\input");
        let body = tables
            .chain(include("figures", ".pdf", r"\noindent\includegraphics[width=0.7\linewidth]"))
            .join("");
        let paper = format!(
            "\\documentclass{{article}}\\usepackage{{booktabs,graphicx}}\\begin{{document}}\n{body}\\end{{document}}"
        );
        fs::write(fixture.path("paper.tex"), paper).unwrap();
        run(Command::new("pdflatex")
            .args(["-halt-on-error", "-interaction=nonstopmode", "paper.tex"])
            .current_dir(fixture.path("")));
        assert!(
            !String::from_utf8_lossy(&fs::read(fixture.path("paper.log")).unwrap())
                .contains(r"Overfull \hbox")
        );
    }
}

#[test]
#[ignore = "needs Chromium, and Playwright for Python"]
fn in_a_browser_the_page_loads_nothing_fits_the_screen_and_sorts() {
    for fixture in [gallery(), with_awkward_names()] {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser.py");
        run(Command::new("python3").arg(script).arg(fixture.path("report.html")));
    }
}
