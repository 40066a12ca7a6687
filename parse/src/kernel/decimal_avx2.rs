//! Reads numbers of up to 16 characters with AVX2, four at a time, by the method that
//! [`super::decimal_groups`] describes.

use std::arch::x86_64::*;

use super::decimal_groups::{
    self, DECLINED, Form, LANES, LANES_FROM_END, MARK_WEIGHTS, MINUS, MINUS_WEIGHTS, PASS_CELLS,
    TAIL_BYTES, THOUSANDS_DIGITS_MAX, Tail, UP_TO_MARK,
};
use super::{Conversion, Lanes, NumberMarks, Short, decimal};
use crate::slab::Cell;

const GROUP_CELLS: usize = 4;

/// Four cells on their way through a pass.
#[derive(Clone, Copy)]
struct Group {
    /// Each lies within the text, even that of a cell which is declined.
    tails: [Tail; GROUP_CELLS],
    /// The values of the digits of the even cells, and of the odd.
    values: [__m256i; 2],
    digits: __m256i,
    info: __m256i,
}

#[inline]
#[target_feature(enable = "avx2")]
fn in_each_half(bytes: [u8; TAIL_BYTES]) -> __m256i {
    // SAFETY: the load covers exactly the array.
    _mm256_broadcastsi128_si256(unsafe { _mm_loadu_si128(bytes.as_ptr().cast()) })
}

#[inline]
#[target_feature(enable = "avx2")]
fn in_each_byte(byte: u8) -> __m256i {
    _mm256_set1_epi8(byte as i8)
}

#[inline]
#[target_feature(enable = "avx2")]
fn in_each_lane(value: impl Into<i64>) -> __m256i {
    _mm256_set1_epi64x(value.into())
}

/// Takes a number at the end of each half of `bytes`. Returns the values of its digits, with zeros
/// for all other bytes, and its info as two parts that are to be added.
#[inline]
#[target_feature(enable = "avx2")]
fn classify_plain(bytes: __m256i, first_from_end: __m256i, mark: u8) -> (__m256i, __m256i) {
    let from_end = in_each_half(LANES_FROM_END);
    let outside = _mm256_cmpgt_epi8(from_end, first_from_end);
    let values = _mm256_andnot_si256(outside, _mm256_xor_si256(bytes, in_each_byte(b'0')));
    let marks = _mm256_cmpeq_epi8(values, in_each_byte(mark ^ b'0'));
    let minus = _mm256_and_si256(
        _mm256_cmpeq_epi8(values, in_each_byte(b'-' ^ b'0')),
        _mm256_cmpeq_epi8(from_end, first_from_end),
    );
    let digits = _mm256_andnot_si256(_mm256_or_si256(marks, minus), values);

    // Adding 0x76 sets the top bit of every byte above 9.
    let strays = _mm256_and_si256(
        _mm256_adds_epu8(digits, in_each_byte(0x76)),
        in_each_byte(DECLINED),
    );
    let signs = _mm256_or_si256(
        _mm256_and_si256(marks, in_each_half(MARK_WEIGHTS)),
        _mm256_and_si256(minus, in_each_half(MINUS_WEIGHTS)),
    );
    // No byte has both weights, so their difference is the one that it has.
    (digits, _mm256_sad_epu8(signs, strays))
}

/// As `classify_plain`, for a whole number with thousands separators and no leading zero.
#[inline]
#[target_feature(enable = "avx2")]
fn classify_thousands(
    bytes: __m256i,
    first_from_end: __m256i,
    separator: u8,
) -> (__m256i, __m256i) {
    let zeros = _mm256_setzero_si256();
    let from_end = in_each_half(LANES_FROM_END);
    let digits_max = in_each_half(THOUSANDS_DIGITS_MAX);
    let is_first = _mm256_cmpeq_epi8(from_end, first_from_end);
    let minus = _mm256_and_si256(is_first, _mm256_cmpeq_epi8(bytes, in_each_byte(b'-')));
    let ignored = _mm256_or_si256(minus, _mm256_cmpgt_epi8(from_end, first_from_end));
    let is_separator_place = _mm256_cmpeq_epi8(digits_max, zeros);
    let least = _mm256_blendv_epi8(
        in_each_byte(b'0'),
        in_each_byte(separator),
        is_separator_place,
    );
    let values = _mm256_andnot_si256(ignored, _mm256_sub_epi8(bytes, least));

    let is_first_digit = _mm256_or_si256(
        _mm256_xor_si256(is_first, minus),
        _mm256_bslli_epi128::<1>(minus),
    );
    // A leading separator counts as a leading zero.
    let leading_zero = _mm256_and_si256(is_first_digit, _mm256_cmpeq_epi8(values, zeros));
    let in_range = _mm256_cmpeq_epi8(_mm256_subs_epu8(values, digits_max), zeros);
    let is_valid = _mm256_andnot_si256(leading_zero, in_range);
    let strays = _mm256_andnot_si256(is_valid, in_each_byte(DECLINED));
    let signs = _mm256_and_si256(minus, in_each_half(MINUS_WEIGHTS));
    let digits = _mm256_shuffle_epi8(values, in_each_half(decimal::DROP_GROUPS));
    (digits, _mm256_sad_epu8(signs, strays))
}

/// Moves the digits before the mark up by one byte, and combines them all in fours.
#[inline]
#[target_feature(enable = "avx2")]
fn close_gap_and_combine(digits: __m256i, up_to_mark: __m256i) -> __m256i {
    let lanes = in_each_half(LANES);
    let sources = _mm256_add_epi8(lanes, _mm256_cmpgt_epi8(up_to_mark, lanes));
    let closed = _mm256_shuffle_epi8(digits, sources);
    let pairs = _mm256_maddubs_epi16(closed, _mm256_set1_epi16(0x010A));
    _mm256_madd_epi16(pairs, _mm256_set1_epi32(0x0001_0064))
}

/// `10^scale`, where the scale is in the lowest four bits of each lane.
#[inline]
#[target_feature(enable = "avx2")]
fn power_of_ten(scale: __m256i) -> __m256d {
    // As doubles, these powers have only zeros in their lower halves.
    let [a, b, c, d, e, f, g, h] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7].map(|power: f64| (power.to_bits() >> 32) as i32);
    let upper_halves = _mm256_setr_epi32(a, b, c, d, e, f, g, h);
    let small = _mm256_slli_epi64::<32>(_mm256_permutevar8x32_epi32(upper_halves, scale));
    let is_large = _mm256_castsi256_pd(_mm256_slli_epi64::<60>(scale));
    let factor = _mm256_blendv_pd(_mm256_set1_pd(1.0), _mm256_set1_pd(1e8), is_large);
    _mm256_mul_pd(_mm256_castsi256_pd(small), factor)
}

impl Group {
    #[inline]
    #[target_feature(enable = "avx2")]
    fn find_tails(&mut self, cells: &[Cell; GROUP_CELLS], limit: Tail) {
        // SAFETY: a cell is two `u32` in C's layout, so the load covers exactly the array.
        let cells = unsafe { _mm256_loadu_si256(cells.as_ptr().cast()) };
        let ends_and_lens = _mm256_add_epi32(cells, _mm256_srli_epi64::<32>(cells));
        let wanted = _mm256_sub_epi32(ends_and_lens, in_each_lane(Tail::BEFORE_END.to_bits()));
        let tails = _mm256_min_epu32(wanted, in_each_lane(limit.to_bits()));
        // SAFETY: a tail is two `u32` in C's layout, so the store covers exactly the array.
        unsafe { _mm256_storeu_si256(self.tails.as_mut_ptr().cast(), tails) };
        self.info = _mm256_andnot_si256(_mm256_cmpeq_epi64(wanted, tails), in_each_lane(DECLINED));
    }

    /// # Safety
    /// `find_tails` has run, with the limit of this text.
    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn read_tails(
        &mut self,
        text: &[u8],
        classify: impl Fn(__m256i, __m256i) -> (__m256i, __m256i),
    ) {
        // SAFETY: a tail is two `u32` in C's layout, so the load covers exactly the array.
        let tails = unsafe { _mm256_loadu_si256(self.tails.as_ptr().cast()) };
        // One vector takes cells 0 and 2, and one 1 and 3. Packing them restores the order.
        let classify_every_other = |first: usize| {
            // SAFETY: no tail is past the limit, so its 16 bytes lie within the text.
            let bytes = unsafe {
                let tail = |cell: usize| text.as_ptr().add(self.tails[cell].start as usize);
                _mm256_loadu2_m128i(tail(first + 2).cast(), tail(first).cast())
            };
            let first_from_end = _mm256_shuffle_epi8(tails, in_each_byte(4 + 8 * first as u8));
            classify(bytes, first_from_end)
        };
        let (even, even_info) = classify_every_other(0);
        let (odd, odd_info) = classify_every_other(1);
        let info = _mm256_add_epi64(
            _mm256_unpacklo_epi64(even_info, odd_info),
            _mm256_unpackhi_epi64(even_info, odd_info),
        );
        self.values = [even, odd];
        self.info = _mm256_or_si256(self.info, info);
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn combine_digits(&mut self) {
        let [even, odd] = self.values;
        let up_to_mark = _mm256_and_si256(self.info, in_each_lane(UP_TO_MARK));
        let even = close_gap_and_combine(even, _mm256_shuffle_epi8(up_to_mark, in_each_byte(0)));
        let odd = close_gap_and_combine(odd, _mm256_shuffle_epi8(up_to_mark, in_each_byte(8)));
        let eights = _mm256_madd_epi16(
            _mm256_packus_epi32(even, odd),
            _mm256_set1_epi32(0x0001_2710),
        );
        self.digits = _mm256_add_epi64(
            _mm256_mul_epu32(eights, in_each_lane(100_000_000)),
            _mm256_srli_epi64::<32>(eights),
        );
    }

    /// Has the top bit of each lane set if its number is negative. The other bits mean nothing.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn signs(&self) -> __m256d {
        const SHIFT: i32 = 63 - MINUS.ilog2() as i32;
        _mm256_castsi256_pd(_mm256_slli_epi64::<SHIFT>(self.info))
    }

    /// The digits must be below 2^52.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn doubles(&self) -> __m256d {
        // AVX2 cannot convert 64-bit integers. But the last bit of the double 2^52 is worth 1.
        let bias = _mm256_set1_pd((1u64 << 52) as f64);
        let digits = _mm256_sub_pd(_mm256_or_pd(_mm256_castsi256_pd(self.digits), bias), bias);
        let scale = _mm256_sub_epi64(_mm256_setzero_si256(), self.info);
        let magnitude = _mm256_div_pd(digits, power_of_ten(scale));
        _mm256_or_pd(magnitude, _mm256_and_pd(self.signs(), _mm256_set1_pd(-0.0)))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn longs(&self) -> __m256i {
        let minus = in_each_lane(MINUS);
        let is_negative = _mm256_cmpeq_epi64(_mm256_and_si256(self.info, minus), minus);
        _mm256_sub_epi64(_mm256_xor_si256(self.digits, is_negative), is_negative)
    }

    /// A bit for each number whose info or digits are more than a type can take.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn exceeding(&self, info_max: u8, digits_max: i64) -> u8 {
        let exceeds = _mm256_or_si256(
            _mm256_cmpgt_epi64(self.info, in_each_lane(info_max)),
            _mm256_cmpgt_epi64(self.digits, in_each_lane(digits_max)),
        );
        _mm256_movemask_pd(_mm256_castsi256_pd(exceeds)) as u8
    }

    /// Stores four values from `row` on. Returns a bit for each that failed.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn store(&self, lanes: &mut Lanes, row: usize) -> u8 {
        let rows = row..row + GROUP_CELLS;
        // SAFETY: each store covers exactly the four values of its slice.
        unsafe {
            match lanes {
                Lanes::Doubles(values) => {
                    _mm256_storeu_pd(values[rows].as_mut_ptr(), self.doubles());
                    self.exceeding(DECLINED - 1, (1 << 52) - 1)
                }
                Lanes::Longs(values) => {
                    _mm256_storeu_si256(values[rows].as_mut_ptr().cast(), self.longs());
                    self.exceeding(MINUS, i64::MAX)
                }
                Lanes::Integers(values) => {
                    let lower_halves = _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0);
                    let integers = _mm256_permutevar8x32_epi32(self.longs(), lower_halves);
                    let integers = _mm256_castsi256_si128(integers);
                    _mm_storeu_si128(values[rows].as_mut_ptr().cast(), integers);
                    self.exceeding(MINUS, i32::MAX.into())
                }
            }
        }
    }
}

/// # Safety
/// As for [`Group::read_tails`].
#[inline]
#[target_feature(enable = "avx2")]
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
#[target_feature(enable = "avx2,bmi1")]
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
        values: [_mm256_setzero_si256(); 2],
        digits: _mm256_setzero_si256(),
        info: _mm256_setzero_si256(),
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
