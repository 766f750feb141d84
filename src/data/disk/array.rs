//! A read-only array that lies in memory or in a mapped file.

use std::fs::File;
use std::ops::Deref;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use memmap2::Mmap;

/// Derefs to a slice, wherever its items lie.
#[derive(Debug)]
pub struct Array<T>(Storage<T>);

#[derive(Debug)]
enum Storage<T> {
    Owned(Vec<T>),
    Mapped(Mmap),
}

impl<T: Pod> Array<T> {
    /// Maps a file of `len` native-endian items.
    pub fn map(path: &Path, len: usize) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(
            Some(file.metadata()?.len()) == (len as u64).checked_mul(size_of::<T>() as u64),
            "{} is truncated",
            path.display()
        );
        if len == 0 {
            return Ok(Vec::new().into());
        }
        // SAFETY: repro replaces such files by renaming, and never writes to one in place.
        Ok(Self(Storage::Mapped(unsafe { Mmap::map(&file) }?)))
    }
}

impl<T> From<Vec<T>> for Array<T> {
    fn from(items: Vec<T>) -> Self {
        Self(Storage::Owned(items))
    }
}

impl<T: Pod> Deref for Array<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.0 {
            Storage::Owned(items) => items,
            Storage::Mapped(bytes) => bytemuck::cast_slice(bytes),
        }
    }
}

impl<T: Pod> AsRef<[T]> for Array<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}
