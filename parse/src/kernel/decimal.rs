//! Reads numbers of up to 16 characters with AVX2, one number in each 128-bit vector.
//!
//! It knows two forms, each with an optional minus: digits with at most one decimal mark, and a
//! whole number with thousands separators. It declines everything else. A *lane* here is one byte
//! of the vector.

use std::arch::x86_64::*;

use super::{Conversion, NumberMarks, Short};
use crate::slab::Cell;

/// The 16 bytes from index `n` are a mask that keeps the last `n` lanes.
static KEEP: [u8; 32] = {
    let mut keep = [0xFF; 32];
    let mut lane = 0;
    while lane < 16 {
        keep[lane] = 0;
        lane += 1;
    }
    keep
};

/// Row `n` is the shuffle that removes a decimal mark in lane `n`, by moving the lanes before it up
/// by one. Row 16 changes nothing.
static CLOSE_GAP: [[u8; 16]; 17] = {
    let mut rows = [[0; 16]; 17];
    let mut index = 0;
    while index < 17 * 16 {
        let mark = index / 16;
        let lane = index % 16;
        rows[mark][lane] = if mark == 16 || lane > mark {
            lane as u8
        } else {
            (lane as u8).wrapping_sub(1)
        };
        index += 1;
    }
    rows
};

/// One bit for each lane that has a thousands separator in `,ddd,ddd,ddd,ddd`.
const GROUP_LANES: u32 = 0x1111;
/// The shuffle that removes those lanes.
static DROP_GROUPS: [u8; 16] = [
    0xFF, 0xFF, 0xFF, 0xFF, 1, 2, 3, 5, 6, 7, 9, 10, 11, 13, 14, 15,
];

#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn load(bytes: &[u8; 16]) -> __m128i {
    // SAFETY: the load covers exactly the array, and may be unaligned.
    unsafe { _mm_loadu_si128(bytes.as_ptr().cast()) }
}

/// The value of 16 decimal digits. Neighbours are combined with the weights 10, then 100, then
/// 10,000.
#[inline]
#[target_feature(enable = "avx2")]
fn combine(digits: __m128i) -> u64 {
    let pairs = _mm_maddubs_epi16(digits, _mm_set1_epi16(0x010A));
    let fours = _mm_madd_epi16(pairs, _mm_set1_epi32(0x0001_0064));
    let eights = _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(0x0001_2710));
    let both = _mm_cvtsi128_si64(eights) as u64;
    (both & 0xFFFF_FFFF) * 100_000_000 + (both >> 32)
}

/// Reads one cell. The vector is loaded so that it ends where the cell does, which gives each lane
/// a fixed weight.
///
/// ```text
/// loaded   0:00,VEH,-73.985
/// kept     0000000000 73.985
/// closed   00000000000 73985   scale 3
/// ```
#[inline]
#[target_feature(enable = "avx2,bmi1")]
pub(super) fn read_short(text: &[u8], cell: Cell, marks: NumberMarks) -> Option<Short> {
    let len = cell.len as usize;
    if !(1..=16).contains(&len) {
        return None;
    }
    let bytes = text.get(..cell.start as usize + len)?.last_chunk::<16>()?;
    let negative = bytes[16 - len] == b'-';
    let len = len - usize::from(negative);
    let keep = load(KEEP[len..].first_chunk()?);
    let characters = _mm_and_si128(load(bytes), keep);
    let digits = _mm_and_si128(_mm_sub_epi8(characters, _mm_set1_epi8(b'0' as i8)), keep);
    // Adding 0x76 sets the top bit of every byte above 9.
    let non_digits = _mm_movemask_epi8(_mm_adds_epu8(digits, _mm_set1_epi8(0x76))) as u32;
    let find =
        |byte: u8| _mm_movemask_epi8(_mm_cmpeq_epi8(characters, _mm_set1_epi8(byte as i8))) as u32;

    let other_than_marks = non_digits ^ find(marks.decimal);
    let after_the_first = non_digits & non_digits.wrapping_sub(1);
    let has_digits = len > usize::from(non_digits != 0);
    if other_than_marks | after_the_first == 0 && has_digits {
        let mark_lane = (non_digits | 1 << 16).trailing_zeros() as usize;
        return Some(Short {
            negative,
            digits: combine(_mm_shuffle_epi8(digits, load(&CLOSE_GAP[mark_lane]))),
            scale: 15usize.saturating_sub(mark_lane) as u8,
        });
    }

    let group_lanes = GROUP_LANES & _mm_movemask_epi8(keep) as u32;
    if non_digits != group_lanes || non_digits != find(marks.group?) {
        return None;
    }
    let starts_with_separator = len.is_multiple_of(4);
    if starts_with_separator || bytes[16 - len] == b'0' {
        return None;
    }
    Some(Short {
        negative,
        digits: combine(_mm_shuffle_epi8(digits, load(&DROP_GROUPS))),
        scale: 0,
    })
}

#[inline]
#[target_feature(enable = "avx2,bmi1")]
pub fn read<T>(
    conversion: Conversion<T>,
    marks: NumberMarks,
    convert: impl Fn(Short) -> Option<T>,
) {
    let Conversion {
        text,
        cells,
        values,
        declined,
    } = conversion;
    for (row, (&cell, value)) in cells.iter().zip(values).enumerate() {
        match read_short(text, cell, marks).and_then(&convert) {
            Some(number) => *value = number,
            None => declined.push(row as u32),
        }
    }
}
