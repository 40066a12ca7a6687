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
    let bytes = text.get(cell.start as usize..)?.first_chunk()?;
    let word = u64::from_le_bytes(*bytes) | LOWER_CASE;
    let is_true = (cell.len == 4) & (word as u32 == u32::from_le_bytes(*b"true"));
    let is_false = (cell.len == 5) & (word << 24 == u64::from_le_bytes(*b"\0\0\0false"));
    let is_either = u8::from(is_true) + u8::from(is_false) == 1;
    if is_either { Some(is_true) } else { None }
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
        let values = BooleanBuffer::collect_bool(self.0.len(), |row| self.0[row]);
        self.0.clear();
        Arc::new(BooleanArray::new(values, nulls))
    }
}
