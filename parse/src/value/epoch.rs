//! Times that are written as a count since 1970.

use super::civil::{DAY, SECOND};
use super::cursor::Cursor;
use super::number::{scaled, scaled_floor};
use super::standard::Reading;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Days,
    Seconds,
    Millis,
    Micros,
    Nanos,
}

impl Unit {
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

    /// The factor that makes an instant of a whole count, where one multiplication is all it takes.
    pub fn micros(self) -> Option<i64> {
        match self {
            Self::Seconds => Some(SECOND),
            Self::Millis => Some(1000),
            Self::Micros => Some(1),
            Self::Days | Self::Nanos => None,
        }
    }

    /// A count of days is a date, and so has no offset. Any other is an instant, and may have a fraction.
    pub fn read(self, text: &[u8]) -> Option<Reading> {
        let scale = match self {
            Self::Days => return days(text),
            Self::Seconds => 9,
            Self::Millis => 6,
            Self::Micros => 3,
            Self::Nanos => 0,
        };
        let (nanos, is_exact) = scaled_floor(text, scale).ok()?;
        Some(Reading {
            nanos: nanos.rem_euclid(1000) as u32 | u32::from(!is_exact),
            ..Reading::instant(saturate(nanos.div_euclid(1000)))
        })
    }
}

fn days(text: &[u8]) -> Option<Reading> {
    let count = i32::try_from(scaled(text, 0).ok()?).ok()?;
    // Far outside the calendar is still outside it, and then does not overflow.
    let count = count.clamp(-10_000_000, 10_000_000);
    Some(Reading::new(count.into(), 0, 0, None))
}

/// What does not fit is refused later, as outside the calendar.
fn saturate(micros: i128) -> i64 {
    micros.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// Seconds or milliseconds, told apart by the number of digits before the point.
pub(crate) fn seconds_or_millis(text: &[u8]) -> Option<Reading> {
    if !text.first()?.is_ascii_digit() || !text.last()?.is_ascii_digit() {
        return None;
    }
    if let Ok(count) = lexical_core::parse::<i64>(text) {
        let unit = unit_of_length(text.len())?;
        return Some(Reading::instant(count * unit.micros()?));
    }
    // An exponent moves the point, as in Java's `1.7096340305E9`.
    let (whole, _) = scaled_floor(text, 0).ok()?;
    let digits = whole.checked_ilog10()? + 1;
    unit_of_length(digits as usize)?.read(text)
}

fn unit_of_length(digits: usize) -> Option<Unit> {
    match digits {
        9 | 10 => Some(Unit::Seconds),
        12 | 13 => Some(Unit::Millis),
        _ => None,
    }
}

/// .NET's `/Date(1709634030123+0100)/`. Its slashes may still have JSON's backslashes.
pub(crate) fn dotnet(text: &[u8]) -> Option<Reading> {
    let inner = between(text, b"/Date(", b")/").or_else(|| between(text, br"\/Date(", br")\/"))?;
    let sign_len = usize::from(inner.starts_with(b"-"));
    let digits = inner[sign_len..]
        .iter()
        .take_while(|byte| byte.is_ascii_digit());
    let (millis, rest) = inner.split_at(sign_len + digits.count());
    let instant = Unit::Millis.read(millis)?;
    if rest.is_empty() {
        return Some(instant);
    }
    let mut at = Cursor(rest);
    let offset = at.offset()?;
    if !at.0.is_empty() {
        return None;
    }
    // The count is in UTC, so the offset never moves the instant. It only tells of which date that is the midnight.
    if instant.local % DAY == 0 {
        return Some(instant);
    }
    Some(Reading {
        local: instant.local.saturating_add(i64::from(offset) * SECOND),
        offset: Some(offset),
        ..instant
    })
}

fn between<'a>(text: &'a [u8], open: &[u8], close: &[u8]) -> Option<&'a [u8]> {
    text.strip_prefix(open)?.strip_suffix(close)
}
