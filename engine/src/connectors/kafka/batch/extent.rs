//! Finds how much of a partition's fetched bytes can be used, from the batches' headers alone.
//!
//! A batch's base offset lies outside its checksum. A wrong one would skip records, so each is checked against its
//! neighbours before any record is read. No client can notice one that has moved within a gap, or that of a fetch's
//! very last batch if it stays below the last stable offset.

use super::damage::Damage;
use super::header::Header;

/// Whole batches in order, at the start of the fetched bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Extent {
    pub len: usize,
    /// Where the next fetch starts.
    pub next_offset: i64,
    /// The epoch of the leader that wrote the last batch.
    pub writer_epoch: Option<i32>,
}

/// `asked` is the offset that was fetched, and `stable_end` the first that must not be read yet.
///
/// Returns `None` if there is no whole batch to read. Damage is an error only if no good batch comes before it, since
/// the next fetch will start with it.
pub fn find_extent(bytes: &[u8], asked: i64, stable_end: i64) -> Result<Option<Extent>, Damage> {
    let mut extent = Extent::default();
    let mut without_last = extent;
    let damage = loop {
        let rest = &bytes[extent.len..];
        // Even a batch that is cut tells where it starts.
        let base_offset = rest.first_chunk().copied().map(i64::from_be_bytes);
        if base_offset.is_some_and(|base_offset| base_offset < extent.next_offset) {
            // Either of the two batches may be the wrong one.
            extent = without_last;
            break Some(Damage::Offsets);
        }
        let header = match Header::read(rest) {
            Ok(Some(header)) => header,
            Ok(None) => break None,
            Err(damage) => break Some(damage),
        };
        // If 10 was asked for, and batches start at 2 and 15, then the 2 may be a damaged 10.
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
            writer_epoch: header.writer_epoch,
        };
    };
    if extent.next_offset > asked {
        return Ok(Some(extent));
    }
    damage.map_or(Ok(None), Err)
}
