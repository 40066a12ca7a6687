//! Holds the result that all parsers of times share: what a text says, before a zone is applied.

use super::civil::DAY;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct ParsedTime {
    /// The wall-clock time, in microseconds since 1970.
    pub local: i64,
    /// The nanoseconds beyond `local`. Any remainder at all, however small, makes this nonzero.
    pub nanos: u32,
    /// Seconds east of UTC, if the text says.
    pub offset: Option<i32>,
}

impl ParsedTime {
    /// `days` counts from 1970, `time_of_day` is in microseconds, and `nanos` is added to it.
    pub fn new(days: i64, time_of_day: i64, nanos: u32, offset: Option<i32>) -> Self {
        Self {
            local: days * DAY + time_of_day + i64::from(nanos / 1000),
            nanos: nanos % 1000,
            offset,
        }
    }

    /// A time in UTC, in microseconds since 1970.
    pub fn instant(micros: i64) -> Self {
        Self::new(0, micros, 0, Some(0))
    }
}
