//! Writes numbers, dates and times as text.
//!
//! The fast paths build their text inside an integer, one character in each byte. The first
//! character is in the lowest byte, so that `to_le_bytes` gives the text in order.

use base64::prelude::{BASE64_STANDARD, Engine};
use geosluice_parse::civil::{self, DAY, SECOND};

/// Writes the shortest text that reads back as the same number.
#[inline(never)]
pub fn number(value: impl lexical_core::ToLexical, out: &mut Vec<u8>) {
    out.extend_from_slice(lexical_core::write(value, &mut [0; 64]));
}

/// Appends the first `len` of `bytes`. Copying all and truncating is faster than copying a varying
/// length.
#[inline(always)]
pub fn append_truncated<const LEN: usize>(bytes: &[u8; LEN], len: usize, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(bytes);
    out.truncate(start + len);
}

/// OR-ing this with the result of `eight_digits` turns each digit into its ASCII character.
const ASCII_ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// The decimal digits of a number under 10^8, one in each byte, with leading zeros.
///
/// Each step splits all groups of digits at once. From the lowest byte, for 12345678:
///
/// ```text
/// fours    1234        5678
/// twos     12    34    56    78
/// result   1  2  3  4  5  6  7  8
/// ```
#[inline(always)]
fn eight_digits(value: u32) -> u64 {
    let fours = u64::from(value / 10_000) | (u64::from(value % 10_000) << 32);
    // For x under 10,000, (x * 10,486) >> 20 is x / 100.
    let hundreds = ((fours * 10_486) >> 20) & 0x7F_0000_007F;
    let twos = ((fours - 100 * hundreds) << 16) | hundreds;
    // For x under 100, (x * 103) >> 10 is x / 10.
    let tens = ((twos * 103) >> 10) & 0x000F_000F_000F_000F;
    ((twos - 10 * tens) << 8) | tens
}

/// The text of a whole number whose magnitude is under 10^8, and the length of that text.
#[inline(always)]
fn short_whole(is_negative: bool, magnitude: u32) -> (u128, u32) {
    let digits = eight_digits(magnitude);
    // The bit in the last digit keeps that digit even if it is a zero.
    let leading_zeros = (digits | (1 << 56)).trailing_zeros() / 8;
    let unsigned_text = u128::from((digits | ASCII_ZEROS) >> (8 * leading_zeros));
    let sign_len = u32::from(is_negative);
    let sign = u128::from(sign_len * u32::from(b'-'));
    let text = (unsigned_text << (8 * sign_len)) | sign;
    (text, 8 - leading_zeros + sign_len)
}

/// Writes the same text as [`number`], but faster for up to eight digits.
#[inline]
pub fn whole(value: i64, out: &mut Vec<u8>) {
    if value.unsigned_abs() >= 100_000_000 {
        return number(value, out);
    }
    let (text, len) = short_whole(value < 0, value.unsigned_abs() as u32);
    append_truncated(&text.to_le_bytes(), len as usize, out);
}

/// Writes the same text as [`number`], but faster for up to seven digits on each side of the point.
///
/// It rounds to seven decimals and checks that they read back as `value`. No two decimals of up to
/// 15 digits read as the same double, so one that reads back is also the shortest.
#[inline]
pub fn double(value: f64, out: &mut Vec<u8>) {
    const SCALE: f64 = 1e7;
    /// Adding this rounds a double to a whole number, which then stands in the mantissa's bits.
    const TWO_TO_THE_52: f64 = (1u64 << 52) as f64;
    const MANTISSA_MASK: u64 = (1 << 52) - 1;

    let magnitude = value.abs();
    let shifted = magnitude * SCALE + TWO_TO_THE_52;
    let is_short = magnitude < 1e7 && (shifted - TWO_TO_THE_52) / SCALE == magnitude;
    // `number` may give a tiny value an exponent.
    let takes_fast_path = is_short && (magnitude >= 1e-4 || magnitude == 0.0);
    if !takes_fast_path {
        return number(value, out);
    }
    let scaled = shifted.to_bits() & MANTISSA_MASK;
    let (whole_text, whole_len) =
        short_whole(value.is_sign_negative(), (scaled / SCALE as u64) as u32);
    let fraction = eight_digits((scaled % SCALE as u64) as u32);
    // The fraction has seven digits, so the first of the eight is a zero. It becomes the point.
    let fraction_text = (fraction | ASCII_ZEROS) - u64::from(b'0' - b'.');
    // The bit in the first decimal keeps that one, as in `5.0`.
    let trailing_zeros = (fraction | (1 << 8)).leading_zeros() / 8;
    let text = whole_text | (u128::from(fraction_text) << (8 * whole_len));
    let len = whole_len + 8 - trailing_zeros;
    append_truncated(&text.to_le_bytes(), len as usize, out);
}

#[inline(always)]
fn eight_ascii_digits(value: u32) -> [u8; 8] {
    (eight_digits(value) | ASCII_ZEROS).to_le_bytes()
}

/// Writes days since the Unix epoch as `YYYY-MM-DD`.
#[inline]
pub fn date(days: i64, out: &mut Vec<u8>) {
    let (year, month, day) = civil::date(days);
    let [y1, y2, y3, y4, m1, m2, d1, d2] = eight_ascii_digits(year * 10_000 + month * 100 + day);
    out.extend_from_slice(&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2]);
}

/// Writes microseconds since the Unix epoch as RFC 3339 in UTC, with 0, 3 or 6 fraction digits.
#[inline]
pub fn timestamp(micros: i64, out: &mut Vec<u8>) {
    date(micros.div_euclid(DAY), out);
    let of_day = micros.rem_euclid(DAY) as u64;
    let seconds = (of_day / SECOND as u64) as u32;
    let fraction = (of_day % SECOND as u64) as u32;
    let hhmmss = seconds / 3600 * 10_000 + seconds / 60 % 60 * 100 + seconds % 60;
    let [_, _, h1, h2, m1, m2, s1, s2] = eight_ascii_digits(hhmmss);
    out.extend_from_slice(&[b'T', h1, h2, b':', m1, m2, b':', s1, s2]);
    if fraction != 0 {
        out.push(b'.');
        let len = if fraction.is_multiple_of(1000) { 3 } else { 6 };
        // The factor moves the six digits to the front of the eight.
        append_truncated(&eight_ascii_digits(fraction * 100), len, out);
    }
    out.push(b'Z');
}

/// Writes `value / 10^scale`, with exactly `scale` digits after the point.
pub fn decimal(value: i128, scale: u8, out: &mut Vec<u8>) {
    let sign = if value < 0 { "-" } else { "" };
    let scale = usize::from(scale);
    let magnitude = value.unsigned_abs();
    let digits_min = scale + 1;
    out.extend_from_slice(format!("{sign}{magnitude:0digits_min$}").as_bytes());
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
}

pub fn base64(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(BASE64_STANDARD.encode(bytes).as_bytes());
}

/// Writes a timestamp as milliseconds since the Unix epoch, with a fraction only if it needs one.
pub fn epoch_millis(micros: i64, out: &mut Vec<u8>) {
    if micros % 1000 == 0 {
        number(micros / 1000, out)
    } else {
        decimal(micros.into(), 3, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(write: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        write(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_timestamp_has_zero_three_or_six_fraction_digits() {
        assert_eq!(text(|out| timestamp(0, out)), "1970-01-01T00:00:00Z");
        assert_eq!(
            text(|out| timestamp(50_000, out)),
            "1970-01-01T00:00:00.050Z"
        );
        assert_eq!(
            text(|out| timestamp(-1, out)),
            "1969-12-31T23:59:59.999999Z"
        );
    }

    #[test]
    fn a_decimal_keeps_its_scale_and_a_digit_before_the_point() {
        assert_eq!(text(|out| decimal(-50, 3, out)), "-0.050");
        assert_eq!(text(|out| decimal(50, 0, out)), "50");
    }
}
