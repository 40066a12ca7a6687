//! A schema as a registry holds it, in any of its three languages.

use std::collections::HashMap;
use std::sync::Arc;

use geosluice_parse::protobuf::ProtoFile;
use geosluice_parse::{Cause, Fault, Field, Format, FormatType, JsonSchema, WriterSchema, avro};

#[derive(Clone)]
pub enum Registered {
    Avro(Arc<avro::Schema>),
    Protobuf(ProtoFile),
    Json(Arc<JsonSchema>),
}

/// A schema that another refers to.
pub struct Reference {
    /// What the other calls it: a type's name, a file's or an address.
    pub name: String,
    pub text: String,
}

/// The format of messages whose schema has this `schemaType`.
pub fn format_of(schema_type: Option<&str>) -> Option<FormatType> {
    match schema_type.unwrap_or("AVRO") {
        "AVRO" => Some(FormatType::AvroFromRegistry),
        "PROTOBUF" => Some(FormatType::ProtobufFromRegistry),
        "JSON" => Some(FormatType::JsonFromRegistry),
        _ => None,
    }
}

impl Registered {
    /// Each of the `references` comes after those that it refers to itself.
    pub fn parse(kind: FormatType, text: &str, references: Vec<Reference>) -> Result<Self, String> {
        if kind.is_avro() {
            let texts: Vec<_> = references
                .into_iter()
                .map(|reference| reference.text)
                .collect();
            return Ok(Self::Avro(Arc::new(avro::Schema::parse(text, &texts)?)));
        }
        let pair = |reference: Reference| (reference.name, reference.text);
        let by_name: HashMap<_, _> = references.into_iter().map(pair).collect();
        if kind.is_protobuf() {
            return Ok(Self::Protobuf(ProtoFile::from_registry(text, by_name)?));
        }
        Ok(Self::Json(Arc::new(JsonSchema::parse(text, &by_name)?)))
    }

    /// The schema of a message with these Protobuf message indexes.
    pub fn writer_schema(&self, indexes: &[usize]) -> Result<WriterSchema, Fault> {
        Ok(match self {
            Self::Avro(schema) => WriterSchema::Avro(Arc::clone(schema)),
            Self::Json(schema) => WriterSchema::Json(Arc::clone(schema)),
            Self::Protobuf(file) => {
                let indexes = if indexes.is_empty() { &[0] } else { indexes };
                let Some(message) = file.message_at(indexes) else {
                    let reason =
                        format!("the schema has no message type at the indexes {indexes:?}");
                    return Err(Fault::new(Cause::Schema, reason));
                };
                WriterSchema::Protobuf(message)
            }
        })
    }

    /// The fields that it gives a feed.
    pub fn fields(&self, format: &Format) -> Result<Vec<Field>, String> {
        let Self::Protobuf(file) = self else {
            let schema = self.writer_schema(&[]).map_err(|fault| fault.reason)?;
            return schema.fields(format);
        };
        let message = file.message(format.message.as_deref());
        message
            .map_err(|why| format!("with the key `message`, {why}"))?
            .fields(format)
    }
}
