//! The interface of the builders, each of which makes the Arrow array of one type that is not
//! nested.
//!
//! Text is converted in two passes. `extend` runs a fast path over many cells at once, and
//! *declines* those that the fast path cannot read: nulls, unusual notations and bad values. The
//! column then calls `parse_declined` for each of those that has any text. The column also keeps
//! track of nulls, so a builder only stores a placeholder for them.

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};

use crate::reject::{Cause, Fault, excerpt};
use crate::slab::Cell;
use crate::value::ValueError;
use crate::value::typed::Value;

pub(super) trait Builder: Send {
    /// Appends one value for each cell. For a cell that it declines, it appends a placeholder, and
    /// adds the cell's index to `declined`.
    fn extend(&mut self, text: &[u8], cells: &[Cell], declined: &mut Vec<u32>);

    /// Replaces the placeholder in `row` with the value of `text`, which is trimmed and not empty.
    fn parse_declined(&mut self, row: usize, text: &[u8]) -> Result<(), Fault>;

    /// As `parse_declined`, for an unquoted JSON value, to which no locale applies.
    fn parse_declined_unquoted(&mut self, row: usize, text: &[u8]) -> Result<(), Fault> {
        self.parse_declined(row, text)
    }

    /// Appends a typed value if that needs no conversion through text, and returns whether it did.
    fn push(&mut self, value: &Value) -> bool;

    /// Appends a value that arrived as bytes. On an error, nothing is appended.
    fn push_bytes(&mut self, _bytes: &[u8]) -> Result<(), Fault> {
        Err(Fault::new(
            Cause::Value,
            "the value is binary data; give the field the type binary",
        ))
    }

    /// Removes values or adds placeholders until there are `len`.
    fn resize(&mut self, len: usize);

    /// Returns the values as an array, and starts a new one.
    fn finish(&mut self, nulls: Option<NullBuffer>) -> ArrayRef;
}

/// The fault for a `text` that is not a value of its column's type.
pub(super) fn invalid_value(text: &[u8], reason: ValueError) -> Fault {
    let reason = if text.contains(&0) {
        "contains NUL bytes, which suggests UTF-16; set format.encoding"
    } else {
        reason
    };
    Fault::new(Cause::Value, format!("{} {reason}", excerpt(text)))
}

/// Appends `count` placeholders to `values` and returns them.
pub(super) fn append_placeholders<T: Default + Clone>(
    values: &mut Vec<T>,
    count: usize,
) -> &mut [T] {
    let first = values.len();
    values.resize(first + count, T::default());
    &mut values[first..]
}

/// Takes the values, and leaves an empty vector with room for a batch of about the same size.
pub(super) fn take_and_reserve<T>(values: &mut Vec<T>) -> Vec<T> {
    std::mem::replace(values, Vec::with_capacity(values.len() + values.len() / 8))
}

/// The rows of a column that are null, in rising order.
#[derive(Default)]
pub(super) struct NullRows(Vec<u32>);

impl NullRows {
    #[inline]
    pub fn push(&mut self, row: usize) {
        self.0.push(row as u32);
    }

    /// Forgets all but the first `len` rows of the column.
    pub fn truncate(&mut self, len: usize) {
        while self.0.last().is_some_and(|&row| row as usize >= len) {
            self.0.pop();
        }
    }

    /// Returns the validity bitmap of a column of `len` rows, unless none is null, and starts a new
    /// list.
    pub fn finish(&mut self, len: usize) -> Option<NullBuffer> {
        if self.0.is_empty() {
            return None;
        }
        let mut validity = BooleanBufferBuilder::new(len);
        validity.append_n(len, true);
        for row in self.0.drain(..) {
            validity.set_bit(row as usize, false);
        }
        Some(NullBuffer::new(validity.finish()))
    }
}
