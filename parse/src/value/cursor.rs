//! Reads the pieces of a time's text from left to right: digits, names and offsets.
//!
//! A method that finds nothing it can read leaves the cursor where it was. Only the methods for
//! offsets may stop part of the way through.

pub(super) struct TimeCursor<'a> {
    /// The text that has not been read yet.
    pub rest: &'a [u8],
}

impl<'a> TimeCursor<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { rest: text }
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    /// Skips `byte` if it comes next, and says whether it did.
    pub fn eat(&mut self, byte: u8) -> bool {
        self.eat_if(|first| first == byte).is_some()
    }

    pub fn eat_if(&mut self, is_wanted: impl Fn(u8) -> bool) -> Option<u8> {
        let (&first, rest) = self.rest.split_first()?;
        if !is_wanted(first) {
            return None;
        }
        self.rest = rest;
        Some(first)
    }

    /// Like `eat`, for use with `?` where the byte is required.
    pub fn expect(&mut self, byte: u8) -> Option<()> {
        if self.eat(byte) { Some(()) } else { None }
    }

    /// Skips spaces and tabs, and says whether there were any.
    pub fn eat_spaces(&mut self) -> bool {
        let len_before = self.rest.len();
        // The longer patterns are the no-break, narrow no-break and thin spaces in UTF-8.
        while let [b' ' | b'\t', rest @ ..]
        | [0xC2, 0xA0, rest @ ..]
        | [0xE2, 0x80, 0xAF | 0x89, rest @ ..] = self.rest
        {
            self.rest = rest;
        }
        self.rest.len() < len_before
    }

    /// Like `eat_spaces`, for use with `?` where at least one is required.
    pub fn expect_spaces(&mut self) -> Option<()> {
        if self.eat_spaces() { Some(()) } else { None }
    }

    /// Reads a number of `len_min` to `len_max` ASCII digits. `len_max` must not be above 9.
    pub fn digits(&mut self, len_min: usize, len_max: usize) -> Option<u32> {
        let len = self
            .rest
            .iter()
            .take(len_max)
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        let (digits, rest) = self.rest.split_at(len);
        if len < len_min {
            return None;
        }
        self.rest = rest;
        let mut value = 0;
        for digit in digits {
            value = value * 10 + u32::from(digit - b'0');
        }
        Some(value)
    }

    /// Reads the digits after a decimal mark as nanoseconds.
    ///
    /// Anything finer sets the lowest bit, so that the caller still sees that it would lose digits.
    pub fn fraction(&mut self) -> Option<u32> {
        let len_before = self.rest.len();
        let value = self.digits(1, 9)?;
        let digit_count = (len_before - self.rest.len()) as u32;
        let mut nanos = value * 10u32.pow(9 - digit_count);
        while let Some(digit) = self.eat_if(|byte| byte.is_ascii_digit()) {
            nanos |= u32::from(digit != b'0');
        }
        Some(nanos)
    }

    /// Reads one of `words`, in upper or lower case, and returns its index.
    pub fn one_of(&mut self, words: &[&str]) -> Option<u32> {
        let comes_next = |word: &&str| {
            self.rest
                .get(..word.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
        };
        let index = words.iter().position(comes_next)?;
        self.rest = &self.rest[words[index].len()..];
        Some(index as u32)
    }

    /// Reads `±hh`, `±hhmm` or `±hh:mm` as seconds east of UTC.
    pub fn offset(&mut self) -> Option<i32> {
        let sign = self.eat_if(|byte| byte == b'+' || byte == b'-')?;
        let hours = self.digits(2, 2)?;
        let minutes = if self.eat(b':') {
            self.digits(2, 2)?
        } else {
            self.digits(2, 2).unwrap_or(0)
        };
        if hours >= 24 || minutes >= 60 {
            return None;
        }
        let seconds = (hours * 3600 + minutes * 60) as i32;
        Some(if sign == b'-' { -seconds } else { seconds })
    }

    /// Reads an offset that must be the last thing in the text.
    pub fn final_offset(&mut self) -> Option<i32> {
        let offset = self.offset()?;
        if !self.is_at_end() {
            return None;
        }
        Some(offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_finer_than_a_nanosecond_set_the_lowest_bit() {
        let fraction = |text: &str| TimeCursor::new(text.as_bytes()).fraction();
        assert_eq!(fraction("5"), Some(500_000_000));
        assert_eq!(fraction("500000000000"), Some(500_000_000));
        assert_eq!(fraction("500000000007"), Some(500_000_001));
    }
}
