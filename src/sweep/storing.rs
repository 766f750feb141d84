//! Writing a trial's record, with its scores.

use anyhow::Result;

use super::{Folder, Record};
use crate::files::{self, Checksum, Versioned};

pub const TEST_SCORES: &str = "scores";
pub const VALID_SCORES: &str = "valid-scores";

#[derive(Clone, Copy, Default)]
pub struct HeldOutScores<'a> {
    pub valid: Option<&'a [f32]>,
    pub test: Option<&'a [f32]>,
}

/// The record comes last, so that a trial with a record has its other files.
pub fn store_record(folder: &Folder, mut record: Record, scores: HeldOutScores) -> Result<()> {
    let write = |scores: &[f32], extension: &str| {
        let bytes = bytemuck::cast_slice(scores);
        files::write(&folder.trial_file(&record.id, extension), bytes).map(|()| Checksum::of(bytes))
    };
    record.valid_scores = scores.valid.map(|scores| write(scores, VALID_SCORES)).transpose()?;
    record.scores = scores.test.map(|scores| write(scores, TEST_SCORES)).transpose()?;
    record.save(&folder.trial_file(&record.id, "json"))
}
