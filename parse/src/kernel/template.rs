//! Checks a fixed-width value against its layout and gathers its digits, both in one step.

use std::arch::x86_64::*;

use super::Template;
use super::decimal::load;
use crate::slab::Cell;

#[inline]
#[target_feature(enable = "avx2")]
fn load_wide(bytes: &[u8; 32]) -> __m256i {
    // SAFETY: the load covers exactly the array, and may be unaligned.
    unsafe { _mm256_loadu_si256(bytes.as_ptr().cast()) }
}

/// A shuffle reaches only into its own half of the vector, so each half gets one that zeroes the other's digits.
#[target_feature(enable = "avx2")]
fn shuffle_for(positions: &[u8]) -> __m256i {
    let half = |first: u8| {
        let lane = |at: usize| {
            positions
                .get(at)
                .and_then(|p| p.checked_sub(first))
                .filter(|&p| p < 16)
        };
        load(&std::array::from_fn(|at| lane(at).unwrap_or(0x80)))
    };
    _mm256_set_m128i(half(16), half(0))
}

#[inline]
#[target_feature(enable = "avx2")]
fn pairs(digits: __m256i, shuffle: __m256i) -> [u16; 8] {
    let halves = _mm256_shuffle_epi8(digits, shuffle);
    let ordered = _mm_or_si128(
        _mm256_castsi256_si128(halves),
        _mm256_extracti128_si256(halves, 1),
    );
    // SAFETY: both types are 16 bytes, and every bit pattern is valid for each.
    unsafe { std::mem::transmute(_mm_maddubs_epi16(ordered, _mm_set1_epi16(0x010A))) }
}

#[inline]
#[target_feature(enable = "avx2,bmi1")]
pub fn read<T>(
    (text, cells): (&[u8], &[Cell]),
    layout: &Template,
    (values, declined): (&mut [T], &mut Vec<u32>),
    mut convert: impl FnMut([u16; 12]) -> Option<T>,
) {
    let least = load_wide(&layout.least);
    let span = load_wide(&layout.span);
    let first = shuffle_for(&layout.digits[..16]);
    let second = shuffle_for(&layout.digits[16..]);
    let mut one = |cell: Cell| {
        let bytes = text
            .get(cell.start as usize..)?
            .first_chunk()
            .filter(|_| cell.len == layout.len)?;
        let digits = _mm256_sub_epi8(load_wide(bytes), least);
        let excess = _mm256_subs_epu8(digits, span);
        if _mm256_testz_si256(excess, excess) == 0 {
            return None;
        }
        let first = pairs(digits, first);
        let second = pairs(digits, second);
        convert(std::array::from_fn(|at| {
            if at < 8 { first[at] } else { second[at - 8] }
        }))
    };
    for (row, (&cell, value)) in cells.iter().zip(values).enumerate() {
        match one(cell) {
            Some(converted) => *value = converted,
            None => declined.push(row as u32),
        }
    }
}
