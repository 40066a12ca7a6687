//! Converts between types of number, but only where the result is still the same number.
//!
//! A float or a double counts as equal to its exact value, and also to its shortest decimal form,
//! which is what the user wrote and what the text formats show. So the double 0.1 converts to the
//! float 0.1, but 47.123456789 and 16777217 convert to no float.

use std::fmt::Display;
use std::str::FromStr;

use crate::encode::{Values, scalar};

#[derive(Clone, Copy)]
pub(super) enum ExactNumber {
    Whole(i64),
    Float(f32),
    Double(f64),
    /// The unscaled value, and the number of digits after the point.
    Decimal(i128, u8),
}

impl ExactNumber {
    /// `None` if the column does not hold numbers.
    pub fn from_row(values: &Values, row: usize) -> Option<Self> {
        Some(match *values {
            Values::Short(values) => Self::Whole(values[row].into()),
            Values::Integer(values) => Self::Whole(values[row].into()),
            Values::Long(values) => Self::Whole(values[row]),
            Values::Float(values) => Self::Float(values[row]),
            Values::Double(values) => Self::Double(values[row]),
            Values::Decimal(values, scale) => Self::Decimal(values[row], scale),
            _ => return None,
        })
    }

    /// `None` if it has a fraction. A double that is too large saturates, and so fits no Avro
    /// integer.
    pub fn whole(self) -> Option<i128> {
        match self {
            Self::Whole(value) => Some(value.into()),
            Self::Float(value) if value.fract() == 0.0 => Some(value as i128),
            Self::Double(value) if value.fract() == 0.0 => Some(value as i128),
            Self::Float(_) | Self::Double(_) => None,
            Self::Decimal(value, scale) => {
                let unit = 10i128.checked_pow(scale.into())?;
                if value % unit != 0 {
                    return None;
                }
                Some(value / unit)
            }
        }
    }

    pub fn float(self) -> Option<f32> {
        match self {
            Self::Float(value) => Some(value),
            Self::Double(value) => {
                let float = value as f32;
                let is_same = f64::from(float) == value || widen(float) == Some(value);
                if is_same { Some(float) } else { None }
            }
            _ => match self.whole() {
                Some(whole) if whole as f32 as i128 == whole => Some(whole as f32),
                Some(_) => None,
                None => self.with_same_digits(),
            },
        }
    }

    pub fn double(self) -> Option<f64> {
        match self {
            Self::Float(value) => widen(value),
            Self::Double(value) => Some(value),
            _ => match self.whole() {
                Some(whole) if whole as f64 as i128 == whole => Some(whole as f64),
                Some(_) => None,
                None => self.with_same_digits(),
            },
        }
    }

    /// Decimal digits, with no exponent.
    pub fn text(self) -> String {
        match self {
            Self::Whole(value) => value.to_string(),
            Self::Float(value) => value.to_string(),
            Self::Double(value) => value.to_string(),
            Self::Decimal(value, scale) => {
                let mut text = Vec::new();
                scalar::decimal(value, scale, &mut text);
                String::from_utf8(text).expect("digits are ASCII")
            }
        }
    }

    /// The float or double whose shortest decimal form is this number. The number must have a
    /// fraction, since trailing zeros are ignored.
    fn with_same_digits<T: FromStr + Display>(self) -> Option<T> {
        let text = self.text();
        let nearest: T = text.parse().ok()?;
        if nearest.to_string() != text.trim_end_matches('0') {
            return None;
        }
        Some(nearest)
    }
}

/// The double with the float's shortest decimal form.
fn widen(value: f32) -> Option<f64> {
    lexical_core::parse(lexical_core::write(value, &mut [0; 64])).ok()
}

/// Encodes text such as `-12.50` as an Avro decimal: the number times `10^scale`, in as few bytes
/// of big-endian two's complement as hold it. `None` if it is no decimal, or has too many digits.
pub(super) fn unscaled(text: &str, precision: usize, scale: usize) -> Option<Vec<u8>> {
    let magnitude = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = magnitude.split_once('.').unwrap_or((magnitude, ""));
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    if whole.is_empty() || !is_digits(whole) || !is_digits(fraction) {
        return None;
    }
    let whole = whole.trim_start_matches('0');
    let fraction = fraction.trim_end_matches('0');
    if whole.len() + scale > precision || fraction.len() > scale {
        return None;
    }
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let zeros = std::iter::repeat_n(b'0', scale - fraction.len());
    let mut bytes = vec![0];
    for digit in whole.bytes().chain(fraction.bytes()).chain(zeros) {
        times_ten_plus(&mut bytes, sign * i32::from(digit - b'0'));
    }
    bytes.reverse();
    Some(bytes)
}

/// Sets `bytes` to `bytes * 10 + addend`. They are a little-endian number in two's complement,
/// which grows by a byte when it must.
fn times_ten_plus(bytes: &mut Vec<u8>, addend: i32) {
    let (top, lower) = bytes.split_last_mut().expect("a number has a byte");
    let mut carry = addend;
    for byte in lower {
        carry += 10 * i32::from(*byte);
        *byte = carry as u8;
        carry >>= 8;
    }
    carry += 10 * i32::from(*top as i8);
    *top = carry as u8;
    if i8::try_from(carry).is_err() {
        bytes.push((carry >> 8) as u8);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_converts_only_if_it_stays_the_same() {
        assert_eq!(ExactNumber::Double(0.1).float(), Some(0.1));
        assert_eq!(ExactNumber::Float(0.1).double(), Some(0.1));
        assert_eq!(ExactNumber::Double(47.123456789).float(), None);
        assert_eq!(ExactNumber::Whole(16_777_217).float(), None);
        assert_eq!(ExactNumber::Decimal(1200, 2).whole(), Some(12));
        assert_eq!(ExactNumber::Decimal(1250, 2).whole(), None);
    }

    #[test]
    fn a_decimal_takes_as_few_bytes_as_keep_its_sign() {
        assert_eq!(unscaled("1.27", 5, 2), Some(vec![0x7F]));
        assert_eq!(unscaled("1.28", 5, 2), Some(vec![0x00, 0x80]));
        assert_eq!(unscaled("-1.28", 5, 2), Some(vec![0x80]));
    }

    #[test]
    fn a_decimal_with_too_many_digits_is_refused() {
        assert_eq!(unscaled("1.234", 5, 2), None);
        assert_eq!(unscaled("1234", 5, 2), None);
    }
}
