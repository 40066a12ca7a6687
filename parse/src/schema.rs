//! How tags and geometry are marked on Arrow fields, so that they survive selection and renaming.

use std::collections::HashMap;

use arrow_schema::{DataType, Field, Schema};

use crate::definition::Tag;
use crate::geometry::Reference;

const TAG: &str = "geosluice.tag";
const REFERENCE: &str = "geosluice.reference";

fn with(field: Field, key: &str, value: String) -> Field {
    let mut metadata: HashMap<_, _> = field.metadata().iter().map(|(k, v)| (k.clone(), v.clone())).collect();
    metadata.insert(key.to_owned(), value);
    field.with_metadata(metadata)
}

pub(crate) fn with_tag(field: Field, tag: Option<Tag>) -> Field {
    match tag {
        Some(tag) => with(field, TAG, tag.name().to_owned()),
        None => field,
    }
}

/// A column of extended WKB. `reference` is the feed's; each value carries its own.
pub fn geometry_field(name: &str, reference: Reference) -> Field {
    with(Field::new(name, DataType::Binary, true), REFERENCE, reference.id().to_string())
}

/// The spatial reference of a geometry column, or `None` for any other column.
pub fn reference(field: &Field) -> Option<Reference> {
    field.metadata().get(REFERENCE)?.parse().ok().map(Reference::from_id)
}

pub fn tagged(schema: &Schema, tag: Tag) -> Option<usize> {
    schema.fields().iter().position(|field| field.metadata().get(TAG).is_some_and(|name| name == tag.name()))
}

/// The column that locates the event.
pub fn primary_geometry(schema: &Schema) -> Option<usize> {
    tagged(schema, Tag::Geometry).or_else(|| schema.fields().iter().position(|field| reference(field).is_some()))
}
