//! Where the files of a results folder lie, and the lock on them.

use std::fs::{self, OpenOptions};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::data::Schema;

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

    /// `out`, or else the usual folder of a run whose input is `file`.
    pub fn of_input(file: &Path, out: Option<&Path>) -> Self {
        let usual = Path::new("results").join(file.file_stem().unwrap_or_default());
        Self::new(out.unwrap_or(&usual))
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

    /// Where the last run on the data with this fingerprint is set aside.
    pub(super) fn earlier(&self, fingerprint: &str) -> Self {
        let name: String = fingerprint.chars().filter(char::is_ascii_hexdigit).take(8).collect();
        Self::new(&self.root.join("earlier").join(name))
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

    /// Holds the folder until the file is dropped or the process dies. Fails if another process is in the way.
    pub fn lock(&self, access: Access) -> Result<fs::File> {
        self.try_lock(access)?.with_context(|| {
            format!("another run is using {}; wait for it, or choose another --out", self.root.display())
        })
    }

    /// `None` if another process is in the way.
    pub fn try_lock(&self, access: Access) -> Result<Option<fs::File>> {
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
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) if means_no_locks(&error) => Ok(Some(file)),
            locked => locked.map(|()| Some(file)).with_context(|| format!("cannot lock {}", path.display())),
        }
    }
}

/// Some network file systems have no locks. Every write is atomic, so records stay whole there too.
fn means_no_locks(error: &std::io::Error) -> bool {
    error.kind() == std::io::ErrorKind::Unsupported || error.raw_os_error() == Some(libc::ENOLCK)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_system_without_locks_is_told_from_one_that_fails() {
        let codes = [libc::ENOLCK, libc::ENOSYS, libc::EOPNOTSUPP, libc::EIO];
        let found = codes.map(|code| means_no_locks(&std::io::Error::from_raw_os_error(code)));
        assert_eq!(found, [true, true, true, false]);
    }
}
