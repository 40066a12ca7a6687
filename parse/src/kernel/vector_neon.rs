//! A vector of 16 bytes on little-endian AArch64. It has the methods of `vector_avx2`, which says
//! what each does.

use std::arch::aarch64::*;

/// NEON has no instruction that takes one bit from each lane. So each lane keeps a bit of its own,
/// and eight lanes are added up.
pub const LANE_BITS: [u8; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128];

#[derive(Clone, Copy)]
pub struct Vector(pub uint8x16_t);

/// One bit for each lane that is all ones. The others must be zero.
#[inline]
#[target_feature(enable = "neon")]
fn to_bits(lanes: uint8x16_t) -> u32 {
    let bits = vandq_u8(lanes, Vector::load(&LANE_BITS).0);
    u32::from(vaddv_u8(vget_low_u8(bits))) | u32::from(vaddv_u8(vget_high_u8(bits))) << 8
}

impl Vector {
    #[inline]
    #[target_feature(enable = "neon")]
    pub fn load(bytes: &[u8; 16]) -> Self {
        // SAFETY: the load covers exactly the array, and may be unaligned.
        Self(unsafe { vld1q_u8(bytes.as_ptr()) })
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn splat(byte: u8) -> Self {
        Self(vdupq_n_u8(byte))
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn and(self, other: Self) -> Self {
        Self(vandq_u8(self.0, other.0))
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn or(self, other: Self) -> Self {
        Self(vorrq_u8(self.0, other.0))
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn wrapping_sub(self, other: Self) -> Self {
        Self(vsubq_u8(self.0, other.0))
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn saturating_sub(self, other: Self) -> Self {
        Self(vqsubq_u8(self.0, other.0))
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn shuffle(self, sources: Self) -> Self {
        Self(vqtbl1q_u8(self.0, sources.0))
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn is_zero(self) -> bool {
        vmaxvq_u8(self.0) == 0
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn find(self, byte: u8) -> u32 {
        to_bits(vceqq_u8(self.0, vdupq_n_u8(byte)))
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn find_above_nine(self) -> u32 {
        to_bits(vcgtq_u8(self.0, vdupq_n_u8(9)))
    }

    #[inline]
    #[target_feature(enable = "neon")]
    fn combine_in_twos(self) -> uint16x8_t {
        let weights = vreinterpretq_u8_u16(vdupq_n_u16(0x010A));
        vpaddlq_u8(vmulq_u8(self.0, weights))
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn digit_pairs(self) -> [u64; 2] {
        let pairs = vreinterpretq_u64_u16(self.combine_in_twos());
        [vgetq_lane_u64::<0>(pairs), vgetq_lane_u64::<1>(pairs)]
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn digits_value(self) -> u64 {
        let hundreds = vreinterpretq_u16_u32(vdupq_n_u32(0x0001_0064));
        let fours = vpaddlq_u16(vmulq_u16(self.combine_in_twos(), hundreds));
        let ten_thousands = vreinterpretq_u32_u64(vdupq_n_u64(1 << 32 | 10_000));
        let eights = vpaddlq_u32(vmulq_u32(fours, ten_thousands));
        vgetq_lane_u64::<0>(eights) * 100_000_000 + vgetq_lane_u64::<1>(eights)
    }
}
