use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::{Builder, grow, misread};
use crate::reject::Fault;
use crate::slab::Cell;
use crate::value::boolean;
use crate::value::typed::Value;

#[derive(Default)]
pub struct Booleans(Vec<bool>);

/// `true` or `false` in any case, with no branch on which: in real data that is a coin toss.
#[inline]
fn spelt_out(text: &[u8], cell: Cell) -> Option<bool> {
    let word =
        u64::from_le_bytes(*text.get(cell.start as usize..)?.first_chunk()?) | 0x20_2020_2020;
    let is_true = (cell.len == 4) & (word as u32 == u32::from_le_bytes(*b"true"));
    let is_false = (cell.len == 5) & (word << 24 == u64::from_le_bytes(*b"\0\0\0false"));
    (u8::from(is_true) + u8::from(is_false) == 1).then_some(is_true)
}

impl Builder for Booleans {
    fn extend(&mut self, text: &[u8], cells: &[Cell], declined: &mut Vec<u32>) {
        for (row, (&cell, value)) in cells.iter().zip(grow(&mut self.0, cells.len())).enumerate() {
            match spelt_out(text, cell) {
                Some(spelt) => *value = spelt,
                None => declined.push(row as u32),
            }
        }
    }

    fn mend(&mut self, row: usize, text: &[u8]) -> Result<(), Fault> {
        self.0[row] = boolean(text).map_err(|misfit| misread(text, misfit))?;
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
