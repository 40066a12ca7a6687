//! The forms of a time that need no pattern.

use super::civil::{self, DAY, SECOND};
use super::cursor::Cursor;
use super::epoch;
use super::number::scaled_floor;

/// What a text says, before a zone is applied.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Reading {
    /// The wall clock, in microseconds since 1970.
    pub local: i64,
    /// What was left below a microsecond. It is zero only if nothing was, however small.
    pub nanos: u32,
    /// Seconds east of UTC, if the text says.
    pub offset: Option<i32>,
}

impl Reading {
    pub fn new(days: i64, time: i64, nanos: u32, offset: Option<i32>) -> Self {
        Self {
            local: days * DAY + time + i64::from(nanos / 1000),
            nanos: nanos % 1000,
            offset,
        }
    }

    pub fn instant(micros: i64) -> Self {
        Self::new(0, micros, 0, Some(0))
    }
}

/// ISO 8601's extended form.
pub(crate) fn iso(text: &[u8]) -> Option<Reading> {
    let mut at = Cursor(text);
    let days = iso_date(&mut at)?;
    if at.0.is_empty() {
        return Some(Reading::new(days, 0, 0, None));
    }
    at.eat_if(|byte| matches!(byte, b'T' | b't' | b' '))?;
    let (time, nanos) = iso_time(&mut at)?;
    let offset = match at.0 {
        [] => None,
        b"Z" | b"z" => Some(0),
        _ => Some(at.offset().filter(|_| at.0.is_empty())?),
    };
    Some(Reading::new(days, time, nanos, offset))
}

/// Days since 1970.
#[inline]
fn iso_date(at: &mut Cursor) -> Option<i64> {
    let year = at.digits(4, 4)?;
    at.expect(b'-')?;
    let month = at.digits(2, 2)?;
    at.expect(b'-')?;
    civil::days(year, month, at.digits(2, 2)?)
}

/// The whole seconds since midnight in microseconds, and the fraction in nanoseconds.
#[inline]
fn iso_time(at: &mut Cursor) -> Option<(i64, u32)> {
    let hour = at.digits(2, 2)?;
    at.expect(b':')?;
    let minute = at.digits(2, 2)?;
    let mut second = 0;
    let mut nanos = 0;
    if at.eat(b':') {
        second = at.digits(2, 2)?;
        if at.eat(b'.') || at.eat(b',') {
            nanos = at.fraction()?;
        }
    }
    Some((civil::time_of_day(hour, minute, second)?, nanos))
}

/// Go's `2024-03-05 10:20:30.5 +0100 CET m=+0.001`. The offset decides, so all after it may be missing.
pub(crate) fn go(text: &[u8]) -> Option<Reading> {
    let mut at = Cursor(text);
    let days = iso_date(&mut at)?;
    at.expect(b' ')?;
    let (time, nanos) = iso_time(&mut at)?;
    at.expect(b' ')?;
    let offset = at.offset()?;
    if !at.0.is_empty() {
        at.expect(b' ')?;
        let mut words = at.0.splitn(2, |&byte| byte == b' ');
        if !is_zone_name(words.next()?, offset) || !words.all(is_monotonic_clock) {
            return None;
        }
    }
    Some(Reading::new(days, time, nanos, Some(offset)))
}

/// A name such as `CET` or `UTC+8`. A zone that has none repeats its offset, as in `+03`.
fn is_zone_name(word: &[u8], offset: i32) -> bool {
    let mut at = Cursor(word);
    if let Some(repeated) = at.offset() {
        return repeated == offset && at.0.is_empty();
    }
    let letters = word.iter().take_while(|byte| byte.is_ascii_alphabetic());
    // Two letters could be AM or PM.
    letters.count() >= 3 && word.iter().all(u8::is_ascii_graphic)
}

/// `m=+0.001`, the seconds since the writer's process began.
fn is_monotonic_clock(word: &[u8]) -> bool {
    match word {
        [b'm', b'=', b'+' | b'-', seconds @ ..] => scaled_floor(seconds, 0).is_ok(),
        _ => false,
    }
}

/// `Tue Dec 31 23:59:59 -0000 2019`.
pub(crate) fn web(text: &[u8]) -> Option<Reading> {
    const MONTHS: [&str; 12] = [
        "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
    ];
    let mut at = Cursor(text);
    let weekday = at
        .word(&["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])
        .filter(|_| at.spaces())?
        + 1;
    let month = at.word(&MONTHS).filter(|_| at.spaces())? + 1;
    let day = at.digits(1, 2).filter(|_| at.spaces())?;
    let (hour, minute, second) = clock(&mut at).filter(|_| at.spaces())?;
    let offset = at
        .word(&["UTC", "GMT"])
        .map(|_| 0)
        .or_else(|| at.offset())
        .filter(|_| at.spaces())?;
    let days = civil::days(at.digits(4, 4)?, month, day)
        .filter(|&days| civil::weekday(days) == weekday)?;
    at.0.is_empty().then_some(Reading::new(
        days,
        civil::time_of_day(hour, minute, second)?,
        0,
        Some(offset),
    ))
}

/// `12/31/2019 11:59:59 PM` and `12/31/2019 23:59:59`, or the date alone.
pub(crate) fn month_first(text: &[u8]) -> Option<Reading> {
    let mut at = Cursor(text);
    let month = at.digits(1, 2).filter(|_| at.eat(b'/'))?;
    let day = at.digits(1, 2).filter(|_| at.eat(b'/'))?;
    let days = civil::days(at.digits(4, 4)?, month, day)?;
    let (mut hour, minute, second) = if at.spaces() {
        clock(&mut at)?
    } else {
        (0, 0, 0)
    };
    at.spaces();
    if let Some(half) = at.word(&["AM", "PM"]) {
        hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * half)?;
    }
    at.0.is_empty().then_some(Reading::new(
        days,
        civil::time_of_day(hour, minute, second)?,
        0,
        None,
    ))
}

fn clock(at: &mut Cursor) -> Option<(u32, u32, u32)> {
    let hour = at.digits(1, 2).filter(|_| at.eat(b':'))?;
    let minute = at.digits(1, 2)?;
    Some((
        hour,
        minute,
        if at.eat(b':') { at.digits(1, 2)? } else { 0 },
    ))
}

/// An ISO 8601 time or an epoch count, in microseconds. With no offset it is in UTC.
pub fn standard_time(text: &str) -> Option<i64> {
    let reading = iso(text.as_bytes()).or_else(|| epoch::seconds_or_millis(text.as_bytes()))?;
    Some(reading.local - i64::from(reading.offset.unwrap_or(0)) * SECOND)
}
