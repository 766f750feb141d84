//! Feature columns → arrays, and what those show about the data.

pub mod checks;
pub mod coverage;
pub mod dataset;
pub mod log;
pub mod lookup;
pub mod manifest;
pub mod means;
pub mod merged;
pub mod sparse;
pub mod statistics;
pub mod store;
pub mod table;
