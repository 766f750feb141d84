//! Stored files. Each is written whole or not at all, and has a checksum that is verified before it is used.

mod checksum;
mod versioned;
mod writing;

pub use checksum::{Checksum, damaged};
pub use versioned::{OtherFormat, Versioned, adding_checksums, require_known_format};
pub use writing::{PARTIAL_PREFIX, is_same_file, write, write_with};
