//! Checks a compressed file before any of it is delivered.
//!
//! Damage shows only at the checksum after the data, by when wrong records would be in the sinks.

use std::fs::File;
use std::io::{self, Read, Seek};

use geosluice_parse::{Cause, Compression, Fault, Limits};

/// Records seldom shrink to a fiftieth, and gzip shrinks one repeated byte to a thousandth.
const EXPANSION_MAX: u64 = 800;

const STEP_BYTES: u64 = 1 << 20;

/// Decompresses the file's first `len` bytes, and returns what is wrong with them.
pub fn find_fault(
    mut file: &File,
    len: u64,
    compression: Compression,
    limits: &Limits,
) -> io::Result<Option<Fault>> {
    let mut reader = compression.reader(file.take(len))?;
    let mut expanded = 0;
    loop {
        match io::copy(&mut (&mut reader).take(STEP_BYTES), &mut io::sink()) {
            Ok(0) => return Ok(None),
            Ok(count) => expanded += count,
            Err(error) if error.raw_os_error().is_some() => return Err(error),
            Err(error) => return Ok(Some(compression.damaged(&error))),
        }
        let limit = limits.message_bytes;
        if expanded > limit as u64 && expanded > EXPANSION_MAX * file.stream_position()? {
            let reason = format!(
                "the file expands over {EXPANSION_MAX} times when decompressed, and exceeds limits.message_bytes ({limit}); \
                 if you trust it, decompress it first"
            );
            return Ok(Some(Fault::new(Cause::Limit, reason)));
        }
    }
}
