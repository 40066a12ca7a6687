//! Reads the offsets that the pattern letters `X`, `z` and `Z` stand for, as seconds east of UTC.
//!
//! The text is advanced only if an offset is found, so that a zone's name can be tried next.

use crate::value::cursor::TimeCursor;

const OFFSET_MINUTES_MAX: u32 = 14 * 60;

/// Reads `Z`, or else `-08` for `X`, `-0800` for `XX` and `-08:00` for `XXX`.
pub(super) fn take_iso_offset(rest: &mut &str, letter_count: usize) -> Option<i32> {
    with_cursor(rest, |cursor| {
        if cursor.eat(b'Z') {
            return Some(0);
        }
        match letter_count {
            1 => signed_offset(cursor, 2, no_minutes),
            2 => signed_offset(cursor, 2, bare_minutes),
            _ => signed_offset(cursor, 2, minutes_after_colon),
        }
    })
}

/// Reads `-0800`, `GMT-8:00` or `GMT`.
pub(super) fn take_general_offset(rest: &mut &str) -> Option<i32> {
    with_cursor(rest, |cursor| {
        if cursor.one_of(&["GMT"]).is_none() {
            return signed_offset(cursor, 2, bare_minutes);
        }
        match cursor.rest.first() {
            Some(b'+' | b'-') => signed_offset(cursor, 1, minutes_after_colon),
            _ => Some(0),
        }
    })
}

/// `read` must only pass ASCII, so that it stops between two characters of `rest`.
fn with_cursor<T>(rest: &mut &str, read: impl FnOnce(&mut TimeCursor) -> Option<T>) -> Option<T> {
    let mut cursor = TimeCursor::new(rest.trim_start_matches([' ', '\t']).as_bytes());
    let value = read(&mut cursor)?;
    *rest = &rest[rest.len() - cursor.rest.len()..];
    Some(value)
}

fn signed_offset(
    cursor: &mut TimeCursor,
    hour_digits_min: usize,
    read_minutes: impl FnOnce(&mut TimeCursor) -> Option<u32>,
) -> Option<i32> {
    let sign = cursor.eat_if(|byte| matches!(byte, b'+' | b'-'))?;
    let hours = cursor.digits(hour_digits_min, 2)?;
    let minutes = read_minutes(cursor)?;
    let total_minutes = hours * 60 + minutes;
    if total_minutes > OFFSET_MINUTES_MAX || minutes >= 60 {
        return None;
    }
    let seconds = 60 * total_minutes as i32;
    Some(if sign == b'-' { -seconds } else { seconds })
}

fn no_minutes(_: &mut TimeCursor) -> Option<u32> {
    Some(0)
}

fn bare_minutes(cursor: &mut TimeCursor) -> Option<u32> {
    cursor.digits(2, 2)
}

fn minutes_after_colon(cursor: &mut TimeCursor) -> Option<u32> {
    cursor.expect(b':')?;
    cursor.digits(2, 2)
}
