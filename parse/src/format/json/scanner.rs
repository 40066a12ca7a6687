//! A pull scanner for JSON, which checks the syntax as it goes and builds nothing.
//!
//! It returns the positions of strings and values, and leaves their conversion to the columns. It
//! does not check UTF-8. Strings and digits are scanned eight bytes at a time, as one `u64`, where
//! the shortcuts in [`plain`] do not apply.

use std::ops::Range;

use super::escapes::unescape;
use super::plain;
use crate::slab::Cell;

/// Why a value could not be read to its end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum ScanError {
    /// The text ends before the value does.
    RanOut,
    Malformed,
    TooDeep,
    TooManyValues,
    /// A new document starts here, so the one that is still open was cut short.
    Unclosed,
}

pub(crate) type ScanResult<T = ()> = Result<T, ScanError>;

/// Multiplying a byte by this repeats it in all eight bytes of a word.
const EACH_BYTE: u64 = u64::from_le_bytes([1; 8]);
const TOP_BITS: u64 = EACH_BYTE * 0x80;

/// The text of a string, without its quotes and with its escapes still in it.
#[derive(Clone)]
pub(crate) struct Quoted {
    pub range: Range<usize>,
    pub has_escapes: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    pub text: &'a [u8],
    /// `text` and what follows it in its slab, for the shortcuts that read whole blocks. If it is
    /// empty, none is taken.
    pub padded: &'a [u8],
    pub position: usize,
    /// How many more levels of arrays and objects may open.
    pub depth_left: usize,
}

/// Sets the top bit of the first byte of `word` that is below `limit`. Bits after that may be set
/// wrongly.
#[inline(always)]
fn first_below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(EACH_BYTE * u64::from(limit)) & !word & TOP_BITS
}

/// As `first_below`, for the first byte that equals `byte`.
#[inline(always)]
fn first_equal(word: u64, byte: u8) -> u64 {
    first_below(word ^ (EACH_BYTE * u64::from(byte)), 1)
}

impl<'a> Scanner<'a> {
    /// A scanner for text that is not in a slab.
    pub fn new(text: &'a [u8], depth_left: usize) -> Self {
        Self {
            text,
            padded: &[],
            position: 0,
            depth_left,
        }
    }

    /// Skips whitespace, and returns the next byte without consuming it.
    #[inline]
    pub fn peek(&mut self) -> ScanResult<u8> {
        loop {
            match *self.text.get(self.position).ok_or(ScanError::RanOut)? {
                // Most JSON has no whitespace, so this case is tested first.
                byte @ b'!'.. => return Ok(byte),
                b' ' | b'\n' | b'\r' | b'\t' => self.position += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> ScanResult {
        if self.peek()? != byte {
            return Err(ScanError::Malformed);
        }
        self.position += 1;
        Ok(())
    }

    /// Consumes the opening bracket at the current position, and returns whether anything is
    /// inside. If not, it also consumes the bracket `close`.
    #[inline]
    pub fn enter(&mut self, close: u8) -> ScanResult<bool> {
        self.depth_left = self.depth_left.checked_sub(1).ok_or(ScanError::TooDeep)?;
        self.position += 1;
        if self.peek()? == close {
            return self.has_next(close);
        }
        Ok(true)
    }

    /// Consumes the comma or the bracket `close` after a member or an item, and returns whether
    /// another follows.
    #[inline]
    pub fn has_next(&mut self, close: u8) -> ScanResult<bool> {
        let byte = self.peek()?;
        if byte != b',' && byte != close {
            return Err(ScanError::Malformed);
        }
        self.position += 1;
        self.depth_left += usize::from(byte == close);
        Ok(byte != close)
    }

    /// Reads the object or array at the current position. `read` must consume one member or item on
    /// each call.
    #[inline]
    pub fn each(&mut self, close: u8, mut read: impl FnMut(&mut Self) -> ScanResult) -> ScanResult {
        let mut has_next = self.enter(close)?;
        while has_next {
            read(self)?;
            has_next = self.has_next(close)?;
        }
        Ok(())
    }

    #[inline]
    pub fn string(&mut self) -> ScanResult<Quoted> {
        self.expect(b'"')?;
        let start = self.position;
        let mut has_escapes = false;
        loop {
            while let Some(bytes) = self.text[self.position..].first_chunk() {
                let word = u64::from_le_bytes(*bytes);
                let stops =
                    first_equal(word, b'"') | first_equal(word, b'\\') | first_below(word, b' ');
                if stops != 0 {
                    self.position += stops.trailing_zeros() as usize / 8;
                    break;
                }
                self.position += 8;
            }
            match self.text[self.position..] {
                [b'"', ..] => {
                    self.position += 1;
                    return Ok(Quoted {
                        range: start..self.position - 1,
                        has_escapes,
                    });
                }
                [b'\\', ..] => {
                    self.escape()?;
                    has_escapes = true;
                }
                [0x20..=0xFF, ..] => self.position += 1,
                [] => return Err(ScanError::RanOut),
                _ => return Err(ScanError::Malformed),
            }
        }
    }

    fn escape(&mut self) -> ScanResult {
        let letter = *self.text.get(self.position + 1).ok_or(ScanError::RanOut)?;
        let digit_count = if letter == b'u' { 4 } else { 0 };
        let digits = self.text[self.position + 2..]
            .get(..digit_count)
            .ok_or(ScanError::RanOut)?;
        if !br#""\/bfnrtu"#.contains(&letter) || !digits.iter().all(u8::is_ascii_hexdigit) {
            return Err(ScanError::Malformed);
        }
        self.position += 2 + digit_count;
        Ok(())
    }

    /// Reads a member's name and its colon.
    pub fn name(&mut self) -> ScanResult<String> {
        let quoted = self.string()?;
        self.expect(b':')?;
        match self.text_of(&quoted) {
            Some(name) => Ok(name),
            None => Ok(String::from_utf8_lossy(&self.text[quoted.range]).into_owned()),
        }
    }

    /// Unescapes a string. Returns `None` if it is not valid Unicode, as with half a surrogate
    /// pair.
    pub fn text_of(&self, quoted: &Quoted) -> Option<String> {
        let mut text = Vec::new();
        unescape(&self.text[quoted.range.clone()], &mut text)?;
        String::from_utf8(text).ok()
    }

    /// Reads a string, and returns its text if that is JSON itself: objects or arrays, or such a
    /// string again.
    pub fn embedded_json(&mut self) -> ScanResult<Option<Vec<u8>>> {
        let quoted = self.string()?;
        let text = self.text_of(&quoted).unwrap_or_default();
        let start = text.trim_start().trim_start_matches(['"', '\\']);
        if !start.starts_with(['{', '[']) {
            return Ok(None);
        }
        let mut inner = Scanner::new(text.as_bytes(), self.depth_left);
        while inner.peek().is_ok() {
            if inner.value().is_err() {
                return Ok(None);
            }
        }
        Ok(Some(text.into_bytes()))
    }

    /// Skips one or more digits. A digit at the very end of the text gives `RanOut`, as more may
    /// follow.
    #[inline]
    fn digits(&mut self) -> ScanResult {
        let start = self.position;
        while let Some(bytes) = self.text[self.position..].first_chunk() {
            let word = u64::from_le_bytes(*bytes) ^ (EACH_BYTE * 0x30);
            // Digits are now 0 to 9. Adding 0x76 sets the top bit of every byte above 9.
            let non_digits = (((word & !TOP_BITS) + EACH_BYTE * 0x76) | word) & TOP_BITS;
            self.position += non_digits.trailing_zeros() as usize / 8;
            if non_digits != 0 {
                return if self.position > start {
                    Ok(())
                } else {
                    Err(ScanError::Malformed)
                };
            }
        }
        self.position += self.text[self.position..]
            .iter()
            .position(|byte| !byte.is_ascii_digit())
            .ok_or(ScanError::RanOut)?;
        if self.position > start {
            Ok(())
        } else {
            Err(ScanError::Malformed)
        }
    }

    #[inline]
    fn number(&mut self) -> ScanResult {
        self.position += usize::from(self.text[self.position] == b'-');
        let start = self.position;
        self.digits()?;
        if self.text[start] == b'0' && self.position > start + 1 {
            return Err(ScanError::Malformed);
        }
        if self.text[self.position] == b'.' {
            self.position += 1;
            self.digits()?;
        }
        // Setting this bit puts a letter in lower case.
        if self.text[self.position] | 0x20 == b'e' {
            self.position += 1 + usize::from(matches!(
                self.text.get(self.position + 1),
                Some(b'+' | b'-')
            ));
            self.digits()?;
        }
        Ok(())
    }

    /// Skips a literal. `NaN` and `Infinity` are not JSON, but Python writes them. Accepting them
    /// here means that they reject only their own record, as an invalid value.
    #[inline]
    fn word(&mut self) -> ScanResult {
        const WORDS: [&[u8]; 6] = [
            b"true",
            b"false",
            b"null",
            b"NaN",
            b"Infinity",
            b"-Infinity",
        ];
        let rest = &self.text[self.position..];
        if let Some(word) = WORDS.iter().find(|word| rest.starts_with(word)) {
            self.position += word.len();
            return Ok(());
        }
        if WORDS.iter().any(|word| word.starts_with(rest)) {
            return Err(ScanError::RanOut);
        }
        Err(ScanError::Malformed)
    }

    /// Reads the next value if it is plain, and returns its cell. If not, the scanner stays where it is.
    #[inline(always)]
    pub fn plain_value(&mut self) -> Option<Cell> {
        let value = plain::value(self.padded, self.position)?;
        if value.end >= self.text.len() {
            return None;
        }
        self.position = value.end;
        Some(value.cell)
    }

    /// Skips any value, and returns where it is.
    #[inline]
    pub fn value(&mut self) -> ScanResult<Range<usize>> {
        let first = self.peek()?;
        let start = self.position;
        match first {
            b'-' if self.text.get(start + 1) == Some(&b'I') => self.word(),
            b'-' | b'0'..=b'9' => self.number(),
            b'"' => self.string().map(drop),
            b'{' | b'[' => self.container(first),
            _ => self.word(),
        }?;
        Ok(start..self.position)
    }

    #[inline(never)]
    fn container(&mut self, open: u8) -> ScanResult {
        let close = if open == b'{' { b'}' } else { b']' };
        self.each(close, |scanner| {
            if open == b'{' {
                scanner.string()?;
                scanner.expect(b':')?;
            }
            if scanner.plain_value().is_none() {
                scanner.value()?;
            }
            Ok(())
        })
    }

    /// Skips an object or array by counting brackets, without checking the syntax. A line feed ends
    /// a string, so that a missing quote spoils only its line.
    pub fn skip_by_brackets(&mut self) -> ScanResult {
        let mut open = 0usize;
        let mut is_in_string = false;
        while let Some(&byte) = self.text.get(self.position) {
            self.position += 1;
            match byte {
                b'"' => is_in_string = !is_in_string,
                b'\n' => is_in_string = false,
                b'\\' if is_in_string => self.position += 1,
                _ if is_in_string => {}
                b'{' | b'[' => open += 1,
                b'}' | b']' if open <= 1 => return Ok(()),
                b'}' | b']' => open -= 1,
                _ => {}
            }
        }
        Err(ScanError::RanOut)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The length of the value that `text` starts with.
    fn value_len(text: &str) -> ScanResult<usize> {
        let mut scanner = Scanner::new(text.as_bytes(), 2);
        scanner.value().map(|range| range.len())
    }

    #[test]
    fn every_prefix_of_a_value_is_cut_short_and_not_malformed() {
        let text = r#"{"a long name\u00e9":[-12345678901.5e+3,null,-Infinity,"\""]}"#;
        assert_eq!(value_len(text), Ok(text.len()));
        for len in 0..text.len() {
            assert_eq!(value_len(&text[..len]), Err(ScanError::RanOut), "{len}");
        }
    }

    #[test]
    fn bad_syntax_and_deep_nesting_are_told_apart() {
        for text in [
            "[01]",
            "[1.]",
            "[1,]",
            r#""\x""#,
            "\"eight bytes\tand a tab\"",
        ] {
            assert_eq!(value_len(text), Err(ScanError::Malformed), "{text}");
        }
        assert_eq!(value_len("[[],[]]"), Ok(7));
        assert_eq!(value_len("[[[]]]"), Err(ScanError::TooDeep));
    }
}
