//! Reads eight short numbers at once with AVX-512. Each takes a quarter of a vector, as one takes a whole in `decimal`.

use std::arch::x86_64::*;

use super::{Lanes, Short, decimal};
use crate::slab::Cell;

/// One bit in each 16, at the first and at the last byte of a number's quarter.
const FIRSTS: u64 = 0x0001_0001_0001_0001;
const LASTS: u64 = FIRSTS << 15;
/// A note is the scale, plus this for a minus. Anything higher declines the number.
const MINUS: i64 = 16;
const GROUPS: usize = 16;

static POWERS_OF_TEN: [[f64; 8]; 2] = [
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7],
    [1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15],
];

/// Four numbers, each at the end of its quarter, as groups of four digits and as notes still to be summed.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn quarters(bytes: __m512i, lens: __m512i, mark: u8) -> (__m512i, __m512i) {
    let from_end = _mm512_broadcast_i32x4(_mm_set_epi8(
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
    ));
    let within = _mm512_cmpgt_epu8_mask(lens, from_end);
    let is_first = _mm512_cmpeq_epi8_mask(lens, _mm512_add_epi8(from_end, _mm512_set1_epi8(1)));
    let minus = _mm512_mask_cmpeq_epi8_mask(is_first, bytes, _mm512_set1_epi8(b'-' as i8));
    let values = _mm512_sub_epi8(bytes, _mm512_set1_epi8(b'0' as i8));
    let digits = _mm512_mask_cmplt_epu8_mask(within, values, _mm512_set1_epi8(10));
    let marks = _mm512_mask_cmpeq_epi8_mask(within, bytes, _mm512_set1_epi8(mark as i8));
    // The last byte must be a digit, so its bit is free to stop the borrow, and stays set only where there is a mark.
    let below = (marks | LASTS) - FIRSTS;
    let has_mark = below & LASTS;
    let up_to_mark = (below | marks) & (has_mark - (has_mark >> 15));
    let odd = (within ^ (digits | marks | minus)) | (below & marks) | (LASTS & !digits);
    let values = _mm512_maskz_mov_epi8(digits, values);
    let closed = _mm512_mask_mov_epi8(values, up_to_mark, _mm512_bslli_epi128::<1>(values));
    let fours = _mm512_madd_epi16(
        _mm512_maddubs_epi16(closed, _mm512_set1_epi16(0x010A)),
        _mm512_set1_epi32(0x0001_0064),
    );
    let notes = _mm512_mask_mov_epi8(
        _mm512_maskz_mov_epi8(marks, from_end),
        minus,
        _mm512_set1_epi8(MINUS as i8),
    );
    (
        fours,
        _mm512_sad_epu8(
            _mm512_mask_mov_epi8(notes, odd, _mm512_set1_epi8(-1)),
            _mm512_setzero_si512(),
        ),
    )
}

/// The 16 bytes up to the end of each of eight cells: first the even ones, then the odd ones.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Tails([[u8; 16]; 8]);

impl Tails {
    /// A cell that has no such 16 bytes gets some that are no number.
    #[inline]
    fn gather(&mut self, text: &[u8], cells: &[Cell; 8]) {
        let last_start = text.len().checked_sub(16).expect("the caller has checked");
        for (at, cell) in cells.iter().enumerate() {
            let start = (cell.start as usize + cell.len as usize).wrapping_sub(16);
            match start <= last_start {
                // SAFETY: the 16 bytes from `start` lie within the text.
                true => self.0[at / 2 + at % 2 * 4] = unsafe { *text.as_ptr().add(start).cast() },
                false => self.0[at / 2 + at % 2 * 4] = [0; 16],
            }
        }
    }
}

/// The digits and the note of each cell.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn eight(tails: &Tails, cells: &[Cell; 8], mark: u8) -> (__m512i, __m512i) {
    // SAFETY: a cell is two `u32` in C's layout, so the load covers exactly the array.
    let pairs = unsafe { _mm512_loadu_si512(cells.as_ptr().cast()) };
    let every_other = |first: usize| {
        // SAFETY: the load covers exactly one half of the tails.
        let bytes = unsafe { _mm512_loadu_si512(tails.0[4 * first..].as_ptr().cast()) };
        quarters(
            bytes,
            _mm512_shuffle_epi8(pairs, _mm512_set1_epi8(4 + 8 * first as i8)),
            mark,
        )
    };
    let (even, even_notes) = every_other(0);
    let (odd, odd_notes) = every_other(1);
    let eights = _mm512_madd_epi16(
        _mm512_packus_epi32(even, odd),
        _mm512_set1_epi32(0x0001_2710),
    );
    let digits = _mm512_add_epi64(
        _mm512_mul_epu32(eights, _mm512_set1_epi64(100_000_000)),
        _mm512_srli_epi64::<32>(eights),
    );
    let notes = _mm512_add_epi64(
        _mm512_unpacklo_epi64(even_notes, odd_notes),
        _mm512_unpackhi_epi64(even_notes, odd_notes),
    );
    let is_long = _mm512_cmpgt_epu64_mask(_mm512_srli_epi64::<32>(pairs), _mm512_set1_epi64(16));
    (
        digits,
        _mm512_mask_mov_epi64(notes, is_long, _mm512_set1_epi64(2 * MINUS)),
    )
}

/// Stores eight values from `row` on, and returns which of them are right.
#[inline]
#[target_feature(enable = "avx512f,avx512dq")]
fn store(lanes: Lanes, row: usize, digits: __m512i, notes: __m512i) -> u8 {
    let is_negative = _mm512_test_epi64_mask(notes, _mm512_set1_epi64(MINUS));
    let is_whole = _mm512_testn_epi64_mask(notes, _mm512_set1_epi64(MINUS - 1));
    let whole = _mm512_mask_sub_epi64(digits, is_negative, _mm512_setzero_si512(), digits);
    // SAFETY: each load and store covers exactly the eight values of its slice.
    unsafe {
        match lanes {
            Lanes::Doubles(values) => {
                let [low, high] = POWERS_OF_TEN
                    .each_ref()
                    .map(|powers| _mm512_loadu_pd(powers.as_ptr()));
                let value = _mm512_div_pd(
                    _mm512_cvtepi64_pd(digits),
                    _mm512_permutex2var_pd(low, notes, high),
                );
                _mm512_storeu_pd(
                    values[row..row + 8].as_mut_ptr(),
                    _mm512_mask_xor_pd(value, is_negative, value, _mm512_set1_pd(-0.0)),
                );
                u8::MAX
            }
            Lanes::Longs(values) => {
                _mm512_storeu_si512(values[row..row + 8].as_mut_ptr().cast(), whole);
                is_whole
            }
            Lanes::Integers(values) => {
                _mm256_storeu_si256(
                    values[row..row + 8].as_mut_ptr().cast(),
                    _mm512_cvtepi64_epi32(whole),
                );
                _mm512_mask_cmple_epu64_mask(is_whole, digits, _mm512_set1_epi64(i32::MAX.into()))
            }
        }
    }
}

/// What it declines gets a second try from `decimal`, which also knows grouping.
#[inline]
#[target_feature(enable = "avx2,bmi1,avx512f,avx512bw,avx512dq")]
pub fn read<T>(
    (text, cells): (&[u8], &[Cell]),
    (mark, group): (u8, Option<u8>),
    (values, declined): (&mut [T], &mut Vec<u32>),
    (convert, lanes): (
        impl Fn(Short) -> Option<T>,
        impl Fn(&mut [T]) -> Option<Lanes>,
    ),
) {
    let first_declined = declined.len();
    let (groups, _) = cells[..if text.len() >= 16 && lanes(values).is_some() {
        cells.len()
    } else {
        0
    }]
        .as_chunks::<8>();
    let mut tails = [Tails([[0; 16]; 8]); GROUPS];
    let mut numbers = [(_mm512_setzero_si512(), _mm512_setzero_si512()); GROUPS];
    // In one loop, the three steps make a chain too long for the CPU to overlap one turn with the next.
    for (first, groups) in (0..).step_by(8 * GROUPS).zip(groups.chunks(GROUPS)) {
        tails
            .iter_mut()
            .zip(groups)
            .for_each(|(tails, cells)| tails.gather(text, cells));
        for ((number, tails), cells) in numbers.iter_mut().zip(&tails).zip(groups) {
            *number = eight(tails, cells, mark);
        }
        for (row, &(digits, notes)) in (first..).step_by(8).zip(&numbers[..groups.len()]) {
            let is_read = _mm512_cmplt_epu64_mask(notes, _mm512_set1_epi64(2 * MINUS));
            let mut missed =
                !(is_read & lanes(values).map_or(0, |lanes| store(lanes, row, digits, notes)));
            while missed != 0 {
                declined.push(row as u32 + missed.trailing_zeros());
                missed &= missed - 1;
            }
        }
    }
    declined.extend(8 * groups.len() as u32..cells.len() as u32);
    let mut kept = first_declined;
    for at in first_declined..declined.len() {
        let row = declined[at] as usize;
        match decimal::short(text, cells[row], mark, group).and_then(&convert) {
            Some(number) => values[row] = number,
            None => (declined[kept], kept) = (row as u32, kept + 1),
        }
    }
    declined.truncate(kept);
}
