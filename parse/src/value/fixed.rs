//! Describes times of a fixed width to the vector kernel, and makes times of what it returns.
//!
//! The kernel checks each value against a `Template`, and gathers its digits in this order:
//!
//! ```text
//! digit   0 1 2 3  4 5  6 7  8 9  10 11  12 13  14 15  16 .. 21
//! holds   y y y y  M M  d d  H H   m  m   s  s   -  -   S ..  S
//! ```
//!
//! It returns them in pairs, as numbers from 0 to 99. A digit that the layout lacks is zero.

use std::ops::Range;

use super::civil::{self, DAY, SECOND};
use super::standard;
use crate::kernel::{DigitPairs, Template};

/// The kernel reads a value with one load of this many bytes.
const TEMPLATE_BYTES: usize = 32;
/// Marks a digit that no byte of the value supplies. A vector shuffle turns it into zero.
const NO_POSITION: u8 = 0x80;

/// A way of writing times in which each digit and literal always has the same position.
#[derive(Debug, Clone)]
pub(crate) struct FixedLayout {
    pub template: Template,
    /// Seconds east of UTC, if the layout ends in an offset.
    pub offset: Option<i32>,
    /// It has digits below a microsecond, which are checked to be digits and then left out.
    pub drops_nanos: bool,
}

/// What one byte of a layout holds.
#[derive(Debug, Clone, Copy)]
pub(crate) enum LayoutByte {
    Literal(u8),
    /// The next digit of the field with this pattern letter.
    Digit(u8),
}

/// Where the digits of a pattern letter go among those that the kernel gathers.
fn digit_range(letter: u8) -> Option<Range<usize>> {
    match letter {
        b'y' => Some(0..4),
        b'M' => Some(4..6),
        b'd' => Some(6..8),
        b'H' => Some(8..10),
        b'm' => Some(10..12),
        b's' => Some(12..14),
        b'S' => Some(16..22),
        _ => None,
    }
}

impl FixedLayout {
    /// Returns `None` if the kernel cannot read the layout.
    pub fn new(bytes: &[LayoutByte], offset: Option<i32>) -> Option<Self> {
        if bytes.len() > TEMPLATE_BYTES {
            return None;
        }
        // Past the end of the layout, any byte is accepted.
        let mut template = Template {
            len: bytes.len() as u32,
            least: [0; TEMPLATE_BYTES],
            span: [0xFF; TEMPLATE_BYTES],
            digits: [NO_POSITION; 24],
        };
        let mut drops_nanos = false;
        for (position, &byte) in bytes.iter().enumerate() {
            match byte {
                LayoutByte::Literal(literal) => {
                    template.least[position] = literal;
                    template.span[position] = 0;
                }
                LayoutByte::Digit(letter) => {
                    template.least[position] = b'0';
                    let digits = &mut template.digits[digit_range(letter)?];
                    let is_tens_of_sixty =
                        matches!(letter, b'm' | b's') && digits[0] == NO_POSITION;
                    template.span[position] = if is_tens_of_sixty { 5 } else { 9 };
                    match digits.iter_mut().find(|digit| **digit == NO_POSITION) {
                        Some(next_digit) => *next_digit = position as u8,
                        None if letter == b'S' => drops_nanos = true,
                        None => return None,
                    }
                }
            }
        }
        Some(Self {
            template,
            offset,
            drops_nanos,
        })
    }

    /// The layout of ISO 8601 times that are written like `sample`, with the very same offset.
    pub fn iso_like(sample: &[u8]) -> Option<Self> {
        const LETTERS: &[u8] = b"yyyy-MM-ddTHH:mm:ss.";
        const TIME_START: usize = "yyyy-MM-ddT".len();

        let offset = standard::iso(sample)?.offset;
        let offset_start = (TIME_START..sample.len())
            .find(|&position| b"Zz+-".contains(&sample[position]))
            .unwrap_or(sample.len());
        let mut bytes = Vec::with_capacity(sample.len());
        for (position, &byte) in sample.iter().enumerate() {
            if position < offset_start && byte.is_ascii_digit() {
                let letter = *LETTERS.get(position).unwrap_or(&b'S');
                bytes.push(LayoutByte::Digit(letter));
            } else {
                bytes.push(LayoutByte::Literal(byte));
            }
        }
        Self::new(&bytes, offset)
    }
}

/// Turns the kernel's pairs of digits into wall-clock microseconds.
///
/// Neighbouring values mostly share their date, so it keeps the last date's midnight.
pub(crate) struct WallClock {
    date: DigitPairs,
    midnight: i64,
}

impl WallClock {
    pub fn new() -> Self {
        Self {
            date: DigitPairs::new([19, 70, 1, 1]),
            midnight: 0,
        }
    }

    /// Returns `None` if the date or the time of day does not exist.
    #[inline(always)]
    pub fn read(&mut self, [date, time, fraction]: [DigitPairs; 3]) -> Option<i64> {
        if date != self.date {
            self.midnight = midnight(date)?;
            self.date = date;
        }
        // The template keeps minutes and seconds below 60, so only the hour can be too large.
        let seconds = time.get(0) * 3600 + time.get(1) * 60 + time.get(2);
        if i64::from(seconds) >= DAY / SECOND {
            return None;
        }
        let micros = fraction.get(0) * 10_000 + fraction.get(1) * 100 + fraction.get(2);
        Some(self.midnight + i64::from(seconds) * SECOND + i64::from(micros))
    }
}

#[inline]
fn midnight(date: DigitPairs) -> Option<i64> {
    let year = date.get(0) * 100 + date.get(1);
    Some(civil::days(year, date.get(2), date.get(3))? * DAY)
}
