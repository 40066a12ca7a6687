//! The metadata that this crate puts on Arrow fields.
//!
//! Tags and spatial references are stored on the field itself, so that they stay with a column when
//! it is selected or renamed. [`crate::schema`] reads them back.

use std::collections::HashMap;

use arrow_schema::Field;

use crate::definition::Tag;

/// The name of the field's tag.
pub(crate) const TAG: &str = "geosluice.tag";
/// The id of a geometry column's spatial reference.
pub(crate) const REFERENCE: &str = "geosluice.reference";
/// The number of axes, on a column of points that were built from coordinate fields.
pub(crate) const POINT_AXES: &str = "geosluice.point_axes";

pub(crate) fn with_entry(field: Field, key: &str, value: String) -> Field {
    let mut metadata: HashMap<_, _> = field
        .metadata()
        .iter()
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    metadata.insert(key.to_owned(), value);
    field.with_metadata(metadata)
}

/// The field with this tag, or with none, in place of any that it had.
pub fn with_tag(mut field: Field, tag: Option<Tag>) -> Field {
    field.metadata_mut().remove(TAG);
    match tag {
        Some(tag) => with_entry(field, TAG, tag.name().to_owned()),
        None => field,
    }
}

pub(crate) fn with_points(field: Field, axes: usize) -> Field {
    with_entry(field, POINT_AXES, axes.to_string())
}
