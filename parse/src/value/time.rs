//! Reads timestamps and dates as a field's settings say.

use std::sync::Arc;

use super::Misfit;
use super::civil::{self, DAY, SECOND};
use super::epoch::{self, Unit};
use super::fixed::Fixed;
use super::locale::Locale;
use super::pattern::Pattern;
use super::standard::{self, Reading};
use super::zone::Zone;
use crate::definition::Field;
use crate::settings::{FormatType, SettingError, Settings};

const UNKNOWN_FORM: Misfit =
    "is not a time that exists, in a form known without a pattern; set date_format";

const DAY_FIRST: Misfit =
    "may have its day first, as this locale does; set date_format, such as \"dd/MM/yyyy HH:mm\"";

#[derive(Debug, Clone)]
enum Form {
    Standard { is_day_first: bool },
    Epoch(Unit),
    Pattern(Box<Pattern>),
}

impl Form {
    fn new(
        date_format: &str,
        locale: Option<Arc<Locale>>,
        zone: &str,
        now: i64,
    ) -> Result<Self, String> {
        if date_format.is_empty() {
            return Ok(Self::Standard {
                is_day_first: locale.is_some_and(|locale| locale.is_day_first),
            });
        }
        if let Some(unit) = Unit::named(date_format) {
            return Ok(Self::Epoch(unit));
        }
        if date_format.to_lowercase().starts_with("epoch") {
            return Err(
                "use epoch_days, epoch_seconds, epoch_millis, epoch_micros or epoch_nanos".into(),
            );
        }
        let locale = locale.unwrap_or_else(Locale::english);
        let pattern = Pattern::new(date_format, locale, zone, now)?;
        Ok(Self::Pattern(Box::new(pattern)))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct TimeReader {
    form: Form,
    pub zone: Zone,
    pub truncate_nanos: bool,
    /// Esri writes a time as milliseconds, of any length and sign.
    counts_millis: bool,
}

impl TimeReader {
    /// `key` is the field's place in the feed file.
    pub fn new(field: &Field, key: &str, settings: &Settings) -> Result<Self, SettingError> {
        let zone = Zone::of(&settings.format)?;
        let name = Zone::name_in(&settings.format);
        let locale = Locale::of(field, key, settings)?;
        let date_format = field
            .date_format
            .as_deref()
            .or(settings.format.date_format.as_deref())
            .map_or("", str::trim);
        let form = Form::new(date_format, locale, name, settings.now).map_err(|why| {
            let table = if field.date_format.is_some() {
                key
            } else {
                "format"
            };
            SettingError::new(
                format!("{table}.date_format"),
                format!("`{date_format}`: {why}"),
            )
        })?;
        Ok(Self {
            form,
            zone,
            counts_millis: settings
                .format
                .epoch_millis
                .unwrap_or(settings.format.kind() == FormatType::Esrijson),
            truncate_nanos: settings.format.truncate_nanos.unwrap_or(true),
        })
    }

    fn reading(&mut self, text: &[u8]) -> Result<Reading, Misfit> {
        let reading = match &mut self.form {
            Form::Standard { is_day_first } => {
                let millis = || {
                    if self.counts_millis {
                        Unit::Millis.read(text)
                    } else {
                        None
                    }
                };
                let known = standard::iso(text)
                    .or_else(millis)
                    .or_else(|| epoch::seconds_or_millis(text))
                    .or_else(|| standard::web(text))
                    .or_else(|| standard::go(text))
                    .or_else(|| epoch::dotnet(text));
                if let Some(reading) = known {
                    return Ok(reading);
                }
                return match standard::month_first(text) {
                    Some(_) if *is_day_first => Err(DAY_FIRST),
                    reading => reading.ok_or(UNKNOWN_FORM),
                };
            }
            Form::Epoch(unit) => unit.read(text),
            Form::Pattern(pattern) => pattern.read(text),
        };
        let iso = || standard::iso(text).filter(|_| text.get(10) == Some(&b'T'));
        reading
            .or_else(iso)
            .ok_or("does not fit date_format in this locale, or is no time that exists")
    }

    /// The layout that values like `sample` have, if the vector kernel can read it.
    pub fn fixed(&mut self, sample: &[u8]) -> Option<Fixed> {
        let fixed = match &mut self.form {
            Form::Standard { .. } => Fixed::iso_like(sample),
            Form::Epoch(_) => None,
            Form::Pattern(pattern) => pattern.fixed(sample),
        };
        fixed.filter(|fixed| self.truncate_nanos || !fixed.drops_nanos)
    }

    /// The microseconds in one unit, if times are counts that the vector kernel can read.
    pub fn epoch_unit(&self) -> Option<i64> {
        match self.form {
            Form::Epoch(unit) => unit.micros(),
            _ => None,
        }
    }

    /// What is finer than a microsecond is dropped, which always gives the earlier time.
    pub fn timestamp(&mut self, text: &[u8]) -> Result<i64, Misfit> {
        let reading = self.reading(text)?;
        if reading.nanos != 0 && !self.truncate_nanos {
            return Err(
                "is finer than a microsecond; remove format.truncate_nanos = false to drop the last digits",
            );
        }
        let instant = match reading.offset {
            Some(offset) => reading.local.saturating_sub(i64::from(offset) * SECOND),
            None => self
                .zone
                .instant(reading.local)
                .ok_or("is a time that the clocks skip in this time_zone")?,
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
    if !civil::RANGE.contains(&micros) {
        return Err("is outside the years 1 to 9999; check date_format");
    }
    Ok(micros)
}
