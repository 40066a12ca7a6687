//! The index of [`super::separators`] with NEON.

use std::arch::aarch64::*;
use std::ops::Range;

use super::separators::{BLOCK, append_positions, scan};
use super::vector_neon::LANE_BITS;
use super::{SeparatorIndex, StructuralBytes, Vector};

/// One bit for each byte of the block that equals `byte`.
#[inline]
#[target_feature(enable = "neon")]
fn find(block: &[u8; BLOCK], byte: u8) -> u64 {
    let (quarters, _) = block.as_chunks();
    let bits_of = |quarter: usize| {
        let found = vceqq_u8(Vector::load(&quarters[quarter]).0, vdupq_n_u8(byte));
        vandq_u8(found, Vector::load(&LANE_BITS).0)
    };
    // Three rounds of adding neighbours put the bits of eight lanes into one.
    let fours = vpaddq_u8(
        vpaddq_u8(bits_of(0), bits_of(1)),
        vpaddq_u8(bits_of(2), bits_of(3)),
    );
    vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)))
}

#[target_feature(enable = "neon")]
pub fn index(
    text: &[u8],
    window: Range<usize>,
    marks: StructuralBytes,
    index: &mut SeparatorIndex,
) {
    let find = |block: &[u8; BLOCK], byte| find(block, byte);
    // SAFETY: `scan` has room for 64 values.
    let append = |out: &mut *mut u32, bits, base| unsafe { append_positions(out, bits, base) };
    // SAFETY: `append` appends one value for each set bit.
    unsafe { scan(text, window, marks, index, find, append) }
}
