//! `java.text.SimpleDateFormat` patterns, compiled once.

mod read;
mod resolve;
mod traps;

use std::sync::Arc;

pub(super) use self::read::starts_with_name;
use super::civil::{self, DAY, SECOND};
use super::fixed::{Fixed, Slot};
use super::locale::Locale;
use super::zone::NamedZones;

const LETTERS: &str = "GyYMLwWDdFEuaHkKhmsSzZX";

#[derive(Debug, Clone, PartialEq)]
enum Token {
    Literal(String),
    Field { letter: u8, count: usize },
}

impl Token {
    fn is_numeric(&self) -> bool {
        match *self {
            Self::Field {
                letter: b'M' | b'L',
                count,
            } => count <= 2,
            Self::Field { letter, .. } => !b"GEazZX".contains(&letter),
            Self::Literal(_) => false,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Pattern {
    tokens: Vec<Token>,
    locale: Arc<Locale>,
    zones: NamedZones,
    /// The first instant that a two-digit year can mean, in microseconds.
    century_start: i64,
}

fn tokens(pattern: &str) -> Result<Vec<Token>, String> {
    let mut tokens = Vec::new();
    let mut is_quoted = false;
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '\'' && characters.next_if_eq(&'\'').is_none() {
            is_quoted = !is_quoted;
        } else if is_quoted || !character.is_ascii_alphabetic() {
            match tokens.last_mut() {
                Some(Token::Literal(text)) => text.push(character),
                _ => tokens.push(Token::Literal(character.into())),
            }
        } else if LETTERS.contains(character) {
            let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&character)).count();
            tokens.push(Token::Field {
                letter: character as u8,
                count,
            });
        } else {
            return Err(format!(
                "`{character}` is no pattern letter; if it is text, quote it as '{character}'"
            ));
        }
    }
    if is_quoted {
        Err("a quote is never closed; write '' for an apostrophe".into())
    } else {
        Ok(tokens)
    }
}

impl Pattern {
    /// `now` is in Unix seconds.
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
        let tokens = tokens(pattern.trim())?;
        traps::check(&tokens)?;
        let (year, month, day) = civil::date(now.div_euclid(86_400));
        let first_day =
            civil::days(year.saturating_sub(80), month, 1).unwrap_or(0) + i64::from(day) - 1;
        let century_start = first_day * DAY + now.rem_euclid(86_400) * SECOND;
        Ok(Self {
            tokens,
            locale,
            zones: NamedZones::new(zone_name),
            century_start,
        })
    }

    fn is_fraction(&self, index: usize) -> bool {
        matches!(self.tokens[..index].last(), Some(Token::Literal(text)) if text.ends_with(['.', ',']))
    }

    /// The layout of values like `sample`, if every field has a fixed width. A closing offset must be the sample's.
    pub fn fixed(&mut self, sample: &[u8]) -> Option<Fixed> {
        let mut slots = Vec::new();
        let mut seen = Vec::new();
        let mut offset = None;
        for index in 0..self.tokens.len() {
            match self.tokens[index] {
                Token::Literal(ref text) if !text.contains(char::is_numeric) => {
                    slots.extend(text.bytes().map(Slot::Literal));
                }
                Token::Field {
                    letter: b'X' | b'Z',
                    ..
                } if index + 1 == self.tokens.len() => {
                    let suffix = sample
                        .get(slots.len()..)
                        .filter(|rest| matches!(rest, [b'Z'] | [b'+' | b'-', ..]))?;
                    slots.extend(suffix.iter().copied().map(Slot::Literal));
                    offset = Some(self.read(sample)?.offset?);
                }
                Token::Field { letter, count } if !seen.contains(&letter) => {
                    let has_width = match letter {
                        b'y' => count == 4 && self.locale.year_offset == 0,
                        b'S' => count == 3 || self.is_fraction(index),
                        _ => count == 2,
                    };
                    has_width
                        .then(|| slots.extend(std::iter::repeat_n(Slot::Digit(letter), count)))?;
                    seen.push(letter);
                }
                _ => return None,
            }
        }
        b"yMd"
            .iter()
            .all(|letter| seen.contains(letter))
            .then(|| Fixed::new(&slots, offset))?
    }
}
