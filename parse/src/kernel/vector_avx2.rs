//! A vector of 16 bytes on x86-64. `vector_neon` has the same methods, so a kernel that needs no
//! more than these is written once. A *lane* is one byte.

use std::arch::x86_64::*;

#[derive(Clone, Copy)]
pub struct Vector(__m128i);

impl Vector {
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn load(bytes: &[u8; 16]) -> Self {
        // SAFETY: the load covers exactly the array, and may be unaligned.
        Self(unsafe { _mm_loadu_si128(bytes.as_ptr().cast()) })
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn splat(byte: u8) -> Self {
        Self(_mm_set1_epi8(byte as i8))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn and(self, other: Self) -> Self {
        Self(_mm_and_si128(self.0, other.0))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn or(self, other: Self) -> Self {
        Self(_mm_or_si128(self.0, other.0))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn wrapping_sub(self, other: Self) -> Self {
        Self(_mm_sub_epi8(self.0, other.0))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn saturating_sub(self, other: Self) -> Self {
        Self(_mm_subs_epu8(self.0, other.0))
    }

    /// Each lane of `sources` names the lane to take, or has its top bit set to take a zero.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn shuffle(self, sources: Self) -> Self {
        Self(_mm_shuffle_epi8(self.0, sources.0))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn is_zero(self) -> bool {
        _mm_testz_si128(self.0, self.0) != 0
    }

    /// One bit for each lane that equals `byte`.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn find(self, byte: u8) -> u32 {
        _mm_movemask_epi8(_mm_cmpeq_epi8(self.0, Self::splat(byte).0)) as u32
    }

    /// One bit for each lane that is above 9.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn find_above_nine(self) -> u32 {
        // Adding 0x76 sets the top bit of just those.
        _mm_movemask_epi8(_mm_adds_epu8(self.0, Self::splat(0x76).0)) as u32
    }

    /// Combines each two decimal digits into a 16-bit number. The first number is in the lowest
    /// bits.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn digit_pairs(self) -> [u64; 2] {
        let pairs = _mm_maddubs_epi16(self.0, _mm_set1_epi16(0x010A));
        [
            _mm_cvtsi128_si64(pairs) as u64,
            _mm_extract_epi64::<1>(pairs) as u64,
        ]
    }

    /// The value of 16 decimal digits. Neighbours are combined with the weights 10, then 100, then
    /// 10,000.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn digits_value(self) -> u64 {
        let pairs = _mm_maddubs_epi16(self.0, _mm_set1_epi16(0x010A));
        let fours = _mm_madd_epi16(pairs, _mm_set1_epi32(0x0001_0064));
        let eights = _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(0x0001_2710));
        let both = _mm_cvtsi128_si64(eights) as u64;
        (both & 0xFFFF_FFFF) * 100_000_000 + (both >> 32)
    }
}
