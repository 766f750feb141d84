//! Which files of a results folder are repro's. It replaces or removes no others.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::{Folder, Run};
use crate::files::{self, Checksum, Versioned};

const MANIFEST: &str = ".repro-files";
/// What every run writes beside `records/`.
pub const RUN_FILES: [&str; 4] = ["run.json", "trials.csv", "report.html", "report.md"];

/// Paths within the folder, but for those in `records/`.
#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    written: BTreeSet<String>,
    /// What lay in repro's places when the manifest was lost. It may be replaced, and is never removed.
    found: BTreeSet<String>,
    /// Each figure's files together, so that a sound figure need not be drawn again.
    figures: BTreeSet<Checksum>,
}

impl Versioned for Manifest {
    /// Format 1 is a list of lines, which [`Folder::manifest`] reads.
    const MIGRATIONS: &[fn(&mut serde_json::Value)] = &[files::adding_checksums];
}

impl Folder {
    /// Writes a file, by its path within the folder, unless someone else's file has that path.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.claim(&[name])?;
        files::write(&self.root().join(name), bytes)
    }

    /// Marks paths as repro's own, before they are written. Fails if one is someone else's.
    pub fn claim(&self, names: &[&str]) -> Result<()> {
        let mut manifest = self.manifest();
        let known = manifest.written.len();
        for &name in names {
            let (path, is_new) = (self.root().join(name), manifest.written.insert(name.to_owned()));
            if is_new && !manifest.found.remove(name) && path.symlink_metadata().is_ok() {
                bail!(
                    "repro did not write {}, and will not replace it; move it, or choose another --out",
                    path.display()
                );
            }
        }
        if manifest.written.len() == known { Ok(()) } else { self.save_manifest(&manifest) }
    }

    /// Removes the files that repro wrote earlier and that `is_stale` picks.
    pub fn remove(&self, is_stale: impl Fn(&str) -> bool) -> Result<()> {
        let is_inside =
            |name: &str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let mut manifest = self.manifest();
        let stale: Vec<String> =
            manifest.written.extract_if(.., |name| is_inside(name) && is_stale(name)).collect();
        for name in &stale {
            // Gone already is as good as removed.
            let _ = fs::remove_file(self.root().join(name));
        }
        if stale.is_empty() { Ok(()) } else { self.save_manifest(&manifest) }
    }

    /// Whether a file, by whatever path, is one that repro keeps in this folder.
    pub fn owns(&self, file: &Path) -> bool {
        let Manifest { written, found, .. } = self.manifest();
        let is_record = || file.ancestors().any(|folder| files::is_same_file(folder, &self.records()));
        written.iter().chain(&found).any(|name| files::is_same_file(&self.root().join(name), file))
            || (self.run_file().exists() && is_record())
    }

    pub fn drawn_figures(&self) -> BTreeSet<Checksum> {
        self.manifest().figures
    }

    pub fn set_drawn_figures(&self, figures: BTreeSet<Checksum>) -> Result<()> {
        let manifest = self.manifest();
        if manifest.figures == figures {
            Ok(())
        } else {
            self.save_manifest(&Manifest { figures, ..manifest })
        }
    }

    fn save_manifest(&self, manifest: &Manifest) -> Result<()> {
        manifest.save(&self.root().join(MANIFEST))
    }

    fn manifest(&self) -> Manifest {
        let path = self.root().join(MANIFEST);
        Manifest::load(&path).unwrap_or_else(|_| {
            let lines = fs::read_to_string(&path).unwrap_or_default();
            let listed = lines.lines().filter(|name| self.root().join(name).is_file());
            let written: BTreeSet<String> = listed.map(str::to_owned).collect();
            let is_lost = written.is_empty() && (path.exists() || Run::load(&self.run_file()).is_ok());
            let found = if is_lost { self.files_in_own_places() } else { BTreeSet::new() };
            Manifest { written, found, ..Manifest::default() }
        })
    }

    fn files_in_own_places(&self) -> BTreeSet<String> {
        let within = |folder: &'static str| {
            let entries = fs::read_dir(self.root().join(folder)).into_iter().flatten().flatten();
            entries.map(move |entry| format!("{folder}{}", entry.file_name().display()))
        };
        let at_top = within("").filter(|name| RUN_FILES.contains(&name.as_str()) || name.ends_with(".toml"));
        at_top.chain(within("figures/")).chain(within("tables/")).collect()
    }
}
