//! An array that grows on disk, so that it never has to fit in memory.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use bytemuck::Pod;

use super::array::Array;

const BUFFER_BYTES: usize = 1 << 18;

pub struct Spill<T> {
    path: PathBuf,
    buffer: Vec<T>,
    written: usize,
}

impl<T: Pod> Spill<T> {
    /// `path` must not exist yet.
    pub fn new(path: PathBuf) -> Self {
        Self { path, buffer: Vec::new(), written: 0 }
    }

    pub fn len(&self) -> usize {
        self.written + self.buffer.len()
    }

    pub fn push(&mut self, item: T) -> Result<()> {
        self.extend(&[item])
    }

    pub fn extend(&mut self, items: &[T]) -> Result<()> {
        self.buffer.extend_from_slice(items);
        if size_of_val(self.buffer.as_slice()) >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    /// The file is open only meanwhile, because a table may have more columns than a process has handles.
    fn flush(&mut self) -> Result<()> {
        OpenOptions::new()
            .append(true)
            .create(true)
            .open(&self.path)
            .and_then(|mut file| file.write_all(bytemuck::cast_slice(&self.buffer)))
            .with_context(|| format!("cannot write {}; REPRO_CACHE moves the cache", self.path.display()))?;
        self.written += self.buffer.len();
        self.buffer.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<Array<T>> {
        self.flush()?;
        Array::map(&self.path, self.written)
    }
}
