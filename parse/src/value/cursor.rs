//! Small steps through the text of a time.

pub(super) struct Cursor<'a>(pub &'a [u8]);

impl Cursor<'_> {
    pub fn eat(&mut self, byte: u8) -> bool {
        self.eat_if(|first| first == byte).is_some()
    }

    pub fn eat_if(&mut self, wanted: impl Fn(u8) -> bool) -> Option<u8> {
        let (&first, rest) = self.0.split_first().filter(|(first, _)| wanted(**first))?;
        self.0 = rest;
        Some(first)
    }

    pub fn expect(&mut self, byte: u8) -> Option<()> {
        if self.eat(byte) { Some(()) } else { None }
    }

    /// Skips spaces, no-break ones too, and says whether there were any.
    pub fn spaces(&mut self) -> bool {
        let before = self.0.len();
        while let [b' ' | b'\t', rest @ ..]
        | [0xC2, 0xA0, rest @ ..]
        | [0xE2, 0x80, 0xAF | 0x89, rest @ ..] = self.0
        {
            self.0 = rest;
        }
        self.0.len() < before
    }

    /// A number of `least` to `most` ASCII digits; `most` is at most 9.
    pub fn digits(&mut self, least: usize, most: usize) -> Option<u32> {
        let count = self
            .0
            .iter()
            .take(most)
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        let (digits, rest) = self.0.split_at(count);
        (count >= least).then(|| {
            self.0 = rest;
            digits
                .iter()
                .fold(0, |value, digit| value * 10 + u32::from(digit - b'0'))
        })
    }

    /// The digits after a decimal mark, as nanoseconds. What is finer sets the lowest bit, so that it is not overlooked.
    pub fn fraction(&mut self) -> Option<u32> {
        let before = self.0.len();
        let value = self.digits(1, 9)?;
        let mut nanos = value * 10u32.pow(9 - (before - self.0.len()) as u32);
        while let Some(digit) = self.eat_if(|byte| byte.is_ascii_digit()) {
            nanos |= u32::from(digit != b'0');
        }
        Some(nanos)
    }

    /// Which of `words` comes next, in any case.
    pub fn word(&mut self, words: &[&str]) -> Option<u32> {
        let starts = |word: &&str| {
            self.0
                .get(..word.len())
                .is_some_and(|w| w.eq_ignore_ascii_case(word.as_bytes()))
        };
        let index = words.iter().position(starts)?;
        self.0 = &self.0[words[index].len()..];
        Some(index as u32)
    }

    /// `±hh`, `±hhmm` or `±hh:mm`, in seconds.
    pub fn offset(&mut self) -> Option<i32> {
        let sign = self.eat_if(|byte| byte == b'+' || byte == b'-')?;
        let hours = self.digits(2, 2)?;
        let minutes = if self.eat(b':') {
            self.digits(2, 2)?
        } else {
            self.digits(2, 2).unwrap_or(0)
        };
        let seconds = (hours * 3600 + minutes * 60) as i32;
        (hours < 24 && minutes < 60).then_some(if sign == b'-' { -seconds } else { seconds })
    }
}
