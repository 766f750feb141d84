//! A trial's record, and its files in `records/`.

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use super::{Folder, Run};
use crate::data::{Array, Schema};
use crate::experiment::PlannedTrial;
use crate::files::{self, Checksum, Versioned};
use crate::train::{Judged, Outcome, Status, Weights};

pub const TEST_SCORES: &str = "scores";
pub const VALID_SCORES: &str = "valid-scores";

/// `records/<id>.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// The hash of all that decides the outcome.
    pub id: String,
    /// The id of the trial that it started from.
    pub start: Option<String>,
    /// The fingerprint of the data that it was trained on. Format 1 has none.
    pub data: Option<String>,
    /// The checksum of its test scores. Format 1 has none.
    pub scores: Option<Checksum>,
    /// Likewise, of its validation scores.
    #[serde(default)]
    pub valid_scores: Option<Checksum>,
    /// Empty but for an ensemble.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Member>,
    pub outcome: Outcome,
}

/// A trial in an ensemble.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub id: String,
    pub weight: f64,
}

impl Versioned for Record {
    const MIGRATIONS: &[fn(&mut serde_json::Value)] = &[files::adding_checksums];
}

impl Record {
    /// Of a trial that never ran, and has no files.
    pub fn unstored(outcome: Outcome) -> Self {
        Self {
            id: String::new(),
            start: None,
            data: None,
            scores: None,
            valid_scores: None,
            members: Vec::new(),
            outcome,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub plan: PlannedTrial,
    /// `None` until the trial has finished.
    pub record: Option<Record>,
}

impl Trial {
    /// The outcome, if the trial finished well.
    pub fn ok(&self) -> Option<&Outcome> {
        self.record.as_ref().map(|record| &record.outcome).filter(|outcome| outcome.status == Status::Ok)
    }

    /// Its id, if it finished well.
    pub fn id(&self) -> Option<&str> {
        self.ok().and(self.record.as_ref()).map(|record| record.id.as_str())
    }

    /// As trials.csv spells it.
    pub fn status(&self) -> &'static str {
        self.record.as_ref().map_or("pending", |record| record.outcome.status.name())
    }
}

impl Folder {
    /// An array in `records/`, verified if its checksum is known.
    pub(super) fn array<T: Pod>(
        &self,
        id: &str,
        extension: &str,
        len: usize,
        checksum: Option<&Checksum>,
    ) -> Result<Array<T>> {
        let path = self.trial_file(id, extension);
        let array = Array::map(&path, len).with_context(|| files::damaged(&path))?;
        let is_sound = checksum.is_none_or(|known| *known == Checksum::of(bytemuck::cast_slice(&array)));
        ensure!(is_sound, files::damaged(&path));
        Ok(array)
    }

    /// A trial's `f32` scores for the validation (1) or test (2) rows; in a ranking task, its placings.
    pub(super) fn held_out<T: Pod>(
        &self,
        run: &Run,
        plan: &PlannedTrial,
        record: &Record,
        split: usize,
    ) -> Result<Array<T>> {
        let (extension, checksum) =
            if split == 1 { (VALID_SCORES, &record.valid_scores) } else { (TEST_SCORES, &record.scores) };
        let bytes = run.dataset(plan.dataset).rows[split] * run.bytes_per_row();
        self.array(&record.id, extension, bytes / size_of::<T>(), checksum.as_ref())
    }

    /// The weights of the trial with the id `start`, or else the user's vectors that the plan names.
    pub(super) fn start_weights(
        &self,
        plan: &PlannedTrial,
        start: Option<&str>,
        schema: &Schema,
    ) -> Result<Option<Weights>> {
        let vectors = || plan.vectors().map(|checksum| self.vectors_file(checksum, schema));
        let file = start.map(|id| self.trial_file(id, "safetensors")).or_else(vectors);
        file.map(|file| Weights::load(&file)).transpose()
    }
}

#[derive(Clone, Copy, Default)]
pub struct HeldOutScores<'a> {
    pub valid: Option<&'a [u8]>,
    pub test: Option<&'a [u8]>,
}

impl<'a> HeldOutScores<'a> {
    pub fn of([valid, test]: &'a [Judged; 2]) -> Self {
        Self { valid: Some(valid.bytes()), test: Some(test.bytes()) }
    }
}

/// The record comes last, so that a trial with a record has its other files.
pub fn store_record(folder: &Folder, mut record: Record, scores: HeldOutScores) -> Result<()> {
    let write = |bytes: &[u8], extension: &str| {
        files::write(&folder.trial_file(&record.id, extension), bytes).map(|()| Checksum::of(bytes))
    };
    record.valid_scores = scores.valid.map(|scores| write(scores, VALID_SCORES)).transpose()?;
    record.scores = scores.test.map(|scores| write(scores, TEST_SCORES)).transpose()?;
    record.save(&folder.trial_file(&record.id, "json"))
}
