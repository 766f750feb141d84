//! Telling a file from a damaged copy of it.

use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

/// XXH3's 128 bits, in hex. It is quick, and guards against accidents only.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Checksum(String);

impl Checksum {
    pub fn of(bytes: &[u8]) -> Self {
        Self::of_parts([bytes])
    }

    /// The same as that of the parts joined together.
    pub fn of_parts(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hash = Xxh3::new();
        parts.into_iter().for_each(|part| hash.update(part.as_ref()));
        Self(format!("{:032x}", hash.digest128()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// The message for a stored file that cannot be right.
pub fn damaged(path: &Path) -> String {
    format!("{} is damaged; run the experiment again to rebuild it", path.display())
}
