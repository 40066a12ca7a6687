//! Reads the length of an `INTERVAL`.

use geosluice_parse::civil::{DAY, SECOND};

use super::decimal;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Interval {
    Months(i64),
    /// Microseconds that are written as days or weeks, and so leave a date a date.
    Days(i64),
    Micros(i64),
}

const UNITS: [(&str, Interval); 9] = [
    ("year", Interval::Months(12)),
    ("month", Interval::Months(1)),
    ("week", Interval::Days(7 * DAY)),
    ("day", Interval::Days(DAY)),
    ("hour", Interval::Micros(3600 * SECOND)),
    ("minute", Interval::Micros(60 * SECOND)),
    ("second", Interval::Micros(SECOND)),
    ("millisecond", Interval::Micros(1000)),
    ("microsecond", Interval::Micros(1)),
];

fn unit(word: &str) -> Option<Interval> {
    let singular = word.strip_suffix(['s', 'S']).unwrap_or(word);
    let (_, unit) = UNITS
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(singular))?;
    Some(*unit)
}

pub fn is_unit(word: &str) -> bool {
    unit(word).is_some()
}

/// Reads text such as `1 hour 30 minutes`. Months have no fixed length, so they mix with no shorter unit.
pub fn read(text: &str) -> Option<Interval> {
    use Interval::{Days, Micros, Months};

    let words: Vec<_> = text.split_whitespace().collect();
    let mut total = None;
    for pair in words.chunks(2) {
        let part = quantity(pair[0], unit(pair.get(1)?)?)?;
        total = Some(match (total, part) {
            (None, part) => part,
            (Some(Months(sum)), Months(more)) => Months(sum.checked_add(more)?),
            (Some(Months(_)), _) | (_, Months(_)) => return None,
            (Some(Days(sum)), Days(more)) => Days(sum.checked_add(more)?),
            (Some(Days(sum) | Micros(sum)), Days(more) | Micros(more)) => {
                Micros(sum.checked_add(more)?)
            }
        });
    }
    total
}

/// Only seconds may have a fraction.
fn quantity(number: &str, unit: Interval) -> Option<Interval> {
    let times = |length: i64| number.parse::<i64>().ok()?.checked_mul(length);
    Some(match unit {
        Interval::Micros(SECOND) => Interval::Micros(decimal::parse(number, 6)?.try_into().ok()?),
        Interval::Micros(length) => Interval::Micros(times(length)?),
        Interval::Days(length) => Interval::Days(times(length)?),
        Interval::Months(length) => Interval::Months(times(length)?),
    })
}
