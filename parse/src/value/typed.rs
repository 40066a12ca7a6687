//! Holds a value that comes with a type of its own, as those of Avro and Kura do.
//!
//! A column that has another type converts the value's text. So that text is written here, and all
//! formats share one set of rules for values.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::civil::{self, DAY, SECOND};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Value<'a> {
    Boolean(bool),
    Integer(i64),
    Float(f32),
    Double(f64),
    Decimal {
        unscaled: i128,
        scale: u16,
    },
    /// A number in its plain form, to which no locale applies.
    Digits(&'a [u8]),
    /// Always valid UTF-8.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    /// Days since 1970.
    Date(i32),
    Time(Time),
}

/// A count of units since 1970.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Time {
    pub count: i64,
    pub nanos_per_unit: i64,
    /// It is a wall-clock time, to which the feed's zone has yet to be applied.
    pub is_local: bool,
}

impl Time {
    /// The microseconds and the nanoseconds beyond them, if it is in the years 1 to 9999.
    #[inline]
    pub fn micros(self) -> Option<(i64, u32)> {
        let micros;
        let nanos;
        if self.nanos_per_unit == 1 {
            micros = self.count.div_euclid(1000);
            nanos = self.count.rem_euclid(1000) as u32;
        } else {
            micros = self.count.checked_mul(self.nanos_per_unit / 1000)?;
            nanos = 0;
        }
        if !civil::RANGE.contains(&micros) {
            return None;
        }
        Some((micros, nanos))
    }
}

/// The start of a day since 1970 in microseconds, if it is in the years 1 to 9999.
#[inline]
pub(crate) fn midnight(days: i32) -> Option<i64> {
    i64::from(days)
        .checked_mul(DAY)
        .filter(|micros| civil::RANGE.contains(micros))
}

impl Value<'_> {
    /// Whether JSON would write it without quotes.
    pub fn is_bare(&self) -> bool {
        !matches!(
            self,
            Self::Text(_) | Self::Bytes(_) | Self::Date(_) | Self::Time(_)
        )
    }

    /// Appends the value as a string field holds it. Bytes are Base64, and times ISO 8601.
    pub fn write_text(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Boolean(value) => write_display(value, out),
            Self::Integer(value) => write_number(value, out),
            Self::Float(value) => write_number(value, out),
            Self::Double(value) => write_number(value, out),
            Self::Decimal { unscaled, scale } => write_decimal(unscaled, scale.into(), out),
            Self::Digits(text) | Self::Text(text) => out.extend_from_slice(text),
            Self::Bytes(bytes) => write_display(BASE64_STANDARD.encode(bytes), out),
            Self::Date(days) => write_date(days, out),
            Self::Time(value) => write_time(value, out),
        }
    }

    pub fn write_json(&self, out: &mut Vec<u8>) {
        if let Self::Text(text) = self {
            serde_json::to_writer(out, &String::from_utf8_lossy(text))
                .expect("a vector takes any bytes");
        } else if self.is_bare() {
            self.write_text(out);
        } else {
            out.push(b'"');
            self.write_text(out);
            out.push(b'"');
        }
    }
}

fn write_display(value: impl std::fmt::Display, out: &mut Vec<u8>) {
    write!(out, "{value}").expect("a vector takes any bytes");
}

fn write_number(value: impl lexical_core::ToLexical, out: &mut Vec<u8>) {
    match &*lexical_core::write(value, &mut [0; 64]) {
        b"inf" => out.extend_from_slice(b"Infinity"),
        b"-inf" => out.extend_from_slice(b"-Infinity"),
        digits => out.extend_from_slice(digits),
    }
}

fn write_decimal(unscaled: i128, scale: usize, out: &mut Vec<u8>) {
    let sign = if unscaled < 0 { "-" } else { "" };
    let digits = unscaled.unsigned_abs();
    // Padding leaves at least one digit before the decimal point.
    let width = scale + 1;
    write_display(format_args!("{sign}{digits:0width$}"), out);
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
}

/// A day outside the years 1 to 9999 is written so that no parser takes it for a date.
fn write_date(days: i32, out: &mut Vec<u8>) {
    if midnight(days).is_none() {
        write_display(format_args!("{days} days after 1970"), out);
        return;
    }
    let (year, month, day) = civil::date(days.into());
    write_display(format_args!("{year:04}-{month:02}-{day:02}"), out);
}

fn write_time(time: Time, out: &mut Vec<u8>) {
    let Some((micros, nanos)) = time.micros() else {
        let nanos = i128::from(time.count) * i128::from(time.nanos_per_unit);
        write_display(format_args!("{nanos} ns after 1970"), out);
        return;
    };
    write_date(micros.div_euclid(DAY) as i32, out);
    let seconds = micros.rem_euclid(DAY) / SECOND;
    let hour = seconds / 3600;
    let minute = seconds / 60 % 60;
    let second = seconds % 60;
    let fraction = micros.rem_euclid(SECOND);
    write_display(
        format_args!("T{hour:02}:{minute:02}:{second:02}.{fraction:06}"),
        out,
    );
    if nanos != 0 {
        write_display(format_args!("{nanos:03}"), out);
    }
    if !time.is_local {
        out.push(b'Z');
    }
}
