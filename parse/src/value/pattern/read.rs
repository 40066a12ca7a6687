//! Matches a text against a pattern's tokens, and collects the value of each field.
//!
//! `rest` is always the text that has not been read yet. `None` means that the text does not fit.

use super::Pattern;
use super::letters::{
    AM_PM, ERA, GENERAL_ZONE, ISO_ZONE, MILLISECOND, MONTH, RFC_822_ZONE, WEEK_YEAR, WEEKDAY_NAME,
    WEEKDAY_NUMBER, YEAR,
};
use super::names::take_name;
use super::offset::{take_general_offset, take_iso_offset};
use super::resolve::TimeFields;
use super::token::Token;
use crate::value::locale::Locale;
use crate::value::parsed_time::ParsedTime;

/// A number of this many digits always fits 64 bits.
const DIGITS_MAX: usize = 18;

impl Pattern {
    pub fn read(&mut self, text: &[u8]) -> Option<ParsedTime> {
        let mut rest = str::from_utf8(text).ok()?;
        let mut fields = TimeFields::default();
        let mut zone_name = None;
        for (index, token) in self.tokens.iter().enumerate() {
            match *token {
                Token::Literal(ref literal) => rest = after_literal(rest, literal)?,
                Token::Field { letter, count } if token.is_numeric() => {
                    self.read_numeric_field(index, letter, count, &mut rest, &mut fields)?;
                }
                Token::Field { letter, count } => match letter {
                    ISO_ZONE => fields.offset = Some(take_iso_offset(&mut rest, count)?),
                    GENERAL_ZONE | RFC_822_ZONE => {
                        if let Some(offset) = take_general_offset(&mut rest) {
                            fields.offset = Some(offset);
                        } else {
                            let zones = self.locale.zones();
                            zone_name = Some(self.zone_names.take_name(&mut rest, zones)?);
                        }
                    }
                    _ => self.read_named_field(letter, &mut rest, &mut fields)?,
                },
            }
        }
        if !rest.is_empty() {
            return None;
        }

        let mut time = fields.resolve(&self.locale, self.century_start)?;
        if let Some(name) = zone_name
            && time.offset.is_none()
        {
            let zones = self.locale.zones();
            time.offset = Some(self.zone_names.offset(name, time.local, zones)?);
        }
        Some(time)
    }

    /// Reads the token at `index`, which is `letter` written `count` times.
    fn read_numeric_field(
        &self,
        index: usize,
        letter: u8,
        count: usize,
        rest: &mut &str,
        fields: &mut TimeFields,
    ) -> Option<()> {
        // As in Java, the count limits the digits only where another number follows directly.
        let is_before_number = self.tokens.get(index + 1).is_some_and(Token::is_numeric);
        let digits_max = if is_before_number { count } else { usize::MAX };
        if letter == MILLISECOND && self.follows_decimal_mark(index) {
            let nanos = take_fraction(rest, digits_max, &self.locale)?;
            return fields.set(letter, nanos);
        }
        let (value, digit_count) = take_number(rest, digits_max.min(DIGITS_MAX), &self.locale)?;
        match letter {
            MILLISECOND if value >= 1000 => None,
            MILLISECOND => fields.set(letter, value * 1_000_000),
            YEAR | WEEK_YEAR if digit_count == 2 && count <= 2 => {
                fields.set_two_digit_year(letter, value)
            }
            YEAR | WEEK_YEAR if digit_count < 4 => None,
            _ => fields.set(letter, value),
        }
    }

    /// Reads an era, a weekday, AM or PM, or a month, and stores it as its number.
    fn read_named_field(&self, letter: u8, rest: &mut &str, fields: &mut TimeFields) -> Option<()> {
        let locale = &self.locale;
        let mut take = |names| take_name(rest, names).map(u64::from);
        match letter {
            ERA => fields.set(ERA, take(&locale.eras)?),
            AM_PM => fields.set(AM_PM, take(&locale.am_pm)?),
            WEEKDAY_NAME => fields.set(WEEKDAY_NUMBER, take(&locale.weekdays)? + 1),
            _ => fields.set(MONTH, take(&locale.months)? + 1),
        }
    }
}

/// The text after `literal`, in which any run of spaces matches any other.
fn after_literal<'a>(mut text: &'a str, literal: &str) -> Option<&'a str> {
    let mut is_after_space = false;
    for character in literal.chars() {
        if character.is_whitespace() {
            let trimmed = text.trim_start();
            if trimmed.len() == text.len() && !is_after_space {
                return None;
            }
            text = trimmed;
            is_after_space = true;
        } else {
            text = text.strip_prefix(character)?;
            is_after_space = false;
        }
    }
    Some(text)
}

/// Returns the number that comes next, and how many digits it has.
fn take_number(rest: &mut &str, digits_max: usize, locale: &Locale) -> Option<(u64, u32)> {
    *rest = rest.trim_start_matches([' ', '\t']);
    let mut value = 0;
    let mut digit_count = 0;
    for character in rest.chars().take(digits_max) {
        let Some(digit) = locale.digit(character) else {
            break;
        };
        value = value * 10 + u64::from(digit);
        digit_count += 1;
        *rest = &rest[character.len_utf8()..];
    }
    if digit_count == 0 {
        return None;
    }
    Some((value, digit_count))
}

/// Reads the digits after a decimal mark as nanoseconds. Anything finer sets the lowest bit.
fn take_fraction(rest: &mut &str, digits_max: usize, locale: &Locale) -> Option<u64> {
    let (value, digit_count) = take_number(rest, digits_max.min(9), locale)?;
    let mut nanos = value * 10u64.pow(9 - digit_count);
    for character in rest.chars().take(digits_max - digit_count as usize) {
        let Some(digit) = locale.digit(character) else {
            break;
        };
        nanos |= u64::from(digit != 0);
        *rest = &rest[character.len_utf8()..];
    }
    Some(nanos)
}
