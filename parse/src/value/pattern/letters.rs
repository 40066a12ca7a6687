//! Names the pattern letters, as the manual of `java.text.SimpleDateFormat` does.

pub(super) const ALL: &str = "GyYMLwWDdFEuaHkKhmsSzZX";

pub(super) const ERA: u8 = b'G';
pub(super) const YEAR: u8 = b'y';
/// The year that a week belongs to, which differs from the calendar's around New Year.
pub(super) const WEEK_YEAR: u8 = b'Y';
pub(super) const MONTH: u8 = b'M';
pub(super) const STANDALONE_MONTH: u8 = b'L';
pub(super) const WEEK_IN_YEAR: u8 = b'w';
pub(super) const WEEK_IN_MONTH: u8 = b'W';
pub(super) const DAY_IN_YEAR: u8 = b'D';
pub(super) const DAY_IN_MONTH: u8 = b'd';
/// It is 2 on the second Tuesday of a month.
pub(super) const WEEKDAY_IN_MONTH: u8 = b'F';
pub(super) const WEEKDAY_NAME: u8 = b'E';
/// Monday is 1 and Sunday is 7.
pub(super) const WEEKDAY_NUMBER: u8 = b'u';
pub(super) const AM_PM: u8 = b'a';
pub(super) const HOUR_0_TO_23: u8 = b'H';
pub(super) const HOUR_1_TO_24: u8 = b'k';
pub(super) const HOUR_0_TO_11: u8 = b'K';
pub(super) const HOUR_1_TO_12: u8 = b'h';
pub(super) const MINUTE: u8 = b'm';
pub(super) const SECOND_IN_MINUTE: u8 = b's';
/// After a decimal mark it is read as a fraction of a second, of any length.
pub(super) const MILLISECOND: u8 = b'S';
pub(super) const GENERAL_ZONE: u8 = b'z';
pub(super) const RFC_822_ZONE: u8 = b'Z';
pub(super) const ISO_ZONE: u8 = b'X';
