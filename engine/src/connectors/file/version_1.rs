//! Reads the positions of files as version 1 of the stored formats has them. Nothing writes these any more.
//!
//! A position was named `file:NAME:DIGEST`, and stood at `i64::MAX` once the file was delivered.

use std::io::{self, BufRead};
use std::path::Path;

use openssl::sha::Sha256;

use super::digest::{digest_text, open_start};
use super::history::Delivered;
use crate::runtime::position::Positions;

const DELIVERED: i64 = i64::MAX;

/// Version 1 kept no length, so a file that has grown is found by trying the digest on both sides of every line end.
/// The longest match counts.
pub fn delivered(
    path: &Path,
    file_len: u64,
    file_digest: &str,
    positions: &Positions,
) -> io::Result<Delivered> {
    let prefix = format!("file:{}:", path.file_name().unwrap_or_default().display());
    let mut offsets_by_digest = Vec::new();
    for (partition, position) in positions {
        if let Some(digest) = partition.topic.strip_prefix(&prefix) {
            offsets_by_digest.push((digest, position.next));
        }
    }
    let delivered_of_start = |len: u64, digest: &str| {
        let &(_, next) = offsets_by_digest
            .iter()
            .find(|(stored, _)| *stored == digest)?;
        Some(match next {
            DELIVERED => Delivered::Bytes(len),
            records => Delivered::Records(records),
        })
    };

    let mut delivered = Delivered::Records(0);
    if offsets_by_digest.is_empty() {
        return Ok(delivered);
    }
    if let Some(of_whole) = delivered_of_start(file_len, file_digest) {
        return Ok(of_whole);
    }
    let mut reader = open_start(path, file_len)?;
    let mut hasher = Sha256::new();
    let mut len = 0;
    while let bytes @ [_, ..] = reader.fill_buf()? {
        let line_end = memchr::memchr2(b'\r', b'\n', bytes);
        let count = line_end.map_or(bytes.len(), |line_end| line_end.max(1));
        hasher.update(&bytes[..count]);
        reader.consume(count);
        len += count as u64;
        if let Some(longer) = delivered_of_start(len, &digest_text(hasher.clone())) {
            delivered = longer;
        }
    }
    Ok(delivered)
}
