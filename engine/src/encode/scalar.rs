//! Numbers and times as text.

use base64::prelude::{BASE64_STANDARD, Engine};
use geosluice_parse::civil::{self, DAY, SECOND};

/// The shortest text that reads back as the same number.
#[inline]
pub fn number(value: impl lexical_core::ToLexical, out: &mut Vec<u8>) {
    out.extend_from_slice(lexical_core::write(value, &mut [0; 64]));
}

#[inline]
fn digits<const COUNT: usize>(mut value: u32) -> [u8; COUNT] {
    let mut digits = [b'0'; COUNT];
    for digit in digits.iter_mut().rev() {
        *digit += (value % 10) as u8;
        value /= 10;
    }
    digits
}

#[inline]
pub fn date(days: i64, out: &mut Vec<u8>) {
    let (year, month, day) = civil::date(days);
    let ([a, b, c, d], [e, f], [g, h]) = (digits(year), digits(month), digits(day));
    out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
}

/// RFC 3339 in UTC, with 0, 3 or 6 fraction digits.
#[inline]
pub fn timestamp(micros: i64, out: &mut Vec<u8>) {
    date(micros.div_euclid(DAY), out);
    let (seconds, fraction) = ((micros.rem_euclid(DAY) / SECOND) as u32, micros.rem_euclid(SECOND) as u32);
    let ([a, b], [c, d], [e, f]) = (digits(seconds / 3600), digits(seconds / 60 % 60), digits(seconds % 60));
    out.extend_from_slice(&[b'T', a, b, b':', c, d, b':', e, f]);
    if fraction != 0 {
        out.push(b'.');
        out.extend_from_slice(&digits::<6>(fraction)[..if fraction.is_multiple_of(1000) { 3 } else { 6 }]);
    }
    out.push(b'Z');
}

/// `value / 10^scale`, with all its digits.
pub fn decimal(value: i128, scale: u8, out: &mut Vec<u8>) {
    let (sign, scale) = (if value < 0 { "-" } else { "" }, usize::from(scale));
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
    if micros % 1000 == 0 { number(micros / 1000, out) } else { decimal(micros.into(), 3, out) }
}
