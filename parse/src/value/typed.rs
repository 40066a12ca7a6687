//! A value that comes with a type of its own, as those of binary formats do.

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
    /// It is a wall clock's time, in no zone.
    pub is_local: bool,
}

impl Time {
    /// The microseconds and the nanoseconds beyond them, if it is in the years 1 to 9999.
    #[inline]
    pub fn micros(self) -> Option<(i64, u32)> {
        let (micros, nanos) = if self.nanos_per_unit == 1 {
            (self.count.div_euclid(1000), self.count.rem_euclid(1000))
        } else {
            (self.count.checked_mul(self.nanos_per_unit / 1000)?, 0)
        };
        civil::RANGE
            .contains(&micros)
            .then_some((micros, nanos as u32))
    }
}

/// The midnight of a day in the years 1 to 9999, in microseconds.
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
            Self::Boolean(value) => display(value, out),
            Self::Integer(value) => number(value, out),
            Self::Float(value) => number(value, out),
            Self::Double(value) => number(value, out),
            Self::Decimal { unscaled, scale } => decimal(unscaled, scale.into(), out),
            Self::Digits(text) | Self::Text(text) => out.extend_from_slice(text),
            Self::Bytes(bytes) => display(BASE64_STANDARD.encode(bytes), out),
            Self::Date(days) => date(days, out),
            Self::Time(value) => time(value, out),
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

fn display(value: impl std::fmt::Display, out: &mut Vec<u8>) {
    write!(out, "{value}").expect("a vector takes any bytes");
}

fn number(value: impl lexical_core::ToLexical, out: &mut Vec<u8>) {
    match &*lexical_core::write(value, &mut [0; 64]) {
        b"inf" => out.extend_from_slice(b"Infinity"),
        b"-inf" => out.extend_from_slice(b"-Infinity"),
        digits => out.extend_from_slice(digits),
    }
}

fn decimal(unscaled: i128, scale: usize, out: &mut Vec<u8>) {
    let sign = if unscaled < 0 { "-" } else { "" };
    let digits = unscaled.unsigned_abs();
    let width = scale + 1;
    display(format_args!("{sign}{digits:0width$}"), out);
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
}

/// What is outside the calendar is written so that no reader takes it for a date.
fn date(days: i32, out: &mut Vec<u8>) {
    if midnight(days).is_none() {
        return display(format_args!("{days} days after 1970"), out);
    }
    let (year, month, day) = civil::date(days.into());
    display(format_args!("{year:04}-{month:02}-{day:02}"), out);
}

fn time(time: Time, out: &mut Vec<u8>) {
    let Some((micros, nanos)) = time.micros() else {
        let nanos = i128::from(time.count) * i128::from(time.nanos_per_unit);
        return display(format_args!("{nanos} ns after 1970"), out);
    };
    date(micros.div_euclid(DAY) as i32, out);
    let seconds = micros.rem_euclid(DAY) / SECOND;
    let hour = seconds / 3600;
    let minute = seconds / 60 % 60;
    let second = seconds % 60;
    let fraction = micros.rem_euclid(SECOND);
    display(
        format_args!("T{hour:02}:{minute:02}:{second:02}.{fraction:06}"),
        out,
    );
    if nanos != 0 {
        display(format_args!("{nanos:03}"), out);
    }
    if !time.is_local {
        out.push(b'Z');
    }
}
