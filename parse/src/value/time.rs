//! Reads timestamps and dates as a field's `date_format`, `locale` and `time_zone` say.
//!
//! The text is first parsed to a `ParsedTime`, by `standard`, `epoch` or `pattern`. A timestamp
//! then gets its zone, while a date stays as it is written. Both must be in the years 1 to 9999.

use std::sync::Arc;

use super::ValueError;
use super::civil::{self, DAY, SECOND};
use super::epoch::{self, EpochUnit};
use super::fixed::FixedLayout;
use super::locale::Locale;
use super::parsed_time::ParsedTime;
use super::pattern::Pattern;
use super::standard;
use super::zone::Zone;
use crate::definition::Field;
use crate::settings::{FormatType, SettingError, Settings};

const UNKNOWN_FORM: ValueError =
    "is not a valid time in any of the default formats; set date_format";
const DAY_FIRST: ValueError = "is ambiguous, because this locale puts the day first; set \
                               date_format, such as \"dd/MM/yyyy HH:mm\"";
const DOES_NOT_FIT: ValueError =
    "does not match date_format in this locale, or is not a valid time";
const TOO_FINE: ValueError = "is more precise than a microsecond; remove format.truncate_nanos \
                              = false to drop the extra digits";

#[derive(Debug, Clone)]
enum DateFormat {
    /// No `date_format` is set, so each well-known form is tried.
    Standard {
        is_day_first: bool,
    },
    Epoch(EpochUnit),
    Pattern(Box<Pattern>),
}

impl DateFormat {
    fn new(
        date_format: &str,
        locale: Option<Arc<Locale>>,
        zone_name: &str,
        now: i64,
    ) -> Result<Self, String> {
        if date_format.is_empty() {
            return Ok(Self::Standard {
                is_day_first: locale.is_some_and(|locale| locale.is_day_first),
            });
        }
        if let Some(unit) = EpochUnit::named(date_format) {
            return Ok(Self::Epoch(unit));
        }
        if date_format.to_lowercase().starts_with("epoch") {
            return Err(
                "use epoch_days, epoch_seconds, epoch_millis, epoch_micros or epoch_nanos".into(),
            );
        }
        let locale = locale.unwrap_or_else(Locale::english);
        let pattern = Pattern::new(date_format, locale, zone_name, now)?;
        Ok(Self::Pattern(Box::new(pattern)))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct TimeReader {
    format: DateFormat,
    pub zone: Zone,
    pub truncate_nanos: bool,
    /// Every number is a count of milliseconds, whatever its length and sign, as in Esri JSON.
    counts_millis: bool,
}

impl TimeReader {
    /// `key` is the field's dotted path in the feed file, for errors.
    pub fn new(field: &Field, key: &str, settings: &Settings) -> Result<Self, SettingError> {
        let zone = Zone::of(&settings.format)?;
        let locale = Locale::of(field, key, settings)?;
        let is_esri = settings.format.kind() == FormatType::Esrijson;
        Ok(Self {
            format: date_format_of(field, key, locale, settings)?,
            zone,
            counts_millis: settings.format.epoch_millis.unwrap_or(is_esri),
            truncate_nanos: settings.format.truncate_nanos.unwrap_or(true),
        })
    }

    fn parse(&mut self, text: &[u8]) -> Result<ParsedTime, ValueError> {
        let parsed = match &mut self.format {
            DateFormat::Standard { is_day_first } => {
                return parse_standard(text, self.counts_millis, *is_day_first);
            }
            DateFormat::Epoch(unit) => unit.read(text),
            DateFormat::Pattern(pattern) => pattern.read(text),
        };
        if let Some(time) = parsed {
            return Ok(time);
        }
        // ISO 8601 with its `T` can mean only one thing, so it is read under any `date_format`.
        if text.get("yyyy-MM-dd".len()) != Some(&b'T') {
            return Err(DOES_NOT_FIT);
        }
        standard::iso(text).ok_or(DOES_NOT_FIT)
    }

    /// The layout that values like `sample` have, if the vector kernel can read it.
    pub fn fixed(&mut self, sample: &[u8]) -> Option<FixedLayout> {
        let layout = match &mut self.format {
            DateFormat::Standard { .. } => FixedLayout::iso_like(sample)?,
            DateFormat::Epoch(_) => return None,
            DateFormat::Pattern(pattern) => pattern.fixed_layout(sample)?,
        };
        if layout.drops_nanos && !self.truncate_nanos {
            return None;
        }
        Some(layout)
    }

    /// The microseconds in one unit, if times are counts that the vector kernel can read.
    pub fn epoch_unit(&self) -> Option<i64> {
        match self.format {
            DateFormat::Epoch(unit) => unit.micros(),
            _ => None,
        }
    }

    /// The instant in microseconds since 1970. Finer digits are dropped, which rounds down.
    pub fn timestamp(&mut self, text: &[u8]) -> Result<i64, ValueError> {
        let time = self.parse(text)?;
        if time.nanos != 0 && !self.truncate_nanos {
            return Err(TOO_FINE);
        }
        let instant = match time.offset {
            Some(offset) => time.local.saturating_sub(i64::from(offset) * SECOND),
            None => self
                .zone
                .instant(time.local)
                .ok_or("does not exist in this time_zone, because the clocks skip it")?,
        };
        check_range(instant)
    }

    /// The date as it is written, whatever the zone, in days since 1970.
    pub fn date(&mut self, text: &[u8]) -> Result<i32, ValueError> {
        let time = self.parse(text)?;
        if time.local % DAY != 0 || time.nanos != 0 {
            return Err("has a time of day, which a date would lose; use the type timestamp");
        }
        Ok((check_range(time.local)? / DAY) as i32)
    }
}

/// A `date_format` on its own, in English and UTC. It depends on no clock: a two-digit year is from 2000 to 2099.
pub struct TimePattern(TimeReader);

impl TimePattern {
    pub fn new(pattern: &str) -> Result<Self, String> {
        // A two-digit year is at most 80 years before "now".
        let now = civil::days(2080, 1, 1).expect("this day exists") * (DAY / SECOND);
        Ok(Self(TimeReader {
            format: DateFormat::new(pattern.trim(), None, "UTC", now)?,
            zone: Zone::new("UTC").expect("this zone exists"),
            truncate_nanos: true,
            counts_millis: false,
        }))
    }

    /// The instant in microseconds since 1970.
    pub fn read(&mut self, text: &str) -> Option<i64> {
        self.0.timestamp(super::trim(text.as_bytes())).ok()
    }
}

/// The field's own `date_format`, or else the feed's.
fn date_format_of(
    field: &Field,
    field_key: &str,
    locale: Option<Arc<Locale>>,
    settings: &Settings,
) -> Result<DateFormat, SettingError> {
    let own = field.date_format.as_deref();
    let stated = own.or(settings.format.date_format.as_deref());
    let text = stated.unwrap_or_default().trim();
    let zone_name = Zone::name_in(&settings.format);
    DateFormat::new(text, locale, zone_name, settings.now).map_err(|why| {
        let table = if own.is_some() { field_key } else { "format" };
        SettingError::new(format!("{table}.date_format"), format!("`{text}`: {why}"))
    })
}

/// Tries each form that needs no pattern.
fn parse_standard(
    text: &[u8],
    counts_millis: bool,
    is_day_first: bool,
) -> Result<ParsedTime, ValueError> {
    if let Some(time) = standard::iso(text) {
        return Ok(time);
    }
    if counts_millis && let Some(time) = EpochUnit::Millis.read(text) {
        return Ok(time);
    }
    let unambiguous = epoch::seconds_or_millis(text)
        .or_else(|| standard::weekday_first(text))
        .or_else(|| standard::go(text))
        .or_else(|| epoch::dotnet(text));
    if let Some(time) = unambiguous {
        return Ok(time);
    }
    let time = standard::month_first(text).ok_or(UNKNOWN_FORM)?;
    if is_day_first {
        return Err(DAY_FIRST);
    }
    Ok(time)
}

fn check_range(micros: i64) -> Result<i64, ValueError> {
    if !civil::RANGE.contains(&micros) {
        return Err("is outside the years 1 to 9999; check date_format");
    }
    Ok(micros)
}
