//! Reads timestamps and dates as a field's settings say.

use super::Misfit;
use super::civil::{self, DAY, SECOND};
use super::fixed::Fixed;
use super::locale::Locale;
use super::number::scaled;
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
    Standard {
        is_day_first: bool,
    },
    /// A count of units of `10^digits` microseconds.
    Epoch {
        digits: u32,
    },
    Pattern(Box<Pattern>),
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
        let name = settings
            .format
            .time_zone
            .as_deref()
            .map_or("UTC", str::trim);
        let unknown =
            format!("unknown zone `{name}`; use an IANA name such as Europe/Berlin, or +02:00");
        let zone = Zone::new(name).ok_or_else(|| SettingError::new("format.time_zone", unknown))?;
        let locale = Locale::of(field, key, settings)?;
        let form = match field
            .date_format
            .as_deref()
            .or(settings.format.date_format.as_deref())
            .map(str::trim)
        {
            None | Some("") => Form::Standard {
                is_day_first: locale.is_some_and(|locale| locale.is_day_first),
            },
            Some("epoch_seconds") => Form::Epoch { digits: 6 },
            Some("epoch_millis") => Form::Epoch { digits: 3 },
            Some("epoch_micros") => Form::Epoch { digits: 0 },
            Some(text) => {
                let key = format!(
                    "{}.date_format",
                    if field.date_format.is_some() {
                        key
                    } else {
                        "format"
                    }
                );
                let pattern = match text.to_lowercase().starts_with("epoch") {
                    true => Err("use epoch_seconds, epoch_millis or epoch_micros".to_owned()),
                    false => Pattern::new(
                        text,
                        locale.unwrap_or_else(Locale::english),
                        name,
                        settings.now,
                    ),
                };
                Form::Pattern(Box::new(
                    pattern.map_err(|why| SettingError::new(key, format!("`{text}`: {why}")))?,
                ))
            }
        };
        Ok(Self {
            form,
            zone,
            counts_millis: settings
                .format
                .epoch_millis
                .unwrap_or(settings.format.kind() == FormatType::Esrijson),
            truncate_nanos: settings.format.truncate_nanos == Some(true),
        })
    }

    fn reading(&mut self, text: &[u8]) -> Result<Reading, Misfit> {
        let reading = match &mut self.form {
            Form::Standard { is_day_first } => {
                let millis = || {
                    if self.counts_millis {
                        count(text, 3)
                    } else {
                        None
                    }
                };
                let known = standard::iso(text)
                    .or_else(millis)
                    .or_else(|| standard::epoch(text))
                    .or_else(|| standard::web(text));
                return known.map_or_else(
                    || match standard::month_first(text) {
                        Some(_) if *is_day_first => Err(DAY_FIRST),
                        reading => reading.ok_or(UNKNOWN_FORM),
                    },
                    Ok,
                );
            }
            Form::Epoch { digits } => count(text, *digits),
            Form::Pattern(pattern) => pattern.read(text),
        };
        let iso = || standard::iso(text).filter(|_| text.get(10) == Some(&b'T'));
        reading
            .or_else(iso)
            .ok_or("does not fit date_format in this locale, or is no time that exists")
    }

    /// The layout that values like `sample` have, if the vector kernel can read it.
    pub fn fixed(&mut self, sample: &[u8]) -> Option<Fixed> {
        match &mut self.form {
            Form::Standard { .. } => Fixed::iso_like(sample),
            Form::Epoch { .. } => None,
            Form::Pattern(pattern) => pattern.fixed(sample),
        }
    }

    /// The microseconds in one unit, if times are counts.
    pub fn epoch_unit(&self) -> Option<i64> {
        if let Form::Epoch { digits } = self.form {
            Some(10i64.pow(digits))
        } else {
            None
        }
    }

    pub fn timestamp(&mut self, text: &[u8]) -> Result<i64, Misfit> {
        let reading = self.reading(text)?;
        if reading.nanos != 0 && !self.truncate_nanos {
            return Err(
                "is finer than a microsecond; set format.truncate_nanos = true to drop the last digits",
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

fn count(text: &[u8], digits: u32) -> Option<Reading> {
    let nanos = scaled(text, i64::from(digits) + 3).ok()?;
    let micros = nanos
        .div_euclid(1000)
        .clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    Some(Reading {
        nanos: nanos.rem_euclid(1000) as u32,
        ..Reading::instant(micros)
    })
}

fn in_range(micros: i64) -> Result<i64, Misfit> {
    civil::RANGE
        .contains(&micros)
        .then_some(micros)
        .ok_or("is outside the years 1 to 9999; check date_format")
}
