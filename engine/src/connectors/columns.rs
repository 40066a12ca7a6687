//! Two rules that the sinks which store tables, PostGIS and GeoParquet, have in common.
//!
//! A column's type may be widened if no stored value changes. And all geometries of a column are in that column's
//! spatial reference.

use geosluice_parse::geometry::{Reference, wkb};
use geosluice_parse::{Cause, Fault, Type};

/// How a column takes a field whose type has become wider.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Widening {
    /// The new type has every value of the old one.
    Exact,
    /// A double has every long only up to 2^53, so the stored values must be looked at.
    LongToDouble,
}

/// `None` unless `wanted` is wider than `stored`.
pub fn widening(stored: &Type, wanted: &Type) -> Option<Widening> {
    let is_exact = match (stored, wanted) {
        (Type::Long, Type::Double) => return Some(Widening::LongToDouble),
        (Type::Short, Type::Integer | Type::Long | Type::Float | Type::Double) => true,
        (Type::Integer, Type::Long | Type::Double) => true,
        (Type::Float, Type::Double) => true,
        (Type::Decimal(precision, scale), Type::Decimal(new_precision, new_scale)) => {
            new_precision > precision && new_scale == scale
        }
        _ => false,
    };
    if is_exact {
        Some(Widening::Exact)
    } else {
        None
    }
}

/// Rejects a geometry `value` that is not in the reference of its column, which is called `name`.
#[inline]
pub fn check_reference(value: &[u8], expected: Reference, name: &str) -> Result<(), Fault> {
    let actual = wkb::reference(value);
    if actual != expected {
        let reason = format!(
            "the geometry's spatial reference is {actual:.60}, but the column's is \
             {expected:.60}; set geometry.transform_to"
        );
        return Err(Fault::new(Cause::Sink, reason).in_field(name));
    }
    Ok(())
}
