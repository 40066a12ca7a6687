//! One field's text as a geometry, in whichever of the four notations it is.

use super::{Kind, Position, Reference, Shape, json, wkb, wkt};
use crate::value::number::Number;
use crate::value::{Misfit, trim};

pub(super) const MALFORMED: Misfit = "is not a geometry as x,y[,z], WKT, GeoJSON or Esri JSON; if it means none, add it to null_values";

/// Stands before a geometry whose feature set says that the third number of a position is a measure.
pub(crate) const MEASURED: &str = "M;";

#[derive(Debug, Clone, Copy)]
pub(crate) struct ShapeReader {
    pub is_y_first: bool,
    pub drops_m: bool,
    pub nesting: usize,
}

impl ShapeReader {
    /// Appends the geometry as WKB, unless it is empty. Without a reference of its own it has `Reference::UNSET`.
    pub fn read(&self, text: &[u8], out: &mut Vec<u8>) -> Result<bool, Misfit> {
        let text = str::from_utf8(text).map_err(|_| MALFORMED)?;
        let (reference, text) = match text.split_once(';') {
            Some((label, rest))
                if label
                    .get(..5)
                    .is_some_and(|key| key.eq_ignore_ascii_case("SRID=")) =>
            {
                (
                    Reference::parse(&label[5..])
                        .map_err(|_| "has an unknown spatial reference")?,
                    rest.trim_start(),
                )
            }
            _ => (Reference::UNSET, text),
        };
        let (shape, reference) = match text.bytes().next() {
            Some(b'{' | b'M') if text.starts_with('{') || text.starts_with(MEASURED) => json::read(
                text.trim_start_matches(MEASURED),
                self,
                text.starts_with(MEASURED),
            )
            .map(|(shape, own)| (shape, own.unwrap_or(reference)))?,
            Some(first) if first.is_ascii_alphabetic() => (wkt::read(text, self)?, reference),
            _ => {
                wkb::push_point(self.coordinates(text).ok_or(MALFORMED)?, reference, out);
                return Ok(true);
            }
        };
        if shape.first_position().is_none() {
            return Ok(false);
        }
        shape.check(shape.has_z())?;
        wkb::write(&shape, Some(reference), out);
        Ok(true)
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
        numbers.next().is_none().then_some(if self.is_y_first {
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
        (position[0].is_finite() && position[1].is_finite())
            .then_some(position)
            .ok_or(MALFORMED)
    }

    pub(super) fn deeper(&self, depth: usize) -> Result<usize, Misfit> {
        (depth < self.nesting)
            .then_some(depth + 1)
            .ok_or("is nested past limits.nesting")
    }
}

pub(super) fn point(position: Position) -> Shape {
    Shape::of_positions(Kind::Point, vec![position])
}
