//! Reads values of a fixed width, such as `2024-05-17 08:30:00`, with AVX2.
//!
//! Subtracting the template's lowest allowed bytes turns each digit into its value. The same
//! difference shows whether every byte is in its range, and two shuffles then gather the digits in
//! pairs.

use std::arch::x86_64::*;

use super::decimal::load;
use super::{Conversion, Template};
use crate::slab::Cell;

#[inline]
#[target_feature(enable = "avx2")]
fn load_wide(bytes: &[u8; 32]) -> __m256i {
    // SAFETY: the load covers exactly the array, and may be unaligned.
    unsafe { _mm256_loadu_si256(bytes.as_ptr().cast()) }
}

/// Makes the shuffle that picks the bytes at `positions`. An AVX2 shuffle cannot cross between the
/// halves of a vector, so each half picks the bytes that it holds, and puts zeros for the others.
#[target_feature(enable = "avx2")]
fn shuffle_for(positions: &[u8]) -> __m256i {
    let half = |first: u8| {
        let source_of = |lane: usize| match positions.get(lane) {
            Some(position) if (first..first + 16).contains(position) => position - first,
            _ => 0x80,
        };
        load(&std::array::from_fn(source_of))
    };
    _mm256_set_m128i(half(16), half(0))
}

/// Picks 16 digits with `shuffle`, and combines each two into a number.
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
    conversion: Conversion<T>,
    layout: &Template,
    mut convert: impl FnMut([u16; 12]) -> Option<T>,
) {
    let Conversion {
        text,
        cells,
        values,
        declined,
    } = conversion;
    let least = load_wide(&layout.least);
    let span = load_wide(&layout.span);
    let first_shuffle = shuffle_for(&layout.digits[..16]);
    let second_shuffle = shuffle_for(&layout.digits[16..]);
    let mut read_cell = |cell: Cell| {
        let bytes = text.get(cell.start as usize..)?.first_chunk()?;
        if cell.len != layout.len {
            return None;
        }
        let digits = _mm256_sub_epi8(load_wide(bytes), least);
        let excess = _mm256_subs_epu8(digits, span);
        if _mm256_testz_si256(excess, excess) == 0 {
            return None;
        }
        let first = pairs(digits, first_shuffle);
        let second = pairs(digits, second_shuffle);
        convert(std::array::from_fn(|pair| {
            if pair < 8 {
                first[pair]
            } else {
                second[pair - 8]
            }
        }))
    };
    for (row, (&cell, value)) in cells.iter().zip(values).enumerate() {
        match read_cell(cell) {
            Some(converted) => *value = converted,
            None => declined.push(row as u32),
        }
    }
}
