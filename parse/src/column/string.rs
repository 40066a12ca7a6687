//! The builder of string columns. The readers have already checked that the text is valid UTF-8.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::NullBuffer;

use super::builder::{Builder, append_placeholders, take_and_reserve};
use crate::kernel;
use crate::reject::Fault;
use crate::slab::Cell;
use crate::value::typed::Value;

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
        let ends = append_placeholders(&mut self.offsets, cells.len());
        kernel::append_text(text, cells, &mut self.bytes, ends, declined);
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
