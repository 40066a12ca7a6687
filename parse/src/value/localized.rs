//! Reads numbers as a locale writes them, such as `1.234,5` in German.
//!
//! A text is rewritten to the plain form that `number` parses. A locale may have several number
//! forms, because versions of Java differ. All forms that fit a text must agree on its value.

use std::sync::Arc;

use super::ValueError;
use super::locale::{Locale, NumberForm};
use super::number::NOT_A_NUMBER;

const NOT_IN_LOCALE: ValueError =
    "is not a number in this locale; check locale, or add it to null_values if it means null";
const NEEDS_LOCALE: ValueError =
    "is not a plain number; if it uses a locale's separators, set format.locale";
const AMBIGUOUS: ValueError = "is ambiguous, because versions of Java read it differently in \
                               this locale; set a locale in which it is unambiguous";

#[derive(Debug, Clone, Default)]
pub(crate) struct NumberReader {
    locale: Option<Arc<Locale>>,
    is_among_json: bool,
    /// The plain text by the first number form that fits.
    plain: Vec<u8>,
    /// The plain text by a later form, to compare with the first.
    alternative: Vec<u8>,
}

impl NumberReader {
    pub fn new(locale: Option<Arc<Locale>>) -> Self {
        Self {
            locale,
            ..Self::default()
        }
    }

    /// Says whether the column also gets JSON numbers, to which the locale's marks do not apply.
    pub fn among_json(self, is_among_json: bool) -> Self {
        Self {
            is_among_json,
            ..self
        }
    }

    /// The decimal mark and the grouping mark for the vector kernel.
    ///
    /// The kernel only takes a mark that is one byte and has one meaning. It leaves values with
    /// any other mark to `read`.
    pub fn marks(&self) -> (u8, Option<u8>) {
        /// No valid UTF-8 holds this byte.
        const NO_MARK: u8 = 0xFF;

        let Some(locale) = &self.locale else {
            return (b'.', None);
        };
        let forms = &locale.numbers;
        let for_kernel = |mark: char| {
            let is_decimal = forms.iter().any(|form| form.decimal == mark);
            let is_group = forms.iter().any(|form| form.group == mark);
            let is_ambiguous = self.is_among_json || (is_decimal && is_group);
            if is_ambiguous || !mark.is_ascii() {
                return None;
            }
            Some(mark as u8)
        };
        let group = if forms[0].group.is_whitespace() {
            ' '
        } else {
            forms[0].group
        };
        let decimal = for_kernel(forms[0].decimal).unwrap_or(NO_MARK);
        (decimal, for_kernel(group))
    }

    /// Rewrites `text` to its plain form, and hands that to `parse`.
    pub fn read<T>(
        &mut self,
        text: &[u8],
        parse: impl Fn(&[u8]) -> Result<T, ValueError>,
    ) -> Result<T, ValueError> {
        let Some(locale) = &self.locale else {
            return match parse(text) {
                Err(NOT_A_NUMBER) if text.contains(&b',') => Err(NEEDS_LOCALE),
                result => result,
            };
        };
        let text = str::from_utf8(text).map_err(|_| NOT_IN_LOCALE)?;
        let mut has_plain = false;
        for form in &locale.numbers {
            let out = if has_plain {
                &mut self.alternative
            } else {
                &mut self.plain
            };
            if rewrite_as_plain(text, locale, form, out).is_none() {
                continue;
            }
            if has_plain && self.alternative != self.plain {
                return Err(AMBIGUOUS);
            }
            has_plain = true;
        }
        if !has_plain {
            return Err(NOT_IN_LOCALE);
        }
        match parse(&self.plain) {
            Err(NOT_A_NUMBER) => Err(NOT_IN_LOCALE),
            result => result,
        }
    }
}

/// Locales that are written from right to left put these invisible characters around a sign.
fn is_direction_mark(character: char) -> bool {
    matches!(
        character,
        '\u{61C}' | '\u{200E}' | '\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}'
    )
}

/// Any space may stand for a locale's space, and either apostrophe for its apostrophe.
fn is_group_mark(character: char, form: &NumberForm) -> bool {
    if character == form.group {
        return true;
    }
    if character.is_whitespace() {
        return !character.is_control() && form.group.is_whitespace();
    }
    let is_apostrophe = |mark| matches!(mark, '\'' | '’');
    is_apostrophe(character) && is_apostrophe(form.group)
}

/// Translates the digits and symbols, and drops the grouping marks.
///
/// Returns `None` for a foreign character or a misplaced grouping mark. Whether the result is a
/// number is left to the plain parser.
fn rewrite_as_plain(
    text: &str,
    locale: &Locale,
    form: &NumberForm,
    out: &mut Vec<u8>,
) -> Option<()> {
    out.clear();
    let mut grouping = Grouping::default();
    let mut rest = text;
    let mut is_whole_part = true;
    while let Some(character) = rest.chars().next() {
        let mut len = character.len_utf8();
        if let Some(digit) = locale.digit(character) {
            if is_whole_part {
                grouping.add_digit(digit);
            }
            out.push(b'0' + digit as u8);
        } else if is_whole_part && is_group_mark(character, form) {
            grouping.end_group(form.group_len)?;
        } else if rest.starts_with(&form.exponent) {
            len = form.exponent.len();
            is_whole_part = false;
            out.push(b'e');
        } else if matches!(character, 'e' | 'E') {
            is_whole_part = false;
            out.push(b'e');
        } else if character == form.decimal {
            is_whole_part = false;
            out.push(b'.');
        } else if matches!(character, '-' | '−') {
            out.push(b'-');
        } else if character == '+' {
            out.push(b'+');
        } else if !is_direction_mark(character) {
            return None;
        }
        rest = &rest[len..];
    }
    grouping.finish()
}

/// Checks that the grouping marks in a number's whole part are in their places.
///
/// The first group has one to three digits, the inner groups are all of one length, and the last
/// group has three digits. A method returns `None` once that is broken.
#[derive(Default)]
struct Grouping {
    current_len: usize,
    first_len: Option<usize>,
    inner_len: Option<usize>,
    has_leading_zero: bool,
}

impl Grouping {
    fn add_digit(&mut self, digit: u32) {
        self.has_leading_zero |= digit == 0 && self.current_len == 0 && self.first_len.is_none();
        self.current_len += 1;
    }

    fn end_group(&mut self, locale_group_len: usize) -> Option<()> {
        let len = std::mem::take(&mut self.current_len);
        let is_valid = match self.first_len {
            None => {
                self.first_len = Some(len);
                (1..=3).contains(&len) && !self.has_leading_zero
            }
            Some(first_len) => {
                let inner_len = *self.inner_len.get_or_insert(len);
                // Java writes groups of three even where the locale has groups of two.
                let is_allowed_len = len == 3 || len == locale_group_len;
                is_allowed_len && len == inner_len && first_len <= len
            }
        };
        if is_valid { Some(()) } else { None }
    }

    fn finish(&self) -> Option<()> {
        let has_marks = self.first_len.is_some();
        if has_marks && self.current_len != 3 {
            return None;
        }
        Some(())
    }
}
