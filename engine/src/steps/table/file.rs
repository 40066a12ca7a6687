//! Reads a table's file, which another program may be writing.

use std::fs::{self, File, Metadata};
use std::io::{Error, Read, Result};
use std::path::Path;
use std::time::Duration;

use geosluice_parse::Compression;

use super::{BYTES_MAX, too_large};

/// A file that has not changed for this long is taken to be complete.
const REST: Duration = Duration::from_secs(1);
/// How often a file that is still being written is waited for.
const WAITS_MAX: usize = 10;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    decompress(path, read_all(&open(path)?)?)
}

/// Reads the file once its writer seems to have finished.
pub fn read_at_rest(path: &Path) -> Result<Vec<u8>> {
    for _ in 0..WAITS_MAX {
        // A rename does not change what is open, so a file that is often replaced in that way is still at rest.
        let file = open(path)?;
        let before = file.metadata()?;
        let age = before.modified()?.elapsed().unwrap_or_default();
        std::thread::sleep(REST.saturating_sub(age));
        let bytes = read_all(&file)?;
        if is_unchanged(&before, &file.metadata()?)? {
            return decompress(path, bytes);
        }
    }
    Err(Error::other(
        "the file keeps changing while it is read; write updates to a temporary file, and \
         rename that to this name",
    ))
}

fn decompress(path: &Path, stored: Vec<u8>) -> Result<Vec<u8>> {
    let Some(compression) = Compression::of_path(path) else {
        return Ok(stored);
    };
    let mut bytes = Vec::new();
    let reader = compression.reader(&stored[..])?;
    if reader.take(BYTES_MAX as u64 + 1).read_to_end(&mut bytes)? > BYTES_MAX {
        return Err(Error::other(too_large()));
    }
    Ok(bytes)
}

fn is_unchanged(before: &Metadata, after: &Metadata) -> Result<bool> {
    Ok(before.len() == after.len() && before.modified()? == after.modified()?)
}

fn open(path: &Path) -> Result<File> {
    // Opening a pipe would wait for its writer.
    if !fs::metadata(path)?.is_file() {
        return Err(Error::other("it is not a regular file"));
    }
    File::open(path)
}

fn read_all(file: &File) -> Result<Vec<u8>> {
    let len = file.metadata()?.len();
    if len > BYTES_MAX as u64 {
        return Err(Error::other(too_large()));
    }
    let mut bytes = Vec::with_capacity(len as usize);
    file.take(len).read_to_end(&mut bytes)?;
    Ok(bytes)
}
