//! Functions of timestamps and dates, all in UTC.

use geosluice_parse::civil::{self, DAY, SECOND};
use geosluice_parse::{TimePattern, Zone};

use super::super::call::Parameter::{Any, Date, Double, Text, Timestamp, Whole};
use super::super::call::{Call, Checked};
use super::super::cast::cast;
use super::super::kind::Kind;
use super::super::mistake::shortened;
use super::super::outcome::fault;
use super::super::spelling;

pub fn to_timestamp(call: Call) -> Checked {
    let is_forgiving = call.is_forgiving();
    let mut call = call.expect_optional(&[Any], &[Text])?;
    if call.arguments.len() == 1 || call.arguments[0].kind().is_time() {
        return cast(call.arguments.swap_remove(0), Kind::Timestamp, is_forgiving);
    }
    let call = call.expect(&[Text, Text])?;
    let mut pattern = call.setting(1, time_pattern)?;
    Ok(call.rows().timestamp(move |row| {
        let text = row.text(0);
        pattern.of(row)?.read(text).ok_or_else(|| {
            let pattern = shortened(row.text(1));
            fault(format!(
                "{:?} does not match the pattern {pattern}, or is not a valid time",
                shortened(text)
            ))
        })
    }))
}

/// Spark's optional parts would be read as plain brackets here, and so fit no record.
fn time_pattern(pattern: &str) -> Result<TimePattern, String> {
    let mut unquoted = pattern.split('\'').step_by(2);
    if unquoted.any(|part| part.contains('[')) {
        let advice = "use coalesce with one try_to_timestamp for each form, or quote the \
                      brackets if they are text";
        return Err(format!(
            "optional parts in [brackets] are not supported in a pattern; {advice}"
        ));
    }
    TimePattern::new(pattern)
}

pub fn to_date(call: Call) -> Checked {
    let mut call = call.expect_optional(&[Any], &[Text])?;
    let value = match call.arguments.len() {
        1 => call.arguments.remove(0),
        _ => to_timestamp(call)?,
    };
    cast(value, Kind::Date, false)
}

pub fn timestamp_seconds(call: Call) -> Checked {
    let is_exact = call.kind(0).is_some_and(|kind| kind.digits().is_some());
    let mut call = call.expect(&[if is_exact { Any } else { Double }])?;
    cast(call.arguments.remove(0), Kind::Timestamp, false)
}

/// `unit` is in microseconds.
pub fn of_count(call: Call, unit: i64) -> Checked {
    Ok(call
        .expect(&[Whole])?
        .rows()
        .timestamp(move |row| Ok(row.long(0).saturating_mul(unit))))
}

/// `unit` is in microseconds.
pub fn count(call: Call, unit: i64) -> Checked {
    Ok(call
        .expect(&[Timestamp])?
        .rows()
        .long(move |row| Ok(row.long(0).div_euclid(unit))))
}

#[derive(Clone, Copy)]
enum Period {
    Months(u32),
    Week,
    Micros(i64),
}

fn period(name: &str) -> Result<Period, String> {
    Ok(match name.to_ascii_lowercase().as_str() {
        "year" | "yyyy" | "yy" => Period::Months(12),
        "quarter" => Period::Months(3),
        "month" | "mon" | "mm" => Period::Months(1),
        "week" => Period::Week,
        "day" | "dd" => Period::Micros(DAY),
        "hour" => Period::Micros(3600 * SECOND),
        "minute" => Period::Micros(60 * SECOND),
        "second" => Period::Micros(SECOND),
        "millisecond" => Period::Micros(1000),
        "microsecond" => Period::Micros(1),
        _ => {
            return Err(format!(
                "unknown unit `{}`; use year, quarter, month, week, day, hour, minute, second \
                 or millisecond",
                shortened(name)
            ));
        }
    })
}

pub fn date_trunc(call: Call) -> Checked {
    let call = call.expect(&[Text, Timestamp])?;
    let mut period = call.setting(0, period)?;
    Ok(call.rows().timestamp(move |row| {
        let micros = row.long(1);
        let days = micros.div_euclid(DAY);
        Ok(match *period.of(row)? {
            Period::Micros(length) => micros - micros.rem_euclid(length),
            Period::Week => (days + 1 - i64::from(civil::weekday(days))) * DAY,
            Period::Months(length) => {
                let (year, month, _) = civil::date(days);
                let first_month = month - (month - 1) % length;
                civil::days(year, first_month, 1).expect("each month has a first day") * DAY
            }
        })
    }))
}

/// The days from the second date to the first.
pub fn datediff(call: Call) -> Checked {
    let rows = call.expect(&[Date, Date])?.rows();
    Ok(rows.long(|row| Ok(row.long(0) - row.long(1))))
}

/// `choose` gets the year, the month and the day.
pub fn part_of_date(call: Call, choose: fn([u32; 3]) -> u32) -> Checked {
    Ok(call
        .expect(&[Date])?
        .rows()
        .long(move |row| Ok(choose(civil::date(row.long(0)).into()).into())))
}

/// `SECONDS` is the length of the part, and `COUNT` how many of them make the next larger one.
pub fn part_of_clock<const SECONDS: i64, const COUNT: u64>(call: Call) -> Checked {
    let rows = call.expect(&[Timestamp])?.rows();
    let part = |micros: i64| {
        // Counted from the calendar's first midnight no time is negative, which divides faster.
        let since_start = micros.wrapping_sub(civil::RANGE.start) as u64;
        (since_start / (SECONDS * SECOND) as u64 % COUNT) as i64
    };
    Ok(rows.of_number(Kind::Long, move |micros| Some(part(micros)), part))
}

/// Sunday is 1.
pub fn dayofweek(call: Call) -> Checked {
    let rows = call.expect(&[Date])?.rows();
    Ok(rows.long(|row| Ok((civil::weekday(row.long(0)) % 7 + 1).into())))
}

/// What the zone's clocks show at the time.
pub fn from_utc_timestamp(call: Call) -> Checked {
    in_zone(call, Zone::wall_clock)
}

/// When the zone's clocks show the time.
pub fn to_utc_timestamp(call: Call) -> Checked {
    in_zone(call, spelling::instant_in)
}

fn in_zone(call: Call, shift: fn(&Zone, i64) -> i64) -> Checked {
    let call = call.expect(&[Timestamp, Text])?;
    let mut zone = call.setting(1, |name| {
        spelling::read_zone(name).ok_or_else(|| {
            format!(
                "unknown time zone `{}`; use a name such as Europe/Berlin, or +02:00",
                shortened(name)
            )
        })
    })?;
    Ok(call
        .rows()
        .timestamp(move |row| Ok(shift(zone.of(row)?, row.long(0)))))
}
