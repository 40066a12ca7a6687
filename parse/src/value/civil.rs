//! Converts between calendar dates and days since 1970, in the proleptic Gregorian calendar.
//!
//! It is plain arithmetic, so that it inlines into the loops over columns. Both directions count
//! years from 1 March, which puts the leap day last. Times are in microseconds.

pub const SECOND: i64 = 1_000_000;
pub const DAY: i64 = 86_400 * SECOND;

/// The instants of the years 1 to 9999, which every sink can write.
pub const RANGE: std::ops::Range<i64> = -719_162 * DAY..2_932_897 * DAY;

/// The days from 1 March of the year 0 to 1 January 1970.
const DAYS_BEFORE_1970: i64 = 719_468;
const DAYS_IN_400_YEARS: u32 = 146_097;
const DAYS_IN_4_YEARS: u32 = 1461;

/// The days since 1970, if the date exists and is in the years 1 to 9999.
#[inline]
pub fn days(year: u32, month: u32, day: u32) -> Option<i64> {
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    let february = 28 + u32::from(is_leap);
    let month_lengths = [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    if !(1..=9999).contains(&year) || day == 0 {
        return None;
    }
    let month_length = *month_lengths.get((month as usize).wrapping_sub(1))?;
    if day > month_length {
        return None;
    }

    let march_year = if month > 2 { year } else { year - 1 };
    let months_since_march = if month > 2 { month - 3 } else { month + 9 };
    let leap_days = march_year / 4 - march_year / 100 + march_year / 400;
    let day_number = march_year * 365 + leap_days + days_before_month(months_since_march) + day;
    // `day` counts from 1.
    Some(i64::from(day_number) - 1 - DAYS_BEFORE_1970)
}

/// The year, month and day of a day since 1970, which must be in the years 1 to 9999.
#[inline]
pub fn date(days: i64) -> (u32, u32, u32) {
    // In quarters of a day, the average century and the average year have whole lengths.
    let quarter_days = 4 * (days + DAYS_BEFORE_1970).clamp(0, 1 << 28) as u32 + 3;
    let century = quarter_days / DAYS_IN_400_YEARS;
    let quarter_days_in_century = (quarter_days % DAYS_IN_400_YEARS) | 3;
    let march_year = 100 * century + quarter_days_in_century / DAYS_IN_4_YEARS;
    let days_since_march = quarter_days_in_century % DAYS_IN_4_YEARS / 4;
    let months_since_march = (5 * days_since_march + 2) / 153;
    let day = days_since_march - days_before_month(months_since_march) + 1;
    if months_since_march < 10 {
        (march_year, months_since_march + 3, day)
    } else {
        (march_year + 1, months_since_march - 9, day)
    }
}

/// From March on, the months repeat the lengths 31, 30, 31, 30, 31: five months in 153 days.
#[inline]
fn days_before_month(months_since_march: u32) -> u32 {
    (153 * months_since_march + 2) / 5
}

/// The microseconds since midnight, if the time exists.
#[inline]
pub fn time_of_day(hour: u32, minute: u32, second: u32) -> Option<i64> {
    if hour >= 24 || minute >= 60 || second >= 60 {
        return None;
    }
    Some(i64::from(hour * 3600 + minute * 60 + second) * SECOND)
}

/// The day of the week of a day since 1970. Monday is 1 and Sunday is 7.
pub fn weekday(days: i64) -> u32 {
    // 1 January 1970 was a Thursday.
    (days + 3).rem_euclid(7) as u32 + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_day_converts_to_its_date_and_back() {
        assert_eq!(date(0), (1970, 1, 1));
        for day_number in RANGE.start / DAY..RANGE.end / DAY {
            let (year, month, day) = date(day_number);
            assert_eq!(days(year, month, day), Some(day_number));
        }
    }

    #[test]
    fn only_every_fourth_century_has_a_leap_day() {
        assert_eq!(days(1900, 2, 29), None);
        assert_eq!(days(2000, 2, 29), Some(11_016));
    }
}
