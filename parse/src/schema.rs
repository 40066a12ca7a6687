//! How tags and geometry are marked on Arrow fields, so that they survive selection and renaming.

use std::collections::HashMap;

use arrow_schema::{DataType, Field, FieldRef, Schema};

use crate::definition::{Tag, Type};
use crate::geometry::Reference;

const TAG: &str = "geosluice.tag";
const POINT_AXES: &str = "geosluice.point_axes";
const REFERENCE: &str = "geosluice.reference";

fn with(field: Field, key: &str, value: String) -> Field {
    let mut metadata: HashMap<_, _> = field
        .metadata()
        .iter()
        .map(|(k, v)| (k.clone(), v.clone()))
        .collect();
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
    with(
        Field::new(name, DataType::Binary, true),
        REFERENCE,
        reference.id().to_string(),
    )
}

/// The spatial reference of a geometry column, or `None` for any other column.
pub fn reference(field: &Field) -> Option<Reference> {
    field
        .metadata()
        .get(REFERENCE)?
        .parse()
        .ok()
        .map(Reference::from_id)
}

pub fn tagged(schema: &Schema, tag: Tag) -> Option<usize> {
    schema.fields().iter().position(|field| {
        field
            .metadata()
            .get(TAG)
            .is_some_and(|name| name == tag.name())
    })
}

/// The column that locates the event.
pub fn primary_geometry(schema: &Schema) -> Option<usize> {
    tagged(schema, Tag::Geometry).or_else(|| {
        schema
            .fields()
            .iter()
            .position(|field| reference(field).is_some())
    })
}

pub(crate) fn with_points(field: Field, axes: usize) -> Field {
    with(field, POINT_AXES, axes.to_string())
}

/// The most axes that a value has, if the column holds built points.
pub fn point_axes(field: &Field) -> Option<usize> {
    field.metadata().get(POINT_AXES)?.parse().ok()
}

/// The column's type as a definition names it.
pub fn kind(field: &Field) -> Type {
    let member = |member: &FieldRef| crate::Field::new(member.name(), kind(member));
    match field.data_type() {
        DataType::Boolean => Type::Boolean,
        DataType::Int16 => Type::Short,
        DataType::Int32 => Type::Integer,
        DataType::Int64 => Type::Long,
        DataType::Float32 => Type::Float,
        DataType::Float64 => Type::Double,
        DataType::Timestamp(..) => Type::Timestamp,
        DataType::Date32 => Type::Date,
        DataType::Binary if reference(field).is_some() => Type::Geometry,
        DataType::Binary => Type::Binary,
        DataType::Decimal128(precision, scale) => Type::Decimal(*precision, *scale as u8),
        DataType::Struct(members) => Type::Struct(members.iter().map(member).collect()),
        DataType::List(item) => Type::List(Box::new(kind(item))),
        DataType::Map(entries, _) => {
            let Type::Struct(mut pair) = kind(entries) else {
                unreachable!("a map's entries are structs")
            };
            Type::Map(Box::new(pair.remove(1).kind))
        }
        _ => Type::String,
    }
}
