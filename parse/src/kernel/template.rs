//! Reads values of a fixed width, such as `2024-05-17 08:30:00`, each in two vectors of 16 bytes.
//!
//! Subtracting the template's lowest allowed bytes turns each digit into its value. The same
//! difference shows whether every byte is in its range, and shuffles then gather the digits in
//! pairs.

use super::{Conversion, DigitPairs, Template, Vector};
use crate::slab::Cell;

/// The two halves of 32 bytes.
type Halves = [Vector; 2];

#[inline]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
fn load_halves(bytes: &[u8; 32]) -> Halves {
    let (halves, _) = bytes.as_chunks();
    [Vector::load(&halves[0]), Vector::load(&halves[1])]
}

/// Makes the shuffles that pick the bytes at `positions`. Each half picks the bytes that it holds,
/// and puts zeros for the others.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
fn shuffles_for(positions: &[u8]) -> Halves {
    let mut sources = [0x80; 32];
    for (lane, &position) in positions.iter().enumerate() {
        if position < 32 {
            sources[usize::from(position / 16) * 16 + lane] = position % 16;
        }
    }
    load_halves(&sources)
}

/// Picks 16 digits with `shuffles`, and combines each two into a number.
#[inline]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
fn pick_pairs(digits: Halves, shuffles: Halves) -> [u64; 2] {
    let from_first = digits[0].shuffle(shuffles[0]);
    let from_second = digits[1].shuffle(shuffles[1]);
    from_first.or(from_second).digit_pairs()
}

#[inline]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
pub fn read<T>(
    conversion: Conversion<T>,
    layout: &Template,
    mut convert: impl FnMut([DigitPairs; 3]) -> Option<T>,
) {
    let Some(last_start) = conversion.text.len().checked_sub(32) else {
        return conversion.decline_all();
    };
    let Conversion {
        text,
        cells,
        values,
        declined,
    } = conversion;
    let len = layout.len;
    let least = load_halves(&layout.least);
    let span = load_halves(&layout.span);
    let first_shuffles = shuffles_for(&layout.digits[..16]);
    let last_shuffles = shuffles_for(&layout.digits[16..]);
    let has_last_digits = layout.digits[16..].iter().any(|&position| position < 32);
    let mut read_cell = |cell: Cell| {
        if cell.len != len || cell.start as usize > last_start {
            return None;
        }
        // SAFETY: the 32 bytes from the cell's start lie within the text, as just checked.
        let bytes = load_halves(unsafe { &*text.as_ptr().add(cell.start as usize).cast() });
        let digits = [0, 1].map(|half| bytes[half].wrapping_sub(least[half]));
        let excess = [0, 1].map(|half| digits[half].saturating_sub(span[half]));
        if !excess[0].or(excess[1]).is_zero() {
            return None;
        }
        let [first, second] = pick_pairs(digits, first_shuffles);
        if !has_last_digits {
            return convert([first, second, 0].map(DigitPairs));
        }
        let [third, _] = pick_pairs(digits, last_shuffles);
        convert([first, second, third].map(DigitPairs))
    };
    for (row, (&cell, value)) in cells.iter().zip(values).enumerate() {
        match read_cell(cell) {
            Some(converted) => *value = converted,
            None => decline(declined, row),
        }
    }
}

/// It is out of line so that the loop can keep its vectors in registers.
#[cold]
#[inline(never)]
fn decline(declined: &mut Vec<u32>, row: usize) {
    declined.push(row as u32);
}
