//! The definition of a feed: the name, type and tag of each field that its events have.
//!
//! It is the `[definition]` table of the feed file. A *field* is a column of the output. A *member*
//! is a named value in a record, such as a JSON object, which fills the field of the same name.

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
    /// The pattern of a time. It overrides `format.date_format`.
    pub date_format: Option<String>,
    pub locale: Option<String>,
    pub null_values: Option<Vec<NullValue>>,
    /// The value for a JSON or Avro record that lacks the member. A struct, list or map is written
    /// as JSON.
    #[serde(default, deserialize_with = "as_text")]
    pub default: Option<String>,
    /// Other names under which a member may fill this field.
    pub aliases: Option<Vec<String>>,
    /// Set if the field comes from an Avro or Protobuf schema. For Avro's arrays and maps, it describes
    /// the items or values.
    #[serde(skip)]
    pub reader_type: Option<ReaderType>,
}

/// What schema resolution needs to know about a field of the reader's schema, beyond its
/// [`Type`].
#[derive(Debug, Clone, PartialEq)]
pub enum ReaderType {
    /// A record, with its name and aliases, all without their namespaces.
    Record(Vec<String>),
    /// A union that is read as a struct with one member for each branch.
    Union,
    /// An enum with a default, which replaces any symbol that is not in `symbols`.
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
    /// A member of a Protobuf message type. Its number stays when its name changes.
    Numbered {
        message: String,
        number: u32,
    },
}

/// An entry of `null_values`: a word or number that stands for null in the input.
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

/// Reads a default of any type as text: a string as it is, and any other value as JSON.
fn as_text<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Null => None,
        serde_json::Value::String(text) => Some(text),
        other => Some(other.to_string()),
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
    /// A decimal with its precision and scale.
    Decimal(u8, u8),
    Struct(Vec<Field>),
    List(Box<Type>),
    /// A map from strings to values of this type.
    Map(Box<Type>),
}

impl Type {
    /// Returns `None` if Arrow's 128-bit decimal cannot have this precision and scale.
    pub(crate) fn decimal(precision: u64, scale: u64) -> Option<Self> {
        if !(1..=38).contains(&precision) || scale > precision {
            return None;
        }
        Some(Self::Decimal(precision as u8, scale as u8))
    }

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

/// The role of a field in an event. At most one field has each tag.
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

    /// Whether a field of this type may have the tag.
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
    // A field's own name may contain a dot, so the whole name is tried first.
    if let Some(index) = position(fields, name) {
        return Some((vec![index], &fields[index]));
    }
    let (outer, rest) = name.split_once('.')?;
    let index = position(fields, outer)?;
    let Type::Struct(members) = &fields[index].kind else {
        return None;
    };
    let (mut path, field) = find(members, rest)?;
    path.insert(0, index);
    Some((path, field))
}

impl Definition {
    /// The index of the field with this name. An exact match wins over one in another case.
    pub fn position(&self, name: &str) -> Option<usize> {
        position(&self.fields, name)
    }

    /// Finds a field by its name or by a dotted path such as `position.lon`. Also returns the index
    /// of the field at each level of nesting.
    pub(crate) fn find(&self, name: &str) -> Option<(Vec<usize>, &Field)> {
        find(&self.fields, name)
    }
}
