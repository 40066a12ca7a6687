//! Reads a number of up to 16 characters from one vector.

use std::arch::x86_64::*;

use super::Short;
use crate::slab::Cell;

/// 16 bytes from index `n` keep the last `n` lanes.
static KEEP: [u8; 32] = {
    let mut keep = [0xFF; 32];
    let mut lane = 0;
    while lane < 16 {
        keep[lane] = 0;
        lane += 1;
    }
    keep
};

/// Row `n` closes the gap that a decimal mark in lane `n` leaves. Row 16 changes nothing.
static CLOSE_GAP: [[u8; 16]; 17] = {
    let mut rows = [[0; 16]; 17];
    let mut at = 0;
    while at < 17 * 16 {
        let mark = at / 16;
        let lane = at % 16;
        rows[mark][lane] = if mark == 16 || lane > mark {
            lane as u8
        } else {
            (lane as u8).wrapping_sub(1)
        };
        at += 1;
    }
    rows
};

/// The lanes of the marks in `.ddd.ddd.ddd.ddd`, and the shuffle that drops them.
const GROUP_LANES: u32 = 0x1111;
static DROP_GROUPS: [u8; 16] = [
    0xFF, 0xFF, 0xFF, 0xFF, 1, 2, 3, 5, 6, 7, 9, 10, 11, 13, 14, 15,
];

#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn load(bytes: &[u8; 16]) -> __m128i {
    // SAFETY: the load covers exactly the array, and may be unaligned.
    unsafe { _mm_loadu_si128(bytes.as_ptr().cast()) }
}

/// The value of 16 decimal digits: pairs, then fours, then eights.
#[inline]
#[target_feature(enable = "avx2")]
fn combine(digits: __m128i) -> u64 {
    let pairs = _mm_maddubs_epi16(digits, _mm_set1_epi16(0x010A));
    let fours = _mm_madd_epi16(pairs, _mm_set1_epi32(0x0001_0064));
    let eights = _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(0x0001_2710));
    let both = _mm_cvtsi128_si64(eights) as u64;
    (both & 0xFFFF_FFFF) * 100_000_000 + (both >> 32)
}

/// The vector ends where the cell does, so every digit has a fixed weight.
///
/// ```text
/// loaded   0:00,VEH,-73.985
/// kept     0000000000 73.985
/// closed   00000000000 73985   scale 3
/// ```
#[inline]
#[target_feature(enable = "avx2,bmi1")]
pub(super) fn short(text: &[u8], cell: Cell, mark: u8, group: Option<u8>) -> Option<Short> {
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
    let others = _mm_movemask_epi8(_mm_adds_epu8(digits, _mm_set1_epi8(0x76))) as u32;
    let find =
        |byte: u8| _mm_movemask_epi8(_mm_cmpeq_epi8(characters, _mm_set1_epi8(byte as i8))) as u32;
    if (others ^ find(mark)) | (others & others.wrapping_sub(1)) == 0
        && len > usize::from(others != 0)
    {
        let lane = (others | 1 << 16).trailing_zeros() as usize;
        let digits = combine(_mm_shuffle_epi8(digits, load(&CLOSE_GAP[lane])));
        return Some(Short {
            negative,
            digits,
            scale: 15usize.saturating_sub(lane) as u8,
        });
    }
    let in_place = others == GROUP_LANES & _mm_movemask_epi8(keep) as u32 && others == find(group?);
    (in_place && !len.is_multiple_of(4) && bytes[16 - len] != b'0').then(|| Short {
        negative,
        digits: combine(_mm_shuffle_epi8(digits, load(&DROP_GROUPS))),
        scale: 0,
    })
}

#[inline]
#[target_feature(enable = "avx2,bmi1")]
pub fn read<T>(
    (text, cells): (&[u8], &[Cell]),
    (mark, group): (u8, Option<u8>),
    (values, declined): (&mut [T], &mut Vec<u32>),
    convert: impl Fn(Short) -> Option<T>,
) {
    for (row, (&cell, value)) in cells.iter().zip(values).enumerate() {
        match short(text, cell, mark, group).and_then(&convert) {
            Some(number) => *value = number,
            None => declined.push(row as u32),
        }
    }
}
