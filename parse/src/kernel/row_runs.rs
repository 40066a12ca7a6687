//! Copies the texts that a filter keeps, a few neighbouring rows at a time.
//!
//! A *run* is up to four kept rows in a row. Their bytes are copied as one block of a fixed size, which is faster than
//! copying their exact length, and their offsets as one vector. The next run overwrites the surplus of both.

use arrow_buffer::{BooleanBuffer, OffsetBuffer};

use super::Kernel;

const RUN_ROWS: usize = 4;
/// The first and the last of each four bits. No run goes past those.
const FIRSTS: u64 = 0x1111_1111_1111_1111;
const LASTS: u64 = FIRSTS << 3;

pub struct Runs {
    /// The rows of the batch, kept or not.
    row_count: usize,
    kept_count: usize,
    firsts: Vec<u32>,
    lasts: Vec<u32>,
}

impl Runs {
    /// `set_bits` lists the rows whose bit is set, rising.
    pub fn new(kept: &BooleanBuffer, set_bits: impl Fn(&BooleanBuffer) -> Vec<u32>) -> Self {
        let rows_where = |choose: fn(u64) -> u64| {
            let words: Vec<_> = kept.bit_chunks().iter_padded().map(choose).collect();
            set_bits(&BooleanBuffer::new(words.into(), 0, kept.len()))
        };
        Self {
            row_count: kept.len(),
            kept_count: kept.count_set_bits(),
            firsts: rows_where(|word| word & (!(word << 1) | FIRSTS)),
            lasts: rows_where(|word| word & (!(word >> 1) | LASTS)),
        }
    }

    /// The offsets and the bytes of the kept values. There is a value in `offsets` for each row.
    pub fn copy(
        &self,
        offsets: &OffsetBuffer<i32>,
        source: &[u8],
        kernel: Kernel,
    ) -> (OffsetBuffer<i32>, Vec<u8>) {
        assert!(
            offsets.len() == self.row_count + 1 && offsets[self.row_count] as usize <= source.len()
        );
        let all_bytes = (offsets[self.row_count] - offsets[0]) as usize;
        // Nearly every run of such short values fits the smaller block.
        if all_bytes <= 12 * self.row_count {
            kernel.vectorized(
                #[inline(always)]
                || self.copy_blocks::<64>(offsets, source, all_bytes),
            )
        } else {
            kernel.vectorized(
                #[inline(always)]
                || self.copy_blocks::<128>(offsets, source, all_bytes),
            )
        }
    }

    #[inline(always)]
    fn copy_blocks<const BLOCK: usize>(
        &self,
        offsets: &[i32],
        source: &[u8],
        all_bytes: usize,
    ) -> (OffsetBuffer<i32>, Vec<u8>) {
        let mut bytes = Vec::<u8>::with_capacity(all_bytes + BLOCK);
        let mut ends = Vec::<i32>::with_capacity(offsets.len() + RUN_ROWS);
        ends.push(0);
        // A whole block can be read from each row before this one.
        let has_block = |&start: &i32| start as usize + BLOCK <= source.len();
        let near_end = offsets[..offsets.len().saturating_sub(RUN_ROWS)].partition_point(has_block);
        let buffer = bytes.as_mut_ptr();
        let mut byte_count = 0;
        let mut new_ends = ends.spare_capacity_mut().as_mut_ptr().cast::<i32>();
        for (&first, &last) in self.firsts.iter().zip(&self.lasts) {
            let first = first as usize;
            let last = last as usize;
            // SAFETY: each row has two offsets, which rise and lie within `source`. No row is in two runs, so those
            // before this one leave room for it and a block more, and for `RUN_ROWS` more ends.
            unsafe {
                let start = *offsets.get_unchecked(first) as usize;
                let len = *offsets.get_unchecked(last + 1) as usize - start;
                let from = source.as_ptr().add(start);
                let old_ends = offsets.as_ptr().add(first + 1);
                let shift = byte_count as i32 - start as i32;
                if len <= BLOCK && first < near_end {
                    buffer.add(byte_count).copy_from_nonoverlapping(from, BLOCK);
                    let block = old_ends.cast::<[i32; RUN_ROWS]>().read();
                    new_ends
                        .cast::<[i32; RUN_ROWS]>()
                        .write(block.map(|end| end + shift));
                } else {
                    buffer.add(byte_count).copy_from_nonoverlapping(from, len);
                    for row in 0..=last - first {
                        new_ends.add(row).write(old_ends.add(row).read() + shift);
                    }
                }
                byte_count += len;
                new_ends = new_ends.add(last + 1 - first);
            }
        }
        // SAFETY: so many bytes and ends have been written. The ends rise from 0.
        unsafe {
            bytes.set_len(byte_count);
            ends.set_len(self.kept_count + 1);
            (OffsetBuffer::new_unchecked(ends.into()), bytes)
        }
    }
}
