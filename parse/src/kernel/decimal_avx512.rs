//! Reads numbers of up to 16 characters with AVX-512, eight at a time, by the method that
//! [`super::decimal_groups`] describes.

use std::arch::x86_64::*;

use super::decimal_groups::{
    self, DECLINED, Form, LANES, LANES_FROM_END, MARK_WEIGHTS, MINUS, MINUS_WEIGHTS, PASS_CELLS,
    TAIL_BYTES, THOUSANDS_DIGITS_MAX, Tail, UP_TO_MARK,
};
use super::{Conversion, Lanes, NumberMarks, Short, decimal};
use crate::slab::Cell;

const GROUP_CELLS: usize = 8;

/// The divisor of a number, by the bits [`UP_TO_MARK`] of its info.
static DIVISORS: [[f64; 8]; 2] = [
    [1e0, 1e15, 1e14, 1e13, 1e12, 1e11, 1e10, 1e9],
    [1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1],
];

/// Eight cells on their way through a pass.
#[derive(Clone, Copy)]
struct Group {
    /// Each lies within the text, even that of a cell which is declined.
    tails: [Tail; GROUP_CELLS],
    /// The values of the digits of the even cells, and of the odd.
    values: [__m512i; 2],
    digits: __m512i,
    info: __m512i,
}

#[inline]
#[target_feature(enable = "avx512f")]
fn in_each_quarter(bytes: [u8; TAIL_BYTES]) -> __m512i {
    // SAFETY: the load covers exactly the array.
    _mm512_broadcast_i32x4(unsafe { _mm_loadu_si128(bytes.as_ptr().cast()) })
}

#[inline]
#[target_feature(enable = "avx512f")]
fn in_each_byte(byte: u8) -> __m512i {
    _mm512_set1_epi8(byte as i8)
}

#[inline]
#[target_feature(enable = "avx512f")]
fn in_each_lane(value: impl Into<i64>) -> __m512i {
    _mm512_set1_epi64(value.into())
}

/// Takes a number at the end of each quarter of `bytes`. Returns the values of its digits, with
/// zeros for all other bytes, and its info as two parts that are to be added.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn classify_plain(bytes: __m512i, first_from_end: __m512i, mark: u8) -> (__m512i, __m512i) {
    let from_end = in_each_quarter(LANES_FROM_END);
    let within = _mm512_cmple_epu8_mask(from_end, first_from_end);
    let is_first = _mm512_cmpeq_epi8_mask(from_end, first_from_end);
    let values = _mm512_maskz_sub_epi8(within, bytes, in_each_byte(b'0'));
    let is_digit = _mm512_cmplt_epu8_mask(values, in_each_byte(10));
    let marks = _mm512_cmpeq_epi8_mask(values, in_each_byte(mark.wrapping_sub(b'0')));
    let minus = _mm512_mask_cmpeq_epi8_mask(is_first, bytes, in_each_byte(b'-'));

    let zeros = _mm512_setzero_si512();
    let weights = _mm512_mask_mov_epi8(in_each_byte(DECLINED), is_digit, zeros);
    let weights = _mm512_mask_mov_epi8(weights, marks, in_each_quarter(MARK_WEIGHTS));
    let weights = _mm512_mask_mov_epi8(weights, minus, in_each_quarter(MINUS_WEIGHTS));
    let digits = _mm512_maskz_mov_epi8(is_digit, values);
    (digits, _mm512_sad_epu8(weights, zeros))
}

/// As `classify_plain`, for a whole number with thousands separators and no leading zero.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn classify_thousands(
    bytes: __m512i,
    first_from_end: __m512i,
    separator: u8,
) -> (__m512i, __m512i) {
    let zeros = _mm512_setzero_si512();
    let from_end = in_each_quarter(LANES_FROM_END);
    let digits_max = in_each_quarter(THOUSANDS_DIGITS_MAX);
    let within = _mm512_cmple_epu8_mask(from_end, first_from_end);
    let is_first = _mm512_cmpeq_epi8_mask(from_end, first_from_end);
    let minus = _mm512_mask_cmpeq_epi8_mask(is_first, bytes, in_each_byte(b'-'));
    let separator_places = _mm512_cmpeq_epi8_mask(digits_max, zeros);
    let least = _mm512_mask_mov_epi8(
        in_each_byte(b'0'),
        separator_places,
        in_each_byte(separator),
    );
    let values = _mm512_maskz_sub_epi8(within & !minus, bytes, least);

    // A leading separator counts as a leading zero. So does the first byte of a quarter after one
    // that is a lone minus, which only costs that number a second try.
    let is_first_digit = (is_first ^ minus) | minus << 1;
    let leading_zero = _mm512_mask_cmpeq_epi8_mask(is_first_digit, values, zeros);
    let strays = _mm512_cmpgt_epu8_mask(values, digits_max) | leading_zero;
    let weights = _mm512_maskz_mov_epi8(minus, in_each_quarter(MINUS_WEIGHTS));
    let weights = _mm512_mask_mov_epi8(weights, strays, in_each_byte(DECLINED));
    let digits = _mm512_shuffle_epi8(values, in_each_quarter(decimal::DROP_GROUPS));
    (digits, _mm512_sad_epu8(weights, zeros))
}

/// Moves the digits before the mark up by one byte, and combines them all in fours.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn close_gap_and_combine(digits: __m512i, up_to_mark: __m512i) -> __m512i {
    let moves = _mm512_cmpgt_epi8_mask(up_to_mark, in_each_quarter(LANES));
    let closed = _mm512_mask_mov_epi8(digits, moves, _mm512_bslli_epi128::<1>(digits));
    let pairs = _mm512_maddubs_epi16(closed, _mm512_set1_epi16(0x010A));
    _mm512_madd_epi16(pairs, _mm512_set1_epi32(0x0001_0064))
}

impl Group {
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn find_tails(&mut self, cells: &[Cell; GROUP_CELLS], limit: Tail) {
        // SAFETY: a cell is two `u32` in C's layout, so the load covers exactly the array.
        let cells = unsafe { _mm512_loadu_si512(cells.as_ptr().cast()) };
        let ends_and_lens = _mm512_add_epi32(cells, _mm512_srli_epi64::<32>(cells));
        let wanted = _mm512_sub_epi32(ends_and_lens, in_each_lane(Tail::BEFORE_END.to_bits()));
        let tails = _mm512_min_epu32(wanted, in_each_lane(limit.to_bits()));
        // SAFETY: a tail is two `u32` in C's layout, so the store covers exactly the array.
        unsafe { _mm512_storeu_si512(self.tails.as_mut_ptr().cast(), tails) };
        let is_past_limit = _mm512_cmpneq_epi64_mask(wanted, tails);
        self.info = _mm512_maskz_mov_epi64(is_past_limit, in_each_lane(DECLINED));
    }

    /// # Safety
    /// `find_tails` has run, with the limit of this text.
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw")]
    unsafe fn read_tails(
        &mut self,
        text: &[u8],
        classify: impl Fn(__m512i, __m512i) -> (__m512i, __m512i),
    ) {
        // SAFETY: a tail is two `u32` in C's layout, so the load covers exactly the array.
        let tails = unsafe { _mm512_loadu_si512(self.tails.as_ptr().cast()) };
        // SAFETY: no tail is past the limit, so its 16 bytes lie within the text.
        let load = |cell: usize| unsafe {
            _mm_loadu_si128(text.as_ptr().add(self.tails[cell].start as usize).cast())
        };
        // One vector takes the even cells, and one the odd. Packing them restores the order.
        let classify_every_other = |first: usize| {
            let bytes = _mm512_castsi128_si512(load(first));
            let bytes = _mm512_inserti32x4::<1>(bytes, load(first + 2));
            let bytes = _mm512_inserti32x4::<2>(bytes, load(first + 4));
            let bytes = _mm512_inserti32x4::<3>(bytes, load(first + 6));
            let first_from_end = _mm512_shuffle_epi8(tails, in_each_byte(4 + 8 * first as u8));
            classify(bytes, first_from_end)
        };
        let (even, even_info) = classify_every_other(0);
        let (odd, odd_info) = classify_every_other(1);
        let info = _mm512_add_epi64(
            _mm512_unpacklo_epi64(even_info, odd_info),
            _mm512_unpackhi_epi64(even_info, odd_info),
        );
        self.values = [even, odd];
        self.info = _mm512_or_si512(self.info, info);
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512bw")]
    fn combine_digits(&mut self) {
        let [even, odd] = self.values;
        let up_to_mark = _mm512_and_si512(self.info, in_each_lane(UP_TO_MARK));
        let even = close_gap_and_combine(even, _mm512_shuffle_epi8(up_to_mark, in_each_byte(0)));
        let odd = close_gap_and_combine(odd, _mm512_shuffle_epi8(up_to_mark, in_each_byte(8)));
        let eights = _mm512_madd_epi16(
            _mm512_packus_epi32(even, odd),
            _mm512_set1_epi32(0x0001_2710),
        );
        self.digits = _mm512_add_epi64(
            _mm512_mul_epu32(eights, in_each_lane(100_000_000)),
            _mm512_srli_epi64::<32>(eights),
        );
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn negatives(&self) -> u8 {
        _mm512_test_epi64_mask(self.info, in_each_lane(MINUS))
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512dq")]
    fn doubles(&self) -> __m512d {
        // SAFETY: each load covers exactly one row.
        let [low, high] = DIVISORS
            .each_ref()
            .map(|row| unsafe { _mm512_loadu_pd(row.as_ptr()) });
        let divisor = _mm512_permutex2var_pd(low, self.info, high);
        let magnitude = _mm512_div_pd(_mm512_cvtepi64_pd(self.digits), divisor);
        _mm512_mask_xor_pd(magnitude, self.negatives(), magnitude, _mm512_set1_pd(-0.0))
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn longs(&self) -> __m512i {
        let zeros = _mm512_setzero_si512();
        _mm512_mask_sub_epi64(self.digits, self.negatives(), zeros, self.digits)
    }

    /// A bit for each number whose info or digits are more than a type can take.
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn exceeding(&self, info_max: u8, digits_max: i64) -> u8 {
        _mm512_cmpgt_epi64_mask(self.info, in_each_lane(info_max))
            | _mm512_cmpgt_epi64_mask(self.digits, in_each_lane(digits_max))
    }

    /// Stores eight values from `row` on. Returns a bit for each that failed.
    #[inline]
    #[target_feature(enable = "avx512f,avx512dq")]
    fn store(&self, lanes: &mut Lanes, row: usize) -> u8 {
        let rows = row..row + GROUP_CELLS;
        // SAFETY: each store covers exactly the eight values of its slice.
        unsafe {
            match lanes {
                Lanes::Doubles(values) => {
                    _mm512_storeu_pd(values[rows].as_mut_ptr(), self.doubles());
                    self.exceeding(DECLINED - 1, i64::MAX)
                }
                Lanes::Longs(values) => {
                    _mm512_storeu_si512(values[rows].as_mut_ptr().cast(), self.longs());
                    self.exceeding(MINUS, i64::MAX)
                }
                Lanes::Integers(values) => {
                    let integers = _mm512_cvtepi64_epi32(self.longs());
                    _mm256_storeu_si256(values[rows].as_mut_ptr().cast(), integers);
                    self.exceeding(MINUS, i32::MAX.into())
                }
            }
        }
    }
}

/// # Safety
/// As for [`Group::read_tails`].
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
unsafe fn read_all_tails(groups: &mut [Group], text: &[u8], form: Form) {
    // SAFETY: the caller's promise passes through.
    unsafe {
        match form {
            Form::Plain(mark) => {
                for group in groups {
                    group.read_tails(text, |bytes, first| classify_plain(bytes, first, mark));
                }
            }
            Form::Thousands(mark) => {
                for group in groups {
                    group.read_tails(text, |bytes, first| classify_thousands(bytes, first, mark));
                }
            }
        }
    }
}

#[inline]
#[target_feature(enable = "avx2,bmi1,avx512f,avx512bw,avx512dq")]
pub fn read<T>(
    conversion: Conversion<T>,
    marks: NumberMarks,
    convert: impl Fn(Short) -> Option<T>,
    as_lanes: impl Fn(&mut [T]) -> Option<Lanes>,
) {
    if !decimal_groups::has_group(&conversion, GROUP_CELLS) || as_lanes(conversion.values).is_none()
    {
        return decimal::read(conversion, marks, convert);
    }
    let text = conversion.text;
    let form = Form::of_first_cell(&conversion, marks);
    let mut groups = [Group {
        tails: Default::default(),
        values: [_mm512_setzero_si512(); 2],
        digits: _mm512_setzero_si512(),
        info: _mm512_setzero_si512(),
    }; PASS_CELLS / GROUP_CELLS];
    decimal_groups::read::<T, GROUP_CELLS>(conversion, marks, convert, |cells, values| {
        let limit = Tail::limit(text);
        let (cells, _) = cells.as_chunks();
        let groups = &mut groups[..cells.len()];
        for (group, cells) in groups.iter_mut().zip(cells) {
            group.find_tails(cells, limit);
        }
        // SAFETY: the loop above has found the tails.
        unsafe { read_all_tails(groups, text, form) };
        for group in groups.iter_mut() {
            group.combine_digits();
        }
        let mut lanes = as_lanes(values).expect("the type has lanes");
        let mut failed = 0;
        for (index, group) in groups.iter().enumerate().rev() {
            failed =
                failed << GROUP_CELLS | u64::from(group.store(&mut lanes, index * GROUP_CELLS));
        }
        failed
    });
}
