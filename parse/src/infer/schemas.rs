//! Takes the fields from a schema, where the format or its messages have one.

use std::collections::HashSet;

use super::{Sample, json};
use crate::connect::ConnectSchema;
use crate::definition::{Field, ReaderType, Type};
use crate::derive::fields_at;
use crate::protobuf::MessageType;
use crate::settings::{Format, FormatType, SettingError, Settings};
use crate::{avro, ddl, kura};

const NO_AVRO_SCHEMA: &str = "Avro messages need a schema in format.schema; if they use a \
                              schema registry, set format.type = \"avro_from_registry\"";

/// The fields of a format that has them without any sample.
pub fn built_in_fields(format: &Format) -> Result<Option<Vec<Field>>, SettingError> {
    if format.kind() == FormatType::Protobuf
        || (format.kind().is_protobuf() && format.schema.is_some())
    {
        let fields = MessageType::of_format(format)?.fields(format);
        return fields
            .map(Some)
            .map_err(|why| SettingError::new("format.root", why));
    }
    if let Some(schema) = &format.schema {
        let fields = if format.kind().is_avro() {
            avro::Schema::parse(schema, &[]).and_then(|schema| schema.fields(&format.root_path()))
        } else {
            ddl::fields(schema)
        };
        return fields
            .map(Some)
            .map_err(|why| SettingError::new("format.schema", why));
    }
    Ok(match format.kind() {
        FormatType::Text => Some(vec![Field::new("value", Type::String)]),
        FormatType::Binary => Some(vec![Field::new("value", Type::Binary)]),
        FormatType::Kura => Some(kura::fields()),
        _ => None,
    })
}

/// The fields of one schema, or why it has none under `format.root`.
type SchemaFields = Result<Vec<Field>, String>;

/// The fields of the schemas that the sample's messages were written with.
pub(super) fn written_fields(format: &Format, sample: &Sample) -> Result<Vec<Field>, SettingError> {
    merge(fields_of_each_schema(format, sample)?)
}

/// The fields that the sample's envelopes state. There are none if the payloads have no schema, or
/// are JSON in strings.
pub(super) fn connect_fields(
    settings: &Settings,
    sample: &Sample,
) -> Result<Vec<Field>, SettingError> {
    let format = &settings.format;
    let mut schemas = Vec::new();
    for text in json::connect_schemas(settings, sample)? {
        if let Ok(Some(schema)) = ConnectSchema::parse(&text) {
            schemas.push(fields_at(schema.members(0), format));
        }
    }
    Ok(merge(schemas).unwrap_or_default())
}

/// The fields of the last schema, and after them those that only earlier ones have.
fn merge(schemas: Vec<SchemaFields>) -> Result<Vec<Field>, SettingError> {
    // A schema that lacks `format.root` is left out, unless all of them lack it.
    if let Some(Err(why)) = schemas.first()
        && schemas.iter().all(Result::is_err)
    {
        return Err(SettingError::new("format.root", why));
    }

    let mut fields: Vec<Field> = Vec::new();
    let mut known_names = HashSet::new();
    for schema_fields in schemas.into_iter().rev().flatten() {
        for field in schema_fields {
            let is_new = known_names.insert(field.name.clone());
            // An alias is the name that an earlier schema has for the same field.
            known_names.extend(field.aliases.iter().flatten().cloned());
            if !is_new {
                continue;
            }
            match renamed_to(&field, &mut fields) {
                Some(later) => later.aliases.get_or_insert_default().push(field.name),
                None => fields.push(field),
            }
        }
    }
    fields.iter_mut().for_each(clear_reader_types);
    Ok(fields)
}

/// The field that has the number of an `earlier` member of the same Protobuf type.
fn renamed_to<'a>(earlier: &Field, fields: &'a mut [Field]) -> Option<&'a mut Field> {
    let Some(ReaderType::Numbered { .. }) = earlier.reader_type else {
        return None;
    };
    fields
        .iter_mut()
        .find(|field| field.reader_type == earlier.reader_type)
}

/// The schemas are the registry's, or else those in the headers of container files.
fn fields_of_each_schema(
    format: &Format,
    sample: &Sample,
) -> Result<Vec<SchemaFields>, SettingError> {
    let root = format.root_path();
    let mut schemas = Vec::new();
    for schema in &sample.schemas {
        schemas.push(schema.fields(format));
    }
    if format.kind() == FormatType::Protobuf {
        schemas.push(MessageType::of_format(format)?.fields(format));
    } else if format.kind() == FormatType::Avro {
        for message in &sample.messages {
            let header = avro::ContainerHeader::read(&message.bytes)
                .map_err(|_| SettingError::new("format.schema", NO_AVRO_SCHEMA))?;
            schemas.push(header.schema.fields(&root));
        }
    }
    Ok(schemas)
}

/// A saved definition has no reader's schema, and an inferred one must read data in the same way.
fn clear_reader_types(field: &mut Field) {
    field.reader_type = None;
    let mut kind = &mut field.kind;
    while let Type::List(inner) | Type::Map(inner) = kind {
        kind = inner;
    }
    if let Type::Struct(members) = kind {
        for member in members {
            clear_reader_types(member);
        }
    }
}
