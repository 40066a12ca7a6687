//! Reads numbers of up to 16 characters with AVX-512, eight at a time.
//!
//! The method is that of [`super::decimal`], with one number in each 128-bit quarter of a vector. A
//! number yields two 64-bit values: its digits as an integer, and its *info*. The info is the
//! scale, plus [`MINUS`] if the number is negative. An info of [`DECLINED`] or more means that the
//! text is no such number.

use std::arch::x86_64::*;

use super::{Conversion, Lanes, NumberMarks, Short, decimal};
use crate::slab::Cell;

/// Masks with a bit for the first byte of each quarter, and for the last.
const FIRSTS: u64 = 0x0001_0001_0001_0001;
const LASTS: u64 = FIRSTS << 15;
const MINUS: i64 = 16;
const DECLINED: i64 = 2 * MINUS;
/// How many groups of eight cells go through one step before the next step starts.
const GROUPS_PER_PASS: usize = 16;

static POWERS_OF_TEN: [[f64; 8]; 2] = [
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7],
    [1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15],
];

/// Reads four numbers, each at the end of its quarter of `bytes`. Every byte of a quarter of `lens`
/// is that number's length. Returns the digits combined in fours, and each info as two halves that
/// are to be added.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn read_four(bytes: __m512i, lens: __m512i, mark: u8) -> (__m512i, __m512i) {
    let from_end = _mm512_broadcast_i32x4(_mm_set_epi8(
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
    ));
    let within = _mm512_cmpgt_epu8_mask(lens, from_end);
    let is_first = _mm512_cmpeq_epi8_mask(lens, _mm512_add_epi8(from_end, _mm512_set1_epi8(1)));
    let minus = _mm512_mask_cmpeq_epi8_mask(is_first, bytes, _mm512_set1_epi8(b'-' as i8));
    let values = _mm512_sub_epi8(bytes, _mm512_set1_epi8(b'0' as i8));
    let digits = _mm512_mask_cmplt_epu8_mask(within, values, _mm512_set1_epi8(10));
    let marks = _mm512_mask_cmpeq_epi8_mask(within, bytes, _mm512_set1_epi8(mark as i8));

    // Subtracting 1 from a quarter sets the bits below its first mark. The last byte must be a
    // digit, so its bit is free to stop the borrow at the end of the quarter. That bit stays set
    // only if there is a mark.
    let below = (marks | LASTS) - FIRSTS;
    let has_mark = below & LASTS;
    let up_to_mark = (below | marks) & (has_mark - (has_mark >> 15));
    let stray_characters = within ^ (digits | marks | minus);
    let second_marks = below & marks;
    let last_is_no_digit = LASTS & !digits;
    let invalid = stray_characters | second_marks | last_is_no_digit;

    // The digits before the mark move up by one byte, which closes its gap.
    let values = _mm512_maskz_mov_epi8(digits, values);
    let closed = _mm512_mask_mov_epi8(values, up_to_mark, _mm512_bslli_epi128::<1>(values));
    let fours = _mm512_madd_epi16(
        _mm512_maddubs_epi16(closed, _mm512_set1_epi16(0x010A)),
        _mm512_set1_epi32(0x0001_0064),
    );

    // The scale is the mark's distance from the end. Summing the bytes of a quarter gives its info.
    let info = _mm512_mask_mov_epi8(
        _mm512_maskz_mov_epi8(marks, from_end),
        minus,
        _mm512_set1_epi8(MINUS as i8),
    );
    let info = _mm512_mask_mov_epi8(info, invalid, _mm512_set1_epi8(-1));
    (fours, _mm512_sad_epu8(info, _mm512_setzero_si512()))
}

/// The last 16 bytes up to the end of each of eight cells, in the order 0, 2, 4, 6, 1, 3, 5, 7.
/// Packing the two vectors interleaves them, which restores the order of the cells.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Tails([[u8; 16]; 8]);

impl Tails {
    /// A cell that is null, or too near the start of the text, gets zeros, which are declined.
    #[inline]
    fn gather(&mut self, text: &[u8], cells: &[Cell; 8]) {
        let last_start = text.len().checked_sub(16).expect("the caller has checked");
        for (index, cell) in cells.iter().enumerate() {
            let start = (cell.start as usize + cell.len as usize).wrapping_sub(16);
            let tail = &mut self.0[index / 2 + index % 2 * 4];
            if start <= last_start {
                // SAFETY: the 16 bytes from `start` lie within the text.
                *tail = unsafe { *text.as_ptr().add(start).cast() };
            } else {
                *tail = [0; 16];
            }
        }
    }
}

/// Returns the digits and the info of each of eight cells.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn read_eight(tails: &Tails, cells: &[Cell; 8], mark: u8) -> (__m512i, __m512i) {
    // SAFETY: a cell is two `u32` in C's layout, so the load covers exactly the array.
    let pairs = unsafe { _mm512_loadu_si512(cells.as_ptr().cast()) };
    let every_other = |first: usize| {
        // SAFETY: the load covers exactly one half of the tails.
        let bytes = unsafe { _mm512_loadu_si512(tails.0[4 * first..].as_ptr().cast()) };
        // The low byte of a cell's length is byte 4 of its eight.
        let lens = _mm512_shuffle_epi8(pairs, _mm512_set1_epi8(4 + 8 * first as i8));
        read_four(bytes, lens, mark)
    };
    let (even, even_info) = every_other(0);
    let (odd, odd_info) = every_other(1);
    let eights = _mm512_madd_epi16(
        _mm512_packus_epi32(even, odd),
        _mm512_set1_epi32(0x0001_2710),
    );
    let digits = _mm512_add_epi64(
        _mm512_mul_epu32(eights, _mm512_set1_epi64(100_000_000)),
        _mm512_srli_epi64::<32>(eights),
    );
    let info = _mm512_add_epi64(
        _mm512_unpacklo_epi64(even_info, odd_info),
        _mm512_unpackhi_epi64(even_info, odd_info),
    );
    let is_long = _mm512_cmpgt_epu64_mask(_mm512_srli_epi64::<32>(pairs), _mm512_set1_epi64(16));
    (
        digits,
        _mm512_mask_mov_epi64(info, is_long, _mm512_set1_epi64(DECLINED)),
    )
}

/// Stores eight values from `row` on. Returns a bit for each that the type holds exactly.
#[inline]
#[target_feature(enable = "avx512f,avx512dq")]
fn store(lanes: Lanes, row: usize, digits: __m512i, info: __m512i) -> u8 {
    let is_negative = _mm512_test_epi64_mask(info, _mm512_set1_epi64(MINUS));
    let is_whole = _mm512_testn_epi64_mask(info, _mm512_set1_epi64(MINUS - 1));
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
                    _mm512_permutex2var_pd(low, info, high),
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

/// Converts the cells in groups of eight. Those that fail, and those left over, get a second try
/// with `decimal`, which also knows thousands separators.
#[inline]
#[target_feature(enable = "avx2,bmi1,avx512f,avx512bw,avx512dq")]
pub fn read<T>(
    conversion: Conversion<T>,
    marks: NumberMarks,
    convert: impl Fn(Short) -> Option<T>,
    as_lanes: impl Fn(&mut [T]) -> Option<Lanes>,
) {
    let Conversion {
        text,
        cells,
        values,
        declined,
    } = conversion;
    let first_declined = declined.len();
    let can_read_groups = text.len() >= 16 && as_lanes(values).is_some();
    let groups = if can_read_groups {
        cells.as_chunks::<8>().0
    } else {
        &[]
    };

    let mut tails = [Tails([[0; 16]; 8]); GROUPS_PER_PASS];
    let mut numbers = [(_mm512_setzero_si512(), _mm512_setzero_si512()); GROUPS_PER_PASS];
    // Each step has a loop of its own. Together they would form a dependency chain too long for the
    // CPU to overlap one iteration with the next.
    let first_rows = (0..).step_by(8 * GROUPS_PER_PASS);
    for (first_row, groups) in first_rows.zip(groups.chunks(GROUPS_PER_PASS)) {
        for (tails, cells) in tails.iter_mut().zip(groups) {
            tails.gather(text, cells);
        }
        for ((number, tails), cells) in numbers.iter_mut().zip(&tails).zip(groups) {
            *number = read_eight(tails, cells, marks.decimal);
        }
        for (row, &(digits, info)) in (first_row..).step_by(8).zip(&numbers[..groups.len()]) {
            let is_read = _mm512_cmplt_epu64_mask(info, _mm512_set1_epi64(DECLINED));
            let is_exact = match as_lanes(values) {
                Some(lanes) => store(lanes, row, digits, info),
                None => 0,
            };
            let mut failed = !(is_read & is_exact);
            while failed != 0 {
                declined.push(row as u32 + failed.trailing_zeros());
                failed &= failed - 1;
            }
        }
    }
    declined.extend(8 * groups.len() as u32..cells.len() as u32);

    let mut still_declined = first_declined;
    for index in first_declined..declined.len() {
        let row = declined[index] as usize;
        match decimal::read_short(text, cells[row], marks).and_then(&convert) {
            Some(number) => values[row] = number,
            None => {
                declined[still_declined] = row as u32;
                still_declined += 1;
            }
        }
    }
    declined.truncate(still_declined);
}
