//! Picks one column's cells out of the index, four rows at a time.

use std::arch::x86_64::*;

use crate::slab::Cell;

/// Returns how many of the cells it has filled.
#[target_feature(enable = "avx2")]
pub fn cells(bounds: &[u32], (width, step): (usize, u32), cells: &mut [Cell]) -> usize {
    let (fours, _) = cells.as_chunks_mut::<4>();
    assert!(fours.is_empty() || (4 * fours.len() - 1) * width + 2 <= bounds.len());
    let steps = _mm256_set1_epi64x(step.into());
    for (row, four) in (0..).step_by(4).zip(fours.iter_mut()) {
        // SAFETY: the last row's two bounds are there, as asserted.
        let pair = |at: usize| unsafe {
            bounds
                .as_ptr()
                .add((row + at) * width)
                .cast::<i64>()
                .read_unaligned()
        };
        let starts_and_ends =
            _mm256_add_epi32(_mm256_set_epi64x(pair(3), pair(2), pair(1), pair(0)), steps);
        let starts_and_lens =
            _mm256_sub_epi32(starts_and_ends, _mm256_slli_epi64::<32>(starts_and_ends));
        // SAFETY: a cell is two `u32` in C's layout, so the store covers exactly the array.
        unsafe { _mm256_storeu_si256(four.as_mut_ptr().cast(), starts_and_lens) };
    }
    4 * fours.len()
}
