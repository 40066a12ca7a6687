//! Numbers and times as text.

use base64::prelude::{BASE64_STANDARD, Engine};
use geosluice_parse::civil::{self, DAY, SECOND};

/// The shortest text that reads back as the same number.
#[inline(never)]
pub fn number(value: impl lexical_core::ToLexical, out: &mut Vec<u8>) {
    out.extend_from_slice(lexical_core::write(value, &mut [0; 64]));
}

/// Appends the first `len` bytes. Copying all and cutting is faster than copying a varying length.
#[inline(always)]
pub fn put<const LEN: usize>(bytes: &[u8; LEN], len: usize, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(bytes);
    out.truncate(start + len);
}

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// The digits of a number under 10^8, one a byte and the first in the lowest: halves, then quarters, then eighths.
#[inline(always)]
fn eight_digits(value: u32) -> u64 {
    let fours = u64::from(value / 10_000) | u64::from(value % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x7F_0000_007F;
    let twos = (fours - 100 * hundreds) << 16 | hundreds;
    let tens = (twos * 103) >> 10 & 0x000F_000F_000F_000F;
    (twos - 10 * tens) << 8 | tens
}

/// The text of a number under 10^8, from the lowest byte, and its length.
#[inline(always)]
fn short_whole(is_negative: bool, value: u32) -> (u128, u32) {
    let digits = eight_digits(value);
    let zeros = (digits | 1 << 56).trailing_zeros() / 8;
    let sign = u32::from(is_negative);
    (
        u128::from((digits | ZEROS) >> (8 * zeros)) << (8 * sign)
            | u128::from(sign * u32::from(b'-')),
        8 - zeros + sign,
    )
}

#[inline]
pub fn whole(value: i64, out: &mut Vec<u8>) {
    if value.unsigned_abs() >= 100_000_000 {
        return number(value, out);
    }
    let (text, len) = short_whole(value < 0, value.unsigned_abs() as u32);
    put(&text.to_le_bytes(), len as usize, out);
}

/// As `number`. No two decimals of up to 15 digits read as one double, so one that reads back is the shortest.
#[inline]
pub fn double(value: f64, out: &mut Vec<u8>) {
    const SCALE: f64 = 1e7;
    let size = value.abs();
    // Adding 2^52 rounds to a whole number, which then stands in the low bits.
    let shifted = size * SCALE + (1u64 << 52) as f64;
    if !(size < 1e7
        && (shifted - (1u64 << 52) as f64) / SCALE == size
        && (size >= 1e-4 || size == 0.0))
    {
        return number(value, out);
    }
    let scaled = shifted.to_bits() & ((1 << 52) - 1);
    let (whole, len) = short_whole(value.is_sign_negative(), (scaled / SCALE as u64) as u32);
    let fraction = eight_digits((scaled % SCALE as u64) as u32);
    // Its first digit is a zero, whose place the point takes.
    let text = whole | u128::from((fraction | ZEROS) - u64::from(b'0' - b'.')) << (8 * len);
    put(
        &text.to_le_bytes(),
        (len + 8 - (fraction | 1 << 8).leading_zeros() / 8) as usize,
        out,
    );
}

#[inline(always)]
fn digits(value: u32) -> [u8; 8] {
    (eight_digits(value) | ZEROS).to_le_bytes()
}

#[inline]
pub fn date(days: i64, out: &mut Vec<u8>) {
    let (year, month, day) = civil::date(days);
    let [a, b, c, d, e, f, g, h] = digits(year * 10_000 + month * 100 + day);
    out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
}

/// RFC 3339 in UTC, with 0, 3 or 6 fraction digits.
#[inline]
pub fn timestamp(micros: i64, out: &mut Vec<u8>) {
    date(micros.div_euclid(DAY), out);
    let of_day = micros.rem_euclid(DAY) as u64;
    let seconds = (of_day / SECOND as u64) as u32;
    let fraction = (of_day % SECOND as u64) as u32;
    let [_, _, a, b, c, d, e, f] =
        digits(seconds / 3600 * 10_000 + seconds / 60 % 60 * 100 + seconds % 60);
    out.extend_from_slice(&[b'T', a, b, b':', c, d, b':', e, f]);
    if fraction != 0 {
        out.push(b'.');
        put(
            &digits(fraction * 100),
            if fraction.is_multiple_of(1000) { 3 } else { 6 },
            out,
        );
    }
    out.push(b'Z');
}

/// `value / 10^scale`, with all its digits.
pub fn decimal(value: i128, scale: u8, out: &mut Vec<u8>) {
    let sign = if value < 0 { "-" } else { "" };
    let scale = usize::from(scale);
    out.extend_from_slice(format!("{sign}{:01$}", value.unsigned_abs(), scale + 1).as_bytes());
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
}

pub fn base64(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(BASE64_STANDARD.encode(bytes).as_bytes());
}

/// With a fraction only where there are microseconds.
pub fn epoch_millis(micros: i64, out: &mut Vec<u8>) {
    if micros % 1000 == 0 {
        number(micros / 1000, out)
    } else {
        decimal(micros.into(), 3, out)
    }
}
