//! Makes the cells of one column from the index of separators, four rows at a time, with AVX2.
//!
//! A field lies between two neighbouring bounds. Those are two `u32`, as a cell is, so one 64-bit
//! load, an addition and a subtraction turn them into a cell.

use std::arch::x86_64::*;

use crate::slab::Cell;

/// Returns how many of the cells it has filled, which is a multiple of four.
#[target_feature(enable = "avx2")]
pub fn fill_cells(bounds: &[u32], width: usize, separator_len: u32, cells: &mut [Cell]) -> usize {
    let (fours, _) = cells.as_chunks_mut::<4>();
    assert!(fours.is_empty() || (4 * fours.len() - 1) * width + 2 <= bounds.len());
    let separator_lens = _mm256_set1_epi64x(separator_len.into());
    for (row, four) in (0..).step_by(4).zip(fours.iter_mut()) {
        // SAFETY: the last row's two bounds are there, as asserted.
        let bounds_of = |offset: usize| unsafe {
            bounds
                .as_ptr()
                .add((row + offset) * width)
                .cast::<i64>()
                .read_unaligned()
        };
        let starts_and_ends = _mm256_add_epi32(
            _mm256_set_epi64x(bounds_of(3), bounds_of(2), bounds_of(1), bounds_of(0)),
            separator_lens,
        );
        let starts_and_lens =
            _mm256_sub_epi32(starts_and_ends, _mm256_slli_epi64::<32>(starts_and_ends));
        // SAFETY: a cell is two `u32` in C's layout, so the store covers exactly the array.
        unsafe { _mm256_storeu_si256(four.as_mut_ptr().cast(), starts_and_lens) };
    }
    4 * fours.len()
}
