//! The builder of boolean columns. Its fast path reads `true` and `false`, and declines words such
//! as `yes`.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::builder::{Builder, append_placeholders, invalid_value};
use crate::reject::Fault;
use crate::slab::Cell;
use crate::value::boolean;
use crate::value::typed::Value;

#[derive(Default)]
pub struct BooleanBuilder(Vec<bool>);

/// Reads `true` or `false` in any case. It does not branch on which, since the CPU could not
/// predict that.
#[inline]
fn read_true_or_false(text: &[u8], cell: Cell) -> Option<bool> {
    /// Setting this bit in each of five letters puts them in lower case.
    const LOWER_CASE: u64 = 0x20_2020_2020;
    /// The bits that count and what they must be, for the lengths 4 and 5.
    const WORDS: [(u64, u64); 2] = [
        (0xFFFF_FFFF, u64::from_le_bytes(*b"true\0\0\0\0")),
        (0xFF_FFFF_FFFF, u64::from_le_bytes(*b"false\0\0\0")),
    ];
    let (mask, word) = *WORDS.get(cell.len.wrapping_sub(4) as usize)?;
    let start = cell.start as usize;
    let bytes = text.get(start..start + 8)?.first_chunk()?;
    if (u64::from_le_bytes(*bytes) | LOWER_CASE) & mask != word {
        return None;
    }
    Some(cell.len == 4)
}

/// Packs the booleans into bits, eight with one multiplication.
fn pack(booleans: &[bool]) -> BooleanBuffer {
    /// It moves the lowest bit of byte `n` to bit `56 + n`.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let pack_eight = |eight: &[bool; 8]| {
        (u64::from_le_bytes(eight.map(u8::from)).wrapping_mul(GATHER) >> 56) as u8
    };
    let (eights, rest) = booleans.as_chunks();
    let mut last = [false; 8];
    last[..rest.len()].copy_from_slice(rest);
    let bytes: Vec<u8> = eights.iter().chain([&last]).map(pack_eight).collect();
    BooleanBuffer::new(bytes.into(), 0, booleans.len())
}

impl Builder for BooleanBuilder {
    fn extend(&mut self, text: &[u8], cells: &[Cell], declined: &mut Vec<u32>) {
        let values = append_placeholders(&mut self.0, cells.len());
        for (index, (&cell, value)) in cells.iter().zip(values).enumerate() {
            match read_true_or_false(text, cell) {
                Some(boolean) => *value = boolean,
                None => declined.push(index as u32),
            }
        }
    }

    fn parse_declined(&mut self, row: usize, text: &[u8]) -> Result<(), Fault> {
        self.0[row] = boolean(text).map_err(|reason| invalid_value(text, reason))?;
        Ok(())
    }

    #[inline(always)]
    fn push(&mut self, value: &Value) -> bool {
        let Value::Boolean(value) = *value else {
            return false;
        };
        self.0.push(value);
        true
    }

    fn resize(&mut self, len: usize) {
        self.0.resize(len, false);
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        let values = pack(&self.0);
        self.0.clear();
        Arc::new(BooleanArray::new(values, nulls))
    }
}
