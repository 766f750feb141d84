//! JSON files that begin with their format's number and a checksum, and are migrated when they are read.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::checksum::{Checksum, damaged};
use super::writing::write;

/// A struct that is stored as `{"format":N,"checksum":"…",` and then its own keys.
pub trait Versioned: Serialize + DeserializeOwned {
    /// The first turns format 1 into format 2, and so on.
    const MIGRATIONS: &[fn(&mut Value)] = &[];
    /// The layout that this build writes.
    const FORMAT: u32 = 1 + Self::MIGRATIONS.len() as u32;

    fn to_json(&self) -> Result<Vec<u8>> {
        let members = &serde_json::to_vec(self)?[1..];
        Ok([head(Self::FORMAT, members).as_bytes(), members].concat())
    }

    fn save(&self, path: &Path) -> Result<()> {
        write(path, &self.to_json()?)
    }

    /// Fails if the file is damaged or of a later format. It is much quicker than loading it.
    fn verify(path: &Path) -> Result<()> {
        read(path, Self::FORMAT).map(drop)
    }

    fn load(path: &Path) -> Result<Self> {
        let (format, bytes) = read(path, Self::FORMAT)?;
        let damaged = || damaged(path);
        if format == Self::FORMAT {
            return serde_json::from_slice(&bytes).with_context(damaged);
        }
        let mut content = serde_json::from_slice(&bytes).with_context(damaged)?;
        Self::MIGRATIONS[format as usize - 1..].iter().for_each(|migrate| migrate(&mut content));
        serde_json::from_value(content).with_context(damaged)
    }
}

/// The migration to a format that only adds checksums and optional keys.
pub fn adding_checksums(_content: &mut Value) {}

fn head(format: u32, members: &[u8]) -> String {
    let checksum = Checksum::of_parts([&format.to_le_bytes(), members]);
    format!(r#"{{"format":{format},"checksum":"{}","#, checksum.as_str())
}

fn is_sound(format: u32, bytes: &[u8]) -> bool {
    let halves = bytes.trim_ascii_end().split_at_checked(head(format, &[]).len());
    halves.is_some_and(|(stored, members)| stored == head(format, members).as_bytes())
}

/// A sound file's format and bytes.
fn read(path: &Path, latest: u32) -> Result<(u32, Vec<u8>)> {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
        checksum: Option<Checksum>,
    }
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    if is_sound(latest, &bytes) {
        return Ok((latest, bytes));
    }
    let Head { format, checksum } = serde_json::from_slice(&bytes).with_context(|| damaged(path))?;
    require_known_format(path, format, latest)?;
    let predates_checksums = format == 1 && checksum.is_none();
    ensure!(predates_checksums || is_sound(format, &bytes), damaged(path));
    Ok((format, bytes))
}

pub fn require_known_format(path: &Path, format: u32, latest: u32) -> Result<()> {
    ensure!(format > 0, damaged(path));
    if format > latest {
        let path = path.display();
        bail!(OtherFormat(format!(
            "{path} has format {format}, and this repro reads {latest}; upgrade repro"
        )));
    }
    Ok(())
}

/// The error for a file from a later release, which unlike a damaged one must not be made again.
#[derive(Debug)]
pub struct OtherFormat(String);

impl std::fmt::Display for OtherFormat {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Length {
        millimetres: u64,
    }

    impl Versioned for Length {
        const MIGRATIONS: &[fn(&mut Value)] = &[
            |content| content["centimetres"] = content["metres"].as_u64().map(|metres| 100 * metres).into(),
            |content| {
                content["millimetres"] = content["centimetres"].as_u64().map(|length| 10 * length).into()
            },
        ];
    }

    #[test]
    fn each_format_migrates_to_the_next_and_no_flipped_bit_goes_unnoticed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let load = |bytes: &[u8]| fs::write(&file, bytes).ok().and_then(|()| Length::load(file.path()).ok());
        let second = r#""centimetres":200}"#;
        let latest = Length { millimetres: 2000 }.to_json().unwrap();
        for stored in
            [br#"{"format":1,"metres":2}"#, (head(2, second.as_bytes()) + second).as_bytes(), &latest]
        {
            assert_eq!(load(stored), Some(Length { millimetres: 2000 }));
        }
        for bit in 0..8 * latest.len() {
            let mut flipped = latest.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(load(&flipped), None, "bit {bit}");
        }
    }
}
