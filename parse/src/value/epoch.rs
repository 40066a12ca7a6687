//! Parses times that are written as a count since 1970.
//!
//! A `date_format` such as `epoch_millis` names the unit. Without one, the number of digits tells
//! seconds from milliseconds.

use super::civil::{DAY, SECOND};
use super::cursor::TimeCursor;
use super::number::{scaled, scaled_floor};
use super::parsed_time::ParsedTime;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum EpochUnit {
    Days,
    Seconds,
    Millis,
    Micros,
    Nanos,
}

impl EpochUnit {
    /// The unit that a `date_format` names.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "epoch_days" => Some(Self::Days),
            "epoch_seconds" => Some(Self::Seconds),
            "epoch_millis" => Some(Self::Millis),
            "epoch_micros" => Some(Self::Micros),
            "epoch_nanos" => Some(Self::Nanos),
            _ => None,
        }
    }

    /// The microseconds in one unit, for the units that one multiplication turns into an instant.
    pub fn micros(self) -> Option<i64> {
        match self {
            Self::Seconds => Some(SECOND),
            Self::Millis => Some(1000),
            Self::Micros => Some(1),
            Self::Days | Self::Nanos => None,
        }
    }

    /// A count of days is a date, and so has no offset. Any other count is an instant, and may
    /// have a fraction.
    pub fn read(self, text: &[u8]) -> Option<ParsedTime> {
        let scale_to_nanos = match self {
            Self::Days => return read_days(text),
            Self::Seconds => 9,
            Self::Millis => 6,
            Self::Micros => 3,
            Self::Nanos => 0,
        };
        let total_nanos = scaled_floor(text, scale_to_nanos).ok()?;
        let micros = saturate(total_nanos.value.div_euclid(1000));
        let nanos = total_nanos.value.rem_euclid(1000) as u32;
        Some(ParsedTime {
            // Digits finer than a nanosecond must still show as a remainder.
            nanos: nanos | u32::from(!total_nanos.is_exact),
            ..ParsedTime::instant(micros)
        })
    }
}

fn read_days(text: &[u8]) -> Option<ParsedTime> {
    let count = i32::try_from(scaled(text, 0).ok()?).ok()?;
    // Clamping prevents an overflow. The result is still outside the years 1 to 9999.
    let count = count.clamp(-10_000_000, 10_000_000);
    Some(ParsedTime::new(count.into(), 0, 0, None))
}

/// A saturated time is refused later, for being outside the years 1 to 9999.
fn saturate(micros: i128) -> i64 {
    micros.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// Parses seconds or milliseconds, told apart by the number of digits before the point.
pub(crate) fn seconds_or_millis(text: &[u8]) -> Option<ParsedTime> {
    if !text.first()?.is_ascii_digit() || !text.last()?.is_ascii_digit() {
        return None;
    }
    if let Ok(count) = lexical_core::parse::<i64>(text) {
        let unit = unit_of_length(text.len())?;
        return Some(ParsedTime::instant(count * unit.micros()?));
    }
    // An exponent moves the point, as in Java's `1.7096340305E9`.
    let whole = scaled_floor(text, 0).ok()?.value;
    let digits = whole.checked_ilog10()? + 1;
    unit_of_length(digits as usize)?.read(text)
}

/// These lengths cover the years from 1973 to 2286.
fn unit_of_length(digits: usize) -> Option<EpochUnit> {
    match digits {
        9 | 10 => Some(EpochUnit::Seconds),
        12 | 13 => Some(EpochUnit::Millis),
        _ => None,
    }
}

/// Parses .NET's `/Date(1709634030123+0100)/`. Its slashes may still have JSON's backslashes.
pub(crate) fn dotnet(text: &[u8]) -> Option<ParsedTime> {
    let inner = strip_enclosing(text, b"/Date(", b")/")
        .or_else(|| strip_enclosing(text, br"\/Date(", br")\/"))?;
    let sign_len = usize::from(inner.starts_with(b"-"));
    let digits = inner[sign_len..]
        .iter()
        .take_while(|byte| byte.is_ascii_digit());
    let (millis, rest) = inner.split_at(sign_len + digits.count());
    let instant = EpochUnit::Millis.read(millis)?;
    if rest.is_empty() {
        return Some(instant);
    }
    let offset = TimeCursor::new(rest).final_offset()?;
    // The count is in UTC, so the offset never moves the instant. It matters only to a date, which
    // must be a midnight: either in UTC, or else at that offset.
    if instant.local % DAY == 0 {
        return Some(instant);
    }
    Some(ParsedTime {
        local: instant.local.saturating_add(i64::from(offset) * SECOND),
        offset: Some(offset),
        ..instant
    })
}

fn strip_enclosing<'a>(text: &'a [u8], open: &[u8], close: &[u8]) -> Option<&'a [u8]> {
    text.strip_prefix(open)?.strip_suffix(close)
}
