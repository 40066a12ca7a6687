//! Converts the text of one value to a number, a boolean or a time.
//!
//! The formats have already cut each value out of its record, so nothing here knows about
//! separators or quotes. `number` and `localized` read numbers, and `time` is the entry for dates
//! and timestamps. `typed` holds the values of binary formats, which are not text.

pub mod civil;
mod cursor;
mod embedded;
mod epoch;
pub(crate) mod fixed;
pub(crate) mod locale;
pub(crate) mod localized;
pub(crate) mod number;
mod parsed_time;
mod pattern;
pub(crate) mod standard;
pub(crate) mod time;
pub(crate) mod typed;
pub(crate) mod zone;

/// Why a text is not a value of its type. It completes a sentence that starts with the text, as
/// in `"abc" is not a number`.
pub(crate) type ValueError = &'static str;

const NOT_A_BOOLEAN: ValueError = "is not a boolean (true/false, t/f, yes/no, y/n, on/off, 1/0); if it means null, add it to null_values";

/// The text without the whitespace around it, which includes Unicode's no-break spaces.
pub(crate) fn trim(text: &[u8]) -> &[u8] {
    let text = text.trim_ascii();
    // Only a value that starts or ends outside ASCII is worth decoding.
    if let Some(first) = text.first()
        && let Some(last) = text.last()
        && (!first.is_ascii() || !last.is_ascii())
        && let Ok(decoded) = str::from_utf8(text)
    {
        return decoded.trim().as_bytes();
    }
    text
}

pub(crate) fn boolean(text: &[u8]) -> Result<bool, ValueError> {
    let is_one_of = |words: [&str; 6]| {
        words
            .iter()
            .any(|word| word.as_bytes().eq_ignore_ascii_case(text))
    };
    if is_one_of(["true", "t", "yes", "y", "on", "1"]) {
        Ok(true)
    } else if is_one_of(["false", "f", "no", "n", "off", "0"]) {
        Ok(false)
    } else {
        Err(NOT_A_BOOLEAN)
    }
}
