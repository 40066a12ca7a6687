//! The names, types and tags of a feed's fields.

pub mod ddl;
pub(crate) mod names;

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Definition {
    pub fields: Vec<Field>,
    pub unknown_fields: UnknownFields,
}

/// What becomes of a record with a named column or member that the definition lacks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum UnknownFields {
    #[default]
    Ignore,
    Reject,
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Type,
    pub tag: Option<Tag>,
    pub date_format: Option<String>,
    pub locale: Option<String>,
    pub null_values: Option<Vec<NullValue>>,
    /// For a JSON or Avro record that lacks the member. A struct, list or map is written as JSON.
    #[serde(default, deserialize_with = "as_text")]
    pub default: Option<String>,
    /// Other names of the member.
    pub aliases: Option<Vec<String>>,
    /// For a list or a map, it is that of the values.
    #[serde(skip)]
    pub reader_type: Option<ReaderType>,
}

/// What the Avro schema that declares a field says beyond the field's type, and schema resolution needs.
#[derive(Debug, Clone, PartialEq)]
pub enum ReaderType {
    /// With its name and aliases, in no namespace.
    Record(Vec<String>),
    Union,
    /// One that has a default for the symbols that it lacks.
    Enum {
        symbols: Arc<HashSet<String>>,
        default: String,
    },
    Date,
    Timestamp {
        nanos_per_unit: i64,
        is_local: bool,
    },
    Decimal,
}

/// One of `null_values`.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(untagged, expecting = "expected a word such as \"N/A\", or a number")]
pub enum NullValue {
    Word(String),
    Integer(i64),
    Float(f64),
}

impl NullValue {
    /// The text that it matches.
    pub fn word(&self) -> String {
        match self {
            Self::Word(word) => word.trim().to_owned(),
            Self::Integer(number) => number.to_string(),
            Self::Float(number) => format!("{number:?}").replace("inf", "Infinity"),
        }
    }
}

impl From<&str> for NullValue {
    fn from(word: &str) -> Self {
        Self::Word(word.to_owned())
    }
}

fn as_text<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    serde_json::Value::deserialize(deserializer).map(|value| default_text(&value))
}

fn default_text(value: &serde_json::Value) -> Option<String> {
    (!value.is_null()).then(|| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    })
}

impl Field {
    pub fn new(name: impl Into<String>, kind: Type) -> Self {
        Self {
            name: name.into(),
            kind,
            tag: None,
            date_format: None,
            locale: None,
            null_values: None,
            default: None,
            aliases: None,
            reader_type: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub enum Type {
    String,
    Boolean,
    Short,
    Integer,
    Long,
    Float,
    Double,
    Timestamp,
    Date,
    Geometry,
    Binary,
    /// With its precision and scale.
    Decimal(u8, u8),
    Struct(Vec<Field>),
    List(Box<Type>),
    /// From strings.
    Map(Box<Type>),
}

impl Type {
    pub fn is_number(&self) -> bool {
        matches!(
            self,
            Self::Short
                | Self::Integer
                | Self::Long
                | Self::Float
                | Self::Double
                | Self::Decimal(..)
        )
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Struct(_) | Self::List(_) | Self::Map(_))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tag {
    TrackId,
    TimeStart,
    TimeEnd,
    Geometry,
}

impl Tag {
    pub const ALL: [Self; 4] = [
        Self::TrackId,
        Self::TimeStart,
        Self::TimeEnd,
        Self::Geometry,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::TrackId => "track_id",
            Self::TimeStart => "time_start",
            Self::TimeEnd => "time_end",
            Self::Geometry => "geometry",
        }
    }

    pub fn suits(self, kind: &Type) -> bool {
        match self {
            Self::TrackId => true,
            Self::TimeStart | Self::TimeEnd => matches!(kind, Type::Timestamp | Type::Date),
            Self::Geometry => *kind == Type::Geometry,
        }
    }
}

/// The form in which names are compared: case and outer spaces do not count.
pub(crate) fn fold(name: &str) -> String {
    name.trim().to_lowercase()
}

fn position(fields: &[Field], name: &str) -> Option<usize> {
    let exact = fields.iter().position(|field| field.name == name);
    exact.or_else(|| {
        fields
            .iter()
            .position(|field| fold(&field.name) == fold(name))
    })
}

fn find<'a>(fields: &'a [Field], name: &str) -> Option<(Vec<usize>, &'a Field)> {
    if let Some(at) = position(fields, name) {
        return Some((vec![at], &fields[at]));
    }
    let (outer, rest) = name.split_once('.')?;
    let at = position(fields, outer)?;
    let Type::Struct(members) = &fields[at].kind else {
        return None;
    };
    find(members, rest).map(|(path, field)| ([vec![at], path].concat(), field))
}

impl Definition {
    pub fn position(&self, name: &str) -> Option<usize> {
        position(&self.fields, name)
    }

    /// The field that `name` or `a.b` means, and its place on each level.
    pub(crate) fn find(&self, name: &str) -> Option<(Vec<usize>, &Field)> {
        find(&self.fields, name)
    }
}
