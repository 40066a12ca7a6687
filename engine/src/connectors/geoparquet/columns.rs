//! The columns of a lake, as its commit log records them. They may be added and widened, and never lost or changed.
//!
//! Files are not rewritten, so a reader that takes them together casts the older ones.

use std::collections::HashMap;

use arrow_schema::Schema;
use geosluice_parse::geometry::Reference;
use geosluice_parse::{Type, schema};

use crate::connectors::columns::{Widening, widening};

/// Each column's name, and its type in words.
pub type Columns = Vec<(String, String)>;

/// The type of a geometry column is this text, followed by its spatial reference.
const GEOMETRY_IN: &str = "geometry in ";

pub fn columns_of(events: &Schema) -> Columns {
    let mut all = Columns::new();
    for field in events.fields() {
        let type_name = match schema::reference(field) {
            Some(reference) => format!("{}{reference}", GEOMETRY_IN),
            None => schema::kind(field).to_string(),
        };
        all.push((field.name().clone(), type_name));
    }
    all
}

fn types_by_name(columns: &Columns) -> HashMap<&String, &String> {
    columns.iter().map(|(name, kind)| (name, kind)).collect()
}

/// Checks that a feed with the `wanted` columns may start.
pub fn check(stored: &Columns, wanted: &Columns) -> Result<(), String> {
    let wanted_types = types_by_name(wanted);
    let mut conflicts = Vec::new();
    for (name, stored_type) in stored {
        match wanted_types.get(name) {
            None => conflicts.push(format!(
                "`{name}` is stored, but the feed has no such column"
            )),
            Some(wanted_type) if is_same_type(stored_type, wanted_type) => {}
            Some(wanted_type) if widening_of(stored_type, wanted_type).is_some() => {}
            Some(wanted_type) => conflicts.push(mismatch(name, stored_type, wanted_type)),
        }
    }
    if !conflicts.is_empty() {
        return Err(format!(
            "{}. Columns can only be added or widened",
            conflicts.join("; ")
        ));
    }
    Ok(())
}

/// The names of the columns that are stored as longs, and wanted as doubles.
pub fn widened_to_double(stored: &Columns, wanted: &Columns) -> Vec<String> {
    let wanted_types = types_by_name(wanted);
    let mut names = Vec::new();
    for (name, stored_type) in stored {
        if let Some(&wanted_type) = wanted_types.get(name)
            && wanted_type != stored_type
            && widening_of(stored_type, wanted_type) == Some(Widening::LongToDouble)
        {
            names.push(name.clone());
        }
    }
    names
}

/// The lake's columns once it has files with the `written` ones.
///
/// During an upgrade, nodes that lack the new columns, or have the narrower types, still write.
pub fn merge(stored: &Columns, written: &Columns) -> Result<Columns, String> {
    let indexes: HashMap<_, _> = stored
        .iter()
        .enumerate()
        .map(|(index, (name, _))| (name, index))
        .collect();
    let mut merged = stored.clone();
    for (name, written_type) in written {
        let Some(&index) = indexes.get(name) else {
            merged.push((name.clone(), written_type.clone()));
            continue;
        };
        let (_, stored_type) = &mut merged[index];
        if is_same_type(stored_type, written_type)
            || widening_of(written_type, stored_type) == Some(Widening::Exact)
        {
            continue;
        }
        if widening_of(stored_type, written_type).is_none() {
            return Err(mismatch(name, stored_type, written_type));
        }
        stored_type.clone_from(written_type);
    }
    Ok(merged)
}

fn mismatch(name: &str, stored_type: &str, wanted_type: &str) -> String {
    format!("`{name}` is stored as {stored_type}, but the feed has {wanted_type}")
}

fn widening_of(stored: &str, wanted: &str) -> Option<Widening> {
    let stored = Type::try_from(stored.to_owned()).ok()?;
    let wanted = Type::try_from(wanted.to_owned()).ok()?;
    widening(&stored, &wanted)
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

#[cfg(test)]
mod tests {
    use super::*;

    fn columns(list: &[(&str, &str)]) -> Columns {
        list.iter()
            .map(|&(name, kind)| (name.to_owned(), kind.to_owned()))
            .collect()
    }

    #[test]
    fn every_changed_or_dropped_column_is_named() {
        let stored = columns(&[("a", "long"), ("b", "string")]);
        let error = check(&stored, &columns(&[("a", "integer")])).unwrap_err();
        assert!(error.contains("`a` is stored as long, but the feed has integer"));
        assert!(error.contains("`b` is stored, but the feed has no such column"));
    }

    #[test]
    fn an_older_node_may_write_unless_its_longs_would_be_read_as_doubles() {
        let old = columns(&[("a", "integer"), ("d", "decimal(4,2)")]);
        let new = columns(&[("a", "double"), ("d", "decimal(9,2)"), ("b", "string")]);
        assert_eq!(merge(&old, &new), Ok(new.clone()));
        assert_eq!(merge(&new, &old), Ok(new.clone()));
        assert!(merge(&new, &columns(&[("a", "long")])).is_err());
    }
}
