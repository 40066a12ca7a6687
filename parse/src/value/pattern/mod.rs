//! Reads times by the patterns of `java.text.SimpleDateFormat`, such as `dd/MM/yyyy HH:mm`.
//!
//! A pattern is split into tokens once, and checked for common mistakes. For each text, `read`
//! then collects the value of each field, and `resolve` makes one time of them. Nothing rolls
//! over: a time that does not exist, or whose fields contradict each other, is refused.

mod letters;
mod mistakes;
mod names;
mod offset;
mod read;
mod resolve;
mod token;
mod zone_names;

use std::sync::Arc;

use self::letters::{DAY_IN_MONTH, ISO_ZONE, MILLISECOND, MONTH, RFC_822_ZONE, YEAR};
use self::token::{Token, tokenize};
use self::zone_names::ZoneNameReader;
use super::civil::{self, DAY, SECOND};
use super::fixed::{FixedLayout, LayoutByte};
use super::locale::Locale;

#[derive(Debug, Clone)]
pub(crate) struct Pattern {
    tokens: Vec<Token>,
    locale: Arc<Locale>,
    zone_names: ZoneNameReader,
    /// The first instant that a two-digit year can mean, in microseconds.
    century_start: i64,
}

impl Pattern {
    /// `zone_name` is the feed's `time_zone`, and `now` is in Unix seconds.
    pub fn new(
        pattern: &str,
        locale: Arc<Locale>,
        zone_name: &str,
        now: i64,
    ) -> Result<Self, String> {
        if pattern.contains("%Y") || pattern.contains("%d") || pattern.contains("%H") {
            return Err(
                "this is a strftime pattern; use Java's letters, such as yyyy-MM-dd HH:mm:ss"
                    .into(),
            );
        }
        let tokens = tokenize(pattern.trim())?;
        mistakes::check(&tokens)?;
        Ok(Self {
            tokens,
            locale,
            zone_names: ZoneNameReader::new(zone_name),
            century_start: century_start(now),
        })
    }

    fn follows_decimal_mark(&self, index: usize) -> bool {
        match self.tokens[..index].last() {
            Some(Token::Literal(text)) => text.ends_with(['.', ',']),
            _ => false,
        }
    }

    /// The layout of values like `sample`, if every field has a fixed width.
    ///
    /// An offset at the end becomes literal text, so only values with the sample's offset match.
    pub fn fixed_layout(&mut self, sample: &[u8]) -> Option<FixedLayout> {
        let mut bytes = Vec::new();
        let mut seen_letters = Vec::new();
        let mut offset = None;
        for index in 0..self.tokens.len() {
            let is_last = index + 1 == self.tokens.len();
            match self.tokens[index] {
                Token::Literal(ref text) => {
                    if text.contains(char::is_numeric) {
                        return None;
                    }
                    bytes.extend(text.bytes().map(LayoutByte::Literal));
                }
                Token::Field {
                    letter: ISO_ZONE | RFC_822_ZONE,
                    ..
                } if is_last => {
                    let offset_text = sample.get(bytes.len()..)?;
                    if !matches!(offset_text, [b'Z'] | [b'+' | b'-', ..]) {
                        return None;
                    }
                    bytes.extend(offset_text.iter().copied().map(LayoutByte::Literal));
                    offset = Some(self.read(sample)?.offset?);
                }
                Token::Field { letter, count } => {
                    let has_fixed_width = match letter {
                        YEAR => count == 4 && self.locale.year_offset == 0,
                        MILLISECOND => count == 3 || self.follows_decimal_mark(index),
                        _ => count == 2,
                    };
                    if !has_fixed_width || seen_letters.contains(&letter) {
                        return None;
                    }
                    bytes.extend(std::iter::repeat_n(LayoutByte::Digit(letter), count));
                    seen_letters.push(letter);
                }
            }
        }
        let has_whole_date = [YEAR, MONTH, DAY_IN_MONTH]
            .iter()
            .all(|letter| seen_letters.contains(letter));
        if !has_whole_date {
            return None;
        }
        FixedLayout::new(&bytes, offset)
    }
}

/// As in Java, a two-digit year lies in the century that starts 80 years before `now`.
fn century_start(now: i64) -> i64 {
    const SECONDS_PER_DAY: i64 = DAY / SECOND;
    let (year, month, day) = civil::date(now.div_euclid(SECONDS_PER_DAY));
    // The day is added afterwards, since that year may have no 29 February.
    let first_of_month = civil::days(year.saturating_sub(80), month, 1).unwrap_or(0);
    let first_day = first_of_month + i64::from(day) - 1;
    first_day * DAY + now.rem_euclid(SECONDS_PER_DAY) * SECOND
}
