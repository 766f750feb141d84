//! `embeddings = "FILE"`: starting a model's embeddings from a user's vectors.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::PlannedTrial;
use super::source::Source;
use crate::data::{self, Encoder, Prepared, Schema};
use crate::models::Registry;
use crate::train::Weights;

/// The key that names the file.
pub const EMBEDDINGS: &str = "embeddings";
/// The file's checksum, which stands among a trial's settings so that it enters the trial's hash.
const CHECKSUM: &str = "embeddings_checksum";

impl PlannedTrial {
    pub(super) fn vectors_path(&self) -> Option<&str> {
        self.settings.get(EMBEDDINGS)?.as_str()
    }

    /// The checksum of the file that its embeddings start from.
    pub fn vectors(&self) -> Option<&str> {
        self.settings.get(CHECKSUM)?.as_str()
    }
}

fn mistake(source: &Source, trial: &PlannedTrial, message: String) {
    let own = ["models", &trial.model, EMBEDDINGS];
    source.mistake(if source.get(&own).is_some() { &own } else { &own[..2] }, message);
}

/// Gives each trial its file's checksum. Records each mistake in `source`.
pub(super) fn identify(source: &Source, base: &Path, trials: &mut [PlannedTrial]) {
    let mut checksums = HashMap::new();
    for trial in trials {
        let Some(path) = trial.vectors_path().map(|path| base.join(path)) else { continue };
        match checksums.entry(path).or_insert_with_key(|path| data::checksum(path)) {
            Ok(checksum) => drop(trial.settings.insert(CHECKSUM.into(), checksum.as_str().into())),
            Err(error) => mistake(source, trial, format!("{error:#}")),
        }
    }
}

/// Each file of vectors that these trials name, by its checksum, as weights for this data's features.
pub fn read_vectors<'a>(
    trials: &'a [PlannedTrial],
    base: &Path,
    prepared: &Prepared,
    notify: &dyn Fn(&str),
) -> Result<HashMap<&'a str, Weights>> {
    let schema = &prepared.dataset.schema;
    let read = |(checksum, name): (&'a str, &str)| {
        let vectors = Encoder::open(&prepared.folder)?.read_vectors(&base.join(name))?;
        let ((matched, rows), features) = (vectors.matched, schema.feature_count);
        notify(&format!("{name}: {matched} of its {rows} vectors are among the data's {features} features"));
        Ok((checksum, Weights::of_embeddings(schema, &vectors.values)))
    };
    let files = trials.iter().filter_map(|trial| trial.vectors().zip(trial.vectors_path()));
    files.unique_by(|(checksum, _)| *checksum).map(read).collect()
}

/// Records a mistake for each model that its vectors, among `all`, do not fit.
pub(super) fn check_sizes(
    source: &Source,
    trials: &[PlannedTrial],
    all: &HashMap<&str, Weights>,
    registry: &Registry,
    schema: &Schema,
) -> Result<()> {
    for trial in trials {
        let (Some(name), Some(checksum)) = (trial.vectors_path(), trial.vectors()) else { continue };
        let size = all[checksum].tensors[EMBEDDINGS].size()[1] as usize;
        if let Some(width) = trial.setup().embedding_width(registry, schema)?.filter(|&width| width != size) {
            let remedy = match trial.settings["embedding_size"] == width {
                true => format!("set embedding_size = {size}"),
                false => format!("this model has {width} for each feature"),
            };
            let message = format!("the vectors in {name} have {size} numbers; {remedy}");
            mistake(source, trial, message);
        }
    }
    Ok(())
}
