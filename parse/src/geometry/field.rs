//! Makes the Arrow field that describes a geometry column.

use arrow_schema::{DataType, Field};

use super::Reference;
use crate::metadata;

/// A column of extended WKB in the feed's `reference`. Each value also carries its own reference.
pub fn geometry_field(name: &str, reference: Reference) -> Field {
    let field = Field::new(name, DataType::Binary, true);
    metadata::with_entry(field, metadata::REFERENCE, reference.id().to_string())
}
