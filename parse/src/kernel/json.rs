//! Classifies 16 bytes of JSON at once. Each routine returns a mask with one bit for each byte, the
//! lowest for the first.
//!
//! The routines are too short to be chosen at run time. So they use only SSE2, which every x86-64
//! CPU has, and arithmetic on words elsewhere.

#[cfg(target_arch = "x86_64")]
pub(crate) use self::sse2::{differences, non_digits, string_stops};
#[cfg(not(target_arch = "x86_64"))]
pub(crate) use self::words::{differences, non_digits, string_stops};

pub(crate) const BLOCK_BYTES: usize = 16;

pub(crate) type Block = [u8; BLOCK_BYTES];

#[cfg(target_arch = "x86_64")]
mod sse2 {
    use std::arch::x86_64::*;

    use super::Block;

    #[inline(always)]
    fn load(block: &Block) -> __m128i {
        // SAFETY: the load covers exactly the array, and may be unaligned.
        unsafe { _mm_loadu_si128(block.as_ptr().cast()) }
    }

    /// The bytes in which two blocks differ.
    #[inline(always)]
    pub fn differences(left: &Block, right: &Block) -> u32 {
        // SAFETY: SSE2 is part of x86-64.
        unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(load(left), load(right))) as u32 ^ 0xFFFF }
    }

    #[inline(always)]
    pub fn non_digits(block: &Block) -> u32 {
        // SAFETY: SSE2 is part of x86-64.
        unsafe {
            let digits = _mm_sub_epi8(load(block), _mm_set1_epi8(b'0' as i8));
            // Adding 0x76 sets the top bit of every byte above 9.
            _mm_movemask_epi8(_mm_adds_epu8(digits, _mm_set1_epi8(0x76))) as u32
        }
    }

    /// Quotes, backslashes and control characters.
    #[inline(always)]
    pub fn string_stops(block: &Block) -> u32 {
        let bytes = load(block);
        // SAFETY: SSE2 is part of x86-64.
        unsafe {
            // Flipping this bit turns a quote into 0x20, and keeps the control characters below it.
            let flipped = _mm_xor_si128(bytes, _mm_set1_epi8(2));
            let low = _mm_cmpeq_epi8(_mm_min_epu8(flipped, _mm_set1_epi8(0x20)), flipped);
            let backslashes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b'\\' as i8));
            _mm_movemask_epi8(_mm_or_si128(low, backslashes)) as u32
        }
    }
}

#[cfg(any(test, not(target_arch = "x86_64")))]
mod words {
    use super::Block;

    /// Multiplying a byte by this repeats it in all 16 bytes.
    const EACH_BYTE: u128 = u128::from_le_bytes([1; 16]);
    const TOP_BITS: u128 = EACH_BYTE * 0x80;

    /// The block with the bits of `byte` flipped in each of its bytes.
    #[inline(always)]
    fn flipped(block: &Block, byte: u8) -> u128 {
        u128::from_le_bytes(*block) ^ (EACH_BYTE * u128::from(byte))
    }

    /// Sets the top bit of each byte that is over `limit`, and clears all other bits.
    #[inline(always)]
    fn above(bytes: u128, limit: u8) -> u128 {
        (((bytes & !TOP_BITS) + EACH_BYTE * u128::from(0x7F - limit)) | bytes) & TOP_BITS
    }

    /// The multiplication moves the top bits of eight bytes next to each other, into the last byte.
    #[inline(always)]
    fn mask_of(top_bits: u128) -> u32 {
        let gather = |word: u64| (word.wrapping_mul(0x0002_0408_1020_4081) >> 56) as u32;
        gather(top_bits as u64) | gather((top_bits >> 64) as u64) << 8
    }

    #[inline(always)]
    pub fn differences(left: &Block, right: &Block) -> u32 {
        let different_bits = u128::from_le_bytes(*left) ^ u128::from_le_bytes(*right);
        mask_of(above(different_bits, 0))
    }

    #[inline(always)]
    pub fn non_digits(block: &Block) -> u32 {
        mask_of(above(flipped(block, b'0'), 9))
    }

    #[inline(always)]
    pub fn string_stops(block: &Block) -> u32 {
        let others = above(flipped(block, 2), 0x20) & above(flipped(block, b'\\'), 0);
        mask_of(others ^ TOP_BITS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mask_where(holds: impl Fn(usize) -> bool) -> u32 {
        (0..BLOCK_BYTES).map(|at| u32::from(holds(at)) << at).sum()
    }

    #[test]
    fn every_byte_is_classified_in_every_place() {
        let mut rng = fastrand::Rng::with_seed(1);
        for case in 0..256 * BLOCK_BYTES {
            let other: Block = std::array::from_fn(|_| rng.u8(..));
            let mut block = other;
            block[case / 256] = case as u8;

            let wanted = mask_where(|at| block[at] != other[at]);
            assert_eq!(differences(&block, &other), wanted);
            assert_eq!(words::differences(&block, &other), wanted);

            let wanted = mask_where(|at| !block[at].is_ascii_digit());
            assert_eq!(non_digits(&block), wanted);
            assert_eq!(words::non_digits(&block), wanted);

            let wanted = mask_where(|at| matches!(block[at], b'"' | b'\\' | ..b' '));
            assert_eq!(string_stops(&block), wanted);
            assert_eq!(words::string_stops(&block), wanted);
        }
    }
}
