//! Walks a text along a pattern, and notes what each field says.

use super::resolve::Fields;
use super::{Pattern, Token};
use crate::value::cursor::Cursor;
use crate::value::locale::{Locale, Names};
use crate::value::standard::Reading;

impl Pattern {
    pub fn read(&mut self, text: &[u8]) -> Option<Reading> {
        let mut rest = str::from_utf8(text).ok()?;
        let mut fields = Fields::default();
        for (index, token) in self.tokens.iter().enumerate() {
            match *token {
                Token::Literal(ref literal) => rest = after_literal(rest, literal)?,
                Token::Field { letter, count } if token.is_numeric() => {
                    // Only a neighbour makes the width count.
                    let most = if self.tokens.get(index + 1).is_some_and(Token::is_numeric) {
                        count
                    } else {
                        usize::MAX
                    };
                    if letter == b'S' && self.is_fraction(index) {
                        fields.set(letter, fraction(&mut rest, most, &self.locale)?)?;
                        continue;
                    }
                    let (value, digits) = number(&mut rest, most.min(18), &self.locale)?;
                    match letter {
                        b'S' => fields.set(letter, (value < 1000).then(|| value * 1_000_000)?)?,
                        b'y' | b'Y' if digits == 2 && count <= 2 => {
                            fields.set_short_year(letter, value)?
                        }
                        b'y' | b'Y' if digits < 4 => return None,
                        _ => fields.set(letter, value)?,
                    }
                }
                Token::Field {
                    letter: b'X',
                    count,
                } => fields.offset = Some(iso_offset(&mut rest, count)?),
                Token::Field {
                    letter: b'z' | b'Z',
                    ..
                } => match general_offset(&mut rest) {
                    Some(offset) => fields.offset = Some(offset),
                    None => {
                        fields.zone = Some(self.zones.take_name(&mut rest, self.locale.zones())?)
                    }
                },
                Token::Field { letter, .. } => {
                    let (letter, names, first) = match letter {
                        b'G' => (letter, &self.locale.eras, 0),
                        b'E' => (b'u', &self.locale.weekdays, 1),
                        b'a' => (letter, &self.locale.halves, 0),
                        _ => (b'M', &self.locale.months, 1),
                    };
                    fields.set(letter, u64::from(first + name(&mut rest, names)?))?;
                }
            }
        }
        let mut reading = rest
            .is_empty()
            .then(|| fields.resolve(&self.locale, self.century_start))??;
        if let (Some(name), None) = (fields.zone, reading.offset) {
            reading.offset = Some(
                self.zones
                    .offset(name, reading.local, self.locale.zones())?,
            );
        }
        Some(reading)
    }
}

/// Any run of spaces stands for any other.
fn after_literal<'a>(mut text: &'a str, literal: &str) -> Option<&'a str> {
    let mut was_space = false;
    for character in literal.chars() {
        text = match character.is_whitespace() {
            true => Some(text.trim_start()).filter(|rest| was_space || rest.len() < text.len())?,
            false => text.strip_prefix(character)?,
        };
        was_space = character.is_whitespace();
    }
    Some(text)
}

/// The value, and how many digits it had.
fn number(rest: &mut &str, most: usize, locale: &Locale) -> Option<(u64, u32)> {
    *rest = rest.trim_start_matches([' ', '\t']);
    let mut value = 0;
    let mut digits = 0;
    for character in rest.chars().take(most) {
        let Some(digit) = locale.digit(character) else {
            break;
        };
        (value, digits, *rest) = (
            value * 10 + u64::from(digit),
            digits + 1,
            &rest[character.len_utf8()..],
        );
    }
    (digits > 0).then_some((value, digits))
}

/// Up to `most` digits after a decimal mark, as `Cursor::fraction` gives them.
fn fraction(rest: &mut &str, most: usize, locale: &Locale) -> Option<u64> {
    let (value, digits) = number(rest, most.min(9), locale)?;
    let mut nanos = value * 10u64.pow(9 - digits);
    for character in rest.chars().take(most - digits as usize) {
        let Some(digit) = locale.digit(character) else {
            break;
        };
        nanos |= u64::from(digit != 0);
        *rest = &rest[character.len_utf8()..];
    }
    Some(nanos)
}

/// The length of `name` at the start of `text`, in any case.
pub(in crate::value) fn starts_with_name(text: &str, name: &str) -> Option<usize> {
    let mut characters = text.chars();
    let is_alike = |a: char, b: char| match a.is_ascii() && b.is_ascii() {
        true => a.eq_ignore_ascii_case(&b),
        false => {
            a.to_uppercase().eq(b.to_uppercase())
                || a.to_lowercase().next() == b.to_lowercase().next()
                || a.is_whitespace() && b.is_whitespace()
        }
    };
    let matches = name.chars().all(|wanted| {
        characters
            .next()
            .is_some_and(|found| is_alike(found, wanted))
    });
    (matches && !name.is_empty()).then(|| text.len() - characters.as_str().len())
}

/// The longest name that comes next, unless it stands for two things.
fn name(rest: &mut &str, names: &Names) -> Option<u32> {
    let mut longest = 0;
    let mut found = None;
    for (name, value) in names {
        match starts_with_name(rest, name) {
            Some(len) if len > longest => (longest, found) = (len, Some(*value)),
            Some(len) if len == longest && found != Some(*value) => found = None,
            _ => {}
        }
    }
    *rest = &rest[longest..];
    found
}

/// Reads with a byte cursor, which only ever passes ASCII.
fn advance<T>(rest: &mut &str, read: impl FnOnce(&mut Cursor) -> Option<T>) -> Option<T> {
    let mut at = Cursor(rest.trim_start_matches([' ', '\t']).as_bytes());
    read(&mut at).inspect(|_| *rest = &rest[rest.len() - at.0.len()..])
}

fn signed_offset(
    at: &mut Cursor,
    least_digits: usize,
    minutes: impl FnOnce(&mut Cursor) -> Option<u32>,
) -> Option<i32> {
    let sign = if at.eat_if(|byte| matches!(byte, b'+' | b'-'))? == b'-' {
        -60
    } else {
        60
    };
    let hours = at.digits(least_digits, 2)?;
    let minutes = minutes(at)?;
    (hours * 60 + minutes <= 14 * 60 && minutes < 60)
        .then_some(sign * (hours * 60 + minutes) as i32)
}

fn colon_minutes(at: &mut Cursor) -> Option<u32> {
    at.expect(b':').and_then(|()| at.digits(2, 2))
}

fn iso_offset(rest: &mut &str, count: usize) -> Option<i32> {
    advance(rest, |at| match count {
        _ if at.eat(b'Z') => Some(0),
        1 => signed_offset(at, 2, |_| Some(0)),
        2 => signed_offset(at, 2, |at| at.digits(2, 2)),
        _ => signed_offset(at, 2, colon_minutes),
    })
}

/// `-0800`, `GMT-8:00` or `GMT`.
fn general_offset(rest: &mut &str) -> Option<i32> {
    advance(rest, |at| match (at.word(&["GMT"]), at.0.first()) {
        (None, _) => signed_offset(at, 2, |at| at.digits(2, 2)),
        (Some(_), Some(b'+' | b'-')) => signed_offset(at, 1, colon_minutes),
        (Some(_), _) => Some(0),
    })
}
