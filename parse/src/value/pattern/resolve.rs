//! Makes one time of the fields that a text states.
//!
//! A text may say more than is needed, such as a weekday beside the date. The time is computed
//! from some of the fields, and all the others must then agree with it. A missing field takes its
//! value from midnight on 1 January 1970. A day is a count of days since 1970.

use super::letters::{
    AM_PM, DAY_IN_MONTH, DAY_IN_YEAR, HOUR_0_TO_11, HOUR_0_TO_23, HOUR_1_TO_12, HOUR_1_TO_24,
    MILLISECOND, MINUTE, MONTH, SECOND_IN_MINUTE, STANDALONE_MONTH, WEEK_IN_MONTH, WEEK_IN_YEAR,
    WEEK_YEAR, WEEKDAY_IN_MONTH, WEEKDAY_NUMBER, YEAR,
};
use crate::value::civil::{self, DAY};
use crate::value::locale::Locale;
use crate::value::parsed_time::ParsedTime;

/// No valid field but the fraction is this large, and below it the arithmetic cannot overflow.
const VALUE_LIMIT: u32 = 20_000;

pub(super) struct TimeFields {
    /// The value of each pattern letter, at its `index_of`. `MILLISECOND` is held in nanoseconds.
    values: [Option<u32>; 64],
    has_two_digit_year: bool,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

/// The years that a text states, in full and in the Gregorian calendar.
#[derive(Clone, Copy)]
struct StatedYears {
    year: Option<u32>,
    week_year: Option<u32>,
}

impl StatedYears {
    fn year_or_default(self) -> u32 {
        self.year.or(self.week_year).unwrap_or(1970)
    }
}

/// No two ASCII letters share their lowest six bits.
fn index_of(letter: u8) -> usize {
    usize::from(letter & 63)
}

impl Default for TimeFields {
    fn default() -> Self {
        Self {
            values: [None; 64],
            has_two_digit_year: false,
            offset: None,
        }
    }
}

impl TimeFields {
    fn get(&self, letter: u8) -> Option<u32> {
        self.values[index_of(letter)]
    }

    fn has(&self, letter: u8) -> bool {
        self.get(letter).is_some()
    }

    /// Whether the text states this value for the field, or none.
    fn allows(&self, letter: u8, value: u32) -> bool {
        self.get(letter).is_none_or(|stated| stated == value)
    }

    /// Returns `None` if the value is far too large, or the field already has another.
    pub fn set(&mut self, letter: u8, value: u64) -> Option<()> {
        let value = u32::try_from(value).ok()?;
        if value >= VALUE_LIMIT && letter != MILLISECOND {
            return None;
        }
        let letter = match letter {
            STANDALONE_MONTH => MONTH,
            other => other,
        };
        if !self.allows(letter, value) {
            return None;
        }
        self.values[index_of(letter)] = Some(value);
        Some(())
    }

    pub fn set_two_digit_year(&mut self, letter: u8, value: u64) -> Option<()> {
        self.has_two_digit_year = true;
        self.set(letter, value)
    }

    /// `century_start` is the first instant that a two-digit year can mean, in microseconds.
    pub fn resolve(&self, locale: &Locale, century_start: i64) -> Option<ParsedTime> {
        let time_of_day = self.time_of_day()?;
        let nanos = self.get(MILLISECOND).unwrap_or(0);
        let in_century_from = |first_year: u32| {
            let years = StatedYears {
                year: self.full_year(YEAR, first_year, locale),
                week_year: self.full_year(WEEK_YEAR, first_year, locale),
            };
            let day = self.find_day(years, locale)?;
            self.check_day(day, years, locale)?;
            Some(ParsedTime::new(day, time_of_day, nanos, self.offset))
        };

        let (first_year, _, _) = civil::date(century_start.div_euclid(DAY));
        if let Some(time) = in_century_from(first_year)
            && (!self.has_two_digit_year || time.local >= century_start)
        {
            return Some(time);
        }
        // The century starts within its first year, so that year's earlier days are 100 years on.
        in_century_from(first_year + 1)
    }

    /// The Gregorian year. Two digits mean a year in the century that starts with `first_year`.
    fn full_year(&self, letter: u8, first_year: u32, locale: &Locale) -> Option<u32> {
        let stated = self.get(letter)?;
        if self.has_two_digit_year && stated < 100 {
            let first_two_digit_year = (first_year + locale.year_offset) % 100;
            let years_into_century = (stated + 100 - first_two_digit_year) % 100;
            return Some(first_year + years_into_century);
        }
        Some(stated.saturating_sub(locale.year_offset))
    }

    /// The whole seconds since midnight, in microseconds.
    fn time_of_day(&self) -> Option<i64> {
        let hour = self.hour();
        let all_hours_agree = self.allows(HOUR_1_TO_24, (hour + 23) % 24 + 1)
            && self.allows(HOUR_0_TO_11, hour % 12)
            && self.allows(HOUR_1_TO_12, (hour + 11) % 12 + 1)
            && self.allows(AM_PM, hour / 12);
        if !all_hours_agree {
            return None;
        }
        let minute = self.get(MINUTE).unwrap_or(0);
        let second = self.get(SECOND_IN_MINUTE).unwrap_or(0);
        civil::time_of_day(hour, minute, second)
    }

    fn hour(&self) -> u32 {
        if let Some(hour) = self.get(HOUR_0_TO_23) {
            return hour;
        }
        if let Some(hour) = self.get(HOUR_1_TO_24) {
            return hour % 24;
        }
        let hour = self.get(HOUR_1_TO_12).or(self.get(HOUR_0_TO_11));
        let half_of_day = self.get(AM_PM).unwrap_or(0);
        hour.unwrap_or(0) % 12 + 12 * half_of_day
    }

    /// Computes the day from the most exact fields that the text has.
    fn find_day(&self, years: StatedYears, locale: &Locale) -> Option<i64> {
        let year = years.year_or_default();
        let month = self.get(MONTH).unwrap_or(1);
        if let Some(day_in_year) = self.get(DAY_IN_YEAR) {
            return Some(civil::days(year, 1, 1)? + i64::from(day_in_year) - 1);
        }
        if let Some(day_in_month) = self.get(DAY_IN_MONTH) {
            return civil::days(year, month, day_in_month);
        }

        let weekday = self.get(WEEKDAY_NUMBER).unwrap_or(locale.first_weekday);
        if let Some(week) = self.get(WEEK_IN_YEAR) {
            let new_year = civil::days(years.week_year.unwrap_or(year), 1, 1)?;
            let week_one = start_of_week_one(new_year, locale);
            return Some(nth_weekday_from(week_one, week, weekday));
        }
        let first_of_month = civil::days(year, month, 1)?;
        if let Some(week) = self.get(WEEK_IN_MONTH) {
            let week_one = start_of_week_one(first_of_month, locale);
            return Some(nth_weekday_from(week_one, week, weekday));
        }
        if self.has(WEEKDAY_IN_MONTH) || self.has(WEEKDAY_NUMBER) {
            let nth = self.get(WEEKDAY_IN_MONTH).unwrap_or(1);
            return Some(nth_weekday_from(first_of_month, nth, weekday));
        }
        Some(first_of_month)
    }

    /// Returns `None` if any field of the date contradicts `day`.
    fn check_day(&self, day: i64, years: StatedYears, locale: &Locale) -> Option<()> {
        let (year, month, day_in_month) = civil::date(day);
        let first_of_month = day - i64::from(day_in_month) + 1;
        let day_in_year = (day - civil::days(year, 1, 1)? + 1) as u32;
        let all_days_agree = self.allows(MONTH, month)
            && self.allows(DAY_IN_MONTH, day_in_month)
            && self.allows(WEEKDAY_NUMBER, civil::weekday(day))
            && self.allows(WEEKDAY_IN_MONTH, day_in_month.div_ceil(7))
            && self.allows(WEEK_IN_MONTH, week_number(day, first_of_month, locale))
            && self.allows(DAY_IN_YEAR, day_in_year);
        if !all_days_agree {
            return None;
        }

        if let Some(stated_week) = self.get(WEEK_IN_YEAR) {
            let (week_year, week) = week_date(day, year, locale)?;
            if week != stated_week || years.week_year.is_some_and(|stated| stated != week_year) {
                return None;
            }
        }
        // A week year alone does not settle the calendar year, as its weeks reach into the next.
        let has_only_week_year = years.year.is_none() && years.week_year.is_some();
        if !has_only_week_year && year != years.year_or_default() {
            return None;
        }
        Some(())
    }
}

/// The `nth` day on or after `start` that falls on `weekday`, counted from 1.
fn nth_weekday_from(start: i64, nth: u32, weekday: u32) -> i64 {
    let days_to_first = (i64::from(weekday) - i64::from(civil::weekday(start))).rem_euclid(7);
    start + days_to_first + 7 * (i64::from(nth) - 1)
}

/// The first day of week 1 in the month or year that starts on `first_day`.
fn start_of_week_one(first_day: i64, locale: &Locale) -> i64 {
    let days_into_week = (civil::weekday(first_day) + 7 - locale.first_weekday) % 7;
    let week_start = first_day - i64::from(days_into_week);
    if 7 - days_into_week >= locale.first_week_days_min {
        week_start
    } else {
        week_start + 7
    }
}

/// The week of `day` in the month or year that starts on `first_day`. It is 0 before week 1.
fn week_number(day: i64, first_day: i64, locale: &Locale) -> u32 {
    let days_since_week_one = day - start_of_week_one(first_day, locale);
    (days_since_week_one.div_euclid(7) + 1) as u32
}

/// The week year and the week of `day`, which is in the calendar year `year`.
fn week_date(day: i64, year: u32, locale: &Locale) -> Option<(u32, u32)> {
    for week_year in [year + 1, year, year - 1] {
        if let Some(new_year) = civil::days(week_year, 1, 1)
            && start_of_week_one(new_year, locale) <= day
        {
            return Some((week_year, week_number(day, new_year, locale)));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_week_of_new_year_depends_on_the_locale() {
        let friday = civil::days(2021, 1, 1).unwrap();
        let german = Locale::find("de-DE").unwrap();
        assert_eq!(week_date(friday, 2021, &german), Some((2020, 53)));
        assert_eq!(week_date(friday, 2021, &Locale::english()), Some((2021, 1)));
    }
}
