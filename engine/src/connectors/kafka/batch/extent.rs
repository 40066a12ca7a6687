//! Finds how much of a partition's fetched bytes can be used, from the batches' headers alone.
//!
//! A batch's base offset lies outside its checksum. A wrong one would skip records, so all are checked against their
//! neighbours before any record is read.

use super::damage::Damage;
use super::header::Header;

/// Whole batches in order, at the start of the fetched bytes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Extent {
    pub len: usize,
    /// Where the next fetch starts.
    pub next_offset: i64,
}

/// `asked` is the offset that was fetched, and `stable_end` the first that must not be read yet.
///
/// Returns `None` if there is no whole batch to read. Damage is an error only if no good batch comes before it, since
/// the next fetch will start with it.
pub fn find_extent(bytes: &[u8], asked: i64, stable_end: i64) -> Result<Option<Extent>, Damage> {
    let mut extent = Extent {
        len: 0,
        next_offset: 0,
    };
    let mut without_last = extent;
    let damage = loop {
        let header = match Header::read(&bytes[extent.len..]) {
            Ok(Some(header)) => header,
            Ok(None) => break None,
            Err(damage) => break Some(damage),
        };
        if header.base_offset < extent.next_offset {
            // Either of the two batches may be the wrong one.
            extent = without_last;
            break Some(Damage::Offsets);
        }
        // A batch before the asked offset with a gap after it may be the one that was asked for.
        let is_after_early_batch = extent.len > 0 && extent.next_offset <= asked;
        if is_after_early_batch && header.base_offset > asked {
            break Some(Damage::Offsets);
        }
        if header.next_offset > stable_end {
            // A broker reads its last stable offset before the log, so it may send more, but not only more.
            break (asked < stable_end).then_some(Damage::Offsets);
        }
        without_last = extent;
        extent = Extent {
            len: extent.len + header.len,
            next_offset: header.next_offset,
        };
    };
    if extent.next_offset > asked {
        return Ok(Some(extent));
    }
    damage.map_or(Ok(None), Err)
}
