//! Reads the names of time zones, such as `CET` or `Pacific Daylight Time`, and finds their
//! offsets.
//!
//! Many zones share a name. As in Java, the feed's own zone is tried first, and then the others in
//! the order of the locale's table. `sets` is that table, and must be the same in every call.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::names::match_name;
use crate::value::locale::ZoneNameSet;
use crate::value::zone::Zone;

/// A name that was found in a text.
#[derive(Debug, Clone, Copy)]
pub(super) struct ZoneName {
    /// The index of its set in the locale's table.
    set: usize,
    /// Its index in the set's `names`, where bit 0 means short and bit 1 means daylight time.
    index: usize,
}

impl ZoneName {
    fn is_daylight(self) -> bool {
        self.index >= 2
    }

    fn abbreviation(self, set: &ZoneNameSet) -> &str {
        &set.names[self.index | 1]
    }

    fn is_used_all_year(self, set: &ZoneNameSet) -> bool {
        set.names[self.index] == set.names[self.index ^ 2]
    }
}

#[derive(Debug, Clone)]
pub(super) struct ZoneNameReader {
    /// The IANA name of the feed's `time_zone`.
    feed_zone: String,
    /// The indexes of the sets, with those of the feed's zone first. It is filled on first use.
    search_order: Vec<usize>,
    /// The set whose zones are in `cached_zones`. Neighbouring values mostly name the same one.
    cached_set: Option<usize>,
    cached_zones: Vec<TimeZone>,
}

impl ZoneNameReader {
    pub fn new(feed_zone: &str) -> Self {
        Self {
            feed_zone: feed_zone.to_owned(),
            search_order: Vec::new(),
            cached_set: None,
            cached_zones: Vec::new(),
        }
    }

    fn feed_zone_in<'a>(&self, set: &'a ZoneNameSet) -> Option<&'a String> {
        set.ids
            .iter()
            .find(|id| id.eq_ignore_ascii_case(&self.feed_zone))
    }

    /// Reads the longest name that comes next.
    pub fn take_name(&mut self, rest: &mut &str, sets: &[ZoneNameSet]) -> Option<ZoneName> {
        if self.search_order.is_empty() {
            let mut order: Vec<_> = (0..sets.len()).collect();
            order.sort_by_key(|&set| self.feed_zone_in(&sets[set]).is_none());
            self.search_order = order;
        }
        let mut longest = 0;
        let mut found = None;
        'search: for &set in &self.search_order {
            for (index, name) in sets[set].names.iter().enumerate() {
                if let Some(len) = match_name(rest, name)
                    && len > longest
                {
                    longest = len;
                    found = Some(ZoneName { set, index });
                    if ends_name(&rest[len..]) {
                        break 'search;
                    }
                }
            }
        }
        *rest = &rest[longest..];
        found
    }

    /// The seconds east of UTC that `name` means at the wall-clock time `local`.
    ///
    /// The name says whether daylight time applies, even out of season.
    pub fn offset(&mut self, name: ZoneName, local: i64, sets: &[ZoneNameSet]) -> Option<i32> {
        let set = &sets[name.set];
        if self.cached_set != Some(name.set) {
            self.cached_zones = self.zones_of(set);
            self.cached_set = Some(name.set);
        }
        // Taking the wall clock for UTC is close enough to choose a zone.
        let rough_instant = Timestamp::from_microsecond(local).ok()?;
        // Of the zones that have the name today, some had another then.
        let had_the_name = |zone: &&TimeZone| {
            zone.to_offset_info(rough_instant).abbreviation() == name.abbreviation(set)
        };
        let zones = &self.cached_zones;
        let zone = zones.iter().find(had_the_name).or(zones.first())?;

        let ambiguous = zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(rough_instant));
        let later = ambiguous.later().ok()?;
        let earlier = ambiguous.earlier().ok()?;
        if name.is_used_all_year(set) {
            return Some(zone.to_offset(later).seconds());
        }
        // A name that is out of season takes its offset from a neighbouring season.
        let transitions = zone
            .preceding(later)
            .take(2)
            .chain(zone.following(later).take(2))
            .map(|transition| transition.timestamp());
        for instant in [later, earlier].into_iter().chain(transitions) {
            let info = zone.to_offset_info(instant);
            if info.dst().is_dst() == name.is_daylight() {
                return Some(info.offset().seconds());
            }
        }
        None
    }

    /// The feed's zone alone if the set has it, and otherwise all zones of the set.
    fn zones_of(&self, set: &ZoneNameSet) -> Vec<TimeZone> {
        let ids = match self.feed_zone_in(set) {
            Some(id) => std::slice::from_ref(id),
            None => &set.ids[..],
        };
        ids.iter()
            .filter_map(|id| Zone::new(id))
            .map(Zone::into_rules)
            .collect()
    }
}

/// Whether the text after a name shows that no longer name needs to be looked for.
fn ends_name(after: &str) -> bool {
    after.is_empty()
        || after
            .trim_start()
            .starts_with(|next: char| next.is_ascii_digit())
}
