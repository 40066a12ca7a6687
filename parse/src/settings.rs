//! The parts of a feed file that decide how bytes become events: `[format]`, `[definition]`,
//! `[geometry]` and `[limits]`.
//!
//! These structs hold what the user wrote. [`crate::Decoder::new`] checks it, and reports a
//! [`SettingError`] that names the key.

use std::collections::HashSet;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::definition::names::FieldNames;
use crate::definition::{Definition, Field, NullValue, Tag, Type};
use crate::reject::Fault;

/// A setting that cannot work. `key` is its dotted path in the feed file.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{key}: {message}")]
pub struct SettingError {
    pub key: String,
    pub message: String,
}

impl SettingError {
    pub fn new(key: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            message: message.into(),
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub format: Format,
    pub definition: Definition,
    pub geometry: GeometrySettings,
    pub limits: Limits,
    /// The current time in Unix seconds, which decides the century of a two-digit year.
    pub now: i64,
    /// Makes an event of an empty `text` or `binary` message, even without `format.keep_empty`. A
    /// feed that only forwards messages needs that.
    pub keeps_empty: bool,
    /// Makes an event of a record that holds none of the fields, which is otherwise rejected.
    /// Inference needs that to see every record.
    pub takes_any_record: bool,
    /// Lines and polygons are only checked, and keep their longitudes. Where they are cut at longitude 180 depends on
    /// the reference that they end in, so every batch must then go through a `BatchReprojector`.
    pub defers_cuts: bool,
}

impl Settings {
    /// Checks the number of fields, and their names and tags.
    pub(crate) fn check_definition(&self) -> Result<(), SettingError> {
        let fields = &self.definition.fields;
        if fields.is_empty() {
            return Err(SettingError::new(
                "definition.fields",
                "list at least one field",
            ));
        }
        if fields.len() > self.limits.fields {
            let message = format!(
                "{} fields are more than limits.fields ({})",
                fields.len(),
                self.limits.fields
            );
            return Err(SettingError::new("definition.fields", message));
        }

        let mut names = HashSet::new();
        let mut tags = HashSet::new();
        for (index, field) in fields.iter().enumerate() {
            let error = |message: String| {
                Err(SettingError::new(
                    format!("definition.fields.{index}"),
                    message,
                ))
            };
            if field.name.trim().is_empty() {
                return error("a field needs a name".to_owned());
            }
            if !names.insert(&field.name) {
                return error(format!("two fields are named `{}`; rename one", field.name));
            }
            let Some(tag) = field.tag else { continue };
            if !tags.insert(tag) {
                return error(format!("only one field may have the tag {}", tag.name()));
            }
            if !tag.suits(&field.kind) {
                return error(format!(
                    "a {} cannot have the tag {}",
                    field.kind,
                    tag.name()
                ));
            }
        }
        Ok(())
    }

    /// A member that is inherited to no purpose is a mistake, such as a path in place of a name.
    pub(crate) fn check_inherited(&self) -> Result<(), SettingError> {
        let names = FieldNames::new(&self.definition.fields, None);
        let flattens = self.format.flatten == Some(true);
        let error = |message| Err(SettingError::new("format.inherit", message));
        for name in self.format.inherited() {
            if self.format.root_path().is_empty() {
                return error(
                    "this key needs format.root, because members are inherited from the levels \
                     above the root"
                        .into(),
                );
            }
            if !names.takes(name, flattens) && !self.takes_any_record {
                return error(format!(
                    "the definition has no field `{name}`; give the member's own name, not a \
                     path, and add a field for it to the definition"
                ));
            }
        }
        Ok(())
    }

    /// Returns the settings with a field `geometry` added, if the format brings its own geometry
    /// and the user has not said where it goes.
    pub(crate) fn with_implicit_geometry(&self) -> Self {
        let mut settings = self.clone();
        let kind = self.format.kind();
        let fields = &mut settings.definition.fields;
        let format_has_geometry = kind.has_features() || kind == FormatType::Kura;
        let has_geometry_field = fields
            .iter()
            .any(|field| field.name == "geometry" || field.tag == Some(Tag::Geometry));
        if format_has_geometry && !has_geometry_field && self.geometry.x.is_none() {
            fields.push(Field {
                tag: Some(Tag::Geometry),
                ..Field::new("geometry", Type::Geometry)
            });
        }
        settings
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FormatType {
    #[default]
    Delimited,
    Json,
    Geojson,
    Esrijson,
    ConnectJson,
    JsonFromRegistry,
    Xml,
    Avro,
    AvroFromRegistry,
    Protobuf,
    ProtobufFromRegistry,
    Kura,
    Text,
    Binary,
}

impl FormatType {
    pub fn is_json(self) -> bool {
        matches!(
            self,
            Self::Json | Self::ConnectJson | Self::JsonFromRegistry
        ) || self.has_features()
    }

    /// Whether records are features, each with a geometry and properties.
    pub fn has_features(self) -> bool {
        matches!(self, Self::Geojson | Self::Esrijson)
    }

    pub fn is_avro(self) -> bool {
        matches!(self, Self::Avro | Self::AvroFromRegistry)
    }

    pub fn is_protobuf(self) -> bool {
        matches!(self, Self::Protobuf | Self::ProtobufFromRegistry)
    }

    /// Whether each message names its schema in a registry.
    pub fn is_from_registry(self) -> bool {
        matches!(
            self,
            Self::AvroFromRegistry | Self::ProtobufFromRegistry | Self::JsonFromRegistry
        )
    }

    /// Whether `format.schema` describes the messages. For other formats it lists the fields.
    pub fn has_own_schema_language(self) -> bool {
        self.is_avro() || self.is_protobuf()
    }

    /// Whether records have typed values, which need no parsing from text.
    pub fn is_typed(self) -> bool {
        self.is_avro() || self.is_protobuf() || self == Self::Kura
    }

    pub fn is_binary(self) -> bool {
        self == Self::Binary || self.is_typed()
    }

    /// Whether a message is taken as it is, as the value of one field.
    pub fn is_whole_message(self) -> bool {
        matches!(self, Self::Text | Self::Binary)
    }

    /// Whether the values of a record have names and may nest.
    pub(crate) fn has_members(self) -> bool {
        self.is_json() || self == Self::Xml || self.is_typed()
    }
}

/// The `[format]` table. Every key is optional, so that inference can tell what the user has left
/// open.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Format {
    #[serde(rename = "type")]
    pub kind: Option<FormatType>,
    pub field_separator: Option<String>,
    pub record_separator: Option<String>,
    pub quote: Option<String>,
    /// The character that takes the special meaning from the one after it.
    pub escape: Option<String>,
    /// What a line starts with if it is to be skipped.
    pub comment: Option<String>,
    pub header: Option<bool>,
    pub skip_rows: Option<u64>,
    /// How many rows below the header are no data, such as one of units.
    pub skip_after_header: Option<u64>,
    pub trim: Option<bool>,
    pub null_values: Option<Vec<NullValue>>,
    pub encoding: Option<String>,
    pub locale: Option<String>,
    pub date_format: Option<String>,
    pub time_zone: Option<String>,
    pub truncate_nanos: Option<bool>,
    /// Reads a time that is all digits as milliseconds, whatever its length, unless there is a
    /// pattern.
    pub epoch_millis: Option<bool>,
    /// The dotted path of the member that holds the records.
    pub root: Option<String>,
    /// The members above `root` that each record below them takes over.
    pub inherit: Option<Vec<String>>,
    /// Lets the nested member `a.b` fill the field `a_b`.
    pub flatten: Option<bool>,
    /// An Avro or Protobuf schema for those formats, and Spark's DDL for others.
    pub schema: Option<String>,
    /// The name of the Protobuf message type.
    pub message: Option<String>,
    /// How many bytes to skip at the start of each message.
    pub strip_bytes: Option<usize>,
    /// How a message is compressed, after those bytes.
    pub compression: Option<Compression>,
    /// A regular expression. A record in which it is not found is skipped.
    pub keep: Option<String>,
    /// Makes an event of an empty message or a tombstone.
    pub keep_empty: Option<bool>,
    /// The subject in the schema registry.
    pub subject: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Format {
    /// The names of the members that lead to the records.
    pub fn root_path(&self) -> Vec<String> {
        let path = self.root.as_deref().unwrap_or_default();
        path.trim()
            .trim_start_matches("$.")
            .split('.')
            .filter(|part| !part.is_empty())
            .map(str::to_owned)
            .collect()
    }

    pub fn inherited(&self) -> &[String] {
        self.inherit.as_deref().unwrap_or_default()
    }

    /// As with fields, case does not count.
    pub(crate) fn inherits(&self, member: &str) -> bool {
        self.inherited()
            .iter()
            .any(|name| name.eq_ignore_ascii_case(member))
    }

    /// `keep`, compiled.
    pub(crate) fn keep_pattern(&self) -> Result<Option<Regex>, SettingError> {
        let pattern = self.keep.as_deref().map(Regex::new).transpose();
        pattern.map_err(|error| SettingError::new("format.keep", error.to_string()))
    }

    pub fn kind(&self) -> FormatType {
        self.kind.unwrap_or_default()
    }
}

/// The `[geometry]` table.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct GeometrySettings {
    pub x: Option<String>,
    pub y: Option<String>,
    pub z: Option<String>,
    #[serde(deserialize_with = "code_or_text")]
    pub spatial_reference: Option<String>,
    #[serde(deserialize_with = "code_or_text")]
    pub transform_to: Option<String>,
    pub field: Option<String>,
    pub order: Option<AxisOrder>,
    pub drop_m: Option<bool>,
    pub skip_datum_shift: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AxisOrder {
    Xy,
    Yx,
}

/// Reads a spatial reference, which the feed file may give as a number or as text.
fn code_or_text<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(
        untagged,
        expecting = "expected a WKID such as 4326, or text such as \"EPSG:4326\""
    )]
    enum Either {
        Code(u32),
        Text(String),
    }
    Ok(Some(match Either::deserialize(deserializer)? {
        Either::Code(code) => code.to_string(),
        Either::Text(text) => text,
    }))
}

/// The `[limits]` table, which bounds the memory and stack that one message can take.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub record_bytes: usize,
    pub message_bytes: usize,
    pub fields: usize,
    pub nesting: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            record_bytes: 16 << 20,
            message_bytes: 64 << 20,
            fields: 10_000,
            nesting: 128,
        }
    }
}

impl Limits {
    pub const RECORD_BYTES_MAX: usize = 128 << 20;
    pub const MESSAGE_BYTES_MAX: usize = 256 << 20;

    /// Checks that each limit is in its range. There are maximums because positions in a slab are
    /// 32 bits wide, and readers recurse once for each level of nesting.
    pub fn check(&self) -> Result<(), SettingError> {
        let ranges = [
            ("record_bytes", self.record_bytes, Self::RECORD_BYTES_MAX),
            ("message_bytes", self.message_bytes, Self::MESSAGE_BYTES_MAX),
            ("fields", self.fields, 1_000_000),
            ("nesting", self.nesting, 1_000),
        ];
        for (key, value, max) in ranges {
            if !(1..=max).contains(&value) {
                return Err(SettingError::new(
                    format!("limits.{key}"),
                    format!("must be 1 to {max}"),
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn record_too_long(&self) -> Fault {
        Fault::past_limit("the record's length", "record_bytes", self.record_bytes)
    }

    pub(crate) fn message_too_long(&self) -> Fault {
        Fault::past_limit("the message's length", "message_bytes", self.message_bytes)
    }

    /// Checks what a message's records will inherit in all. Each gets a copy, so a short message
    /// could otherwise give any amount of data.
    pub(crate) fn check_inherited(&self, bytes: usize, records: usize) -> Result<(), Fault> {
        const MESSAGES_MAX: usize = 16;
        if bytes.saturating_mul(records) <= MESSAGES_MAX * self.message_bytes {
            return Ok(());
        }
        let what = format!("the total size of the inherited values, divided by {MESSAGES_MAX},");
        Err(Fault::past_limit(
            &what,
            "message_bytes",
            self.message_bytes,
        ))
    }

    pub(crate) fn nested_too_deeply(&self) -> Fault {
        Fault::past_limit("the depth of nesting", "nesting", self.nesting)
    }
}
