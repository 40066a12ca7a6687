//! Finds the separators of delimited text that are outside quotes, 64 bytes at a time.
//!
//! As in simdjson, each kind of byte in a block becomes a 64-bit mask, whose lowest bit is the
//! first byte. A byte is inside quotes if an odd number of quotes comes before it. That rule fails
//! for *irregular* quoting, such as `5" pipe`, so the scan stops there and leaves the rest to the
//! scalar splitter.

use std::arch::x86_64::*;
use std::ops::Range;

use super::{SeparatorIndex, StructuralBytes};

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

/// What the end of one block means for the start of the next.
#[derive(Default)]
struct QuoteState {
    /// All ones if the block ended inside quotes.
    inside: u64,
    /// 1 if its last byte was a separator.
    after_separator: u64,
    /// 1 if its last byte was a closing quote.
    after_close: u64,
    /// 1 if its last byte was a carriage return that followed a closing quote.
    after_closing_return: u64,
    /// Not zero once any block has had a doubled quote.
    doubled: u64,
}

impl QuoteState {
    /// Returns the mask of the bytes inside quotes, and the mask of those where quoting is
    /// irregular.
    ///
    /// ```text
    /// text       a,"b,""c",5" pipe
    /// inside     ..111.11...111111
    /// irregular  ...........1.....   a quote opens only after a separator or a closing quote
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
        let may_open = separators << 1 | self.after_separator | after_close;
        let opens_mid_field = opens & !may_open;
        let text_after_close = after_close & !(separators | opens | returns);
        let return_without_newline = (closing_returns << 1 | self.after_closing_return) & !records;
        let irregular = opens_mid_field | text_after_close | return_without_newline;

        self.doubled |= opens & after_close;
        self.inside = (inside as i64 >> 63) as u64;
        self.after_close = closes >> 63;
        self.after_closing_return = closing_returns >> 63;
        (inside, irregular)
    }
}

/// The bits below the lowest set bit, or all bits if none is set.
#[inline(always)]
fn below_lowest_bit(bits: u64) -> u64 {
    !bits & bits.wrapping_sub(1)
}

/// Appends one value for each set bit. `value` gets the bits that remain, of which the lowest is
/// the current one.
///
/// The first `EAGER` values are written even if there are fewer bits, which saves branches. `out`
/// only moves past the real ones.
///
/// # Safety
/// `out` must have room for 64 values, and `EAGER` be at most 64.
#[inline]
#[target_feature(enable = "bmi1,popcnt")]
unsafe fn append_for_each_bit<const EAGER: usize>(
    out: &mut *mut u32,
    mut bits: u64,
    value: impl Fn(u64) -> u32,
) {
    let count = bits.count_ones() as usize;
    let mut write = |slot: usize| {
        // SAFETY: `slot` is under 64.
        unsafe { out.add(slot).write(value(bits)) };
        bits &= bits.wrapping_sub(1);
    };
    for slot in 0..EAGER {
        write(slot);
    }
    if count > EAGER {
        for slot in EAGER..count {
            write(slot);
        }
    }
    // SAFETY: `count` is at most 64.
    *out = unsafe { out.add(count) };
}

/// The loop that both instruction sets share.
///
/// `finder` loads a block, and returns a function that gives the mask of any byte in it.
/// `append_bounds` takes a mask and the position of its block, and appends the position of each set
/// bit.
///
/// # Safety
/// The caller has AVX2 and PCLMULQDQ, BMI1 and POPCNT. `append_bounds` writes at most 64 values.
#[inline(always)]
unsafe fn scan<F: Fn(u8) -> u64>(
    text: &[u8],
    window: Range<usize>,
    marks: StructuralBytes,
    index: &mut SeparatorIndex,
    finder: impl Fn(&[u8; BLOCK]) -> F,
    append_bounds: impl Fn(&mut *mut u32, u64, u32),
) {
    let Range { start, end } = window;
    let (blocks, _) = text[start..].as_chunks::<BLOCK>();
    let blocks = &blocks[..(end - start).div_ceil(BLOCK)];
    index.bounds.reserve(blocks.len() * BLOCK + 1);
    index.record_ends.reserve(blocks.len() * BLOCK);
    index.bounds.push((start as u32).wrapping_sub(1));
    let first_bound = index.bounds.as_mut_ptr();
    let first_end = index.record_ends.as_mut_ptr();
    let mut bounds = first_bound.wrapping_add(1);
    let mut ends = first_end;
    let mut bound_count = 1;
    let mut quoting = QuoteState {
        after_separator: 1,
        ..QuoteState::default()
    };
    let mut any_quotes = 0;
    for (block_start, bytes) in (start..).step_by(BLOCK).zip(blocks) {
        let find = finder(bytes);
        let mut records = find(marks.record);
        let mut separators = find(marks.field) | records;
        let last_is_separator = separators >> 63;
        let quotes = marks.quote.map_or(0, &find);
        let mut irregular = 0;
        let carried = quoting.inside | quoting.after_close | quoting.after_closing_return;
        if quotes | carried != 0 {
            let returns = if marks.record == b'\n' {
                find(b'\r')
            } else {
                0
            };
            // SAFETY: the caller has the instructions.
            let (inside, irregular_here) =
                unsafe { quoting.advance(quotes, separators, records, returns) };
            irregular = irregular_here;
            separators &= !inside & below_lowest_bit(irregular);
            records &= separators;
            any_quotes |= quotes;
        }
        quoting.after_separator = last_is_separator;
        // A record's end is stored as its index in `bounds`, which is the number of bounds before
        // it.
        let index_in_bounds =
            |bits| bound_count + (separators & below_lowest_bit(bits)).count_ones();
        // SAFETY: both vectors have room for 64 values a block.
        unsafe { append_for_each_bit::<2>(&mut ends, records, index_in_bounds) };
        append_bounds(&mut bounds, separators, block_start as u32);
        bound_count += separators.count_ones();
        if irregular != 0 {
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
    while let Some(&last) = index.record_ends.last()
        && index.bounds[last as usize] as usize >= end
    {
        index.record_ends.pop();
    }
    index.has_quotes = any_quotes != 0;
    index.has_doubled_quotes = quoting.doubled != 0;
}

#[target_feature(enable = "avx2,bmi1,pclmulqdq,popcnt")]
pub fn index_avx2(
    text: &[u8],
    window: Range<usize>,
    marks: StructuralBytes,
    index: &mut SeparatorIndex,
) {
    let finder = |bytes: &[u8; BLOCK]| {
        let block = Block::load(bytes);
        move |byte| block.find(byte)
    };
    // SAFETY: the instructions are enabled here, and `scan` has room for what is appended.
    unsafe {
        scan(text, window, marks, index, finder, |out, bits, base| {
            append_for_each_bit::<10>(out, bits, |bits| base + bits.trailing_zeros())
        })
    }
}

#[target_feature(enable = "avx2,bmi1,pclmulqdq,popcnt,avx512f,avx512bw,avx512vbmi2")]
pub fn index_avx512(
    text: &[u8],
    window: Range<usize>,
    marks: StructuralBytes,
    index: &mut SeparatorIndex,
) {
    // SAFETY: the load covers exactly the 64 bytes.
    let load = |bytes: &[u8; BLOCK]| unsafe { _mm512_loadu_si512(bytes.as_ptr().cast()) };
    let finder = |bytes: &[u8; BLOCK]| {
        let block = load(bytes);
        move |byte| _mm512_cmpeq_epi8_mask(block, _mm512_set1_epi8(byte as i8))
    };
    let byte_offsets = load(&std::array::from_fn(|offset| offset as u8));
    // Up to 16 positions are packed together and stored with one instruction.
    // SAFETY: `scan` has room for 64 values, and a block has no more bits.
    let compress = |out: &mut *mut u32, bits: u64, base: u32| unsafe {
        if bits.count_ones() > 16 {
            return append_for_each_bit::<17>(out, bits, |bits| base + bits.trailing_zeros());
        }
        let packed =
            _mm512_castsi512_si128(_mm512_mask_compress_epi8(byte_offsets, bits, byte_offsets));
        _mm512_storeu_si512(
            out.cast(),
            _mm512_add_epi32(_mm512_cvtepu8_epi32(packed), _mm512_set1_epi32(base as i32)),
        );
        *out = out.add(bits.count_ones() as usize);
    };
    // SAFETY: the instructions are enabled here.
    unsafe { scan(text, window, marks, index, finder, compress) }
}
