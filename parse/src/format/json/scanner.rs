//! Steps through JSON text, and checks it on the way.

use std::ops::Range;

/// Why a value could not be read to its end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Halt {
    RanOut,
    Malformed,
    TooDeep,
    TooManyValues,
    /// What stands here starts afresh, so what is open around it was cut short.
    Unclosed,
}

pub(crate) type Step<T = ()> = Result<T, Halt>;

const ONES: u64 = u64::from_le_bytes([1; 8]);
const HIGHS: u64 = ONES * 0x80;

/// What stands between two quotes.
#[derive(Clone)]
pub(crate) struct Quoted {
    pub range: Range<usize>,
    pub has_escapes: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    pub text: &'a [u8],
    pub at: usize,
    /// How many more levels may open.
    pub depth: usize,
}

impl Scanner<'_> {
    /// Moves to the next byte that is no space.
    #[inline]
    pub fn peek(&mut self) -> Step<u8> {
        loop {
            match *self.text.get(self.at).ok_or(Halt::RanOut)? {
                byte @ b'!'.. => return Ok(byte),
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Step {
        (self.peek()? == byte)
            .then(|| self.at += 1)
            .ok_or(Halt::Malformed)
    }

    /// Steps into the object or array that stands here, and says whether it holds anything.
    #[inline]
    pub fn open(&mut self, close: u8) -> Step<bool> {
        self.depth = self.depth.checked_sub(1).ok_or(Halt::TooDeep)?;
        self.at += 1;
        Ok(self.peek()? != close || self.more(close)?)
    }

    /// After a member or an item: whether another follows.
    #[inline]
    pub fn more(&mut self, close: u8) -> Step<bool> {
        let byte = self.peek()?;
        if byte != b',' && byte != close {
            return Err(Halt::Malformed);
        }
        self.at += 1;
        self.depth += usize::from(byte == close);
        Ok(byte != close)
    }

    /// Calls `each` at every member's name or every item.
    #[inline]
    pub fn each(&mut self, close: u8, mut each: impl FnMut(&mut Self) -> Step) -> Step {
        let mut has_more = self.open(close)?;
        while has_more {
            each(self)?;
            has_more = self.more(close)?;
        }
        Ok(())
    }

    #[inline]
    pub fn string(&mut self) -> Step<Quoted> {
        self.expect(b'"')?;
        let start = self.at;
        let mut has_escapes = false;
        loop {
            while let Some(bytes) = self.text[self.at..].first_chunk() {
                let word = u64::from_le_bytes(*bytes);
                let below = |word: u64, byte: u64| word.wrapping_sub(ONES * byte) & !word;
                let stops = (below(word ^ (ONES * 0x22), 1)
                    | below(word ^ (ONES * 0x5C), 1)
                    | below(word, 0x20))
                    & HIGHS;
                if stops != 0 {
                    self.at += stops.trailing_zeros() as usize / 8;
                    break;
                }
                self.at += 8;
            }
            match self.text[self.at..] {
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(Quoted {
                        range: start..self.at - 1,
                        has_escapes,
                    });
                }
                [b'\\', ..] => has_escapes = self.escape().map(|()| true)?,
                [0x20..=0xFF, ..] => self.at += 1,
                [] => return Err(Halt::RanOut),
                _ => return Err(Halt::Malformed),
            }
        }
    }

    fn escape(&mut self) -> Step {
        let letter = *self.text.get(self.at + 1).ok_or(Halt::RanOut)?;
        let digits = self.text[self.at + 2..]
            .get(..if letter == b'u' { 4 } else { 0 })
            .ok_or(Halt::RanOut)?;
        let is_valid =
            br#""\/bfnrtu"#.contains(&letter) && digits.iter().all(u8::is_ascii_hexdigit);
        is_valid
            .then(|| self.at += 2 + digits.len())
            .ok_or(Halt::Malformed)
    }

    /// A member's name and its colon.
    pub fn name(&mut self) -> Step<String> {
        let quoted = self.string()?;
        self.expect(b':')?;
        Ok(self
            .text_of(&quoted)
            .unwrap_or_else(|| String::from_utf8_lossy(&self.text[quoted.range]).into_owned()))
    }

    /// `None` if it holds half a character.
    pub fn text_of(&self, quoted: &Quoted) -> Option<String> {
        serde_json::from_slice(&self.text[quoted.range.start - 1..=quoted.range.end]).ok()
    }

    #[inline]
    fn digits(&mut self) -> Step {
        let start = self.at;
        while let Some(bytes) = self.text[self.at..].first_chunk() {
            let word = u64::from_le_bytes(*bytes) ^ (ONES * 0x30);
            let others = (((word & !HIGHS) + ONES * 0x76) | word) & HIGHS;
            self.at += others.trailing_zeros() as usize / 8;
            if others != 0 {
                return if self.at > start {
                    Ok(())
                } else {
                    Err(Halt::Malformed)
                };
            }
        }
        self.at += self.text[self.at..]
            .iter()
            .position(|byte| !byte.is_ascii_digit())
            .ok_or(Halt::RanOut)?;
        if self.at > start {
            Ok(())
        } else {
            Err(Halt::Malformed)
        }
    }

    #[inline]
    fn number(&mut self) -> Step {
        self.at += usize::from(self.text[self.at] == b'-');
        let start = self.at;
        self.digits()?;
        if self.text[start] == b'0' && self.at > start + 1 {
            return Err(Halt::Malformed);
        }
        if self.text[self.at] == b'.' {
            self.at += 1;
            self.digits()?;
        }
        if self.text[self.at] | 0x20 == b'e' {
            self.at += 1 + usize::from(matches!(self.text.get(self.at + 1), Some(b'+' | b'-')));
            self.digits()?;
        }
        Ok(())
    }

    /// Python writes `NaN` and `Infinity`. Taking them as words makes only their own record a reject.
    #[inline]
    fn word(&mut self) -> Step {
        const WORDS: [&[u8]; 6] = [
            b"true",
            b"false",
            b"null",
            b"NaN",
            b"Infinity",
            b"-Infinity",
        ];
        let rest = &self.text[self.at..];
        let found = WORDS
            .iter()
            .find(|word| rest.starts_with(word))
            .map(|word| self.at += word.len());
        found.ok_or_else(|| {
            if WORDS.iter().any(|word| word.starts_with(rest)) {
                Halt::RanOut
            } else {
                Halt::Malformed
            }
        })
    }

    /// Passes over any value, and says where it stood.
    #[inline]
    pub fn value(&mut self) -> Step<Range<usize>> {
        let first = self.peek()?;
        let start = self.at;
        match first {
            b'-' if self.text.get(start + 1) == Some(&b'I') => self.word(),
            b'-' | b'0'..=b'9' => self.number(),
            b'"' => self.string().map(drop),
            b'{' | b'[' => self.container(first),
            _ => self.word(),
        }?;
        Ok(start..self.at)
    }

    #[inline(never)]
    fn container(&mut self, open: u8) -> Step {
        self.each(open + 2, |scanner| {
            if open == b'{' {
                scanner.string()?;
                scanner.expect(b':')?;
            }
            scanner.value().map(drop)
        })
    }

    /// Passes over an object or array by its brackets alone.
    pub fn brackets(&mut self) -> Step {
        let mut open = 0usize;
        let mut is_in_string = false;
        while let Some(&byte) = self.text.get(self.at) {
            self.at += 1;
            match byte {
                b'"' => is_in_string = !is_in_string,
                b'\n' => is_in_string = false,
                b'\\' if is_in_string => self.at += 1,
                _ if is_in_string => {}
                b'{' | b'[' => open += 1,
                b'}' | b']' if open <= 1 => return Ok(()),
                b'}' | b']' => open -= 1,
                _ => {}
            }
        }
        Err(Halt::RanOut)
    }
}
