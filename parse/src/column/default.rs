//! A field's default value, parsed once into the structure of its column, so that it is quick to
//! push.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::definition::names::FieldNames;
use crate::definition::{Field, Type};

/// A default is not checked in advance. If it does not suit its column, each record that needs it
/// is rejected, just as if the record had held that value.
#[derive(Debug)]
pub(super) enum DefaultValue {
    Null,
    Text(String),
    /// A number or other JSON, to which no locale applies.
    Unquoted(String),
    /// One entry for each member. Where it is `None`, the member's own default applies.
    Struct(Vec<Option<DefaultValue>>),
    List(Vec<DefaultValue>),
    Map(Vec<(String, DefaultValue)>),
}

impl DefaultValue {
    pub fn of_field(field: &Field) -> Option<Self> {
        let text = field.default.as_ref()?;
        let kind = &field.kind;
        match serde_json::from_str(text) {
            Ok(json) if kind.is_nested() || kind.is_number() => Some(Self::from_json(json, kind)),
            _ => Some(Self::Text(text.clone())),
        }
    }

    /// Works on the JSON's text and not on a parsed value, so that a number keeps all its digits.
    fn from_json(json: &RawValue, kind: &Type) -> Self {
        let text = json.get();
        if text == "null" {
            return Self::Null;
        }
        if let Ok(string) = serde_json::from_str(text) {
            return Self::Text(string);
        }
        let nested = match kind {
            Type::Struct(fields) => Self::from_object(text, fields),
            Type::List(item) => Self::from_array(text, item),
            Type::Map(value) => Self::from_entries(text, value),
            _ => None,
        };
        nested.unwrap_or_else(|| Self::Unquoted(text.to_owned()))
    }

    fn from_object(text: &str, fields: &[Field]) -> Option<Self> {
        let object: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
        let names = FieldNames::new(fields, None);
        let mut matches: Vec<_> = object
            .into_iter()
            .filter_map(|(name, json)| Some((names.find(&name)?, json)))
            .collect();
        // Of two names for one field, the closer comes later and overwrites the other.
        matches.sort_by_key(|(found, _)| found.closeness);
        let mut members: Vec<_> = fields.iter().map(|_| None).collect();
        for (found, json) in matches {
            members[found.field] = Some(Self::from_json(json, &fields[found.field].kind));
        }
        Some(Self::Struct(members))
    }

    fn from_array(text: &str, item: &Type) -> Option<Self> {
        let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
        let items = items.into_iter().map(|json| Self::from_json(json, item));
        Some(Self::List(items.collect()))
    }

    fn from_entries(text: &str, value: &Type) -> Option<Self> {
        // It is parsed twice: `Map` keeps the order of the keys, and `RawValue` the text of the
        // values.
        let ordered: serde_json::Map<_, _> = serde_json::from_str(text).ok()?;
        let texts: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
        let entry = |key: &String| (key.clone(), Self::from_json(texts[key], value));
        Some(Self::Map(ordered.keys().map(entry).collect()))
    }
}
