//! Derives the fields of a definition from a Protobuf message type.
//!
//! What no column can hold, such as a message within itself, becomes JSON text.

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::json::is_json_itself;
use super::{MessageType, Scalar, WellKnown};
use crate::definition::{Field, ReaderType, Type};
use crate::derive::{SchemaDepth, fields_at};
use crate::settings::Format;

impl MessageType {
    /// The members of the type that `format.root` leads to, and those that it inherits.
    pub fn fields(&self, format: &Format) -> Result<Vec<Field>, String> {
        let mut depth = SchemaDepth::default();
        let fields = match message_type(&self.0, &mut depth) {
            Type::Struct(fields) => fields,
            _ => members(&self.0, &mut depth),
        };
        fields_at(fields, format)
    }
}

type Depth = SchemaDepth<MessageDescriptor>;

fn members(message: &MessageDescriptor, depth: &mut Depth) -> Vec<Field> {
    // The fields stand as they do in the file, and not in the order of their numbers.
    let mut members: Vec<_> = message.fields().collect();
    members.sort_by_key(|member| member.path().last().copied());
    let field = |member: FieldDescriptor| Field {
        reader_type: Some(ReaderType::Numbered {
            message: message.full_name().to_owned(),
            number: member.number(),
        }),
        ..Field::new(member.name(), member_type(&member, depth))
    };
    members.into_iter().map(field).collect()
}

fn member_type(member: &FieldDescriptor, depth: &mut Depth) -> Type {
    match member.kind() {
        Kind::Message(entry) if member.is_map() => Type::Map(Box::new(value_type(
            &entry.map_entry_value_field().kind(),
            depth,
        ))),
        kind if member.is_list() => Type::List(Box::new(value_type(&kind, depth))),
        kind => value_type(&kind, depth),
    }
}

fn value_type(kind: &Kind, depth: &mut Depth) -> Type {
    match kind {
        Kind::Message(message) => message_type(message, depth),
        Kind::Enum(_) => Type::String,
        _ => Scalar::of(kind).map_or(Type::String, scalar_type),
    }
}

fn message_type(message: &MessageDescriptor, depth: &mut Depth) -> Type {
    match WellKnown::of(message) {
        Some(WellKnown::Timestamp) => Type::Timestamp,
        Some(WellKnown::Date) => Type::Date,
        // Each value has a scale of its own.
        Some(WellKnown::Decimal) => Type::Double,
        Some(WellKnown::Wrapper(scalar)) => scalar_type(scalar),
        None if is_json_itself(message) => Type::String,
        None => depth.struct_within(message.clone(), |depth| members(message, depth)),
    }
}

/// Few `uint64` are too large for a `long`, and most are counts or times, which a decimal serves badly.
fn scalar_type(scalar: Scalar) -> Type {
    match scalar {
        Scalar::Double => Type::Double,
        Scalar::Float => Type::Float,
        Scalar::Int32 | Scalar::Sint32 | Scalar::Sfixed32 => Type::Integer,
        Scalar::Uint32 | Scalar::Fixed32 => Type::Long,
        Scalar::Int64 | Scalar::Uint64 | Scalar::Sint64 | Scalar::Fixed64 | Scalar::Sfixed64 => {
            Type::Long
        }
        Scalar::Bool => Type::Boolean,
        Scalar::String => Type::String,
        Scalar::Bytes => Type::Binary,
    }
}
