//! What a run stores before it trains: its plan, and what reports and predictions need of its data.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Folder, Run};
use crate::data::{Dataset, Prepared};
use crate::files::{self, Checksum, OtherFormat, Versioned};

impl Folder {
    /// Keeps each fold's test labels and fitted columns, and tells `run` their checksums.
    pub fn keep_data(&self, folds: &[Prepared], run: &mut Run) -> Result<()> {
        for (index, prepared) in folds.iter().enumerate() {
            *run.test_rows_mut(index) = self.keep_fold(prepared)?;
        }
        Ok(())
    }

    fn keep_fold(&self, prepared: &Prepared) -> Result<BTreeMap<String, Checksum>> {
        let Dataset { fingerprint, test, .. } = &prepared.dataset;
        let arrays = [
            ("labels", Some(bytemuck::cast_slice(&test.labels))),
            ("row-weights", test.weights.as_deref().map(bytemuck::cast_slice)),
            ("groups", test.groups.as_deref().map(bytemuck::cast_slice)),
        ];
        let mut checksums = BTreeMap::new();
        for (extension, bytes) in arrays {
            let Some(bytes) = bytes else { continue };
            files::write(&self.trial_file(fingerprint, extension), bytes)?;
            checksums.insert(extension.to_owned(), Checksum::of(bytes));
        }
        prepared.save_columns(&self.trial_file(fingerprint, "columns"))?;
        Ok(checksums)
    }

    /// Fails if a run would write over one of these files.
    pub fn require_apart_from(&self, inputs: &[PathBuf]) -> Result<()> {
        for input in inputs {
            ensure!(!self.owns(input), "the results would replace {}; choose another --out", input.display());
        }
        Ok(())
    }

    /// The paths from this folder to those files that exist.
    pub fn paths_to(&self, files: &[PathBuf]) -> Vec<String> {
        let relative = |file: &PathBuf| {
            pathdiff::diff_paths(file.canonicalize().ok()?, self.root().canonicalize().ok()?)
        };
        files.iter().filter_map(relative).map(|path| path.to_string_lossy().into_owned()).collect()
    }

    /// The run that the folder holds, unless it has none or a damaged one. Fails on a later release's.
    pub fn stored_run(&self) -> Result<Option<Run>> {
        match Run::load(&self.run_file()) {
            Err(error) if error.is::<OtherFormat>() => Err(error),
            loaded => Ok(loaded.ok()),
        }
    }

    /// Replaces run.json. If that was a run on other data, returns the results folder where it still opens.
    pub fn save_run(&self, run: &Run) -> Result<Option<PathBuf>> {
        let earlier = self.stored_run()?.filter(|earlier| earlier.data_fingerprint != run.data_fingerprint);
        let moved = earlier.map(|earlier| self.set_aside(earlier)).transpose()?;
        run.save(&self.run_file())?;
        Ok(moved)
    }

    fn set_aside(&self, mut run: Run) -> Result<PathBuf> {
        let aside = self.earlier(&run.data_fingerprint);
        let up = Path::new("../..");
        run.inputs.iter_mut().for_each(|input| *input = up.join(&input).to_string_lossy().into_owned());
        aside.write("run.json", &run.to_json()?)?;
        // The records stay where a run on that data finds them again.
        if fs::symlink_metadata(aside.records()).is_err() {
            std::os::unix::fs::symlink(up.join("records"), aside.records()).with_context(|| {
                format!("cannot write {}; choose another --out", aside.records().display())
            })?;
        }
        Ok(aside.root().to_owned())
    }
}
