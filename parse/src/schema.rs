//! Answers questions about the Arrow schema of decoded events: which column has a tag, which holds
//! the geometry and in what spatial reference, and what a column's type is called in a definition.

use arrow_schema::{DataType, Field, FieldRef, Schema};

use crate::definition::{self, Tag, Type};
use crate::geometry::Reference;
pub use crate::geometry::geometry_field;
pub use crate::metadata::with_tag;
use crate::metadata::{POINT_AXES, TAG};

/// The spatial reference of a geometry column, or `None` for any other column.
pub fn reference(field: &Field) -> Option<Reference> {
    crate::geometry::reference_of(field)
}

/// The index of the column with this tag.
pub fn tagged(schema: &Schema, tag: Tag) -> Option<usize> {
    let mut fields = schema.fields().iter();
    fields.position(|field| self::tag(field) == Some(tag))
}

pub fn tag(field: &Field) -> Option<Tag> {
    let name = field.metadata().get(TAG)?;
    Tag::ALL.into_iter().find(|tag| tag.name() == name)
}

/// The index of the column that locates the event: the tagged one, or else the first geometry.
pub fn primary_geometry(schema: &Schema) -> Option<usize> {
    tagged(schema, Tag::Geometry).or_else(|| {
        schema
            .fields()
            .iter()
            .position(|field| reference(field).is_some())
    })
}

/// The largest number of axes that a value has, if the column holds points built from coordinate
/// fields.
pub fn point_axes(field: &Field) -> Option<usize> {
    field.metadata().get(POINT_AXES)?.parse().ok()
}

/// The column's type as a definition names it.
pub fn kind(field: &Field) -> Type {
    let member = |member: &FieldRef| definition::Field::new(member.name(), kind(member));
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
