//! Parses the well-known forms of a time, for which a field needs no `date_format`.
//!
//! Each parser takes the whole text, and returns `None` if the text has another form or names a
//! time that does not exist.

use super::civil::{self, SECOND};
use super::cursor::TimeCursor;
use super::epoch;
use super::number::scaled_floor;
use super::parsed_time::ParsedTime;

/// Parses ISO 8601's extended form, such as `2024-03-05T10:20:30.5+01:00`, or the date alone.
pub(crate) fn iso(text: &[u8]) -> Option<ParsedTime> {
    let mut cursor = TimeCursor::new(text);
    let days = iso_date(&mut cursor)?;
    if cursor.is_at_end() {
        return Some(ParsedTime::new(days, 0, 0, None));
    }
    cursor.eat_if(|byte| matches!(byte, b'T' | b't' | b' '))?;
    let (time_of_day, nanos) = iso_time(&mut cursor)?;
    let offset = match cursor.rest {
        [] => None,
        b"Z" | b"z" => Some(0),
        _ => Some(cursor.final_offset()?),
    };
    Some(ParsedTime::new(days, time_of_day, nanos, offset))
}

/// Reads `yyyy-MM-dd` as days since 1970.
#[inline]
fn iso_date(cursor: &mut TimeCursor) -> Option<i64> {
    let year = cursor.digits(4, 4)?;
    cursor.expect(b'-')?;
    let month = cursor.digits(2, 2)?;
    cursor.expect(b'-')?;
    let day = cursor.digits(2, 2)?;
    civil::days(year, month, day)
}

/// Returns the whole seconds since midnight in microseconds, and the fraction in nanoseconds.
#[inline]
fn iso_time(cursor: &mut TimeCursor) -> Option<(i64, u32)> {
    let hour = cursor.digits(2, 2)?;
    cursor.expect(b':')?;
    let minute = cursor.digits(2, 2)?;
    let mut second = 0;
    let mut nanos = 0;
    if cursor.eat(b':') {
        second = cursor.digits(2, 2)?;
        if cursor.eat(b'.') || cursor.eat(b',') {
            nanos = cursor.fraction()?;
        }
    }
    Some((civil::time_of_day(hour, minute, second)?, nanos))
}

/// Parses what Go's `Time.String` writes: `2024-03-05 10:20:30.5 +0100 CET m=+0.001`.
///
/// The offset settles the instant, so everything after it may be missing.
pub(crate) fn go(text: &[u8]) -> Option<ParsedTime> {
    let mut cursor = TimeCursor::new(text);
    let days = iso_date(&mut cursor)?;
    cursor.expect(b' ')?;
    let (time_of_day, nanos) = iso_time(&mut cursor)?;
    cursor.expect(b' ')?;
    let offset = cursor.offset()?;
    if !cursor.is_at_end() {
        cursor.expect(b' ')?;
        let mut words = cursor.rest.splitn(2, |&byte| byte == b' ');
        let zone_name = words.next()?;
        if !is_zone_name(zone_name, offset) || !words.all(is_monotonic_clock) {
            return None;
        }
    }
    Some(ParsedTime::new(days, time_of_day, nanos, Some(offset)))
}

/// Accepts a name such as `CET` or `UTC+8`. A zone that has none repeats its offset, as in `+03`.
fn is_zone_name(word: &[u8], offset: i32) -> bool {
    let mut cursor = TimeCursor::new(word);
    if let Some(repeated) = cursor.offset() {
        return repeated == offset && cursor.is_at_end();
    }
    let letters = word.iter().take_while(|byte| byte.is_ascii_alphabetic());
    // Two letters could be AM or PM.
    letters.count() >= 3 && word.iter().all(u8::is_ascii_graphic)
}

/// Accepts `m=+0.001`, the seconds since the writer's process began.
fn is_monotonic_clock(word: &[u8]) -> bool {
    match word {
        [b'm', b'=', b'+' | b'-', seconds @ ..] => scaled_floor(seconds, 0).is_ok(),
        _ => false,
    }
}

/// Parses the form of Ruby and of some web APIs: `Tue Dec 31 23:59:59 -0000 2019`.
pub(crate) fn weekday_first(text: &[u8]) -> Option<ParsedTime> {
    const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
    const MONTHS: [&str; 12] = [
        "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
    ];
    let mut cursor = TimeCursor::new(text);
    let weekday = cursor.one_of(&WEEKDAYS)? + 1;
    cursor.expect_spaces()?;
    let month = cursor.one_of(&MONTHS)? + 1;
    cursor.expect_spaces()?;
    let day = cursor.digits(1, 2)?;
    cursor.expect_spaces()?;
    let clock = Clock::read(&mut cursor)?;
    cursor.expect_spaces()?;
    let offset = match cursor.one_of(&["UTC", "GMT"]) {
        Some(_) => 0,
        None => cursor.offset()?,
    };
    cursor.expect_spaces()?;
    let year = cursor.digits(4, 4)?;

    let days = civil::days(year, month, day)?;
    if civil::weekday(days) != weekday || !cursor.is_at_end() {
        return None;
    }
    Some(ParsedTime::new(days, clock.time_of_day()?, 0, Some(offset)))
}

/// Parses `12/31/2019 11:59:59 PM` and `12/31/2019 23:59:59`, or the date alone.
pub(crate) fn month_first(text: &[u8]) -> Option<ParsedTime> {
    let mut cursor = TimeCursor::new(text);
    let month = cursor.digits(1, 2)?;
    cursor.expect(b'/')?;
    let day = cursor.digits(1, 2)?;
    cursor.expect(b'/')?;
    let year = cursor.digits(4, 4)?;
    let days = civil::days(year, month, day)?;

    let mut clock = Clock::default();
    if cursor.eat_spaces() {
        clock = Clock::read(&mut cursor)?;
    }
    cursor.eat_spaces();
    if let Some(half_of_day) = cursor.one_of(&["AM", "PM"]) {
        if !(1..=12).contains(&clock.hour) {
            return None;
        }
        clock.hour = clock.hour % 12 + 12 * half_of_day;
    }
    if !cursor.is_at_end() {
        return None;
    }
    Some(ParsedTime::new(days, clock.time_of_day()?, 0, None))
}

/// A time of day as it is written, not yet checked.
#[derive(Default)]
struct Clock {
    hour: u32,
    minute: u32,
    second: u32,
}

impl Clock {
    /// Reads `H:m` or `H:m:s`, with one or two digits each.
    fn read(cursor: &mut TimeCursor) -> Option<Self> {
        let hour = cursor.digits(1, 2)?;
        cursor.expect(b':')?;
        let minute = cursor.digits(1, 2)?;
        let mut second = 0;
        if cursor.eat(b':') {
            second = cursor.digits(1, 2)?;
        }
        Some(Self {
            hour,
            minute,
            second,
        })
    }

    fn time_of_day(&self) -> Option<i64> {
        civil::time_of_day(self.hour, self.minute, self.second)
    }
}

/// Parses an ISO 8601 time, or a count of seconds or milliseconds, to microseconds since 1970.
///
/// A time with no offset is in UTC.
pub fn standard_time(text: &str) -> Option<i64> {
    let text = text.as_bytes();
    let time = iso(text).or_else(|| epoch::seconds_or_millis(text))?;
    Some(time.local - i64::from(time.offset.unwrap_or(0)) * SECOND)
}
