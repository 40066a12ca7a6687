//! PostGIS's extended WKB, little-endian, with the spatial reference in every value.

use super::{Position, Reference};

const POINT: u32 = 1;
const HAS_Z: u32 = 0x8000_0000;
const HAS_REFERENCE: u32 = 0x2000_0000;

pub(crate) const POINT_BYTES_MAX: usize = 33;

/// Writes a point to the start of `out` and returns its length.
#[inline]
pub(crate) fn put_point(out: &mut [u8; POINT_BYTES_MAX], [x, y, z]: Position, reference: Reference) -> usize {
    let has_z = !z.is_nan();
    out[0] = 1;
    out[1..5].copy_from_slice(&(POINT | HAS_REFERENCE | if has_z { HAS_Z } else { 0 }).to_le_bytes());
    out[5..9].copy_from_slice(&reference.id().to_le_bytes());
    out[9..17].copy_from_slice(&x.to_le_bytes());
    out[17..25].copy_from_slice(&y.to_le_bytes());
    out[25..].copy_from_slice(&z.to_le_bytes());
    if has_z { 33 } else { 25 }
}

/// The value as a point, if it is one and not empty. Sinks try this first, as it allocates nothing.
#[inline]
pub fn as_point(wkb: &[u8]) -> Option<(Position, Reference)> {
    let word = |at: usize| Some(u32::from_le_bytes(*wkb.get(at..)?.first_chunk()?));
    let double = |at: usize| Some(f64::from_le_bytes(*wkb.get(at..)?.first_chunk()?));
    let position = [double(9).filter(|x| !x.is_nan())?, double(17)?, double(25).unwrap_or(f64::NAN)];
    (word(1)? & 0xFF == POINT).then_some((position, Reference::from_id(word(5)?)))
}
