//! One value's text to one typed value. Nothing here knows a separator.

pub mod civil;
mod cursor;
mod embedded;
mod epoch;
pub(crate) mod fixed;
pub(crate) mod locale;
pub(crate) mod localized;
pub(crate) mod number;
mod pattern;
pub(crate) mod standard;
pub(crate) mod time;
pub(crate) mod typed;
pub(crate) mod zone;

/// Why a text is not a value of its type. It completes a sentence that starts with the text.
pub(crate) type Misfit = &'static str;

/// The text without the spaces around it, no-break ones too.
pub(crate) fn trim(text: &[u8]) -> &[u8] {
    let text = text.trim_ascii();
    match (text.first(), text.last()) {
        (Some(first), Some(last)) if !first.is_ascii() || !last.is_ascii() => {
            str::from_utf8(text).map_or(text, |text| text.trim().as_bytes())
        }
        _ => text,
    }
}

pub(crate) fn boolean(text: &[u8]) -> Result<bool, Misfit> {
    let any = |words: [&str; 6]| {
        words
            .iter()
            .any(|word| word.as_bytes().eq_ignore_ascii_case(text))
    };
    if any(["true", "t", "yes", "y", "on", "1"]) {
        Ok(true)
    } else if any(["false", "f", "no", "n", "off", "0"]) {
        Ok(false)
    } else {
        Err(
            "is not a boolean (true/false, t/f, yes/no, y/n, on/off, 1/0); if it means none, add it to null_values",
        )
    }
}
