//! Reads timestamps and dates as a field's settings say.

use super::Misfit;
use super::civil::{self, DAY, SECOND};
use super::fixed::Fixed;
use super::standard::{self, Reading};
use super::zone::Zone;
use crate::definition::Field;
use crate::settings::{SettingError, Settings};

const UNKNOWN_FORM: Misfit = "is not a time that exists, in a form known without a pattern; set date_format";

#[derive(Debug, Clone)]
pub(crate) struct TimeReader {
    pub zone: Zone,
    pub truncate_nanos: bool,
}

impl TimeReader {
    pub fn new(_field: &Field, _key: &str, settings: &Settings) -> Result<Self, SettingError> {
        let name = settings.format.time_zone.as_deref().unwrap_or("UTC");
        let unknown = format!("unknown zone `{name}`; use an IANA name such as Europe/Berlin, or +02:00");
        let zone = Zone::new(name).ok_or_else(|| SettingError::new("format.time_zone", unknown))?;
        Ok(Self { zone, truncate_nanos: settings.format.truncate_nanos == Some(true) })
    }

    fn reading(&mut self, text: &[u8]) -> Result<Reading, Misfit> {
        let known = standard::iso(text).or_else(|| standard::epoch(text)).or_else(|| standard::web(text));
        known.or_else(|| standard::month_first(text)).ok_or(UNKNOWN_FORM)
    }

    /// The layout that values like `sample` have, if the vector kernel can read it.
    pub fn fixed(&self, sample: &[u8]) -> Option<Fixed> {
        Fixed::iso_like(sample)
    }

    pub fn timestamp(&mut self, text: &[u8]) -> Result<i64, Misfit> {
        let reading = self.reading(text)?;
        if reading.nanos != 0 && !self.truncate_nanos {
            return Err("is finer than a microsecond; set format.truncate_nanos = true to drop the last digits");
        }
        let instant = match reading.offset {
            Some(offset) => reading.local.saturating_sub(i64::from(offset) * SECOND),
            None => self.zone.instant(reading.local).ok_or("is a time that the clocks skip in this time_zone")?,
        };
        in_range(instant)
    }

    /// The date as it is written, whatever the zone.
    pub fn date(&mut self, text: &[u8]) -> Result<i32, Misfit> {
        let reading = self.reading(text)?;
        if reading.local % DAY != 0 || reading.nanos != 0 {
            return Err("has a time of day, which a date would lose; use the type timestamp");
        }
        Ok((in_range(reading.local)? / DAY) as i32)
    }
}

fn in_range(micros: i64) -> Result<i64, Misfit> {
    civil::RANGE.contains(&micros).then_some(micros).ok_or("is outside the years 1 to 9999; check date_format")
}
