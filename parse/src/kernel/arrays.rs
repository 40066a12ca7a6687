//! Builds Arrow arrays with checks that are faster than Arrow's own.
//!
//! Arrow's checks stop at the first violation, which keeps the compiler from vectorizing them.
//! These look at all of the data without branching.

use arrow_array::StringArray;
use arrow_buffer::{NullBuffer, OffsetBuffer};

/// Panics unless the offsets are valid for Arrow.
pub fn offsets(offsets: Vec<i32>) -> OffsetBuffer<i32> {
    assert!(offsets[0] >= 0);
    let mut never_fall = true;
    for (offset, next) in offsets.iter().zip(&offsets[1..]) {
        never_fall &= offset <= next;
    }
    assert!(never_fall);
    // SAFETY: they are not empty, start at 0 or more, and never fall.
    unsafe { OffsetBuffer::new_unchecked(offsets.into()) }
}

/// As `StringArray::new`, but it skips Arrow's check of UTF-8 if the text is ASCII.
pub fn strings(
    offsets: OffsetBuffer<i32>,
    bytes: Vec<u8>,
    nulls: Option<NullBuffer>,
) -> StringArray {
    let rows = offsets.len() - 1;
    let lengths_fit = offsets[rows] as usize <= bytes.len()
        && nulls.as_ref().is_none_or(|nulls| nulls.len() == rows);
    if !lengths_fit || !bytes.is_ascii() {
        return StringArray::new(offsets, bytes.into(), nulls);
    }
    // SAFETY: any part of ASCII is UTF-8, and the lengths fit.
    unsafe { StringArray::new_unchecked(offsets, bytes.into(), nulls) }
}
