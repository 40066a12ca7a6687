//! A field's default, laid out once as its column is.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::definition::names::FieldNames;
use crate::definition::{Field, Type};

/// One that does not suit its column rejects each record that needs it, as such a member would.
#[derive(Debug)]
pub(crate) enum Constant {
    Null,
    Text(String),
    /// A number or other JSON, to which no locale applies.
    Bare(String),
    /// A member that is left out has its own default.
    Struct(Vec<Option<Constant>>),
    List(Vec<Constant>),
    Map(Vec<(String, Constant)>),
}

impl Constant {
    pub fn default_of(field: &Field) -> Option<Self> {
        let text = field.default.as_ref()?;
        let kind = &field.kind;
        match serde_json::from_str(text) {
            Ok(json) if kind.is_nested() || kind.is_number() => Some(Self::from_json(json, kind)),
            _ => Some(Self::Text(text.clone())),
        }
    }

    /// It keeps to the JSON's text, so that a number has all its digits.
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
        nested.unwrap_or_else(|| Self::Bare(text.to_owned()))
    }

    fn from_object(text: &str, fields: &[Field]) -> Option<Self> {
        let object: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
        let names = FieldNames::new(fields, None);
        let mut matches: Vec<_> = object
            .into_iter()
            .filter_map(|(name, json)| Some((names.find(&name)?, json)))
            .collect();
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
        // The first reading has the order of the keys, and the second the text of the values.
        let ordered: serde_json::Map<_, _> = serde_json::from_str(text).ok()?;
        let texts: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
        let entry = |key: &String| (key.clone(), Self::from_json(texts[key], value));
        Some(Self::Map(ordered.keys().map(entry).collect()))
    }
}
