//! Reads one field's value as a geometry, in whichever notation it has.
//!
//! The start of the value tells the notations apart: WKB as bytes, hex or Base64, JSON, WKT, or a
//! bare `x,y[,z]`. Each has a parser of its own, and the rules that they share are in `rules`.
//! A geometry that is read without an error is one that every sink can store.

use super::rules::{MALFORMED, ShapeRules, reference_of_srid};
use super::{Position, Reference, Shape, json, wkb, wkb_input, wkt};
use crate::value::number::Number;
use crate::value::{ValueError, trim};

#[derive(Debug, Clone, Copy)]
pub(crate) struct ShapeReader {
    /// A bare pair of numbers is `y,x`. The other notations have an order of their own.
    pub is_y_first: bool,
    pub rules: ShapeRules,
}

impl ShapeReader {
    /// Appends the geometry to `out` as extended WKB, or returns false if it is empty.
    ///
    /// A geometry that states no reference gets `Reference::UNSET`. `value` must come untrimmed,
    /// since the last byte of binary WKB may look like a space.
    pub fn read(&self, value: &[u8], out: &mut Vec<u8>) -> Result<bool, ValueError> {
        if wkb_input::is_binary(value) {
            let (shape, own_reference) = wkb_input::read(value, &self.rules)?;
            return append_unless_empty(&shape, own_reference, out);
        }
        let text = str::from_utf8(trim(value)).map_err(|_| MALFORMED)?;
        if text.is_empty() {
            return Ok(false);
        }
        let (prefix_reference, text) = split_srid_prefix(text)?;
        let (shape, own_reference) = if text.starts_with('{') {
            json::read(text, &self.rules)?
        } else if wkb_input::is_text(text) {
            wkb_input::read_text(text, &self.rules)?
        } else if text.starts_with(|first: char| first.is_ascii_alphabetic()) {
            (wkt::read(text, &self.rules)?, None)
        } else {
            let position = self.bare_coordinates(text).ok_or(MALFORMED)?;
            wkb::push_point(position, prefix_reference.unwrap_or(Reference::UNSET), out);
            return Ok(true);
        };
        append_unless_empty(&shape, own_reference.or(prefix_reference), out)
    }

    /// Whether the text can hardly be anything but a geometry. A pair of numbers never counts.
    pub fn recognises(&self, text: &str) -> bool {
        let mut wkb = Vec::new();
        if wkb_input::is_text(text) {
            return self.read(text.as_bytes(), &mut wkb) == Ok(true) && is_plausible(&wkb);
        }
        let starts_like_one =
            text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '{');
        // The `Y` is that of `EMPTY`.
        let ends_like_one = text.ends_with([')', '}', 'Y']);
        starts_like_one && ends_like_one && self.read(text.as_bytes(), &mut wkb).is_ok()
    }

    /// Reads two or three numbers with commas between them, perhaps in brackets.
    fn bare_coordinates(&self, text: &str) -> Option<Position> {
        let inside = |open, close| text.strip_prefix(open)?.strip_suffix(close);
        let text = inside('[', ']')
            .or_else(|| inside('(', ')'))
            .unwrap_or(text);
        let parse = |number: &str| f64::parse(trim(number.as_bytes())).ok();
        let mut numbers = text.split(',');
        let first = parse(numbers.next()?)?;
        let second = parse(numbers.next()?)?;
        let z = match numbers.next() {
            Some(third) => parse(third)?,
            None => f64::NAN,
        };
        if numbers.next().is_some() {
            return None;
        }
        if self.is_y_first {
            Some([second, first, z])
        } else {
            Some([first, second, z])
        }
    }
}

/// The reference of a prefix such as `SRID=4326;`, and the text after it.
fn split_srid_prefix(text: &str) -> Result<(Option<Reference>, &str), ValueError> {
    if let Some((key, rest)) = text.split_at_checked("SRID=".len())
        && key.eq_ignore_ascii_case("SRID=")
        && let Some((srid, geometry)) = rest.split_once(';')
    {
        return Ok((reference_of_srid(srid)?, geometry.trim_start()));
    }
    Ok((None, text))
}

/// Tells WKB from an id in hex that happens to start as WKB does. Read as doubles, the digits of
/// such an id are absurdly large or small.
fn is_plausible(value: &[u8]) -> bool {
    let is_coordinate = |number: f64| number == 0.0 || (1e-20..1e9).contains(&number.abs());
    let (shape, _) = wkb::read(value);
    shape
        .first_position()
        .is_some_and(|[x, y, _]| is_coordinate(x) && is_coordinate(y))
}

fn append_unless_empty(
    shape: &Shape,
    reference: Option<Reference>,
    out: &mut Vec<u8>,
) -> Result<bool, ValueError> {
    if shape.first_position().is_none() {
        return Ok(false);
    }
    shape.check(shape.has_z())?;
    wkb::write(shape, Some(reference.unwrap_or(Reference::UNSET)), out);
    Ok(true)
}
