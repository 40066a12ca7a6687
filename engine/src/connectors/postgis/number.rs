//! Encodes a number for a column of another numeric type, or as a `numeric`.
//!
//! The number comes as decimal text, so that 0.1 stays 0.1. A column of `real` or `numeric(p, s)` rounds a fraction,
//! as its type says. Nothing else is rounded: a number that does not fit is refused.

use std::str::FromStr;

use super::storage::Storage;

/// Appends the number in `text`, which has no exponent. Returns `None` if the column cannot hold it.
pub fn convert(text: &str, storage: &Storage, out: &mut Vec<u8>) -> Option<()> {
    match *storage {
        Storage::Smallint => out.extend(whole::<i16>(text)?.to_be_bytes()),
        Storage::Integer => out.extend(whole::<i32>(text)?.to_be_bytes()),
        Storage::Bigint => out.extend(whole::<i64>(text)?.to_be_bytes()),
        Storage::Real => {
            let value: f32 = text.parse().ok()?;
            check_is_kept(text, value.into())?;
            out.extend(value.to_be_bytes());
        }
        Storage::Double => {
            let value: f64 = text.parse().ok()?;
            check_is_kept(text, value)?;
            out.extend(value.to_be_bytes());
        }
        Storage::Numeric(limits) => numeric(text, limits, out)?,
        _ => out.extend_from_slice(text.as_bytes()),
    }
    Some(())
}

fn sides(text: &str) -> (&str, &str) {
    text.split_once('.').unwrap_or((text, ""))
}

fn whole<T: FromStr>(text: &str) -> Option<T> {
    let (whole, fraction) = sides(text);
    if fraction.bytes().any(|digit| digit != b'0') {
        return None;
    }
    whole.parse().ok()
}

/// A whole number may be an id or a count, so a float must hold it exactly.
fn check_is_kept(text: &str, stored: f64) -> Option<()> {
    let is_changed = match whole::<i128>(text) {
        Some(number) => stored as i128 != number,
        None => !stored.is_finite(),
    };
    if is_changed { None } else { Some(()) }
}

/// Appends a `numeric`, whose digits are in base 10,000.
///
/// The decimal digits are grouped in fours from the point outwards, so 12345.6 is 1, 2345, 6000.
fn numeric(text: &str, limits: Option<(i32, i32)>, out: &mut Vec<u8>) -> Option<()> {
    const SIGN_POSITIVE: i16 = 0;
    const SIGN_NEGATIVE: i16 = 0x4000;

    let (sign, magnitude) = match text.strip_prefix('-') {
        Some(magnitude) => (SIGN_NEGATIVE, magnitude),
        None => (SIGN_POSITIVE, text),
    };
    let (whole, fraction) = sides(magnitude);
    if !whole.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let whole_digits = whole.trim_start_matches('0').len() as i32;
    if limits.is_some_and(|(precision, scale)| whole_digits > (precision - scale).max(0)) {
        return None;
    }

    let whole_groups = whole.len().div_ceil(4) as i16;
    let groups = whole_groups + fraction.len().div_ceil(4) as i16;
    // The power of 10,000 that the first group stands for.
    let weight = whole_groups - 1;
    for field in [groups, weight, sign, fraction.len() as i16] {
        out.extend(field.to_be_bytes());
    }
    for digits in whole.as_bytes().rchunks(4).rev() {
        out.extend(parse_digits(digits).to_be_bytes());
    }
    for digits in fraction.as_bytes().chunks(4) {
        let missing_digits = 4 - digits.len() as u32;
        let group = parse_digits(digits) * 10i16.pow(missing_digits);
        out.extend(group.to_be_bytes());
    }
    Some(())
}

fn parse_digits(digits: &[u8]) -> i16 {
    digits
        .iter()
        .fold(0, |number, digit| number * 10 + i16::from(digit - b'0'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn converted(text: &str, storage: Storage) -> Option<Vec<u8>> {
        let mut out = Vec::new();
        convert(text, &storage, &mut out)?;
        Some(out)
    }

    fn numeric_words(text: &str) -> Vec<i16> {
        let bytes = converted(text, Storage::Numeric(None)).unwrap();
        let words = bytes.chunks(2);
        words
            .map(|pair| i16::from_be_bytes([pair[0], pair[1]]))
            .collect()
    }

    #[test]
    fn a_numeric_is_its_count_weight_sign_and_scale_and_then_its_groups() {
        assert_eq!(numeric_words("12345.6"), [3, 1, 0, 1, 1, 2345, 6000]);
        assert_eq!(numeric_words("-0.05"), [2, 0, 0x4000, 2, 0, 500]);
        assert_eq!(numeric_words("7"), [1, 0, 0, 0, 7]);
    }

    #[test]
    fn a_number_is_refused_if_its_column_would_hold_another() {
        for (text, storage, fits) in [
            ("32767", Storage::Smallint, true),
            ("32768", Storage::Smallint, false),
            ("-2.00", Storage::Integer, true),
            ("2.5", Storage::Bigint, false),
            ("9007199254740992", Storage::Double, true),
            ("9007199254740993", Storage::Double, false),
            ("9223372036854775807", Storage::Double, false),
            ("18446744073709551615", Storage::Double, false),
            ("16777217", Storage::Real, false),
            ("0.123456789", Storage::Real, true),
            (&1e39.to_string(), Storage::Real, false),
            ("0.99", Storage::Numeric(Some((2, 2))), true),
            ("-100.5", Storage::Numeric(Some((4, 2))), false),
            ("NaN", Storage::Numeric(None), false),
        ] {
            assert_eq!(converted(text, storage).is_some(), fits, "{text}");
        }
    }
}
