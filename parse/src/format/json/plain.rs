//! Shortcuts for the names and values that most records are made of, which read whole blocks.
//!
//! A *plain* value is a string without escapes, a number of under 32 bytes without an exponent,
//! `true`, `false` or `null`. Anything else is declined, and left to the scanner, which alone says
//! what is wrong with it.
//!
//! A block may reach past the end of its message. So the text here is padded, and the caller must
//! check that what was read ends within the message.

use crate::kernel::json::{BLOCK_BYTES, Block, differences, non_digits, string_stops};
use crate::slab::Cell;

const PAIR_BYTES: usize = 2 * BLOCK_BYTES;

/// Two blocks in a row.
pub(super) type Pair = [u8; PAIR_BYTES];

#[inline(always)]
pub(super) fn pair_at(padded: &[u8], position: usize) -> Option<&Pair> {
    padded.get(position..)?.first_chunk()
}

#[inline(always)]
fn block_of(pair: &Pair, index: usize) -> &Block {
    &pair.as_chunks().0[index]
}

/// Bytes that the text is expected to go on with.
pub(super) struct Literal {
    bytes: Pair,
    /// One bit for each of the bytes that count, in each block.
    masks: [u16; 2],
    is_too_long: bool,
}

impl Literal {
    /// A text that is longer than a pair of blocks gives a literal that matches nothing.
    pub fn new(text: &[u8]) -> Self {
        let len = text.len().min(PAIR_BYTES);
        let mut bytes = [0; PAIR_BYTES];
        bytes[..len].copy_from_slice(&text[..len]);
        let mask = (1u64 << len) - 1;
        Self {
            bytes,
            masks: [mask as u16, (mask >> BLOCK_BYTES) as u16],
            is_too_long: text.len() > PAIR_BYTES,
        }
    }

    #[inline(always)]
    pub fn starts(&self, pair: &Pair) -> bool {
        let is_same = |index| {
            let differences = differences(block_of(pair, index), block_of(&self.bytes, index));
            differences as u16 & self.masks[index] == 0
        };
        is_same(0) && (self.masks[1] == 0 || (is_same(1) && !self.is_too_long))
    }
}

pub(super) struct PlainValue {
    pub cell: Cell,
    /// The position after the value.
    pub end: usize,
}

/// Reads the plain value at `start`, or after one space there.
#[inline(always)]
pub(super) fn value(padded: &[u8], mut start: usize) -> Option<PlainValue> {
    let mut pair = pair_at(padded, start)?;
    if pair[0] == b' ' {
        start += 1;
        pair = pair_at(padded, start)?;
    }
    if pair[0] == b'"' {
        let end = string_end(padded, start, pair)?;
        return Some(PlainValue {
            cell: Cell::new(start + 1, end - 1),
            end,
        });
    }
    let len = if pair[0] <= b'9' {
        number_len(pair)?
    } else if pair.starts_with(b"null") {
        return Some(PlainValue {
            cell: Cell::NULL,
            end: start + 4,
        });
    } else {
        boolean_len(pair)?
    };
    Some(PlainValue {
        cell: Cell::new(start, start + len),
        end: start + len,
    })
}

/// The position after the string at `start`, whose first bytes are `pair`.
///
/// Each message is followed by a line feed, so this never reads far into the next one.
#[inline(always)]
fn string_end<'a>(padded: &'a [u8], mut start: usize, mut pair: &'a Pair) -> Option<usize> {
    let stops_in =
        |pair| string_stops(block_of(pair, 0)) | string_stops(block_of(pair, 1)) << BLOCK_BYTES;
    // The first stop is the opening quote.
    let mut stops = stops_in(pair) & !1;
    while stops == 0 {
        start += PAIR_BYTES;
        pair = pair_at(padded, start)?;
        stops = stops_in(pair);
    }
    let stop = stops.trailing_zeros() as usize;
    if pair[stop] != b'"' {
        return None;
    }
    Some(start + stop + 1)
}

/// The number ends at the first byte that is no digit, other than its sign and its point.
///
/// ```text
/// text   -73.985,"lat":40
/// stops  0001000111111100
/// ```
#[inline(always)]
fn number_len(pair: &Pair) -> Option<usize> {
    let sign_len = usize::from(pair[0] == b'-');
    let mut stops = non_digits(block_of(pair, 0)) ^ sign_len as u32;
    if stops & stops.wrapping_sub(1) == 0 {
        stops |= non_digits(block_of(pair, 1)) << BLOCK_BYTES;
    }
    let later_stops = stops & stops.wrapping_sub(1);
    if later_stops == 0 {
        return None;
    }
    let whole_end = stops.trailing_zeros() as usize;
    // A zero must stand alone. One test covers that, as the CPU could not predict either half.
    let digits_max = if pair[sign_len] == b'0' {
        1
    } else {
        PAIR_BYTES
    };
    if (whole_end - sign_len).wrapping_sub(1) >= digits_max {
        return None;
    }
    let mut end = whole_end;
    if pair[whole_end] == b'.' {
        end = later_stops.trailing_zeros() as usize;
        if end == whole_end + 1 {
            return None;
        }
    }
    // Setting this bit puts a letter in lower case.
    if pair[end] | 0x20 == b'e' {
        return None;
    }
    Some(end)
}

/// It does not branch on which of the two words it is, since the CPU could not predict that.
#[inline(always)]
fn boolean_len(pair: &Pair) -> Option<usize> {
    let is_false = usize::from(pair[0] == b'f');
    let words = [b"true", b"alse"];
    if !pair[is_false..].starts_with(words[is_false]) {
        return None;
    }
    Some(4 + is_false)
}
