//! Finds the separators outside quotes, 64 bytes at a time.

use std::arch::x86_64::*;

use super::{Index, Marks};

const BLOCK: usize = 64;

#[derive(Clone, Copy)]
struct Block([__m256i; 2]);

impl Block {
    #[target_feature(enable = "avx2")]
    fn load(bytes: &[u8; BLOCK]) -> Self {
        // SAFETY: both loads lie within the 64 bytes, and may be unaligned.
        unsafe {
            Self([
                _mm256_loadu_si256(bytes.as_ptr().cast()),
                _mm256_loadu_si256(bytes[32..].as_ptr().cast()),
            ])
        }
    }

    /// One bit for each byte that equals `byte`.
    #[target_feature(enable = "avx2")]
    fn find(self, byte: u8) -> u64 {
        let wanted = _mm256_set1_epi8(byte as i8);
        let low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(self.0[0], wanted)) as u32;
        let high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(self.0[1], wanted)) as u32;
        u64::from(low) | u64::from(high) << 32
    }
}

/// What one block's last byte means for the next block's first.
#[derive(Default)]
struct Quoting {
    inside: u64,
    after_separator: u64,
    after_close: u64,
    after_closing_return: u64,
    doubled: u64,
}

impl Quoting {
    /// Returns the bytes within quotes, and those where parity is not to be trusted.
    ///
    /// ```text
    /// text    a,"b,""c",5" pipe
    /// inside  ..111.11...111111
    /// odd     ...........1.....   a quote opens only after a separator or a closing quote
    /// ```
    #[inline]
    #[target_feature(enable = "avx2,pclmulqdq")]
    fn advance(&mut self, quotes: u64, separators: u64, records: u64, returns: u64) -> (u64, u64) {
        // A carry-less product with all ones is the running parity.
        let parity = _mm_clmulepi64_si128(_mm_set_epi64x(0, quotes as i64), _mm_set1_epi8(-1), 0);
        let inside = _mm_cvtsi128_si64(parity) as u64 ^ self.inside;
        let opens = quotes & inside;
        let closes = quotes & !inside;
        let after_close = closes << 1 | self.after_close;
        let closing_returns = after_close & returns;
        let odd = opens & !(separators << 1 | self.after_separator | after_close)
            | after_close & !(separators | opens | returns)
            | (closing_returns << 1 | self.after_closing_return) & !records;
        self.doubled |= opens & after_close;
        self.inside = (inside as i64 >> 63) as u64;
        self.after_close = closes >> 63;
        self.after_closing_return = closing_returns >> 63;
        (inside, odd)
    }
}

/// Appends `value(position)` for each set bit. The first `EAGER` are written whether set or not, to save branches.
///
/// # Safety
/// `out` must have room for 64 values, and `EAGER` be at most 64.
#[inline]
#[target_feature(enable = "bmi1,popcnt")]
unsafe fn append<const EAGER: usize>(
    out: &mut *mut u32,
    mut bits: u64,
    value: impl Fn(u64) -> u32,
) {
    let count = bits.count_ones() as usize;
    let mut write = |at: usize| {
        // SAFETY: `at` is under 64.
        unsafe { out.add(at).write(value(bits)) };
        bits &= bits.wrapping_sub(1);
    };
    (0..EAGER).for_each(&mut write);
    if count > EAGER {
        (EAGER..count).for_each(&mut write);
    }
    // SAFETY: `count` is at most 64.
    *out = unsafe { out.add(count) };
}

/// `finder` gives, for one block, where any byte stands in it. `append_bounds` is `append` for positions from a base.
///
/// # Safety
/// The caller has AVX2 and PCLMULQDQ, BMI1 and POPCNT. `append_bounds` writes at most 64 values.
#[inline(always)]
unsafe fn scan<F: Fn(u8) -> u64>(
    (text, start, end): (&[u8], usize, usize),
    marks: Marks,
    index: &mut Index,
    finder: impl Fn(&[u8; BLOCK]) -> F,
    append_bounds: impl Fn(&mut *mut u32, u64, u32),
) {
    let blocks = text[start..].as_chunks::<BLOCK>().0[..(end - start).div_ceil(BLOCK)].iter();
    index.bounds.reserve(blocks.len() * BLOCK + 1);
    index.record_ends.reserve(blocks.len() * BLOCK);
    index.bounds.push((start as u32).wrapping_sub(1));
    let first_bound = index.bounds.as_mut_ptr();
    let first_end = index.record_ends.as_mut_ptr();
    let mut bounds = first_bound.wrapping_add(1);
    let mut ends = first_end;
    let mut found = 1;
    let mut quoting = Quoting {
        after_separator: 1,
        ..Quoting::default()
    };
    let mut any_quotes = 0;
    for (at, bytes) in (start..).step_by(BLOCK).zip(blocks) {
        let find = finder(bytes);
        let mut records = find(marks.record);
        let mut separators = find(marks.field) | records;
        let last_is_separator = separators >> 63;
        let quotes = marks.quote.map_or(0, &find);
        let mut odd = 0;
        if quotes | quoting.inside | quoting.after_close | quoting.after_closing_return != 0 {
            let returns = if marks.record == b'\n' {
                find(b'\r')
            } else {
                0
            };
            let inside;
            // SAFETY: the caller has the instructions.
            (inside, odd) = unsafe { quoting.advance(quotes, separators, records, returns) };
            separators &= !inside & !odd & odd.wrapping_sub(1);
            records &= separators;
            any_quotes |= quotes;
        }
        quoting.after_separator = last_is_separator;
        // SAFETY: both vectors have room for 64 values a block.
        unsafe {
            append::<2>(&mut ends, records, |bits| {
                found + (separators & !bits & bits.wrapping_sub(1)).count_ones()
            })
        };
        append_bounds(&mut bounds, separators, at as u32);
        found += separators.count_ones();
        if odd != 0 {
            break;
        }
    }
    // SAFETY: everything before the two cursors was written, within the reserved room.
    unsafe {
        index
            .bounds
            .set_len(bounds.offset_from_unsigned(first_bound));
        index
            .record_ends
            .set_len(ends.offset_from_unsigned(first_end));
    }
    // The last block may reach past `end`.
    while index
        .record_ends
        .pop_if(|last| index.bounds[*last as usize] as usize >= end)
        .is_some()
    {}
    index.has_quotes = any_quotes != 0;
    index.has_doubled_quotes = quoting.doubled != 0;
}

#[target_feature(enable = "avx2,bmi1,pclmulqdq,popcnt")]
pub fn index(text: &[u8], start: usize, end: usize, marks: Marks, index: &mut Index) {
    let finder = |bytes: &[u8; BLOCK]| {
        let block = Block::load(bytes);
        move |byte| block.find(byte)
    };
    // SAFETY: the instructions are enabled here, and `scan` has room for what `append` writes.
    unsafe {
        scan(
            (text, start, end),
            marks,
            index,
            finder,
            |out, bits, base| append::<10>(out, bits, |bits| base + bits.trailing_zeros()),
        )
    }
}

#[target_feature(enable = "avx2,bmi1,pclmulqdq,popcnt,avx512f,avx512bw,avx512vbmi2")]
pub fn wide_index(text: &[u8], start: usize, end: usize, marks: Marks, index: &mut Index) {
    // SAFETY: the load covers exactly the 64 bytes.
    let load = |bytes: &[u8; BLOCK]| unsafe { _mm512_loadu_si512(bytes.as_ptr().cast()) };
    let finder = |bytes: &[u8; BLOCK]| {
        let block = load(bytes);
        move |byte| _mm512_cmpeq_epi8_mask(block, _mm512_set1_epi8(byte as i8))
    };
    let places = load(&std::array::from_fn(|place| place as u8));
    // SAFETY: `scan` has room for 64 values, and a block has no more bits.
    let compress = |out: &mut *mut u32, bits: u64, base: u32| unsafe {
        if bits.count_ones() > 16 {
            return append::<17>(out, bits, |bits| base + bits.trailing_zeros());
        }
        let packed = _mm512_castsi512_si128(_mm512_mask_compress_epi8(places, bits, places));
        _mm512_storeu_si512(
            out.cast(),
            _mm512_add_epi32(_mm512_cvtepu8_epi32(packed), _mm512_set1_epi32(base as i32)),
        );
        *out = out.add(bits.count_ones() as usize);
    };
    // SAFETY: the instructions are enabled here.
    unsafe { scan((text, start, end), marks, index, finder, compress) }
}
