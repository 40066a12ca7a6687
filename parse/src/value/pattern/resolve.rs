//! Makes one time of a text's fields, which must all agree with it.

use crate::value::civil::{self, DAY};
use crate::value::locale::Locale;
use crate::value::standard::Reading;
use crate::value::zone::ZoneName;

pub(super) struct Fields {
    /// By pattern letter.
    values: [Option<u32>; 64],
    has_short_year: bool,
    pub offset: Option<i32>,
    pub zone: Option<ZoneName>,
}

impl Default for Fields {
    fn default() -> Self {
        Self {
            values: [None; 64],
            has_short_year: false,
            offset: None,
            zone: None,
        }
    }
}

impl Fields {
    fn get(&self, letter: u8) -> Option<u32> {
        self.values[usize::from(letter & 63)]
    }

    pub fn set(&mut self, letter: u8, value: u64) -> Option<()> {
        let value = u32::try_from(value)
            .ok()
            .filter(|&value| value < 20_000 || letter == b'S')?;
        let letter = if letter == b'L' { b'M' } else { letter };
        if *self.values[usize::from(letter & 63)].get_or_insert(value) != value {
            return None;
        }
        Some(())
    }

    pub fn set_short_year(&mut self, letter: u8, value: u64) -> Option<()> {
        self.has_short_year = true;
        self.set(letter, value)
    }

    pub fn resolve(&self, locale: &Locale, century_start: i64) -> Option<Reading> {
        let time = self.time()?;
        let first_year = civil::date(century_start.div_euclid(DAY)).0;
        let reading = |first_year: u32| {
            let year = |letter| match self.get(letter) {
                Some(year) if self.has_short_year && year < 100 => {
                    Some(first_year + (year + 100 - (first_year + locale.year_offset) % 100) % 100)
                }
                year => year.map(|year| year.saturating_sub(locale.year_offset)),
            };
            let days = self.days(year(b'y'), year(b'Y'), locale)?;
            Some(Reading::new(
                days,
                time,
                self.get(b'S').unwrap_or(0),
                self.offset,
            ))
        };
        // The century starts within its first year, so that year's earlier days belong to the next.
        let early = reading(first_year)
            .filter(|reading| !self.has_short_year || reading.local >= century_start);
        early.or_else(|| reading(first_year + 1))
    }

    fn time(&self) -> Option<i64> {
        let afternoon = 12 * self.get(b'a').unwrap_or(0);
        let hour = self.get(b'H').or(self.get(b'k').map(|hour| hour % 24));
        let hour = hour.unwrap_or(self.get(b'h').or(self.get(b'K')).unwrap_or(0) % 12 + afternoon);
        let readings = [
            (b'k', (hour + 23) % 24 + 1),
            (b'K', hour % 12),
            (b'h', (hour + 11) % 12 + 1),
            (b'a', hour / 12),
        ];
        self.agrees(&readings)?;
        civil::time_of_day(
            hour,
            self.get(b'm').unwrap_or(0),
            self.get(b's').unwrap_or(0),
        )
    }

    fn agrees(&self, readings: &[(u8, u32)]) -> Option<()> {
        for &(letter, value) in readings {
            if self.get(letter).is_some_and(|given| given != value) {
                return None;
            }
        }
        Some(())
    }

    fn days(&self, year: Option<u32>, week_year: Option<u32>, locale: &Locale) -> Option<i64> {
        let in_year = year.or(week_year).unwrap_or(1970);
        let month = self.get(b'M').unwrap_or(1);
        let number = |letter| self.get(letter).map(i64::from);
        let weekday = number(b'u').unwrap_or(locale.first_weekday.into());
        let on_weekday =
            |from: i64| from + (weekday - i64::from(civil::weekday(from))).rem_euclid(7);
        let days = if let Some(week) =
            number(b'w').filter(|_| self.get(b'd').or(self.get(b'D')).is_none())
        {
            on_weekday(
                first_week(civil::days(week_year.unwrap_or(in_year), 1, 1)?, locale)
                    + 7 * (week - 1),
            )
        } else if let Some(day) = number(b'D') {
            civil::days(in_year, 1, 1)? + day - 1
        } else if let Some(day) = self.get(b'd') {
            civil::days(in_year, month, day)?
        } else if let Some(week) = number(b'W') {
            on_weekday(first_week(civil::days(in_year, month, 1)?, locale) + 7 * (week - 1))
        } else if self.get(b'F').or(self.get(b'u')).is_some() {
            on_weekday(civil::days(in_year, month, 1)? + 7 * (number(b'F').unwrap_or(1) - 1))
        } else {
            civil::days(in_year, month, 1)?
        };
        let (found_year, month, day) = civil::date(days);
        let week_from =
            |first_day: i64| ((days - first_week(first_day, locale)).div_euclid(7) + 1) as u32;
        self.agrees(&[
            (b'M', month),
            (b'd', day),
            (b'u', civil::weekday(days)),
            (b'F', day.div_ceil(7)),
            (b'W', week_from(days - i64::from(day) + 1)),
            (b'D', (days - civil::days(found_year, 1, 1)? + 1) as u32),
        ])?;
        if self.get(b'w').is_some() {
            let new_years = (found_year - 1..=found_year + 1)
                .filter_map(|year| Some((year, civil::days(year, 1, 1)?)));
            let (found, new_year) = new_years
                .rev()
                .find(|&(_, day)| first_week(day, locale) <= days)?;
            self.agrees(&[(b'w', week_from(new_year))])
                .filter(|()| week_year.is_none_or(|given| given == found))?;
        }
        (year.is_none_or(|given| given == found_year)
            && (week_year.is_some() || found_year == in_year))
            .then_some(days)
    }
}

/// The first day of week 1 in the month or year that starts on `first_day`.
fn first_week(first_day: i64, locale: &Locale) -> i64 {
    let before = (civil::weekday(first_day) + 7 - locale.first_weekday) % 7;
    first_day - i64::from(before)
        + if 7 - before >= locale.first_week_days {
            0
        } else {
            7
        }
}
