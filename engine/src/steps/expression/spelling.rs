//! How Spark spells numbers, booleans and times as text, for `CAST` in both directions.

use std::fmt::{Display, LowerExp};
use std::sync::LazyLock;

use geosluice_parse::civil::{self, DAY, SECOND};
use geosluice_parse::{Zone, standard_time};
use regex::Regex;

/// A year, and as much of the rest of a date as is there.
const DATE: &str = r"^([0-9]{4})(?:-([0-9]{1,2})(?:-([0-9]{1,2})";

static DATE_FORM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("{DATE}(?:[ T].*)?)?)?$")).unwrap());
static TIMESTAMP_FORM: LazyLock<Regex> = LazyLock::new(|| {
    let clock = r"([0-9]{1,2})(?::([0-9]{1,2})(?::([0-9]{1,2})(?:\.([0-9]*))? *([A-Za-z+-].*)?)?)?";
    Regex::new(&format!("{DATE}(?:[ T]{clock})?)?)?$")).unwrap()
});

/// A cast ignores spaces and control characters around the text.
pub fn trimmed(text: &str) -> &str {
    text.trim_matches(|character: char| character <= ' ' || character == '\x7F')
}

pub fn read_boolean(text: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_one_of(["true", "t", "yes", "y", "1"]) {
        return Some(true);
    }
    is_one_of(["false", "f", "no", "n", "0"]).then_some(false)
}

/// As in Java, a `D` or an `F` may follow the number.
pub fn read_double(text: &str) -> Option<f64> {
    let number = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
    let value: f64 = lexical_core::parse(number.as_bytes()).ok()?;
    value.is_finite().then_some(value)
}

/// The midnight of the date that the text starts with, in microseconds since 1970.
pub fn read_date(text: &str) -> Option<i64> {
    let parts = DATE_FORM.captures(text)?;
    let number = |group| parts.get(group).map_or(Ok(1), |part| part.as_str().parse());
    Some(civil::days(number(1).ok()?, number(2).ok()?, number(3).ok()?)? * DAY)
}

/// Microseconds since 1970. A time with no offset or zone is in UTC.
pub fn read_timestamp(text: &str) -> Option<i64> {
    // Most times are ISO 8601, which is read much faster without a regular expression.
    if text.as_bytes().get("yyyy".len()) == Some(&b'-')
        && let Some(micros) = standard_time(text)
    {
        return Some(micros);
    }
    let parts = TIMESTAMP_FORM.captures(text)?;
    let part = |group| parts.get(group).map(|part| part.as_str());
    let number = |group, default| {
        part(group)
            .and_then(|part| part.parse().ok())
            .unwrap_or(default)
    };
    let days = civil::days(number(1, 1), number(2, 1), number(3, 1))?;
    let clock = civil::time_of_day(number(4, 0), number(5, 0), number(6, 0))?;
    let fraction: i64 = format!("{:0<6.6}", part(7).unwrap_or_default())
        .parse()
        .ok()?;
    let local = days * DAY + clock + fraction;
    match part(8) {
        Some(zone) => Some(instant_in(&read_zone(zone)?, local)),
        None => Some(local),
    }
}

/// Of Java's own short names, it knows those that mean the same to Java as to most people.
pub fn read_zone(name: &str) -> Option<Zone> {
    Zone::new(match name {
        "PST" => "America/Los_Angeles",
        "CST" => "America/Chicago",
        "IST" => "Asia/Kolkata",
        "JST" => "Asia/Tokyo",
        other => other,
    })
}

/// The instant of a wall-clock time, by Java's rule: where the clocks skip or repeat it, the earlier offset counts.
pub fn instant_in(zone: &Zone, local: i64) -> i64 {
    let by_offset_at = |instant: i64| {
        // The zone's rules do not change in the first and last days of the calendar.
        let instant = instant.clamp(civil::RANGE.start, civil::RANGE.end - 3 * DAY);
        local - (zone.wall_clock(instant) - instant)
    };
    let earlier = by_offset_at(local - DAY);
    let later = by_offset_at(local + DAY);
    if zone.wall_clock(earlier) != local && zone.wall_clock(later) == local {
        later
    } else {
        earlier
    }
}

pub fn date(days: i64) -> String {
    let (year, month, day) = civil::date(days);
    format!("{year:04}-{month:02}-{day:02}")
}

/// Such as `2024-03-31 00:59:59.5`.
pub fn timestamp(micros: i64) -> String {
    let date = date(micros.div_euclid(DAY));
    let seconds = micros.rem_euclid(DAY) / SECOND;
    let hour = seconds / 3600;
    let minute = seconds / 60 % 60;
    let second = seconds % 60;
    let fraction = format!(".{:06}", micros.rem_euclid(SECOND));
    let fraction = fraction.trim_end_matches(['0', '.']);
    format!("{date} {hour:02}:{minute:02}:{second:02}{fraction}")
}

/// As Java writes it: `7.0`, `0.001`, `1.0E7`.
pub fn float(value: impl Copy + Display + LowerExp + Into<f64>) -> String {
    let magnitude = value.into().abs();
    let is_plain = magnitude == 0.0 || (1e-3..1e7).contains(&magnitude);
    let mut text = if is_plain {
        value.to_string()
    } else {
        format!("{value:e}").replace('e', "E")
    };
    if !text.contains('.') {
        text.insert_str(text.find('E').unwrap_or(text.len()), ".0");
    }
    text
}
