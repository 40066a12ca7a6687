//! The builder of string columns. The readers have already checked that the text is valid UTF-8.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::NullBuffer;

use super::builder::{Builder, append_placeholders, take_and_reserve};
use crate::kernel;
use crate::reject::Fault;
use crate::slab::Cell;
use crate::value::typed::Value;

/// Values up to this long are copied as one block, which is faster than copying their exact length.
const BLOCK: usize = 32;

pub struct StringBuilder {
    offsets: Vec<i32>,
    bytes: Vec<u8>,
}

impl Default for StringBuilder {
    fn default() -> Self {
        Self {
            offsets: vec![0],
            bytes: Vec::new(),
        }
    }
}

impl Builder for StringBuilder {
    fn extend(&mut self, text: &[u8], cells: &[Cell], declined: &mut Vec<u32>) {
        let len_of = |cell: &Cell| {
            if cell.len == Cell::NULL.len {
                0
            } else {
                cell.len
            }
        };
        let total_len: u32 = cells.iter().map(len_of).sum();
        let mut end = self.bytes.len();
        self.bytes.resize(end + total_len as usize + BLOCK, 0);
        let bytes = &mut self.bytes[..];
        let offsets = append_placeholders(&mut self.offsets, cells.len());
        for (index, (&cell, offset)) in cells.iter().zip(offsets).enumerate() {
            let source = &text[cell.start as usize..];
            let len = cell.len as usize;
            if let Some(block) = source.first_chunk::<BLOCK>()
                && len <= BLOCK
            {
                // The next value overwrites whatever this copies past the end of the cell.
                bytes[end..end + BLOCK].copy_from_slice(block);
                end += len;
            } else if cell == Cell::NULL {
                declined.push(index as u32);
            } else {
                bytes[end..end + len].copy_from_slice(&source[..len]);
                end += len;
            }
            *offset = end as i32;
        }
        self.bytes.truncate(end);
    }

    fn parse_declined(&mut self, _: usize, _: &[u8]) -> Result<(), Fault> {
        unreachable!("only null cells are declined")
    }

    #[inline(always)]
    fn push(&mut self, value: &Value) -> bool {
        let Value::Text(text) = *value else {
            return false;
        };
        self.bytes.extend_from_slice(text);
        self.offsets.push(self.bytes.len() as i32);
        true
    }

    fn push_bytes(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        Value::Bytes(bytes).write_text(&mut self.bytes);
        self.offsets.push(self.bytes.len() as i32);
        Ok(())
    }

    fn resize(&mut self, len: usize) {
        self.offsets.resize(len + 1, self.bytes.len() as i32);
        self.bytes.truncate(self.offsets[len] as usize);
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        let offsets = kernel::offsets(take_and_reserve(&mut self.offsets));
        self.offsets.push(0);
        Arc::new(kernel::strings(
            offsets,
            take_and_reserve(&mut self.bytes),
            nulls,
        ))
    }
}
