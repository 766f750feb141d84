//! Bytes on disk: compressed input, arrays too large for memory, and the cache that holds them.

pub mod array;
pub mod cache;
pub mod compression;
pub mod spill;
