//! The files that paths, folders and patterns stand for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use crate::data::disk::compression::first_bytes;
use crate::data::spec::{DataSpec, Paths};

/// Hive's and Spark's folder name for a null.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
/// Folders that mark a table whose log, and not its list of files, says which rows are current.
const TABLE_LOGS: [(&str, &str); 2] = [("_delta_log", "Delta Lake"), (".hoodie", "Hudi")];

#[derive(Clone, Debug)]
pub struct Input {
    pub path: PathBuf,
    /// As results name it: without the folders that only this machine has.
    pub shown: String,
    /// The split that it was given for, as 0, 1 or 2. Rows that are yet to be split have 0.
    pub split: usize,
}

impl Input {
    /// The columns and values of the `key=value` folders that it lies in, outermost first.
    pub fn partitions(&self) -> Vec<(String, String)> {
        let mut found = self.path.ancestors().skip(1).map_while(partition).collect_vec();
        found.reverse();
        found
    }
}

fn partition(folder: &Path) -> Option<(String, String)> {
    let (key, value) = folder.file_name()?.to_str()?.split_once('=')?;
    let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let value = if value == NULL_PARTITION { "" } else { value };
    (!key.is_empty()).then(|| (decode(key), decode(value)))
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

/// A file itself, a folder's parts, or a pattern's matches, by name. Empty parts are passed over.
pub fn expand(paths: &Paths, base: &Path, split: usize) -> Result<Vec<Input>> {
    ensure!(!paths.patterns().is_empty(), "a list of data files is empty");
    let mut files = Vec::new();
    for pattern in paths.patterns() {
        files.extend(files_of(pattern, base)?);
    }
    let filled = files.iter().filter(|file| !is_empty(file)).cloned().collect_vec();
    let input = |path: PathBuf| {
        let shown = path.strip_prefix(base).unwrap_or(&path).display().to_string();
        Input { path, shown, split }
    };
    Ok(if filled.is_empty() { files } else { filled }.into_iter().map(input).collect())
}

fn is_empty(file: &Path) -> bool {
    first_bytes(file, 16).is_ok_and(|start| start.len() < 16 && start.trim_ascii().is_empty())
}

fn files_of(pattern: &str, base: &Path) -> Result<Vec<PathBuf>> {
    let path = base.join(pattern);
    let files = match path.metadata() {
        Ok(about) if about.is_file() => return Ok(vec![path]),
        Ok(about) if about.is_dir() => matches(&escaped(&path).join("*"))?,
        Ok(_) => {
            bail!("{} is a pipe or a device, which can't be read twice; save it to a file", path.display())
        }
        Err(_) if pattern.contains(['*', '?', '[']) => matches(&escaped(base).join(pattern))?,
        Err(error) => return Err(error).with_context(|| format!("cannot read {}", path.display())),
    };
    ensure!(!files.is_empty(), "no file matches {}", path.display());
    files.iter().filter_map(|file| file.parent()).dedup().try_for_each(refuse_table_log)?;
    Ok(files)
}

fn escaped(path: &Path) -> PathBuf {
    glob::Pattern::escape(&path.to_string_lossy()).into()
}

/// The files that match, and those within the `key=value` folders that do.
fn matches(pattern: &Path) -> Result<Vec<PathBuf>> {
    // Spark and Hadoop leave _SUCCESS and .crc files among their parts.
    let is_marker =
        |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['_', '.']));
    let mut files = Vec::new();
    for path in glob::glob(&pattern.to_string_lossy()).with_context(|| pattern.display().to_string())? {
        let path = path?;
        if path.is_dir() && partition(&path).is_some() {
            files.extend(matches(&escaped(&path).join("*"))?);
        } else if is_marker(&path) && !is_marker(pattern) {
            continue;
        } else if path.is_dir() {
            bail!("{} is a folder; name the files in it, as in \"logs/*/*.csv\"", path.display());
        } else {
            files.push(path);
        }
    }
    Ok(files)
}

fn refuse_table_log(folder: &Path) -> Result<()> {
    let is_inner = |folder: &Path| partition(folder).is_some() || folder.ends_with("_delta_log");
    let root = folder.ancestors().find(|folder| !is_inner(folder)).unwrap_or(folder);
    for (log, format) in TABLE_LOGS {
        ensure!(
            !root.join(log).is_dir(),
            "{} is a {format} table (it has {log}), whose files include superseded rows; export its current rows \
             as Parquet",
            root.display()
        );
    }
    Ok(())
}
