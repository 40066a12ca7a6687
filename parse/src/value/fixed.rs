//! Fixed-width times, which the vector kernel reads whole.

use super::civil::{self, DAY};
use crate::kernel::Template;

#[derive(Debug, Clone)]
pub(crate) struct Fixed {
    pub template: Template,
    /// Seconds east of UTC, where the layout says.
    pub offset: Option<i32>,
    /// It has digits below a microsecond, which are checked to be digits and then left out.
    pub drops_nanos: bool,
}

/// One byte of a layout.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Slot {
    Literal(u8),
    /// The next digit of `y`, `M`, `d`, `H`, `m`, `s` or, for the fraction, `S`.
    Digit(u8),
}

/// Each letter's place among the template's digits.
const PLACES: [(u8, usize, usize); 7] = [
    (b'y', 0, 4),
    (b'M', 4, 6),
    (b'd', 6, 8),
    (b'H', 8, 10),
    (b'm', 10, 12),
    (b's', 12, 14),
    (b'S', 16, 22),
];

impl Fixed {
    pub fn new(slots: &[Slot], offset: Option<i32>) -> Option<Self> {
        let len = u32::try_from(slots.len()).ok().filter(|&len| len <= 32)?;
        let mut template = Template {
            len,
            least: [0; 32],
            span: [0xFF; 32],
            digits: [0x80; 24],
        };
        let mut drops_nanos = false;
        for (at, &slot) in slots.iter().enumerate() {
            (template.least[at], template.span[at]) = match slot {
                Slot::Literal(byte) => (byte, 0),
                Slot::Digit(letter) => {
                    let &(_, from, to) = PLACES.iter().find(|place| place.0 == letter)?;
                    let free = template.digits[from..to]
                        .iter_mut()
                        .find(|digit| **digit == 0x80);
                    match free {
                        Some(digit) => *digit = at as u8,
                        None if letter == b'S' => drops_nanos = true,
                        None => return None,
                    }
                    (b'0', 9)
                }
            };
        }
        Some(Self {
            template,
            offset,
            drops_nanos,
        })
    }

    /// The layout of ISO 8601 times that are written like `sample`.
    pub fn iso_like(sample: &[u8]) -> Option<Self> {
        const LETTERS: &[u8] = b"yyyy-MM-ddTHH:mm:ss.";
        let offset = super::standard::iso(sample)?.offset;
        let offset_start = (11..sample.len())
            .find(|&at| b"Zz+-".contains(&sample[at]))
            .unwrap_or(sample.len());
        let slot = |(at, &byte): (usize, &u8)| {
            if at < offset_start && byte.is_ascii_digit() {
                Slot::Digit(*LETTERS.get(at).unwrap_or(&b'S'))
            } else {
                Slot::Literal(byte)
            }
        };
        let slots: Vec<_> = sample.iter().enumerate().map(slot).collect();
        Self::new(&slots, offset)
    }
}

/// Turns a template's digit pairs into wall-clock microseconds. Neighbours mostly share their date, so it is kept.
pub(crate) struct WallClock {
    date: [u16; 4],
    midnight: i64,
}

impl WallClock {
    pub fn new() -> Self {
        Self {
            date: [19, 70, 1, 1],
            midnight: 0,
        }
    }

    #[inline]
    pub fn read(&mut self, pairs: [u16; 12]) -> Option<i64> {
        let date = [pairs[0], pairs[1], pairs[2], pairs[3]];
        let pair = |at: usize| u32::from(pairs[at]);
        if date != self.date {
            self.midnight = civil::days(pair(0) * 100 + pair(1), pair(2), pair(3))? * DAY;
            self.date = date;
        }
        let fraction = pair(8) * 10_000 + pair(9) * 100 + pair(10);
        Some(self.midnight + civil::time_of_day(pair(4), pair(5), pair(6))? + i64::from(fraction))
    }
}
