//! What is known of a file before it is opened.

use serde::{Deserialize, Serialize};

use crate::data::fetch::known;
use crate::data::spec::{DataSpec, Format, JoinSpec};

/// How a file is written, as far as the user has said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReadSettings {
    pub format: Option<Format>,
    pub encoding: Option<String>,
    pub separator: Option<String>,
    pub header: Option<bool>,
    pub names: Option<Vec<String>>,
    /// Whether the keys stand under `[[data.join]]`, for messages that advise one.
    #[serde(skip)]
    pub is_side_table: bool,
}

impl From<&DataSpec> for ReadSettings {
    fn from(data: &DataSpec) -> Self {
        let DataSpec { format, encoding, separator, header, names, .. } = data.clone();
        let names = names.or_else(|| known::find(data.name.as_ref()?).ok()?.columns());
        Self { format, encoding, separator, header, names, is_side_table: false }
    }
}

impl From<&JoinSpec> for ReadSettings {
    fn from(side: &JoinSpec) -> Self {
        let JoinSpec { encoding, separator, header, names, .. } = side.clone();
        Self { format: None, encoding, separator, header, names, is_side_table: true }
    }
}

/// What settles the questions that the settings and the file leave open.
#[derive(Clone, Debug, Default)]
pub struct Expected {
    /// Names that the header, if there is one, is likely to hold.
    pub names: Vec<String>,
    /// The settings of the training data, when the rows are to be predicted.
    pub as_trained: Option<ReadSettings>,
}

impl Expected {
    pub fn names(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { names: names.into_iter().map(Into::into).collect(), as_trained: None }
    }
}
