//! Packs the values or bits that a mask chooses, with the instructions that x86 has for just that.

use std::arch::x86_64::*;

use arrow_buffer::BooleanBuffer;

const VECTOR_BYTES: usize = 64;

/// `T` has 4 or 8 bytes, and no padding. There is a bit of `kept` for each value.
#[target_feature(enable = "avx512f,popcnt")]
pub fn compress<T: Copy>(values: &[T], kept: &BooleanBuffer) -> Vec<T> {
    assert!(matches!(size_of::<T>(), 4 | 8) && values.len() == kept.len());
    let lanes = VECTOR_BYTES / size_of::<T>();
    let mut packed = Vec::<T>::with_capacity(values.len() + lanes);
    let mut len = 0;
    let masks = kept.bit_chunks();
    let (whole, rest) = values.as_chunks::<64>();
    for (rows, mut mask) in whole.iter().zip(masks.iter()) {
        for vector in rows.chunks_exact(lanes) {
            let chosen = mask & ((1 << lanes) - 1);
            mask >>= lanes;
            // SAFETY: `vector` has 64 bytes. No more values are packed than have been read, so there is room for 64
            // bytes after them.
            unsafe {
                let vector = _mm512_loadu_si512(vector.as_ptr().cast());
                let vector = match lanes {
                    8 => _mm512_maskz_compress_epi64(chosen as u8, vector),
                    _ => _mm512_maskz_compress_epi32(chosen as u16, vector),
                };
                _mm512_storeu_si512(packed.as_mut_ptr().add(len).cast(), vector);
            }
            len += chosen.count_ones() as usize;
        }
    }
    // SAFETY: so many values have been written.
    unsafe { packed.set_len(len) };
    let last_mask = masks.remainder_bits();
    let last = (0..rest.len()).filter(|row| last_mask >> row & 1 == 1);
    packed.extend(last.map(|row| rest[row]));
    packed
}

/// There is a bit of `kept` for each of `bits`.
#[target_feature(enable = "bmi2,popcnt")]
pub fn compress_bits(bits: &BooleanBuffer, kept: &BooleanBuffer) -> BooleanBuffer {
    let mut words = vec![0u64; kept.len() / 64 + 2];
    let mut len = 0;
    let masks = kept.bit_chunks();
    for (word, mask) in bits.bit_chunks().iter_padded().zip(masks.iter_padded()) {
        let packed = u128::from(_pext_u64(word, mask)) << (len % 64);
        words[len / 64] |= packed as u64;
        words[len / 64 + 1] = (packed >> 64) as u64;
        len += mask.count_ones() as usize;
    }
    BooleanBuffer::new(words.into(), 0, len)
}
