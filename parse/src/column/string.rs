use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::NullBuffer;

use super::{Builder, grow, take};
use crate::kernel;
use crate::reject::Fault;
use crate::slab::Cell;
use crate::value::typed::Value;

/// Values up to this long are copied as one block, which is faster than copying their exact length.
const BLOCK: usize = 32;

pub struct Strings {
    offsets: Vec<i32>,
    bytes: Vec<u8>,
}

impl Default for Strings {
    fn default() -> Self {
        Self {
            offsets: vec![0],
            bytes: Vec::new(),
        }
    }
}

impl Builder for Strings {
    fn extend(&mut self, text: &[u8], cells: &[Cell], declined: &mut Vec<u32>) {
        let mut at = self.bytes.len();
        let total: u32 = cells
            .iter()
            .map(|cell| {
                if cell.len == Cell::NULL.len {
                    0
                } else {
                    cell.len
                }
            })
            .sum();
        self.bytes.resize(at + total as usize + BLOCK, 0);
        let bytes = &mut self.bytes[..];
        for (row, (&cell, offset)) in cells
            .iter()
            .zip(grow(&mut self.offsets, cells.len()))
            .enumerate()
        {
            let from = &text[cell.start as usize..];
            let len = cell.len as usize;
            if let Some(block) = from.first_chunk::<BLOCK>().filter(|_| len <= BLOCK) {
                bytes[at..at + BLOCK].copy_from_slice(block);
                at += len;
            } else if cell == Cell::NULL {
                declined.push(row as u32);
            } else {
                bytes[at..at + len].copy_from_slice(&from[..len]);
                at += len;
            }
            *offset = at as i32;
        }
        self.bytes.truncate(at);
    }

    fn mend(&mut self, _: usize, _: &[u8]) -> Result<(), Fault> {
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
        let offsets = kernel::offsets(take(&mut self.offsets));
        self.offsets.push(0);
        Arc::new(kernel::strings(offsets, take(&mut self.bytes), nulls))
    }
}
