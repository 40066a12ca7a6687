//! Converts between wall-clock times and instants, by the bundled IANA database.
//!
//! Both are in microseconds since 1970. A look-up is slow, so a zone remembers the span between
//! two transitions in which the last time fell.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};

use super::civil::{self, SECOND};
use super::cursor::TimeCursor;
use crate::settings::{Format, SettingError};

#[derive(Debug, Clone)]
pub struct Zone {
    rules: TimeZone,
    /// The wall-clock times that are known to have `cached_offset`.
    cached_span: Range<i64>,
    /// Microseconds east of UTC.
    cached_offset: i64,
}

impl Zone {
    /// The format's `time_zone`.
    pub fn of(format: &Format) -> Result<Self, SettingError> {
        let name = Self::name_in(format);
        Self::new(name).ok_or_else(|| {
            let message = format!(
                "unknown time zone `{name}`; use an IANA name such as Europe/Berlin, or +02:00"
            );
            SettingError::new("format.time_zone", message)
        })
    }

    pub(super) fn name_in(format: &Format) -> &str {
        format.time_zone.as_deref().map_or("UTC", str::trim)
    }

    /// `name` is an IANA name, or an offset such as `+02:00` or `GMT+2`.
    pub fn new(name: &str) -> Option<Self> {
        let rules = match fixed_offset(name) {
            Some(seconds) => TimeZone::fixed(Offset::from_seconds(seconds).ok()?),
            None => TimeZoneDatabase::bundled().get(name).ok()?,
        };
        if rules.is_unknown() {
            return None;
        }
        Some(Self {
            rules,
            cached_span: 0..0,
            cached_offset: 0,
        })
    }

    pub(super) fn into_rules(self) -> TimeZone {
        self.rules
    }

    /// What the zone's clocks show at an instant.
    pub fn wall_clock(&self, instant: i64) -> i64 {
        // jiff's range ends a day before ours, and no zone changes in that day.
        let second = instant.div_euclid(SECOND);
        let timestamp = Timestamp::from_second(second).unwrap_or(Timestamp::MAX);
        instant.saturating_add(offset_micros(self.rules.to_offset(timestamp)))
    }

    /// The instant of a wall-clock time.
    ///
    /// A time that the clocks skip has none. Of a time that they repeat, it is the later one.
    #[inline]
    pub fn instant(&mut self, local: i64) -> Option<i64> {
        if !self.cached_span.contains(&local) {
            self.cache_offset_at(local)?;
        }
        Some(local - self.cached_offset)
    }

    #[cold]
    fn cache_offset_at(&mut self, local: i64) -> Option<()> {
        // jiff's range ends a day before ours, and no zone changes in that day.
        let local = local.min(civil::RANGE.end - 3 * civil::DAY);
        let datetime = Offset::UTC.to_datetime(Timestamp::from_microsecond(local).ok()?);
        let offset = match self.rules.to_ambiguous_timestamp(datetime).offset() {
            AmbiguousOffset::Unambiguous { offset } => offset,
            AmbiguousOffset::Fold { after, .. } => after,
            AmbiguousOffset::Gap { .. } => return None,
        };
        self.cached_offset = offset_micros(offset);
        self.cached_span = self.span_around(local, self.cached_offset)?;
        Some(())
    }

    /// The wall-clock times from the transition before `local` to the one after it.
    fn span_around(&self, local: i64, offset: i64) -> Option<Range<i64>> {
        let instant = Timestamp::from_second((local - offset).div_euclid(SECOND)).ok()?;
        // A transition at this very instant must count as a preceding one.
        let next_second = Timestamp::from_second(instant.as_second() + 1).ok()?;
        let mut span = i64::MIN..i64::MAX;
        if let Some(previous) = self.rules.preceding(next_second).next() {
            span.start = previous.timestamp().as_microsecond() + offset;
        }
        if let Some(next) = self.rules.following(instant).next() {
            // Where the clocks go back, the repeated times belong to the next span.
            let lower_offset = offset.min(offset_micros(next.offset()));
            span.end = next.timestamp().as_microsecond() + lower_offset;
        }
        Some(span)
    }
}

fn offset_micros(offset: Offset) -> i64 {
    i64::from(offset.seconds()) * SECOND
}

/// The seconds east of UTC, if the name is one such as `UTC`, `+02:00` or `GMT+2`.
fn fixed_offset(name: &str) -> Option<i32> {
    let mut cursor = TimeCursor::new(name.as_bytes());
    cursor.one_of(&["UTC", "GMT", "Z"]);
    match *cursor.rest {
        [] if !name.is_empty() => Some(0),
        // The cursor wants two digits for the hour.
        [sign, hour] => TimeCursor::new(&[sign, b'0', hour]).offset(),
        [sign, hour, b':', tens, ones] => TimeCursor::new(&[sign, b'0', hour, tens, ones]).offset(),
        _ => cursor.final_offset(),
    }
}
