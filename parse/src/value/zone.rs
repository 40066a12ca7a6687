//! Wall-clock times to instants, by the bundled IANA database.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::civil::{self, SECOND};
use super::cursor::Cursor;

#[derive(Debug, Clone)]
pub(crate) struct Zone {
    rules: TimeZone,
    /// Wall-clock times that are known to share `offset`.
    steady: Range<i64>,
    offset: i64,
}

impl Zone {
    /// An IANA name, or an offset such as `+02:00` or `GMT+2`.
    pub fn new(name: &str) -> Option<Self> {
        let rules = match fixed_offset(name) {
            Some(seconds) => TimeZone::fixed(Offset::from_seconds(seconds).ok()?),
            None => jiff::tz::TimeZoneDatabase::bundled().get(name).ok().filter(|zone| !zone.is_unknown())?,
        };
        Some(Self { rules, steady: 0..0, offset: 0 })
    }

    /// A skipped time has no instant, and a repeated one is the later.
    #[inline]
    pub fn instant(&mut self, local: i64) -> Option<i64> {
        if !self.steady.contains(&local) {
            self.look_up(local)?;
        }
        Some(local - self.offset)
    }

    #[cold]
    fn look_up(&mut self, local: i64) -> Option<()> {
        // The library's range ends a day before ours, and no zone changes in that day.
        let local = local.min(civil::RANGE.end - 3 * civil::DAY);
        let wall = Offset::UTC.to_datetime(Timestamp::from_microsecond(local).ok()?);
        let offset = match self.rules.to_ambiguous_timestamp(wall).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { after: offset, .. } => offset,
            AmbiguousOffset::Gap { .. } => return None,
        };
        self.offset = i64::from(offset.seconds()) * SECOND;
        let instant = Timestamp::from_second((local - self.offset).div_euclid(SECOND)).ok()?;
        let next_second = Timestamp::from_second(instant.as_second() + 1).ok()?;
        let start = self.rules.preceding(next_second).next().map(|at| at.timestamp().as_microsecond() + self.offset);
        let end = self
            .rules
            .following(instant)
            .next()
            .map(|at| at.timestamp().as_microsecond() + self.offset.min(i64::from(at.offset().seconds()) * SECOND));
        self.steady = start.unwrap_or(i64::MIN)..end.unwrap_or(i64::MAX);
        Some(())
    }
}

fn fixed_offset(name: &str) -> Option<i32> {
    let mut at = Cursor(name.as_bytes());
    at.word(&["UTC", "GMT", "Z"]);
    match *at.0 {
        [] if !name.is_empty() => Some(0),
        [sign, hour] => Cursor(&[sign, b'0', hour]).offset(),
        [sign, hour, b':', tens, ones] => Cursor(&[sign, b'0', hour, tens, ones]).offset(),
        _ => at.offset().filter(|_| at.0.is_empty()),
    }
}
