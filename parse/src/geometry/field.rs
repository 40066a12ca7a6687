//! Makes the Arrow field that describes a geometry column.

use arrow_schema::{DataType, Field};

use super::Reference;
use crate::metadata;

/// A column of extended WKB. `reference` is the feed's spatial reference; each value also carries
/// its own.
pub fn geometry_field(name: &str, reference: Reference) -> Field {
    let field = Field::new(name, DataType::Binary, true);
    metadata::with_entry(field, metadata::REFERENCE, reference.id().to_string())
}
