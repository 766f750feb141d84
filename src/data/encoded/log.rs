//! A ranking task's users and items on disk. They lie in `log/`, in the cache and beside a saved model.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::dataset::{Log, LogFacts};
use super::store::Shape;
use crate::data::disk::array::Array;
use crate::data::read::dictionary::Strings;
use crate::data::split::ranking::NumberedLog;
use crate::files::{self, Checksum, Versioned};

const FOLDER: &str = "log";

/// log.json.
#[derive(Serialize, Deserialize)]
struct Manifest {
    facts: LogFacts,
    /// Of the users' rows and of the items'.
    shapes: [Shape; 2],
    lengths: [usize; 4],
    content: Checksum,
}

impl Versioned for Manifest {}

/// names.json: what the files call each user and item.
#[derive(Serialize, Deserialize)]
pub struct LogNames {
    pub users: Strings,
    pub items: Strings,
}

impl Versioned for LogNames {}

impl LogNames {
    pub fn open(parent: &Path) -> Result<Self> {
        Self::load(&parent.join(FOLDER).join("names.json"))
    }
}

impl Log {
    /// `encode` writes the given rows of the table to a stem.
    pub(in crate::data) fn write(
        parent: &Path,
        log: NumberedLog,
        facts: LogFacts,
        encode: impl Fn(Vec<u32>, &Path) -> Result<Shape>,
    ) -> Result<()> {
        let folder = parent.join(FOLDER);
        let NumberedLog { users, items, interactions } = log;
        LogNames { users: users.names, items: items.names }.save(&folder.join("names.json"))?;
        for (part, rows) in interactions.iter().enumerate() {
            files::write(&folder.join(format!("interactions.{part}")), bytemuck::cast_slice(rows))?;
        }
        let shapes = [encode(users.rows, &folder.join("users"))?, encode(items.rows, &folder.join("items"))?];
        let lengths = interactions.each_ref().map(Vec::len);
        let content = Self::map(&folder, facts.clone(), &shapes, lengths)?.checksum()?;
        Manifest { facts, shapes, lengths, content }.save(&folder.join("log.json"))
    }

    pub fn open(parent: &Path) -> Result<Self> {
        let folder = parent.join(FOLDER);
        let Manifest { facts, shapes, lengths, content } = Manifest::load(&folder.join("log.json"))?;
        let log = Self::map(&folder, facts, &shapes, lengths).with_context(|| files::damaged(&folder))?;
        ensure!(log.checksum()? == content, files::damaged(&folder));
        Ok(log)
    }

    fn map(folder: &Path, facts: LogFacts, [users, items]: &[Shape; 2], lengths: [usize; 4]) -> Result<Self> {
        let part = |part: usize| Array::map(&folder.join(format!("interactions.{part}")), lengths[part]);
        Ok(Self {
            facts,
            users: users.open(&folder.join("users"))?,
            items: items.open(&folder.join("items"))?,
            interactions: [part(0)?, part(1)?, part(2)?, part(3)?],
        })
    }

    pub(super) fn checksum(&self) -> Result<Checksum> {
        let facts = serde_json::to_vec(&self.facts)?;
        let interactions = self.interactions.iter().map(|rows| bytemuck::cast_slice(rows));
        let parts =
            [vec![facts.as_slice()], self.users.arrays(), self.items.arrays(), interactions.collect()];
        Ok(Checksum::of_parts(parts.concat()))
    }

    pub(in crate::data) fn copy(parent: &Path, destination: &Path) -> Result<()> {
        for entry in fs::read_dir(parent.join(FOLDER))? {
            let entry = entry?;
            files::write(&destination.join(FOLDER).join(entry.file_name()), &fs::read(entry.path())?)?;
        }
        Ok(())
    }
}
