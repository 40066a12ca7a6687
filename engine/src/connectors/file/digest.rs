//! Computes the digest of a file's first bytes, by which a position recognises the content that it was for.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use openssl::sha::Sha256;

use crate::support::text::hex;

pub fn digest_text(hasher: Sha256) -> String {
    hex(&hasher.finish()[..16])
}

/// The first `len` bytes of a file, for hashing.
pub fn open_start(path: &Path, len: u64) -> io::Result<impl BufRead> {
    Ok(BufReader::with_capacity(
        1 << 16,
        File::open(path)?.take(len),
    ))
}

pub fn digest_of(path: &Path, len: u64) -> io::Result<String> {
    let mut reader = open_start(path, len)?;
    let mut hasher = Sha256::new();
    loop {
        let bytes = reader.fill_buf()?;
        if bytes.is_empty() {
            break;
        }
        hasher.update(bytes);
        let count = bytes.len();
        reader.consume(count);
    }
    Ok(digest_text(hasher))
}
