//! Writing a file so that a reader sees all of it or none, even after a power cut.

use std::fs;
use std::io::{BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};

/// Starts the name of a file that is still being written.
pub const PARTIAL_PREFIX: &str = ".partial-";

/// Replaces `path` with what `fill` writes, or leaves it as it was. An earlier file passes its mode on.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let attempt = || {
        let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let partial =
            tempfile::Builder::new().prefix(PARTIAL_PREFIX).make_in(folder, |at| fs::File::create_new(at))?;
        if let Ok(earlier) = path.metadata() {
            // A file system that has no modes has none to pass on.
            let _ = partial.as_file().set_permissions(earlier.permissions());
        }
        let mut writer = BufWriter::new(partial.as_file());
        fill(&mut writer)?;
        writer.into_inner().map_err(|error| error.into_error())?.sync_data()?;
        partial.persist(path).map_err(|error| error.error)?;
        anyhow::Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Replaces `path` with `bytes`, or leaves it as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |file| Ok(file.write_all(bytes)?))
}

/// Whether two paths lead to one file, by whatever links.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|about| (about.dev(), about.ino()));
    identity(one).is_some() && identity(one) == identity(other)
}
