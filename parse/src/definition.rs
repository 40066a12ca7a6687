//! The names, types and tags of a feed's fields.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::settings::{Limits, SettingError};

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
    pub null_values: Option<Vec<String>>,
}

impl Field {
    pub fn new(name: impl Into<String>, kind: Type) -> Self {
        Self { name: name.into(), kind, tag: None, date_format: None, locale: None, null_values: None }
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
}

const TYPE_NAMES: [(&str, Type); 11] = [
    ("string", Type::String),
    ("boolean", Type::Boolean),
    ("short", Type::Short),
    ("integer", Type::Integer),
    ("long", Type::Long),
    ("float", Type::Float),
    ("double", Type::Double),
    ("timestamp", Type::Timestamp),
    ("date", Type::Date),
    ("geometry", Type::Geometry),
    ("binary", Type::Binary),
];

impl Type {
    pub fn is_number(&self) -> bool {
        matches!(self, Self::Short | Self::Integer | Self::Long | Self::Float | Self::Double)
    }
}

impl TryFrom<String> for Type {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let known = TYPE_NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(&text));
        let names = || TYPE_NAMES.map(|(name, _)| name).join(", ");
        known.map(|(_, kind)| kind.clone()).ok_or_else(|| format!("unknown type `{text}`; use one of {}", names()))
    }
}

impl From<Type> for String {
    fn from(kind: Type) -> Self {
        kind.to_string()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(TYPE_NAMES.iter().find(|(_, kind)| kind == self).map_or("", |(name, _)| name))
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
    pub fn name(self) -> &'static str {
        match self {
            Self::TrackId => "track_id",
            Self::TimeStart => "time_start",
            Self::TimeEnd => "time_end",
            Self::Geometry => "geometry",
        }
    }

    fn suits(self, kind: &Type) -> bool {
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

impl Definition {
    pub fn position(&self, name: &str) -> Option<usize> {
        let exact = self.fields.iter().position(|field| field.name == name);
        exact.or_else(|| self.fields.iter().position(|field| fold(&field.name) == fold(name)))
    }

    pub(crate) fn check(&self, limits: &Limits) -> Result<(), SettingError> {
        if self.fields.is_empty() {
            return Err(SettingError::new("definition.fields", "name at least one field"));
        }
        if self.fields.len() > limits.fields {
            let message = format!("{} fields are more than limits.fields ({})", self.fields.len(), limits.fields);
            return Err(SettingError::new("definition.fields", message));
        }
        let (mut names, mut tags) = (HashSet::new(), HashSet::new());
        for (index, field) in self.fields.iter().enumerate() {
            let problem = match field.tag {
                _ if field.name.trim().is_empty() => "a field needs a name".to_owned(),
                _ if !names.insert(&field.name) => format!("two fields are named `{}`; rename one", field.name),
                Some(tag) if !tags.insert(tag) => format!("only one field may have the tag {}", tag.name()),
                Some(tag) if !tag.suits(&field.kind) => format!("a {} cannot have the tag {}", field.kind, tag.name()),
                _ => continue,
            };
            return Err(SettingError::new(format!("definition.fields.{index}"), problem));
        }
        Ok(())
    }
}
