//! Writes the JSON that Avro and Kura messages are rewritten to.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::value::civil;

pub(crate) fn display(value: impl std::fmt::Display, out: &mut Vec<u8>) {
    write!(out, "{value}").expect("a vector takes any bytes");
}

pub(crate) fn string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a vector takes any bytes");
}

pub(crate) fn number(value: impl lexical_core::ToLexical, out: &mut Vec<u8>) {
    match &*lexical_core::write(value, &mut [0; 64]) {
        b"inf" => out.extend_from_slice(b"Infinity"),
        b"-inf" => out.extend_from_slice(b"-Infinity"),
        digits => out.extend_from_slice(digits),
    }
}

pub(crate) fn base64(bytes: &[u8], out: &mut Vec<u8>) {
    display(format_args!("\"{}\"", BASE64_STANDARD.encode(bytes)), out);
}

/// ISO 8601 with `zone` after it. What is outside the calendar is written so that no reader takes it for a time.
pub(crate) fn time(nanos: i128, zone: &str, out: &mut Vec<u8>) {
    const DAY: i128 = 86_400_000_000_000;
    if !i64::try_from(nanos.div_euclid(1000)).is_ok_and(|micros| civil::RANGE.contains(&micros)) {
        return display(format_args!("\"{nanos} ns after 1970\""), out);
    }
    let (year, month, day) = civil::date(nanos.div_euclid(DAY) as i64);
    let seconds = nanos.rem_euclid(DAY) as i64 / 1_000_000_000;
    let fraction = nanos.rem_euclid(1_000_000_000) as u32;
    let hour = seconds / 3600;
    let minute = seconds / 60 % 60;
    let second = seconds % 60;
    let (fraction, width) = if fraction.is_multiple_of(1000) {
        (fraction / 1000, 6)
    } else {
        (fraction, 9)
    };
    display(
        format_args!(
            "\"{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{fraction:0width$}{zone}\""
        ),
        out,
    );
}

/// Closes an object or an array whose every item was followed by a comma.
pub(crate) fn close(bracket: u8, out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}
