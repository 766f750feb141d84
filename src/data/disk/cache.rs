//! The cache folder: encoded data, and the checksums of large files.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::files::{self, Versioned};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// A smaller file is hashed on every run.
const LARGE_FILE: u64 = 64 << 20;

/// `REPRO_CACHE`, else the user's cache folder.
pub fn root() -> Result<PathBuf> {
    let chosen = std::env::var_os("REPRO_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let root = chosen.or_else(|| Some(dirs::cache_dir()?.join("repro")));
    Ok(std::path::absolute(root.context("this user has no cache folder; set REPRO_CACHE")?)?)
}

/// A folder that is removed when it is dropped. It is not under /tmp, which is often held in memory.
pub fn scratch() -> Result<TempDir> {
    let parent = root()?.join("encoded");
    fs::create_dir_all(&parent)
        .and_then(|()| tempfile::Builder::new().prefix(files::PARTIAL_PREFIX).tempdir_in(&parent))
        .with_context(|| format!("cannot write to {}; REPRO_CACHE moves the cache", parent.display()))
}

/// Opens the entry named `key`, which `build` first fills if it is missing or damaged.
pub fn entry<T>(
    key: &str,
    open: impl Fn(&Path) -> Result<T>,
    build: impl FnOnce(&Path) -> Result<()>,
) -> Result<T> {
    let folder = root()?.join("encoded").join(key);
    if let Ok(found) = open(&folder) {
        // An entry's time is that of its last use. A read-only cache is still of use.
        let _ = File::open(&folder).and_then(|folder| folder.set_modified(SystemTime::now()));
        return Ok(found);
    }
    let partial = scratch()?;
    // The lock only saves work, so a file system without locks does no harm.
    let lock = File::create(folder.with_extension("lock"))?;
    let _ = lock.lock();
    if let Ok(found) = open(&folder) {
        return Ok(found);
    }
    evict(&root()?.join("encoded"));
    build(partial.path())?;
    if open(&folder).is_err() {
        let _ = fs::remove_dir_all(&folder);
    }
    let renamed = fs::rename(partial.path(), &folder);
    open(&folder).or_else(|error| {
        renamed.with_context(|| format!("cannot write {}", folder.display()))?;
        Err(error)
    })
}

/// Removes entries that no run has used for a month, and what killed runs left behind.
fn evict(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        let is_key = name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let age = entry.metadata().ok().and_then(|about| about.modified().ok()?.elapsed().ok());
        if (is_key && age > Some(30 * DAY)) || (name.starts_with(files::PARTIAL_PREFIX) && age > Some(DAY)) {
            let _ = fs::remove_dir_all(&path).and_then(|()| fs::remove_file(path.with_extension("lock")));
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Remembered {
    blake3: String,
}

impl Versioned for Remembered {}

/// A file's BLAKE3 hash. A large file's is remembered until the file system says that it was written to.
pub fn checksum(path: &Path) -> Result<String> {
    let attempt = || {
        let file = File::open(path)?;
        let about = file.metadata()?;
        let hash = || anyhow::Ok(blake3::Hasher::new().update_reader(&file)?.finalize().to_string());
        if about.len() < LARGE_FILE {
            return hash();
        }
        // No tool can set the time of the last change back, as `cp -p` does with the modification time.
        let changed = (about.ino(), about.ctime(), about.ctime_nsec());
        let stamp = format!("{:?}", (path.canonicalize()?, about.len(), about.modified()?, changed));
        let memo = root()?.join("checksums").join(blake3::hash(stamp.as_bytes()).to_string());
        let remember = |_| {
            let new = Remembered { blake3: hash()? };
            new.save(&memo).map(|()| new)
        };
        anyhow::Ok(Remembered::load(&memo).or_else(remember)?.blake3)
    };
    attempt().with_context(|| format!("cannot read {}", path.display()))
}
