//! Makes and reads the Arrow field that describes a geometry column.

use arrow_schema::{DataType, Field};

use super::Reference;
use crate::metadata;

/// A column of extended WKB in the feed's `reference`. Each value also carries its own reference.
pub fn geometry_field(name: &str, reference: Reference) -> Field {
    with_reference(Field::new(name, DataType::Binary, true), reference)
}

pub(super) fn with_reference(field: Field, reference: Reference) -> Field {
    metadata::with_entry(field, metadata::REFERENCE, reference.id().to_string())
}

/// `None` unless it is a geometry column.
pub(crate) fn reference_of(field: &Field) -> Option<Reference> {
    let id = field.metadata().get(metadata::REFERENCE)?.parse().ok()?;
    Some(Reference::from_id(id))
}
