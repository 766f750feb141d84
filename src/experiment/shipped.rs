//! The experiment files that are part of the program.

use std::path::Path;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use super::source::{Source, suggestion};

static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/experiments");

/// Each one's name and text.
pub fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    FOLDER.files().filter_map(|file| Some((file.path().file_stem()?.to_str()?, file.contents_utf8()?)))
}

pub fn text(name: &str) -> Result<&'static str> {
    all().find_map(|(own, text)| (own == name).then_some(text)).with_context(|| {
        format!("no built-in experiment is named `{name}`; {}", suggestion(name, all().map(|(own, _)| own)))
    })
}

/// Reads the file at `path`. If there is none, a bare name is that of a built-in experiment.
/// A path never falls back, since its owner may have edited the file and be in the wrong folder.
pub fn open(path: &Path, overrides: &[String]) -> Result<Source> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    match text(&stem) {
        _ if path.exists() && !path.is_dir() => Source::read(path, overrides),
        found if path.as_os_str() == &*stem => {
            let text = found.with_context(|| format!("there is no file {stem}"))?;
            Source::parse(path, text.to_owned(), overrides)
        }
        Ok(_) => {
            anyhow::bail!("there is no file {}; the built-in experiment is named `{stem}`", path.display())
        }
        Err(_) => Source::read(path, overrides),
    }
}
