//! The twin's conversion of one field to a value, with the standard library's parsers.
//!
//! It knows no locales or patterns. Timestamps go through the decoder's own scalar reader, so for
//! those the twin checks only the SIMD path.

use super::split::TextField;
use crate::value::time::TimeReader;
use crate::value::trim;
use crate::{Field, Format, NullValue, Type};

/// The text is not a value of its field's type.
pub(super) struct Invalid;

pub(super) fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(trim(bytes)).into_owned()
}

/// Returns the value in the form in which it is compared, or `None` for null.
pub(super) fn convert(
    cell: &TextField,
    field: &Field,
    format: &Format,
    times: &mut TimeReader,
) -> Result<Option<String>, Invalid> {
    let text = trimmed(&cell.value);
    if is_null_value(&text, &field.kind, format) {
        return Ok(None);
    }
    match field.kind {
        Type::String if format.trim == Some(true) && !cell.is_quoted => Ok(Some(text)),
        Type::String => Ok(Some(String::from_utf8_lossy(&cell.value).into_owned())),
        _ if text.is_empty() => Ok(None),
        _ => match parse(&text, &field.kind, times) {
            Some(value) => Ok(Some(value)),
            None => Err(Invalid),
        },
    }
}

fn is_null_value(text: &str, kind: &Type, format: &Format) -> bool {
    let mut words = format.null_values.iter().flatten().map(NullValue::word);
    words.any(|word| word == text || is_same_number(&word, text, kind))
}

fn is_same_number(word: &str, text: &str, kind: &Type) -> bool {
    let Some(number) = finite_double(word) else {
        return false;
    };
    match kind {
        Type::Float => text.parse() == Ok(number as f32),
        // An epoch count may be written with more zeros, as `0.0`.
        Type::Timestamp => text.ends_with('0') && whole_number(text) == Some(number as i64),
        _ => kind.is_number() && text.parse() == Ok(number),
    }
}

fn finite_double(text: &str) -> Option<f64> {
    text.parse::<f64>().ok().filter(|number| number.is_finite())
}

fn parse(text: &str, kind: &Type, times: &mut TimeReader) -> Option<String> {
    Some(match kind {
        Type::Boolean => match &*text.to_ascii_lowercase() {
            "true" | "t" | "yes" | "y" | "on" | "1" => "true".into(),
            "false" | "f" | "no" | "n" | "off" | "0" => "false".into(),
            _ => return None,
        },
        Type::Short => i16::try_from(whole_number(text)?).ok()?.to_string(),
        Type::Integer => i32::try_from(whole_number(text)?).ok()?.to_string(),
        Type::Long => whole_number(text)?.to_string(),
        Type::Float => {
            let float = text.parse::<f32>().ok().filter(|float| float.is_finite())?;
            format!("{float:?}")
        }
        Type::Double => format!("{:?}", finite_double(text)?),
        _ => times.timestamp(text.as_bytes()).ok()?.to_string(),
    })
}

/// Reads a number such as `1.5e3` exactly, if it is whole, by moving the decimal point among its
/// digits.
fn whole_number(text: &str) -> Option<i64> {
    // The standard parser checks the syntax, but it also accepts `inf` and `NaN`.
    if text.parse::<f64>().is_err() || text.ends_with(char::is_alphabetic) {
        return None;
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.trim_start_matches(['+', '-']);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));

    // Moving the point any further than this cannot change the outcome.
    let shift_max = text.len() + 30;
    let shift = exponent
        .parse::<f64>()
        .ok()?
        .clamp(-(shift_max as f64), shift_max as f64);
    let zeros = "0".repeat(shift_max);
    let digits = format!("{zeros}0{whole}{fraction}{zeros}");
    let point = (shift_max + 1 + whole.len()).checked_add_signed(shift as isize)?;
    let (before_point, after_point) = digits.split_at(point);
    if after_point.bytes().any(|digit| digit != b'0') {
        return None;
    }
    let sign = if text.starts_with('-') { "-" } else { "" };
    format!("{sign}{before_point}").parse().ok()
}
