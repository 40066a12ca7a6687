//! Wall-clock times to instants, by the bundled IANA database.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::civil::{self, SECOND};
use super::cursor::Cursor;
use super::locale::ZoneNames;
use super::pattern::starts_with_name;
use crate::settings::{Format, SettingError};

#[derive(Debug, Clone)]
pub struct Zone {
    rules: TimeZone,
    /// Wall-clock times that are known to share `offset`.
    steady: Range<i64>,
    offset: i64,
}

impl Zone {
    /// The format's `time_zone`.
    pub fn of(format: &Format) -> Result<Self, SettingError> {
        let name = Self::name_in(format);
        Self::new(name).ok_or_else(|| {
            let message =
                format!("unknown zone `{name}`; use an IANA name such as Europe/Berlin, or +02:00");
            SettingError::new("format.time_zone", message)
        })
    }

    pub(super) fn name_in(format: &Format) -> &str {
        format.time_zone.as_deref().map_or("UTC", str::trim)
    }

    /// An IANA name, or an offset such as `+02:00` or `GMT+2`.
    pub fn new(name: &str) -> Option<Self> {
        let rules = match fixed_offset(name) {
            Some(seconds) => TimeZone::fixed(Offset::from_seconds(seconds).ok()?),
            None => jiff::tz::TimeZoneDatabase::bundled()
                .get(name)
                .ok()
                .filter(|zone| !zone.is_unknown())?,
        };
        Some(Self {
            rules,
            steady: 0..0,
            offset: 0,
        })
    }

    /// What the zone's clocks show at an instant.
    pub fn wall_clock(&self, instant: i64) -> i64 {
        // The library's range ends a day before ours, and no zone changes in that day.
        let second = instant.div_euclid(SECOND);
        let at = Timestamp::from_second(second).unwrap_or(Timestamp::MAX);
        instant.saturating_add(i64::from(self.rules.to_offset(at).seconds()) * SECOND)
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
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Fold { after: offset, .. } => offset,
            AmbiguousOffset::Gap { .. } => return None,
        };
        self.offset = i64::from(offset.seconds()) * SECOND;
        let instant = Timestamp::from_second((local - self.offset).div_euclid(SECOND)).ok()?;
        let next_second = Timestamp::from_second(instant.as_second() + 1).ok()?;
        let start = self
            .rules
            .preceding(next_second)
            .next()
            .map(|at| at.timestamp().as_microsecond() + self.offset);
        let end = self.rules.following(instant).next().map(|at| {
            at.timestamp().as_microsecond()
                + self.offset.min(i64::from(at.offset().seconds()) * SECOND)
        });
        self.steady = start.unwrap_or(i64::MIN)..end.unwrap_or(i64::MAX);
        Some(())
    }
}

/// A row of a locale's zone names, and which of its four names was written.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ZoneName(usize, usize);

/// Reads zone names as Java does: the feed's own zone first, and then the first that has the name.
#[derive(Debug, Clone)]
pub(crate) struct NamedZones {
    own: String,
    /// The rows in their order of search.
    order: Vec<usize>,
    /// The zones of the row that was last used.
    last: Option<(usize, Vec<TimeZone>)>,
}

impl NamedZones {
    pub fn new(own: &str) -> Self {
        Self {
            own: own.to_owned(),
            order: Vec::new(),
            last: None,
        }
    }

    fn own_id<'a>(&self, row: &'a ZoneNames) -> Option<&'a String> {
        row.ids.iter().find(|id| id.eq_ignore_ascii_case(&self.own))
    }

    pub fn take_name(&mut self, rest: &mut &str, rows: &[ZoneNames]) -> Option<ZoneName> {
        if self.order.is_empty() {
            let mut order: Vec<_> = (0..rows.len()).collect();
            order.sort_by_key(|&row| self.own_id(&rows[row]).is_none());
            self.order = order;
        }
        let mut longest = 0;
        let mut found = None;
        for (row, which) in self
            .order
            .iter()
            .flat_map(|&row| (0..4).map(move |which| (row, which)))
        {
            if let Some(len) =
                starts_with_name(rest, &rows[row].names[which]).filter(|&len| len > longest)
            {
                (longest, found) = (len, Some(ZoneName(row, which)));
                if len == rest.len()
                    || rest[len..]
                        .trim_start()
                        .starts_with(|next: char| next.is_ascii_digit())
                {
                    break;
                }
            }
        }
        *rest = &rest[longest..];
        found
    }

    /// The name says whether daylight time applies, even out of season.
    pub fn offset(
        &mut self,
        ZoneName(row, which): ZoneName,
        local: i64,
        rows: &[ZoneNames],
    ) -> Option<i32> {
        if self.last.as_ref().is_none_or(|(last, _)| *last != row) {
            let ids = self
                .own_id(&rows[row])
                .map_or(&rows[row].ids[..], std::slice::from_ref);
            self.last = Some((
                row,
                ids.iter()
                    .filter_map(|id| Some(Zone::new(id)?.rules))
                    .collect(),
            ));
        }
        let zones = &self.last.as_ref()?.1;
        let is_daylight = which >= 2;
        let about = Timestamp::from_microsecond(local).ok()?;
        // Of the zones that have the name today, some had another then.
        let had_the_name = |zone: &&TimeZone| {
            zone.to_offset_info(about).abbreviation() == rows[row].names[which | 1]
        };
        let rules = zones.iter().find(had_the_name).or(zones.first())?;
        let wall = Offset::UTC.to_datetime(about);
        let ambiguous = rules.to_ambiguous_timestamp(wall);
        let later = ambiguous.later().ok()?;
        let earlier = ambiguous.earlier().ok()?;
        if rows[row].names[which] == rows[row].names[which ^ 2] {
            return Some(rules.to_offset(later).seconds());
        }
        let changes = rules
            .preceding(later)
            .take(2)
            .chain(rules.following(later).take(2));
        let instants = [later, earlier]
            .into_iter()
            .chain(changes.map(|change| change.timestamp()));
        let fitting = instants
            .map(|at| rules.to_offset_info(at))
            .find(|info| info.dst().is_dst() == is_daylight);
        fitting.map(|info| info.offset().seconds())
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
