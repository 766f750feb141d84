//! The name of a comparison's results folder and experiment file.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use crate::sweep::Folder;

/// `clicks` for `logs/clicks.csv.gz`, unless that folder has results for another file or label. `table` is `[data]`.
pub fn choose(
    data: &str,
    table: &Value,
    out: Option<&Path>,
    note: &dyn Fn(&str),
) -> Result<(String, Folder)> {
    let file_name = Path::new(data).file_name().unwrap_or_default().to_string_lossy();
    let parts = file_name.split('.').filter(|part| !part.is_empty()).collect_vec();
    let short = safe(parts.first().unwrap_or(&""));
    let is_extension = |part: &&&str| EXTENSIONS.contains(&part.to_lowercase().as_str());
    let long = safe(&parts.iter().filter(|part| !is_extension(part)).join("-"));
    let labelled = table["label"].as_str().map(|label| safe(&format!("{long}-{label}")));

    let subject = |table: &Value| ["name", "path", "train", "label"].map(|key| table[key].clone());
    let mut names =
        [short.clone(), long.clone()].into_iter().chain(labelled).chain((2..).map(|n| format!("{long}-{n}")));
    loop {
        let name = names.next().unwrap_or_default();
        let folder = Folder::of_input(Path::new(&name), out);
        let stored = folder.stored_run()?.and_then(|run| run.experiment.get("data").map(subject));
        if out.is_some() || stored.is_none_or(|stored| stored == subject(table)) {
            if name != short {
                note(&format!(
                    "results/{short} is for other data or another label, so this goes to results/{name}"
                ));
            }
            return Ok((name, folder));
        }
    }
}

const EXTENSIONS: [&str; 11] =
    ["csv", "tsv", "txt", "parquet", "feather", "jsonl", "libfm", "gz", "zst", "bz2", "xz"];

fn safe(text: &str) -> String {
    let name = text.replace(|letter: char| !letter.is_alphanumeric() && letter != '_', "-");
    Some(name.trim_matches(['-', '_'])).filter(|name| !name.is_empty()).unwrap_or("compare").to_owned()
}
