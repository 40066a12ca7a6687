//! Holds the rules that the parsers of all geometry notations share.
//!
//! A position, an SRID or a type is accepted or refused alike, and in the same words, whether it
//! is written as WKT, WKB or JSON.

use super::{Position, Reference};
use crate::value::ValueError;

pub(super) const MALFORMED: ValueError = "is not a geometry in the form x,y[,z], WKT, WKB, \
                                          GeoJSON or Esri JSON; if it means null, add it to \
                                          null_values";
pub(super) const UNKNOWN_REFERENCE: ValueError = "has an unknown spatial reference";

/// A geometry type that WKT and WKB have, but that no output can hold.
pub(super) struct UnsupportedType {
    /// Its number in WKB.
    pub code: u32,
    pub name: &'static str,
    pub reason: ValueError,
}

/// `$function` is the PostGIS function that converts the type.
macro_rules! unsupported {
    ($code:literal, $name:literal, $function:literal) => {
        UnsupportedType {
            code: $code,
            name: $name,
            reason: concat!(
                "has a ",
                $name,
                ", which no output format supports; have the producer convert it, as PostGIS's ",
                $function,
                " does"
            ),
        }
    };
}

pub(super) const UNSUPPORTED_TYPES: [UnsupportedType; 8] = [
    unsupported!(8, "CircularString", "ST_CurveToLine"),
    unsupported!(9, "CompoundCurve", "ST_CurveToLine"),
    unsupported!(10, "CurvePolygon", "ST_CurveToLine"),
    unsupported!(11, "MultiCurve", "ST_CurveToLine"),
    unsupported!(12, "MultiSurface", "ST_CurveToLine"),
    unsupported!(15, "PolyhedralSurface", "ST_ForceSFS"),
    unsupported!(16, "TIN", "ST_ForceSFS"),
    unsupported!(17, "Triangle", "ST_ForceSFS"),
];

/// What a feed allows in a geometry of any notation.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ShapeRules {
    /// Measures (M values) are dropped instead of refused.
    pub drops_m: bool,
    /// How deep collections may nest.
    pub nesting: usize,
}

impl ShapeRules {
    /// Makes a position of two to four numbers.
    ///
    /// With `is_third_m`, the last of three numbers is a measure and not a height.
    pub(super) fn position(
        &self,
        numbers: &[f64],
        is_third_m: bool,
    ) -> Result<Position, ValueError> {
        let [x, y, z, m] = match *numbers {
            [x, y] => [x, y, f64::NAN, f64::NAN],
            [x, y, m] if is_third_m => [x, y, f64::NAN, m],
            [x, y, z] => [x, y, z, f64::NAN],
            [x, y, z, m] => [x, y, z, m],
            _ => return Err(MALFORMED),
        };
        if !m.is_nan() && !self.drops_m {
            return Err(
                "has M values, which no output format supports; set geometry.drop_m = true to \
                 drop them",
            );
        }
        if !x.is_finite() || !y.is_finite() || z.is_infinite() {
            return Err("has a coordinate that is missing, NaN or infinite");
        }
        Ok([x, y, z])
    }

    /// Returns the next depth, unless that is past the limit.
    pub(super) fn nest(&self, depth: usize) -> Result<usize, ValueError> {
        if depth >= self.nesting {
            return Err("is nested deeper than limits.nesting");
        }
        Ok(depth + 1)
    }
}

/// Parses an SRID. 0 means that there is no reference, as -1 did before PostGIS 2.
pub(super) fn reference_of_srid(srid: &str) -> Result<Option<Reference>, ValueError> {
    if matches!(srid.trim(), "0" | "-1") {
        return Ok(None);
    }
    let reference = Reference::parse(srid).map_err(|_| UNKNOWN_REFERENCE)?;
    Ok(Some(reference))
}
