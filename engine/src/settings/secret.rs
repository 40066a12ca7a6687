//! Passwords and other settings that must appear in no error or log line.
//!
//! The feed file gives one as text, as `{ env = "NAME" }` or as `{ file = "path" }`.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Section, read_text, values};
use crate::error::Result;

/// A secret, or where to read it from. It has no `Debug`, so that it cannot be printed by mistake.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub enum Secret {
    Text(String),
    /// The name of an environment variable.
    Variable(String),
    /// A path, relative to the feed file.
    File(String),
}

/// The text under `key`, if `value` is a table of that one key.
fn text_of_only_key(value: &Value, key: &str) -> Option<String> {
    let table = value.as_object()?;
    if table.len() != 1 {
        return None;
    }
    Some(table.get(key)?.as_str()?.to_owned())
}

impl TryFrom<Value> for Secret {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        if let Some(name) = text_of_only_key(&value, "env") {
            return Ok(Self::Variable(name));
        }
        if let Some(path) = text_of_only_key(&value, "file") {
            return Ok(Self::File(path));
        }
        match values::scalar(value) {
            Some(text) => Ok(Self::Text(text)),
            None => Err("expected text, { env = \"NAME\" } or { file = \"path\" }"),
        }
    }
}

impl Secret {
    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }

    /// Reads the value, without the line ends that close a file. An error names the setting `key` of `section`.
    pub fn reveal(&self, section: &Section, key: &str) -> Result<String> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Variable(name) => std::env::var(name)
                .map_err(|_| section.error(key, format_args!("the variable {name} is not set"))),
            Self::File(path) => match read_text(&section.resolve(path)) {
                Ok(text) => Ok(text.trim_end_matches(['\r', '\n']).to_owned()),
                Err(error) => Err(section.error(key, error)),
            },
        }
    }
}

/// A list of secrets, or one.
pub fn secrets<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Secret>, D::Error> {
    values::items(Value::deserialize(deserializer)?)
        .into_iter()
        .map(|item| item.try_into().map_err(D::Error::custom))
        .collect()
}
