//! The proleptic Gregorian calendar, as arithmetic that inlines into the column loops.

pub const SECOND: i64 = 1_000_000;
pub const DAY: i64 = 86_400 * SECOND;

/// The instants of the years 1 to 9999, which every sink can write.
pub const RANGE: std::ops::Range<i64> = -719_162 * DAY..2_932_897 * DAY;

/// Days since 1970, if the date exists.
#[inline]
pub fn days(year: u32, month: u32, day: u32) -> Option<i64> {
    let leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    let lengths = [
        31,
        28 + u32::from(leap),
        31,
        30,
        31,
        30,
        31,
        31,
        30,
        31,
        30,
        31,
    ];
    if !(1..=9999).contains(&year)
        || day == 0
        || day > *lengths.get((month as usize).wrapping_sub(1))?
    {
        return None;
    }
    // Years start in March here, so that the leap day comes last.
    let (year, month) = if month > 2 {
        (year, month - 3)
    } else {
        (year - 1, month + 9)
    };
    Some(
        i64::from(year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day)
            - 719_469,
    )
}

/// The year, month and day of a day in the years 1 to 9999.
#[inline]
pub fn date(days: i64) -> (u32, u32, u32) {
    let quarter_days = 4 * (days + 719_468).clamp(0, 1 << 28) as u32 + 3;
    let century = quarter_days / 146_097;
    let in_century = (quarter_days % 146_097) | 3;
    let year = 100 * century + in_century / 1461;
    let day = in_century % 1461 / 4;
    let month = (5 * day + 2) / 153;
    let day = day - (153 * month + 2) / 5 + 1;
    if month < 10 {
        (year, month + 3, day)
    } else {
        (year + 1, month - 9, day)
    }
}

/// Microseconds since midnight, if the time exists.
#[inline]
pub(crate) fn time_of_day(hour: u32, minute: u32, second: u32) -> Option<i64> {
    (hour < 24 && minute < 60 && second < 60)
        .then(|| i64::from(hour * 3600 + minute * 60 + second) * SECOND)
}

/// Monday is 1 and Sunday 7.
pub(crate) fn weekday(days: i64) -> u32 {
    (days + 3).rem_euclid(7) as u32 + 1
}
