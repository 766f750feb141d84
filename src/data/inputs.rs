//! Which files a request names, and what format they have.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::spec::{DataSpec, Format, Paths};
use super::{sparse, text};

#[derive(Clone, Debug)]
pub struct Input {
    pub path: PathBuf,
    /// As results name it: without the folders that only this machine has.
    pub shown: String,
    /// The split that it was given for, as 0, 1 or 2. Rows that are yet to be split have 0.
    pub split: usize,
}

/// The files of `path`, or of `train`, `valid` and `test`, in that order.
pub fn listed(data: &DataSpec, base: &Path) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for (paths, split) in [(&data.path, 0), (&data.train, 0), (&data.valid, 1), (&data.test, 2)] {
        if let Some(paths) = paths {
            inputs.extend(expand(paths, base, split)?);
        }
    }
    Ok(inputs)
}

/// The files that paths stand for: a file itself, a folder's parts, or a pattern's matches, by name.
pub fn expand(paths: &Paths, base: &Path, split: usize) -> Result<Vec<Input>> {
    ensure!(!paths.patterns().is_empty(), "a list of data files is empty");
    let mut inputs = Vec::new();
    for pattern in paths.patterns() {
        for path in matches(pattern, base)? {
            let shown = path.strip_prefix(base).unwrap_or(&path).display().to_string();
            inputs.push(Input { path, shown, split });
        }
    }
    Ok(inputs)
}

fn matches(pattern: &str, base: &Path) -> Result<Vec<PathBuf>> {
    let path = base.join(pattern);
    let literal = |path: &Path| PathBuf::from(glob::Pattern::escape(&path.to_string_lossy()));
    let pattern = match path.metadata() {
        Ok(about) if about.is_file() => return Ok(vec![path]),
        // Spark and Hadoop leave _SUCCESS and .crc files among their parts.
        Ok(about) if about.is_dir() => literal(&path).join("[!._]*"),
        Ok(_) => {
            bail!("{} is a pipe or a device, which can't be read twice; save it to a file", path.display())
        }
        Err(_) if pattern.contains(['*', '?', '[']) => literal(base).join(pattern),
        Err(error) => return Err(error).with_context(|| format!("cannot read {}", path.display())),
    };
    let found = glob::glob(&pattern.to_string_lossy()).with_context(|| path.display().to_string())?;
    let found = found.collect::<Result<Vec<_>, _>>()?;
    if let Some(folder) = found.iter().find(|part| part.is_dir()) {
        bail!("{} is a folder; name the files in it, as in \"logs/*/*.csv\"", folder.display());
    }
    ensure!(!found.is_empty(), "no file matches {}", path.display());
    Ok(found)
}

/// What a file holds, by its content.
pub fn detect_format(path: &Path, encoding: Option<&str>) -> Result<Format> {
    let mut magic = Vec::new();
    text::decompressed(path)
        .and_then(|bytes| bytes.take(5).read_to_end(&mut magic))
        .with_context(|| format!("cannot read {}", path.display()))?;
    match magic.as_slice() {
        [b'P', b'A', b'R', b'1', 0..=0x1f] => Ok(Format::Parquet),
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            bail!("{} is a workbook or a zip archive; save the sheet as CSV, or unpack it", path.display())
        }
        _ => Ok(sparse::detect(text::Lines::open(path, encoding)?)?.unwrap_or(Format::Csv)),
    }
}
