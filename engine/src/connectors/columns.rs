//! Two rules that the sinks which store tables, PostGIS and GeoParquet, have in common.
//!
//! A stored table may gain columns, but never lose or change one. And all geometries of a column
//! are in that column's spatial reference.

use geosluice_parse::geometry::{Reference, wkb};
use geosluice_parse::{Cause, Fault, Type};

/// Each column's name, and its type in words.
pub type Columns = Vec<(String, String)>;

/// The type of a geometry column is this text, followed by its spatial reference.
pub const GEOMETRY_IN: &str = "geometry in ";

/// The columns of `wanted` that `stored` lacks. It fails if a stored column is not wanted, or is
/// wanted with another type.
pub fn additions(stored: &Columns, wanted: &Columns) -> Result<Columns, String> {
    let mut conflicts = Vec::new();
    for (name, stored_type) in stored {
        match type_of(wanted, name) {
            None => conflicts.push(format!(
                "`{name}` is stored, but the feed has no such column"
            )),
            Some(wanted_type) if is_same_type(stored_type, wanted_type) => {}
            Some(wanted_type) => conflicts.push(format!(
                "`{name}` is stored as {stored_type}, but the feed has {wanted_type}"
            )),
        }
    }
    if !conflicts.is_empty() {
        let conflicts = conflicts.join("; ");
        return Err(format!("{conflicts}. Columns can only be added"));
    }
    let mut added = wanted.clone();
    added.retain(|(name, _)| type_of(stored, name).is_none());
    Ok(added)
}

fn type_of<'a>(columns: &'a Columns, name: &str) -> Option<&'a str> {
    let (_, kind) = columns.iter().find(|(other, _)| other == name)?;
    Some(kind)
}

/// Geometry types are compared by their parsed references, since the name of one can change with
/// PROJ's database, as when a WKT turns out to have an EPSG code.
fn is_same_type(stored: &str, wanted: &str) -> bool {
    if stored == wanted {
        return true;
    }
    let Some(stored_reference) = reference_in(stored) else {
        return false;
    };
    reference_in(wanted) == Some(stored_reference)
}

fn reference_in(kind: &str) -> Option<Reference> {
    Reference::parse(kind.strip_prefix(GEOMETRY_IN)?).ok()
}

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
            "the geometry is in {actual:.60}, and its column in {expected:.60}; set geometry.transform_to"
        );
        return Err(Fault::new(Cause::Sink, reason).in_field(name));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn columns(list: &[(&str, &str)]) -> Columns {
        list.iter()
            .map(|&(name, kind)| (name.to_owned(), kind.to_owned()))
            .collect()
    }

    #[test]
    fn a_column_may_be_added_in_any_place() {
        let stored = columns(&[("a", "long")]);
        let wanted = columns(&[("b", "string"), ("a", "long")]);
        assert_eq!(additions(&stored, &wanted), Ok(columns(&[("b", "string")])));
    }

    #[test]
    fn every_changed_or_dropped_column_is_named() {
        let stored = columns(&[("a", "long"), ("b", "string")]);
        let error = additions(&stored, &columns(&[("a", "double")])).unwrap_err();
        assert!(error.contains("`a` is stored as long, but the feed has double"));
        assert!(error.contains("`b` is stored, but the feed has no such column"));
    }
}
