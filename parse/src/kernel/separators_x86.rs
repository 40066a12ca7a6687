//! The index of [`super::separators`] with AVX2 and with AVX-512.

use std::arch::x86_64::*;
use std::ops::Range;

use super::separators::{BLOCK, append_positions, scan};
use super::{SeparatorIndex, StructuralBytes};

#[target_feature(enable = "avx2,bmi1,popcnt")]
pub fn index_avx2(
    text: &[u8],
    window: Range<usize>,
    marks: StructuralBytes,
    index: &mut SeparatorIndex,
) {
    let find = |block: &[u8; BLOCK], byte: u8| {
        let find_in_half = |start: usize| {
            // SAFETY: either half lies within the block, and the load may be unaligned.
            let half = unsafe { _mm256_loadu_si256(block[start..].as_ptr().cast()) };
            let found = _mm256_cmpeq_epi8(half, _mm256_set1_epi8(byte as i8));
            u64::from(_mm256_movemask_epi8(found) as u32)
        };
        find_in_half(0) | find_in_half(32) << 32
    };
    // SAFETY: `scan` has room for 64 values.
    let append = |out: &mut *mut u32, bits, base| unsafe { append_positions(out, bits, base) };
    // SAFETY: `append` appends one value for each set bit.
    unsafe { scan(text, window, marks, index, find, append) }
}

#[target_feature(enable = "avx2,bmi1,popcnt,avx512f,avx512bw,avx512vbmi2")]
pub fn index_avx512(
    text: &[u8],
    window: Range<usize>,
    marks: StructuralBytes,
    index: &mut SeparatorIndex,
) {
    // SAFETY: the load covers exactly the 64 bytes.
    let load = |bytes: &[u8; BLOCK]| unsafe { _mm512_loadu_si512(bytes.as_ptr().cast()) };
    let find = |block: &[u8; BLOCK], byte: u8| {
        _mm512_cmpeq_epi8_mask(load(block), _mm512_set1_epi8(byte as i8))
    };
    let byte_offsets = load(&std::array::from_fn(|offset| offset as u8));
    // Up to 16 positions are packed together and stored with one instruction.
    // SAFETY: `scan` has room for 64 values, and a block has no more bits.
    let append = |out: &mut *mut u32, bits: u64, base: u32| unsafe {
        if bits.count_ones() > 16 {
            return append_positions(out, bits, base);
        }
        let packed =
            _mm512_castsi512_si128(_mm512_mask_compress_epi8(byte_offsets, bits, byte_offsets));
        _mm512_storeu_si512(
            out.cast(),
            _mm512_add_epi32(_mm512_cvtepu8_epi32(packed), _mm512_set1_epi32(base as i32)),
        );
        *out = out.add(bits.count_ones() as usize);
    };
    // SAFETY: `append` appends one value for each set bit.
    unsafe { scan(text, window, marks, index, find, append) }
}
