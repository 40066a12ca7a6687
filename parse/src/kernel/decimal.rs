//! Reads numbers of up to 16 characters one at a time, each in a vector of 16 bytes.
//!
//! It knows two forms, each with an optional minus: digits with at most one decimal mark, and a
//! whole number with thousands separators. It declines everything else. A *lane* here is one byte
//! of the vector.

use super::{Conversion, NumberMarks, Short, Vector};
use crate::slab::Cell;

/// The 16 bytes from index `n` are a mask that keeps the last `n` lanes.
static KEEP: [u8; 32] = {
    let mut keep = [0xFF; 32];
    let mut lane = 0;
    while lane < 16 {
        keep[lane] = 0;
        lane += 1;
    }
    keep
};

/// Row `n` is the shuffle that removes a decimal mark in lane `n`, by moving the lanes before it up
/// by one. Row 16 changes nothing.
static CLOSE_GAP: [[u8; 16]; 17] = {
    let mut rows = [[0; 16]; 17];
    let mut index = 0;
    while index < 17 * 16 {
        let mark = index / 16;
        let lane = index % 16;
        rows[mark][lane] = if mark == 16 || lane > mark {
            lane as u8
        } else {
            (lane as u8).wrapping_sub(1)
        };
        index += 1;
    }
    rows
};

/// One bit for each lane that has a thousands separator in `,ddd,ddd,ddd,ddd`.
const GROUP_LANES: u32 = 0x1111;
/// The shuffle that removes those lanes.
pub const DROP_GROUPS: [u8; 16] = [
    0xFF, 0xFF, 0xFF, 0xFF, 1, 2, 3, 5, 6, 7, 9, 10, 11, 13, 14, 15,
];

/// Reads one cell. The vector is loaded so that it ends where the cell does, which gives each lane
/// a fixed weight.
///
/// ```text
/// loaded   0:00,VEH,-73.985
/// kept     0000000000 73.985
/// closed   00000000000 73985   scale 3
/// ```
#[inline]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
pub(super) fn read_short(text: &[u8], cell: Cell, marks: NumberMarks) -> Option<Short> {
    let len = cell.len as usize;
    if !(1..=16).contains(&len) {
        return None;
    }
    let bytes = text.get(..cell.start as usize + len)?.last_chunk::<16>()?;
    let negative = bytes[16 - len] == b'-';
    let len = len - usize::from(negative);
    let keep = Vector::load(KEEP[len..].first_chunk()?);
    let characters = Vector::load(bytes).and(keep);
    let digits = characters.wrapping_sub(Vector::splat(b'0')).and(keep);
    let non_digits = digits.find_above_nine();

    let other_than_marks = non_digits ^ characters.find(marks.decimal);
    let after_the_first = non_digits & non_digits.wrapping_sub(1);
    let has_digits = len > usize::from(non_digits != 0);
    if other_than_marks | after_the_first == 0 && has_digits {
        let mark_lane = (non_digits | 1 << 16).trailing_zeros() as usize;
        return Some(Short {
            negative,
            digits: digits
                .shuffle(Vector::load(&CLOSE_GAP[mark_lane]))
                .digits_value(),
            scale: 15usize.saturating_sub(mark_lane) as u8,
        });
    }

    let group_lanes = GROUP_LANES & keep.find(0xFF);
    if non_digits != group_lanes || non_digits != characters.find(marks.group?) {
        return None;
    }
    let starts_with_separator = len.is_multiple_of(4);
    if starts_with_separator || bytes[16 - len] == b'0' {
        return None;
    }
    Some(Short {
        negative,
        digits: digits.shuffle(Vector::load(&DROP_GROUPS)).digits_value(),
        scale: 0,
    })
}

#[inline]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
pub fn read<T>(
    conversion: Conversion<T>,
    marks: NumberMarks,
    convert: impl Fn(Short) -> Option<T>,
) {
    let Conversion {
        text,
        cells,
        values,
        declined,
    } = conversion;
    for (row, (&cell, value)) in cells.iter().zip(values).enumerate() {
        match read_short(text, cell, marks).and_then(&convert) {
            Some(number) => *value = number,
            None => declined.push(row as u32),
        }
    }
}
