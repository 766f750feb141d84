//! The files of a results folder. repro replaces or removes only those that it wrote.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::data::Schema;
use crate::files;

/// Lists, a line each, the files outside `records/` that repro wrote.
const MANIFEST: &str = ".repro-files";

#[derive(Clone, Debug)]
pub struct Folder {
    root: PathBuf,
}

/// How a process holds a folder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// A run, which may replace the plan and remove files.
    Exclusive,
    /// One of many cluster tasks, which only add records.
    Shared,
}

impl Folder {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn run_file(&self) -> PathBuf {
        self.root.join("run.json")
    }

    /// Holds what training leaves: trial records, scores, weights, checkpoints and fitted columns.
    pub fn records(&self) -> PathBuf {
        self.root.join("records")
    }

    pub(super) fn trial_file(&self, id: &str, extension: &str) -> PathBuf {
        self.records().join(format!("{id}.{extension}"))
    }

    /// A user's vectors with this checksum, as weights for the schema's features.
    pub fn vectors_file(&self, checksum: &str, schema: &Schema) -> PathBuf {
        self.trial_file(
            &blake3::hash(format!("{checksum} {}", schema.vocabulary).as_bytes()).to_hex()[..32],
            "vectors",
        )
    }

    /// Holds the folder until the file is dropped or the process dies.
    pub fn lock(&self, access: Access) -> Result<fs::File> {
        // The lock also marks `records/` as repro's own.
        let (records, path) = (self.records(), self.records().join(".repro-lock"));
        let holds_files = fs::read_dir(&records).is_ok_and(|mut entries| entries.next().is_some());
        if holds_files && !path.exists() && !self.run_file().exists() {
            bail!(
                "repro did not write {}, and will not use it; move it, or choose another --out",
                records.display()
            );
        }
        let file = fs::create_dir_all(&records)
            .and_then(|()| OpenOptions::new().read(true).append(true).create(true).open(&path))
            .with_context(|| format!("cannot write {}", path.display()))?;
        match if access == Access::Shared { file.try_lock_shared() } else { file.try_lock() } {
            Err(fs::TryLockError::WouldBlock) => {
                bail!("another run is using {}; wait for it, or choose another --out", self.root.display())
            }
            // Some cluster file systems have no locks. Every write is atomic, so records stay whole there too.
            Err(fs::TryLockError::Error(error)) if error.kind() == std::io::ErrorKind::Unsupported => {
                Ok(file)
            }
            locked => locked.map(|()| file).with_context(|| format!("cannot lock {}", path.display())),
        }
    }

    /// Writes a file, by its path within the folder, unless someone else's file has that path.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.claim(&[name])?;
        files::write(&self.root.join(name), bytes)
    }

    /// Marks paths as repro's own, before they are written. Fails if one is someone else's.
    pub fn claim(&self, names: &[&str]) -> Result<()> {
        let owned = self.owned();
        let new: Vec<&str> = names.iter().copied().filter(|name| !owned.contains(*name)).collect();
        if let Some(name) = new.iter().find(|name| self.root.join(name).symlink_metadata().is_ok()) {
            bail!(
                "repro did not write {}, and will not replace it; move it, or choose another --out",
                self.root.join(name).display()
            );
        }
        if new.is_empty() {
            return Ok(());
        }
        let manifest = self.root.join(MANIFEST);
        // The line break in front ends any line that a full disk cut short.
        let lines = format!("\n{}", new.join("\n"));
        fs::create_dir_all(&self.root)
            .and_then(|()| OpenOptions::new().append(true).create(true).open(&manifest))
            .and_then(|mut file| file.write_all(lines.as_bytes()))
            .with_context(|| format!("cannot write {}", manifest.display()))
    }

    /// Removes the files that repro wrote earlier and that `is_stale` picks.
    pub fn remove(&self, is_stale: impl Fn(&str) -> bool) -> Result<()> {
        let inside = |name: &str| {
            Path::new(name).components().all(|part| matches!(part, std::path::Component::Normal(_)))
        };
        let (stale, kept): (Vec<_>, Vec<_>) =
            self.owned().into_iter().partition(|name| inside(name) && is_stale(name));
        if stale.is_empty() {
            return Ok(());
        }
        for name in stale {
            // Gone already is as good as removed.
            let _ = fs::remove_file(self.root.join(name));
        }
        files::write(&self.root.join(MANIFEST), kept.join("\n").as_bytes())
    }

    fn owned(&self) -> BTreeSet<String> {
        let manifest = fs::read_to_string(self.root.join(MANIFEST)).unwrap_or_default();
        manifest.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect()
    }
}
