//! Numbers as a locale writes them, rewritten to their plain form.

use std::sync::Arc;

use super::Misfit;
use super::locale::{Locale, NumberForm};
use super::number::NOT_A_NUMBER;

const NOT_IN_LOCALE: Misfit =
    "is not a number in this locale; check locale, or add it to null_values if it means none";

#[derive(Debug, Clone, Default)]
pub(crate) struct NumberReader {
    locale: Option<Arc<Locale>>,
    is_among_json: bool,
    plain: Vec<u8>,
    other: Vec<u8>,
}

impl NumberReader {
    pub fn new(locale: Option<Arc<Locale>>) -> Self {
        Self {
            locale,
            ..Self::default()
        }
    }

    /// The column also gets JSON numbers, in which the marks mean something else.
    pub fn among_json(self, is_among_json: bool) -> Self {
        Self {
            is_among_json,
            ..self
        }
    }

    /// The decimal mark and the grouping mark, as the vector kernel takes them: single bytes with one meaning.
    pub fn marks(&self) -> (u8, Option<u8>) {
        /// No valid text holds it.
        const NONE: u8 = 0xFF;
        let Some(Locale { numbers: forms, .. }) = self.locale.as_deref() else {
            return (b'.', None);
        };
        let is_clear = |mark: &char| {
            mark.is_ascii()
                && !self.is_among_json
                && !(forms.iter().any(|form| form.decimal == *mark)
                    && forms.iter().any(|form| form.group == *mark))
        };
        let group = if forms[0].group.is_whitespace() {
            ' '
        } else {
            forms[0].group
        };
        let decimal = Some(forms[0].decimal)
            .filter(is_clear)
            .map_or(NONE, |mark| mark as u8);
        (decimal, Some(group).filter(is_clear).map(|mark| mark as u8))
    }

    pub fn read<T>(
        &mut self,
        text: &[u8],
        parse: impl Fn(&[u8]) -> Result<T, Misfit>,
    ) -> Result<T, Misfit> {
        let Some(locale) = &self.locale else {
            return parse(text).map_err(|misfit| match misfit {
                NOT_A_NUMBER if text.contains(&b',') => {
                    "is not a number as written with no locale; set format.locale"
                }
                other => other,
            });
        };
        let text = str::from_utf8(text).map_err(|_| NOT_IN_LOCALE)?;
        let mut is_read = false;
        for form in &locale.numbers {
            let out = if is_read {
                &mut self.other
            } else {
                &mut self.plain
            };
            if rewrite(text, locale, form, out).is_some()
                && std::mem::replace(&mut is_read, true)
                && self.other != self.plain
            {
                return Err(
                    "has two readings, as versions of Java differ on this locale; set a locale that has one",
                );
            }
        }
        let parsed = if is_read {
            parse(&self.plain)
        } else {
            Err(NOT_A_NUMBER)
        };
        parsed.map_err(|misfit| {
            if misfit == NOT_A_NUMBER {
                NOT_IN_LOCALE
            } else {
                misfit
            }
        })
    }
}

fn is_direction_mark(character: char) -> bool {
    matches!(character, '\u{61C}' | '\u{200E}' | '\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

fn is_group_mark(character: char, form: &NumberForm) -> bool {
    let is_apostrophe = |mark| matches!(mark, '\'' | '’');
    character == form.group
        || character.is_whitespace() && !character.is_control() && form.group.is_whitespace()
        || is_apostrophe(character) && is_apostrophe(form.group)
}

/// Translates the symbols and drops the grouping, if that is in its place. The plain parser judges the rest.
fn rewrite(text: &str, locale: &Locale, form: &NumberForm, out: &mut Vec<u8>) -> Option<()> {
    out.clear();
    let mut groups = Groups::default();
    let mut rest = text;
    let mut is_whole_part = true;
    while let Some(character) = rest.chars().next() {
        let mut len = character.len_utf8();
        if let Some(digit) = locale.digit(character) {
            if is_whole_part {
                groups.digit(digit);
            }
            out.push(b'0' + digit as u8);
        } else if is_whole_part && is_group_mark(character, form) {
            groups.mark(form.group_len)?;
        } else if rest.starts_with(&form.exponent) || matches!(character, 'e' | 'E') {
            len = if rest.starts_with(&form.exponent) {
                form.exponent.len()
            } else {
                1
            };
            is_whole_part = false;
            out.push(b'e');
        } else if character == form.decimal {
            is_whole_part = false;
            out.push(b'.');
        } else if matches!(character, '-' | '−' | '+') {
            out.push(if character == '+' { b'+' } else { b'-' });
        } else if !is_direction_mark(character) {
            return None;
        }
        rest = &rest[len..];
    }
    if groups.first.is_some() && groups.len != 3 {
        return None;
    }
    Some(())
}

/// The groups of a number's whole part, as they pass.
#[derive(Default)]
struct Groups {
    len: usize,
    first: Option<usize>,
    inner: Option<usize>,
    has_leading_zero: bool,
}

impl Groups {
    fn digit(&mut self, digit: u32) {
        self.has_leading_zero |= digit == 0 && self.len == 0 && self.first.is_none();
        self.len += 1;
    }

    /// Java writes threes even where the locale has twos.
    fn mark(&mut self, local_len: usize) -> Option<()> {
        let len = std::mem::take(&mut self.len);
        let is_in_place = match self.first {
            None => (1..=3).contains(self.first.insert(len)) && !self.has_leading_zero,
            Some(first) => {
                (len == 3 || len == local_len)
                    && first <= len
                    && *self.inner.get_or_insert(len) == len
            }
        };
        if is_in_place { Some(()) } else { None }
    }
}
