//! Arrow's own checks of an array stop at the first fault, which keeps them from being vector code. These do not.

use arrow_array::StringArray;
use arrow_buffer::{NullBuffer, OffsetBuffer};

pub fn offsets(offsets: Vec<i32>) -> OffsetBuffer<i32> {
    assert!(
        offsets[0] >= 0
            && offsets
                .iter()
                .zip(&offsets[1..])
                .fold(true, |rises, (a, b)| rises & (a <= b))
    );
    // SAFETY: they are not empty, start at 0 or more, and never fall.
    unsafe { OffsetBuffer::new_unchecked(offsets.into()) }
}

pub fn strings(
    offsets: OffsetBuffer<i32>,
    bytes: Vec<u8>,
    nulls: Option<NullBuffer>,
) -> StringArray {
    let rows = offsets.len() - 1;
    if !bytes.is_ascii()
        || offsets[rows] as usize > bytes.len()
        || nulls.as_ref().is_some_and(|nulls| nulls.len() != rows)
    {
        return StringArray::new(offsets, bytes.into(), nulls);
    }
    // SAFETY: any part of ASCII is UTF-8, and the lengths fit.
    unsafe { StringArray::new_unchecked(offsets, bytes.into(), nulls) }
}
