//! Numbers in their plain form: a sign, digits, a point and an exponent.

use super::Misfit;
use crate::kernel::{Lanes, Short};

pub(crate) const NOT_A_NUMBER: Misfit = "is not a number; if it means none, add it to null_values";
pub(crate) const TOO_LARGE: Misfit = "is too large for the field's type";
pub(crate) const NOT_WHOLE: Misfit =
    "has a fraction that the field's type would lose; use the type double";

pub(crate) trait Number: Copy + Default {
    /// The value, where it takes no more than one rounding.
    fn from_short(short: Short) -> Option<Self>;
    fn parse(text: &[u8]) -> Result<Self, Misfit>;

    fn lanes(_: &mut [Self]) -> Option<Lanes<'_>> {
        None
    }
}

static POWERS_OF_TEN: [f64; 16] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
];

fn float<T: lexical_core::FromLexical + Into<f64> + Copy>(text: &[u8]) -> Result<T, Misfit> {
    let is_word = text.last().is_some_and(u8::is_ascii_alphabetic);
    let value: T = lexical_core::parse(text)
        .ok()
        .filter(|_| !is_word)
        .ok_or(NOT_A_NUMBER)?;
    value.into().is_finite().then_some(value).ok_or(TOO_LARGE)
}

impl Number for f64 {
    #[inline]
    fn lanes(values: &mut [Self]) -> Option<Lanes<'_>> {
        Some(Lanes::Doubles(values))
    }

    /// With a mark there are at most 15 digits, so both sides of the division are exact.
    #[inline]
    fn from_short(short: Short) -> Option<Self> {
        let value = short.digits as i64 as f64 / POWERS_OF_TEN[usize::from(short.scale & 15)];
        Some(f64::from_bits(
            value.to_bits() | u64::from(short.negative) << 63,
        ))
    }

    fn parse(text: &[u8]) -> Result<Self, Misfit> {
        float(text)
    }
}

impl Number for f32 {
    #[inline]
    fn from_short(short: Short) -> Option<Self> {
        let value =
            short.digits as i64 as f32 / POWERS_OF_TEN[usize::from(short.scale & 15)] as f32;
        let is_exact = short.digits <= 1 << 24 && short.scale <= 10;
        is_exact.then_some(f32::from_bits(
            value.to_bits() | u32::from(short.negative) << 31,
        ))
    }

    fn parse(text: &[u8]) -> Result<Self, Misfit> {
        float(text)
    }
}

macro_rules! whole_numbers {
    ($($type:ty: $lanes:expr),*) => {$(
        impl Number for $type {
            #[inline]
            fn lanes(values: &mut [Self]) -> Option<Lanes<'_>> {
                $lanes(values)
            }

            #[inline]
            fn from_short(short: Short) -> Option<Self> {
                let value = if short.negative { -(short.digits as i64) } else { short.digits as i64 };
                Self::try_from(value).ok().filter(|_| short.scale == 0)
            }

            fn parse(text: &[u8]) -> Result<Self, Misfit> {
                match lexical_core::parse(text) {
                    Ok(value) if text.last().is_some_and(u8::is_ascii_digit) => Ok(value),
                    _ => Self::try_from(scaled(text, 0)?).map_err(|_| TOO_LARGE),
                }
            }
        }
    )*};
}
whole_numbers!(i16: |_| None, i32: |values| Some(Lanes::Integers(values)), i64: |values| Some(Lanes::Longs(values)));

/// The number times `10^scale`, exactly.
pub(crate) fn scaled(text: &[u8], scale: i64) -> Result<i128, Misfit> {
    match scaled_floor(text, scale)? {
        (value, true) => Ok(value),
        _ => Err(NOT_WHOLE),
    }
}

/// The number times `10^scale`, rounded down, and whether that is exact.
pub(super) fn scaled_floor(text: &[u8], scale: i64) -> Result<(i128, bool), Misfit> {
    let (negative, text) = signed(text);
    let (mantissa, exponent) = match memchr::memchr2(b'e', b'E', text) {
        Some(at) => (&text[..at], exponent(&text[at + 1..]).ok_or(NOT_A_NUMBER)?),
        None => (text, 0),
    };
    let point = memchr::memchr(b'.', mantissa).unwrap_or(mantissa.len());
    let whole = &mantissa[..point];
    let fraction = mantissa.get(point + 1..).unwrap_or_default();
    let digits = || whole.iter().chain(fraction);
    if digits().next().is_none() || !digits().all(u8::is_ascii_digit) {
        return Err(NOT_A_NUMBER);
    }
    let significant = digits().count() - digits().rev().take_while(|&&digit| digit == b'0').count();
    if significant == 0 {
        return Ok((0, true));
    }
    let shift = exponent + scale + whole.len() as i64 - significant as i64;
    let is_exact = shift >= 0;
    let kept = (significant as i64 + shift.min(0)).max(0) as usize;
    let push =
        |value: i128, digit: &u8| value.checked_mul(10)?.checked_add(i128::from(digit - b'0'));
    let value = digits().take(kept).try_fold(0, push);
    let value = value
        .and_then(|value| value.checked_mul(10i128.checked_pow(shift.clamp(0, 99) as u32)?))
        .ok_or(TOO_LARGE)?;
    if negative {
        return Ok((-value - i128::from(!is_exact), is_exact));
    }
    Ok((value, is_exact))
}

fn signed(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn exponent(text: &[u8]) -> Option<i64> {
    let (negative, digits) = signed(text);
    let push = |value: i64, digit: &u8| {
        digit
            .is_ascii_digit()
            .then(|| (value * 10 + i64::from(digit - b'0')).min(1 << 40))
    };
    let value = digits
        .iter()
        .try_fold(0, push)
        .filter(|_| !digits.is_empty())?;
    Some(if negative { -value } else { value })
}
