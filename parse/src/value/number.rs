//! Parses numbers in their plain form: a sign, digits, a decimal point and an exponent.
//!
//! A float is rounded once, to the nearest value of its type. Whole numbers and decimals are never
//! rounded: a text that they cannot hold exactly is refused.

use super::ValueError;
use crate::kernel::{Lanes, Short};

pub(crate) const NOT_A_NUMBER: ValueError =
    "is not a number; if it means null, add it to null_values";
pub(crate) const TOO_LARGE: ValueError = "is too large for the field's type";
pub(crate) const NOT_WHOLE: ValueError =
    "has a fraction that the field's type would lose; use the type double";

/// An exponent is capped at this, which is out of range for every type and cannot overflow.
const EXPONENT_MAX: i64 = 1 << 40;

/// The type of a numeric column's values.
pub(crate) trait Number: Copy + Default {
    /// Converts the digits that a vector kernel has read. `None` leaves the text to `parse`.
    fn from_short(short: Short) -> Option<Self>;

    fn parse(text: &[u8]) -> Result<Self, ValueError>;

    /// The values as a kernel's output, if a kernel can write this type directly.
    fn lanes(_: &mut [Self]) -> Option<Lanes<'_>> {
        None
    }
}

static POWERS_OF_TEN: [f64; 16] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
];

/// Looks up `10^scale`. A kernel's scale is below 16, and the mask saves the bounds check.
#[inline]
fn power_of_ten(scale: u8) -> f64 {
    POWERS_OF_TEN[usize::from(scale & 15)]
}

fn parse_float<T: lexical_core::FromLexical + Into<f64> + Copy>(
    text: &[u8],
) -> Result<T, ValueError> {
    // lexical-core would accept `NaN` and `inf`.
    if text.last().is_some_and(u8::is_ascii_alphabetic) {
        return Err(NOT_A_NUMBER);
    }
    let value: T = lexical_core::parse(text).map_err(|_| NOT_A_NUMBER)?;
    if !value.into().is_finite() {
        return Err(TOO_LARGE);
    }
    Ok(value)
}

impl Number for f64 {
    #[inline]
    fn lanes(values: &mut [Self]) -> Option<Lanes<'_>> {
        Some(Lanes::Doubles(values))
    }

    /// With a decimal mark there are at most 15 digits, so only the division rounds.
    #[inline]
    fn from_short(short: Short) -> Option<Self> {
        let magnitude = short.digits as i64 as f64 / power_of_ten(short.scale);
        let sign_bit = u64::from(short.negative) << 63;
        Some(f64::from_bits(magnitude.to_bits() | sign_bit))
    }

    fn parse(text: &[u8]) -> Result<Self, ValueError> {
        parse_float(text)
    }
}

impl Number for f32 {
    #[inline]
    fn from_short(short: Short) -> Option<Self> {
        // Both sides of the division must be exact in an `f32`, or the value is rounded twice.
        if short.digits > 1 << 24 || short.scale > 10 {
            return None;
        }
        let magnitude = short.digits as i64 as f32 / power_of_ten(short.scale) as f32;
        let sign_bit = u32::from(short.negative) << 31;
        Some(f32::from_bits(magnitude.to_bits() | sign_bit))
    }

    fn parse(text: &[u8]) -> Result<Self, ValueError> {
        parse_float(text)
    }
}

/// Implements `Number` for an integer type, with the variant of `Lanes` for it if there is one.
macro_rules! impl_whole_number {
    ($type:ty $(, $lanes:path)?) => {
        impl Number for $type {
            $(
                #[inline]
                fn lanes(values: &mut [Self]) -> Option<Lanes<'_>> {
                    Some($lanes(values))
                }
            )?

            #[inline]
            fn from_short(short: Short) -> Option<Self> {
                if short.scale != 0 {
                    return None;
                }
                let magnitude = short.digits as i64;
                let value = if short.negative { -magnitude } else { magnitude };
                Self::try_from(value).ok()
            }

            fn parse(text: &[u8]) -> Result<Self, ValueError> {
                if let Ok(value) = lexical_core::parse(text)
                    && text.last().is_some_and(u8::is_ascii_digit)
                {
                    return Ok(value);
                }
                // `1.0` and `1e3` are whole numbers too.
                Self::try_from(scaled(text, 0)?).map_err(|_| TOO_LARGE)
            }
        }
    };
}

impl_whole_number!(i16);
impl_whole_number!(i32, Lanes::Integers);
impl_whole_number!(i64, Lanes::Longs);

/// The number times `10^scale`, which must be whole.
pub(crate) fn scaled(text: &[u8], scale: i64) -> Result<i128, ValueError> {
    let floor = scaled_floor(text, scale)?;
    if !floor.is_exact {
        return Err(NOT_WHOLE);
    }
    Ok(floor.value)
}

/// A number that is rounded down to a whole one.
pub(super) struct Floor {
    pub value: i128,
    /// The rounding dropped nothing.
    pub is_exact: bool,
}

/// The number times `10^scale`, rounded towards negative infinity.
pub(super) fn scaled_floor(text: &[u8], scale: i64) -> Result<Floor, ValueError> {
    let (is_negative, text) = split_sign(text);
    let (mantissa, exponent) = split_exponent(text).ok_or(NOT_A_NUMBER)?;
    let point = memchr::memchr(b'.', mantissa).unwrap_or(mantissa.len());
    let whole = &mantissa[..point];
    let fraction = mantissa.get(point + 1..).unwrap_or_default();
    let digits = || whole.iter().chain(fraction);
    let digit_count = whole.len() + fraction.len();
    if digit_count == 0 || !digits().all(u8::is_ascii_digit) {
        return Err(NOT_A_NUMBER);
    }

    let trailing_zeros = digits().rev().take_while(|&&digit| digit == b'0').count();
    let significant_count = (digit_count - trailing_zeros) as i64;
    if significant_count == 0 {
        return Ok(Floor {
            value: 0,
            is_exact: true,
        });
    }
    // The result is the significant digits times `10^shift`. A negative shift drops some of them.
    let shift = exponent + scale + whole.len() as i64 - significant_count;
    let is_exact = shift >= 0;
    let kept_count = (significant_count + shift.min(0)).max(0) as usize;
    let appended_zeros = shift.clamp(0, 99) as u32;
    let magnitude = whole_number(digits().take(kept_count), appended_zeros).ok_or(TOO_LARGE)?;
    let value = if is_negative {
        -magnitude - i128::from(!is_exact)
    } else {
        magnitude
    };
    Ok(Floor { value, is_exact })
}

/// The value of ASCII digits with zeros appended, unless it overflows.
fn whole_number<'a>(digits: impl Iterator<Item = &'a u8>, appended_zeros: u32) -> Option<i128> {
    let mut value: i128 = 0;
    for digit in digits {
        value = value.checked_mul(10)?;
        value = value.checked_add(i128::from(digit - b'0'))?;
    }
    value.checked_mul(10i128.checked_pow(appended_zeros)?)
}

/// Returns whether the text is negative, and the text after its sign.
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

/// Returns the text before the exponent, and the exponent's value, which is 0 if there is none.
fn split_exponent(text: &[u8]) -> Option<(&[u8], i64)> {
    let Some(letter_index) = memchr::memchr2(b'e', b'E', text) else {
        return Some((text, 0));
    };
    let (is_negative, digits) = split_sign(&text[letter_index + 1..]);
    if digits.is_empty() {
        return None;
    }
    let mut magnitude = 0;
    for digit in digits {
        if !digit.is_ascii_digit() {
            return None;
        }
        magnitude = (magnitude * 10 + i64::from(digit - b'0')).min(EXPONENT_MAX);
    }
    let exponent = if is_negative { -magnitude } else { magnitude };
    Some((&text[..letter_index], exponent))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scaling_is_exact_or_refused() {
        assert_eq!(scaled(b"1.50", 1), Ok(15));
        assert_eq!(scaled(b"-12e-1", 2), Ok(-120));
        assert_eq!(scaled(b"1.55", 1), Err(NOT_WHOLE));
        assert_eq!(scaled(b"1e39", 0), Err(TOO_LARGE));
        assert_eq!(scaled(b"1e", 0), Err(NOT_A_NUMBER));
    }

    #[test]
    fn a_negative_number_is_rounded_away_from_zero() {
        let floor = scaled_floor(b"-1.55", 1).unwrap();
        assert_eq!(floor.value, -16);
        assert!(!floor.is_exact);
    }
}
