//! Finds out in which style a column writes its numbers, and which type holds them.
//!
//! A style is a way of writing numbers, such as `1,234.5` or `1.234,5`. It is known by its index
//! in `STYLE_LOCALES`. A feed that sets a locale has only that one style, at the index `PLAIN`.

use std::sync::Arc;

use super::share::is_nearly_all;
use crate::definition::Type;
use crate::value::ValueError;
use crate::value::locale::Locale;
use crate::value::localized::NumberReader;
use crate::value::number::Number;

/// One locale for each style that inference tells apart.
pub(super) const STYLE_LOCALES: [Option<&str>; 5] = [
    None,          // 1234.5
    Some("de-DE"), // 1.234,5
    Some("fr-FR"), // 1 234,5
    Some("en-US"), // 1,234.5
    Some("de-CH"), // 1’234.5
];
pub(super) const PLAIN: usize = 0;
const DECIMAL_COMMA_STYLES: [usize; 2] = [1, 2];
const DECIMAL_POINT_STYLES: [usize; 3] = [PLAIN, 3, 4];

/// A reader for each style.
pub(super) struct NumberStyles {
    readers: Vec<NumberReader>,
}

/// The styles that read the most values of a column.
pub(super) struct StyleFit {
    /// It is empty if the column does not hold numbers.
    pub styles: Vec<usize>,
    /// All of these styles read the same values.
    pub is_unambiguous: bool,
}

impl StyleFit {
    pub fn needs_decimal_comma(&self) -> bool {
        self.has_only(&DECIMAL_COMMA_STYLES)
    }

    pub fn needs_decimal_point(&self) -> bool {
        self.has_only(&DECIMAL_POINT_STYLES)
    }

    fn has_only(&self, allowed: &[usize]) -> bool {
        !self.styles.is_empty() && self.styles.iter().all(|style| allowed.contains(style))
    }
}

impl NumberStyles {
    pub fn new(feed_locale: Option<Arc<Locale>>) -> Self {
        let readers = match feed_locale {
            Some(locale) => vec![NumberReader::new(Some(locale))],
            None => STYLE_LOCALES
                .iter()
                .map(|name| NumberReader::new(name.and_then(Locale::find)))
                .collect(),
        };
        Self { readers }
    }

    /// Whether it is a number in any style.
    pub fn is_number(&mut self, value: &str) -> bool {
        self.readers
            .iter_mut()
            .any(|reader| reader.read(value.as_bytes(), f64::parse).is_ok())
    }

    /// The first of `texts` that looks like a code. A column whose `values` have fractions or negative
    /// numbers holds none.
    pub fn find_code<'a>(&mut self, texts: &[&'a str], values: &[&str]) -> Option<&'a str> {
        let code = texts.iter().find(|value| is_code(value))?;
        let is_quantity = |value: &&str| value.contains(['.', ',', '-']) && self.is_number(value);
        if values.iter().any(is_quantity) {
            return None;
        }
        Some(code)
    }

    /// A column that `must_be_numeric` gets its best styles, however few values they read.
    pub fn fit(&mut self, values: &[&str], must_be_numeric: bool) -> StyleFit {
        let mut numbers_by_style: Vec<Vec<Option<f64>>> = Vec::new();
        for reader in &mut self.readers {
            let read = |value: &&str| reader.read(value.as_bytes(), f64::parse).ok();
            numbers_by_style.push(values.iter().map(read).collect());
        }
        let read_count = |style: usize| numbers_by_style[style].iter().flatten().count();
        let all_styles = 0..numbers_by_style.len();
        let best_count = all_styles.clone().map(read_count).max().unwrap_or(0);

        let mut styles = Vec::new();
        if must_be_numeric || is_nearly_all(best_count, values.len()) {
            styles.extend(all_styles.filter(|&style| read_count(style) == best_count));
        }
        let is_unambiguous = styles
            .iter()
            .all(|&style| numbers_by_style[style] == numbers_by_style[styles[0]]);
        StyleFit {
            styles,
            is_unambiguous,
        }
    }

    /// The type that holds all the numbers without loss. Values that are no numbers are ignored.
    pub fn number_type(&mut self, values: &[&str], style: usize, is_small_sample: bool) -> Type {
        const EXACT_IN_A_DOUBLE: u64 = 1 << 53;

        let mut has_fraction = false;
        let mut largest = 0;
        for value in values {
            match self.readers[style].read(value.as_bytes(), NumberClass::of) {
                Ok(NumberClass::Whole(whole)) => largest = largest.max(whole.unsigned_abs()),
                Ok(NumberClass::Identifier) => return Type::String,
                Ok(NumberClass::Fractional) => has_fraction = true,
                Err(_) => {}
            }
        }
        // A few small numbers do not show that later ones will be whole too.
        let may_get_fractions = is_small_sample && largest < 1_000_000;
        if !has_fraction && !may_get_fractions {
            Type::Long
        } else if largest > EXACT_IN_A_DOUBLE {
            Type::String
        } else {
            Type::Double
        }
    }
}

/// Text that reads as a number but is hardly meant as one: a telephone number, or hexadecimal such as `4840E6`.
pub(super) fn is_code(value: &str) -> bool {
    const TELEPHONE_DIGITS_MIN: usize = 7;
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    if let Some(digits) = value.strip_prefix('+') {
        return digits.len() >= TELEPHONE_DIGITS_MIN && is_digits(digits);
    }
    value
        .split_once(['E', 'e'])
        .is_some_and(|(before, after)| is_digits(before) && is_digits(after))
}

enum NumberClass {
    Whole(i64),
    /// It has a decimal point or an exponent.
    Fractional,
    /// Its digits would not survive as a number: it has a leading zero, or is too long.
    Identifier,
}

impl NumberClass {
    fn of(plain: &[u8]) -> Result<Self, ValueError> {
        f64::parse(plain)?;
        let digits = match plain {
            [b'-' | b'+', digits @ ..] => digits,
            digits => digits,
        };
        if !digits.iter().all(u8::is_ascii_digit) {
            return Ok(Self::Fractional);
        }
        let has_leading_zero = digits.len() > 1 && digits[0] == b'0';
        match i64::parse(plain) {
            Ok(whole) if !has_leading_zero => Ok(Self::Whole(whole)),
            _ => Ok(Self::Identifier),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_digits_after_a_comma_are_ambiguous_until_another_value_decides() {
        let mut styles = NumberStyles::new(None);
        assert!(!styles.fit(&["1,234"], false).is_unambiguous);

        let fit = styles.fit(&["1,234", "1,5"], false);
        assert!(fit.is_unambiguous);
        assert!(fit.needs_decimal_comma());
    }
}
