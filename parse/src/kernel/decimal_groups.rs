//! What the kernels that read several numbers at once have in common.
//!
//! They take a *pass* of up to 64 cells through four steps, each with a loop of its own. Together
//! the steps would form a dependency chain too long for the CPU to overlap one group of cells with
//! the next.
//!
//! 1. Find each cell's *tail*, the 16 bytes that end where it does.
//! 2. Read each tail, in 128 bits of a vector, into the values of its digits, and its *info*.
//! 3. Combine the digits into an integer.
//! 4. Convert that and the info to the column's type.
//!
//! The info is the sum of a weight for each character. A digit weighs nothing.
//!
//! ```text
//! tail     0:00,VEH,-73.985
//! weights           ^  ^       MINUS, and HAS_MARK + 13 for a mark in the 13th byte
//! closed   0000000000073985    the first 13 bytes have moved up by one
//! ```
//!
//! If the first cell is a whole number with thousands separators, step 2 expects that form instead.

use super::{Conversion, NumberMarks, Short, decimal};
use crate::slab::Cell;

/// A pass has no more cells than a `u64` has bits.
pub const PASS_CELLS: usize = 64;
pub const TAIL_BYTES: usize = 16;

/// The bits of an info that count the bytes up to and with the decimal mark. Subtracting them from
/// 16 gives the scale.
pub const UP_TO_MARK: u8 = 15;
pub const MINUS: u8 = 32;
/// Two of these add up to [`DECLINED`].
const HAS_MARK: u8 = 64;
/// An info of this or more means that the text is no plain number.
pub const DECLINED: u8 = 128;

/// The weight of a decimal mark in each byte of a tail. A number must end in a digit.
pub const MARK_WEIGHTS: [u8; TAIL_BYTES] = {
    let mut weights = [DECLINED; TAIL_BYTES];
    let mut lane = 0;
    while lane < TAIL_BYTES - 1 {
        weights[lane] = HAS_MARK + lane as u8 + 1;
        lane += 1;
    }
    weights
};

/// The weight of a leading minus in each byte of a tail.
pub const MINUS_WEIGHTS: [u8; TAIL_BYTES] = {
    let mut weights = [MINUS; TAIL_BYTES];
    weights[TAIL_BYTES - 1] = DECLINED;
    weights
};

pub const LANES: [u8; TAIL_BYTES] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
pub const LANES_FROM_END: [u8; TAIL_BYTES] = [15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0];

/// The highest digit that each byte of `,ddd,ddd,ddd,ddd` may have, with a separator as 0.
pub const THOUSANDS_DIGITS_MAX: [u8; TAIL_BYTES] = [0, 9, 9, 9, 0, 9, 9, 9, 0, 9, 9, 9, 0, 9, 9, 9];

/// The form of number that a pass reads. A cell in the other form is left to the second try.
#[derive(Clone, Copy)]
pub enum Form {
    /// Digits with at most one of this decimal mark.
    Plain(u8),
    /// A whole number with this thousands separator.
    Thousands(u8),
}

impl Form {
    #[inline]
    pub fn of_first_cell<T>(conversion: &Conversion<T>, marks: NumberMarks) -> Self {
        if let Some(separator) = marks.group
            && let Some(text) = conversion.cells[0].get(conversion.text)
            && text.contains(&separator)
            && !text.contains(&marks.decimal)
        {
            return Self::Thousands(separator);
        }
        Self::Plain(marks.decimal)
    }
}

/// Where a cell's tail is. The kernels rely on this layout, which is like a cell's.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Tail {
    pub start: u32,
    /// How far the cell's first byte is from its last.
    pub first_from_end: u32,
}

impl Tail {
    /// Subtracting this from a cell's end and length gives its tail.
    pub const BEFORE_END: Self = Self {
        start: TAIL_BYTES as u32,
        first_from_end: 1,
    };

    /// The most that each member may be. A cell that is null, empty, too long or too near the start
    /// of the text exceeds it.
    ///
    /// Panics if the text is shorter than a tail.
    #[inline]
    pub fn limit(text: &[u8]) -> Self {
        let len = u32::try_from(text.len()).unwrap_or(u32::MAX);
        Self {
            start: len.checked_sub(TAIL_BYTES as u32).expect("room for a tail"),
            first_from_end: TAIL_BYTES as u32 - 1,
        }
    }

    /// Both members, as a lane of a vector holds them.
    #[inline]
    pub fn to_bits(self) -> i64 {
        i64::from(self.start) | i64::from(self.first_from_end) << 32
    }
}

/// Whether [`read`] can take the cells in groups of `group_cells`.
#[inline]
pub fn has_group<T>(conversion: &Conversion<T>, group_cells: usize) -> bool {
    conversion.cells.len() >= group_cells && conversion.text.len() >= TAIL_BYTES
}

/// Converts the cells with `read_pass`, which gets whole groups and returns a bit for each cell
/// that failed. Those get a second try with [`decimal`], which knows both forms.
#[inline]
#[target_feature(enable = "avx2,bmi1")]
pub fn read<T, const GROUP_CELLS: usize>(
    conversion: Conversion<T>,
    marks: NumberMarks,
    convert: impl Fn(Short) -> Option<T>,
    mut read_pass: impl FnMut(&[Cell], &mut [T]) -> u64,
) {
    let Conversion {
        text,
        cells,
        values,
        declined,
    } = conversion;
    let mut retry = |first_row: usize, mut failed: u64, values: &mut [T]| {
        while failed != 0 {
            let row = first_row + failed.trailing_zeros() as usize;
            match decimal::read_short(text, cells[row], marks).and_then(&convert) {
                Some(number) => values[row] = number,
                None => declined.push(row as u32),
            }
            failed &= failed - 1;
        }
    };

    // The cells left over are read in a group that overlaps the one before. It goes first, so that
    // it cannot overwrite the result of a second try.
    let left_over = cells.len() % GROUP_CELLS;
    let grouped = cells.len() - left_over;
    let last_group = cells.len() - GROUP_CELLS;
    let failed_in_last = read_pass(&cells[last_group..], &mut values[last_group..]);
    for first_row in (0..grouped).step_by(PASS_CELLS) {
        let rows = first_row..grouped.min(first_row + PASS_CELLS);
        let failed = read_pass(&cells[rows.clone()], &mut values[rows]);
        retry(first_row, failed, values);
    }
    retry(grouped, failed_in_last >> (GROUP_CELLS - left_over), values);
}
