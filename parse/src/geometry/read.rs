//! One field's value as a geometry, in whichever notation it is.

use super::{Kind, Position, Reference, Shape, json, wkb, wkb_input, wkt};
use crate::value::number::Number;
use crate::value::{Misfit, trim};

pub(super) const MALFORMED: Misfit = "is not a geometry as x,y[,z], WKT, WKB, GeoJSON or Esri JSON; if it means none, add it to null_values";
pub(super) const UNKNOWN_REFERENCE: Misfit = "has an unknown spatial reference";

/// A type that WKT and WKB have, and no output.
pub(super) struct Unsupported {
    /// As in WKB.
    pub code: u32,
    pub name: &'static str,
    pub misfit: Misfit,
}

macro_rules! unsupported {
    ($code:literal, $name:literal, $function:literal) => {
        Unsupported {
            code: $code,
            name: $name,
            misfit: concat!(
                "has a ",
                $name,
                ", which no output holds; have the sender convert it, as PostGIS's ",
                $function,
                " does"
            ),
        }
    };
}

pub(super) const UNSUPPORTED: [Unsupported; 8] = [
    unsupported!(8, "CircularString", "ST_CurveToLine"),
    unsupported!(9, "CompoundCurve", "ST_CurveToLine"),
    unsupported!(10, "CurvePolygon", "ST_CurveToLine"),
    unsupported!(11, "MultiCurve", "ST_CurveToLine"),
    unsupported!(12, "MultiSurface", "ST_CurveToLine"),
    unsupported!(15, "PolyhedralSurface", "ST_ForceSFS"),
    unsupported!(16, "TIN", "ST_ForceSFS"),
    unsupported!(17, "Triangle", "ST_ForceSFS"),
];

#[derive(Debug, Clone, Copy)]
pub(crate) struct ShapeReader {
    pub is_y_first: bool,
    pub drops_m: bool,
    pub nesting: usize,
}

impl ShapeReader {
    /// Appends the geometry as WKB, unless it is empty. Without a reference of its own it has `Reference::UNSET`.
    ///
    /// `value` is text or binary WKB. It must come untrimmed, as the last byte of a number may look like a space.
    pub fn read(&self, value: &[u8], out: &mut Vec<u8>) -> Result<bool, Misfit> {
        if wkb_input::is_binary(value) {
            let (shape, own) = wkb_input::read(value, self)?;
            return append(&shape, own, out);
        }
        let text = str::from_utf8(trim(value)).map_err(|_| MALFORMED)?;
        if text.is_empty() {
            return Ok(false);
        }
        let (label, text) = split_label(text)?;
        let (shape, own) = if text.starts_with('{') {
            json::read(text, self)?
        } else if wkb_input::is_text(text) {
            wkb_input::read_text(text, self)?
        } else if text.starts_with(|first: char| first.is_ascii_alphabetic()) {
            (wkt::read(text, self)?, None)
        } else {
            let position = self.coordinates(text).ok_or(MALFORMED)?;
            wkb::push_point(position, label.unwrap_or(Reference::UNSET), out);
            return Ok(true);
        };
        append(&shape, own.or(label), out)
    }

    /// Whether the text can hardly be anything but a geometry. A pair of numbers can.
    pub fn recognises(&self, text: &str) -> bool {
        let mut wkb = Vec::new();
        if wkb_input::is_text(text) {
            return self.read(text.as_bytes(), &mut wkb) == Ok(true) && is_plausible(&wkb);
        }
        text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '{')
            && text.ends_with([')', '}', 'Y'])
            && self.read(text.as_bytes(), &mut wkb).is_ok()
    }

    fn coordinates(&self, text: &str) -> Option<Position> {
        let inside = |open, close| text.strip_prefix(open)?.strip_suffix(close);
        let text = inside('[', ']')
            .or_else(|| inside('(', ')'))
            .unwrap_or(text);
        let mut numbers = text
            .split(',')
            .map(|number| f64::parse(trim(number.as_bytes())).ok());
        let a = numbers.next()??;
        let b = numbers.next()??;
        let z = numbers.next().unwrap_or(Some(f64::NAN))?;
        if numbers.next().is_some() {
            return None;
        }
        Some(if self.is_y_first {
            [b, a, z]
        } else {
            [a, b, z]
        })
    }

    /// A position from its numbers. With `is_third_m`, a third of three is a measure.
    pub(super) fn position(&self, numbers: &[f64], is_third_m: bool) -> Result<Position, Misfit> {
        let (position, m) = match *numbers {
            [x, y] => ([x, y, f64::NAN], f64::NAN),
            [x, y, m] if is_third_m => ([x, y, f64::NAN], m),
            [x, y, z] => ([x, y, z], f64::NAN),
            [x, y, z, m] => ([x, y, z], m),
            _ => return Err(MALFORMED),
        };
        if !m.is_nan() && !self.drops_m {
            return Err(
                "has M values, which no output holds; set geometry.drop_m = true to go without them",
            );
        }
        let [x, y, z] = position;
        if !x.is_finite() || !y.is_finite() || z.is_infinite() {
            return Err("has a coordinate that is missing, NaN or infinite");
        }
        Ok(position)
    }

    pub(super) fn deeper(&self, depth: usize) -> Result<usize, Misfit> {
        if depth >= self.nesting {
            return Err("is nested past limits.nesting");
        }
        Ok(depth + 1)
    }
}

pub(super) fn point(position: Position) -> Shape {
    Shape::of_positions(Kind::Point, vec![position])
}

impl Reference {
    /// From an SRID, where 0 means none, as -1 did before PostGIS 2.
    pub(super) fn from_srid(srid: &str) -> Result<Option<Self>, Misfit> {
        if matches!(srid.trim(), "0" | "-1") {
            return Ok(None);
        }
        Self::parse(srid).map(Some).map_err(|_| UNKNOWN_REFERENCE)
    }
}

/// The reference of a label such as `SRID=4326;`, and the text after it.
fn split_label(text: &str) -> Result<(Option<Reference>, &str), Misfit> {
    if let Some((key, rest)) = text.split_at_checked("SRID=".len())
        && key.eq_ignore_ascii_case("SRID=")
        && let Some((srid, geometry)) = rest.split_once(';')
    {
        return Ok((Reference::from_srid(srid)?, geometry.trim_start()));
    }
    Ok((None, text))
}

/// An id of the right length may start as WKB does. Read as doubles, its other digits are absurdly large or small.
fn is_plausible(value: &[u8]) -> bool {
    let is_coordinate = |number: f64| number == 0.0 || (1e-20..1e9).contains(&number.abs());
    let (shape, _) = wkb::read(value);
    shape
        .first_position()
        .is_some_and(|[x, y, _]| is_coordinate(x) && is_coordinate(y))
}

fn append(shape: &Shape, reference: Option<Reference>, out: &mut Vec<u8>) -> Result<bool, Misfit> {
    if shape.first_position().is_none() {
        return Ok(false);
    }
    shape.check(shape.has_z())?;
    wkb::write(shape, Some(reference.unwrap_or(Reference::UNSET)), out);
    Ok(true)
}
