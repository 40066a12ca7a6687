//! The constants that are written in an expression.

use std::sync::Arc;

use arrow_array::{BinaryArray, BooleanArray, StringArray};
use arrow_buffer::ArrowNativeType;

use super::cast::convert;
use super::decimal::{self, PRECISION_MAX};
use super::interval::{self, Interval};
use super::kind::Kind;
use super::mistake::{Mistake, Place};
use super::node::Node;
use super::{arrays, spelling};

fn of_number(kind: Kind, value: impl ArrowNativeType, place: Place) -> Node {
    Node::constant(
        kind,
        place,
        arrays::of_numbers(&kind.data_type(), vec![value], None),
    )
}

pub fn long(value: i64, place: Place) -> Node {
    of_number(Kind::Long, value, place)
}

pub fn double(value: f64, place: Place) -> Node {
    of_number(Kind::Double, value, place)
}

pub fn boolean(value: bool, place: Place) -> Node {
    Node::constant(
        Kind::Boolean,
        place,
        Arc::new(BooleanArray::from(vec![value])),
    )
}

pub fn text(value: &str, place: Place) -> Node {
    Node::constant(Kind::Text, place, Arc::new(StringArray::from(vec![value])))
}

/// A long if it is whole, or a decimal if it is too large for that. With a point or an exponent it is a double.
pub fn number(written: &str, place: Place) -> Result<Node, Mistake> {
    let node = if written.contains(['.', 'e', 'E']) {
        spelling::read_double(written).map(|value| double(value, place))
    } else if let Ok(value) = written.parse() {
        Some(long(value, place))
    } else {
        exact(written, place)
    };
    node.ok_or_else(|| Mistake::new(place, "this number is too large"))
}

fn exact(written: &str, place: Place) -> Option<Node> {
    let scale = written
        .split_once('.')
        .map_or(0, |(_, fraction)| fraction.len());
    let scale = u8::try_from(scale).ok()?;
    let digits = decimal::parse(written, scale.into())?;
    let precision = digits.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1;
    let precision = precision.max(scale);
    (precision <= PRECISION_MAX).then(|| of_number(Kind::Decimal(precision, scale), digits, place))
}

/// A number with a letter that gives its type, such as `10L`, `1D` or `1.10BD`.
pub fn suffixed_number(written: &str, place: Place) -> Option<Node> {
    let digits = written.trim_end_matches(|character: char| character.is_ascii_alphabetic());
    if !digits.starts_with(|character: char| character.is_ascii_digit() || character == '.') {
        return None;
    }
    match written[digits.len()..].to_ascii_uppercase().as_str() {
        "L" | "S" | "Y" => Some(long(digits.parse().ok()?, place)),
        "D" => Some(double(spelling::read_double(digits)?, place)),
        "F" => convert(double(spelling::read_double(digits)?, place), Kind::Float).ok(),
        "BD" => exact(digits, place),
        _ => None,
    }
}

/// `X'0A1B'`
pub fn binary(hex: &str, place: Place) -> Result<Node, Mistake> {
    let digits: Option<Vec<_>> = hex.chars().map(|digit| digit.to_digit(16)).collect();
    let Some(digits) = digits.filter(|digits| digits.len() % 2 == 0) else {
        let message = "write a binary value as pairs of hexadecimal digits, such as X'0A1B', \
                       and a number in decimal";
        return Err(Mistake::new(place, message));
    };
    let bytes: Vec<_> = digits
        .chunks(2)
        .map(|pair| (pair[0] * 16 + pair[1]) as u8)
        .collect();
    Ok(Node::constant(
        Kind::Binary,
        place,
        Arc::new(BinaryArray::from(vec![&bytes[..]])),
    ))
}

/// Text after a word that says what it is, such as `DATE '2024-03-05'`.
pub fn prefixed(prefix: &str, written: &str, place: Place) -> Result<Node, Mistake> {
    match prefix.to_lowercase().as_str() {
        "date" => convert(text(written, place), Kind::Date),
        "timestamp" => convert(text(written, place), Kind::Timestamp),
        "interval" => read_interval(written, place).ok_or_else(|| {
            let message = "write an interval as INTERVAL 1 HOUR 30 MINUTES; only seconds may \
                           have a fraction, and months and years cannot be combined with other \
                           units";
            Mistake::new(place, message)
        }),
        // The prefix `r` makes a raw string.
        _ => Ok(text(written, place)),
    }
}

fn read_interval(written: &str, place: Place) -> Option<Node> {
    Some(match interval::read(written)? {
        Interval::Months(months) => of_number(Kind::Months, i32::try_from(months).ok()?, place),
        Interval::Days(micros) => of_number(Kind::Days, micros, place),
        Interval::Micros(micros) => of_number(Kind::Micros, micros, place),
    })
}

/// The value of what stands between single quotes.
///
/// Spark drops a backslash that escapes nothing, which turns the pattern `'\d'` into `d`. Here it is kept.
pub fn unescape(written: &str) -> String {
    let mut text = String::new();
    let mut rest = written;
    while let Some(start) = rest.find(['\\', '\'']) {
        text += &rest[..start];
        rest = &rest[start..];
        let (character, len) = escape(rest).unwrap_or((char::from(rest.as_bytes()[0]), 1));
        text.push(character);
        rest = &rest[len..];
    }
    text + rest
}

/// The character that the start of `text` stands for, and how many bytes spell it.
fn escape(text: &str) -> Option<(char, usize)> {
    if let Some(ascii @ ..0x80) = code(text, r"\", 3, 8) {
        return Some((char::from_u32(ascii)?, 4));
    }
    let character = match text.get(..2)? {
        "''" | r"\'" => '\'',
        "\\\"" => '"',
        r"\\" => '\\',
        r"\0" => '\0',
        r"\n" => '\n',
        r"\r" => '\r',
        r"\t" => '\t',
        r"\u" => return utf16_escape(text),
        r"\U" => return Some((char::from_u32(code(text, r"\U", 8, 16)?)?, 10)),
        _ => return None,
    };
    Some((character, 2))
}

/// A character past U+FFFF takes two escapes, as in Java.
fn utf16_escape(text: &str) -> Option<(char, usize)> {
    const LEN: usize = r"\u0000".len();
    let units = (0..2).map_while(|index| code(text.get(index * LEN..)?, r"\u", 4, 16));
    let character = char::decode_utf16(units.map(|unit| unit as u16))
        .next()?
        .ok()?;
    Some((character, character.len_utf16() * LEN))
}

/// The number that so many digits spell, directly after the prefix.
fn code(text: &str, prefix: &str, len: usize, radix: u32) -> Option<u32> {
    let digits = text.strip_prefix(prefix)?.get(..len)?;
    if digits.starts_with('+') {
        return None;
    }
    u32::from_str_radix(digits, radix).ok()
}
