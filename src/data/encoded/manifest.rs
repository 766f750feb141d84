//! dataset.json, which completes a folder of encoded rows.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::dataset::{Dataset, Log, Rows, Schema, Summary};
use super::store::{Shape, open_splits};
use crate::files::{self, Checksum, Versioned};

#[derive(Serialize, Deserialize)]
struct Manifest {
    schema: Schema,
    summary: Summary,
    fingerprint: String,
    shapes: [Shape; 3],
}

impl Versioned for Manifest {}

/// The checksum of all that training reads.
fn fingerprint(
    schema: &Schema,
    shapes: &[Shape; 3],
    splits: [&Rows; 3],
    log: Option<&Log>,
) -> Result<String> {
    let head = serde_json::to_vec(&(schema, shapes))?;
    let log = log.map(Log::checksum).transpose()?;
    let mut parts = vec![head.as_slice()];
    parts.extend(splits.into_iter().flat_map(Rows::arrays));
    parts.extend(log.as_ref().map(|checksum| checksum.as_str().as_bytes()));
    Ok(Checksum::of_parts(parts).as_str().to_owned())
}

fn open_log(folder: &Path, schema: &Schema) -> Result<Option<Log>> {
    schema.is_ranking().then(|| Log::open(folder)).transpose()
}

/// Completes a folder whose three splits are written.
pub fn seal(folder: &Path, schema: Schema, summary: Summary, shapes: [Shape; 3]) -> Result<()> {
    let (splits, log) = (open_splits(folder, &shapes)?, open_log(folder, &schema)?);
    let fingerprint = fingerprint(&schema, &shapes, splits.each_ref(), log.as_ref())?;
    Manifest { schema, summary, fingerprint, shapes }.save(&folder.join("dataset.json"))
}

impl Dataset {
    /// Verifies and maps a folder that `prepare` made.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        let (data, shapes) = Self::map(folder)?;
        let found =
            fingerprint(&data.schema, &shapes, [&data.train, &data.valid, &data.test], data.log.as_ref())?;
        ensure!(found == data.fingerprint, files::damaged(folder));
        Ok(data)
    }

    /// Maps a folder that this run has verified.
    pub(crate) fn reopen(folder: &Path) -> Result<Self> {
        Ok(Self::map(folder)?.0)
    }

    fn map(folder: &Path) -> Result<(Self, [Shape; 3])> {
        let Manifest { schema, summary, fingerprint, shapes } = Manifest::load(&folder.join("dataset.json"))?;
        let [train, valid, test] = open_splits(folder, &shapes)?;
        let log = open_log(folder, &schema)?;
        Ok((Self { schema, summary, fingerprint, train, valid, test, log }, shapes))
    }
}
