//! Writing files so that a reader sees all of one or none of it, and reading versioned JSON.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Starts the name of a file that is still being written.
pub const PARTIAL_PREFIX: &str = ".partial-";

/// Replaces `path` with what `fill` writes, or leaves it as it was.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let attempt = || {
        let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let partial =
            tempfile::Builder::new().prefix(PARTIAL_PREFIX).make_in(folder, |at| fs::File::create_new(at))?;
        let mut writer = BufWriter::new(partial.as_file());
        fill(&mut writer)?;
        writer.into_inner().map_err(|error| error.into_error())?;
        partial.persist(path).map_err(|error| error.error)?;
        anyhow::Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Replaces `path` with `bytes`, or leaves it as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |file| Ok(file.write_all(bytes)?))
}

/// The message for a stored file that cannot be right.
pub fn damaged(path: &Path) -> String {
    format!("{} is damaged; run the experiment again to rebuild it", path.display())
}

/// A JSON file whose layout is numbered in its `format` key.
pub trait Versioned: Serialize + DeserializeOwned {
    /// The first turns format 1 into format 2, and so on. A file is migrated whenever it is read.
    const MIGRATIONS: &[fn(&mut Value)] = &[];
    /// The layout that this build writes.
    const FORMAT: u32 = 1 + Self::MIGRATIONS.len() as u32;

    fn to_json(&self) -> Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Stamped<'a, T> {
            format: u32,
            #[serde(flatten)]
            content: &'a T,
        }
        Ok(serde_json::to_vec(&Stamped { format: Self::FORMAT, content: self })?)
    }

    fn save(&self, path: &Path) -> Result<()> {
        write(path, &self.to_json()?)
    }

    fn load(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Stamp {
            format: u32,
        }
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let damaged = || damaged(path);
        let Stamp { format } = serde_json::from_slice(&bytes).with_context(damaged)?;
        if format > Self::FORMAT {
            bail!(OtherFormat(format!(
                "{} has format {format}, and this repro reads {}; upgrade repro",
                path.display(),
                Self::FORMAT
            )));
        }
        if format == Self::FORMAT {
            return serde_json::from_slice(&bytes).with_context(damaged);
        }
        let mut content = serde_json::from_slice(&bytes).with_context(damaged)?;
        let pending = &Self::MIGRATIONS[format.checked_sub(1).with_context(damaged)? as usize..];
        pending.iter().for_each(|migrate| migrate(&mut content));
        serde_json::from_value(content).with_context(damaged)
    }
}

/// The error for a file from a later release, which unlike a damaged one must not be made again.
#[derive(Debug)]
pub struct OtherFormat(String);

impl std::fmt::Display for OtherFormat {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}
