//! Values that must appear in no message.

use serde::Deserialize;
use toml::{Table, Value};

use super::document::read_text;
use super::{Document, values};
use crate::error::Result;

#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub enum Secret {
    Text(String),
    Variable(String),
    File(String),
}

impl TryFrom<Value> for Secret {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let only = |key| {
            value
                .as_table()
                .filter(|table| table.len() == 1)?
                .get(key)?
                .as_str()
                .map(str::to_owned)
        };
        let elsewhere = only("env")
            .map(Self::Variable)
            .or(only("file").map(Self::File));
        elsewhere
            .or(values::scalar(value).map(Self::Text))
            .ok_or("expected text, { env = \"NAME\" } or { file = \"path\" }")
    }
}

impl Secret {
    /// `key` is its place in the feed file. The line end that closes a file is no part of the value.
    pub fn reveal(&self, document: &Document, key: &str) -> Result<String> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Variable(name) => std::env::var(name)
                .map_err(|_| document.error(key, format_args!("the variable {name} is not set"))),
            Self::File(path) => match read_text(&document.resolve(path)) {
                Ok(text) => Ok(text.trim_end_matches(['\r', '\n']).to_owned()),
                Err(error) => Err(document.error(key, error)),
            },
        }
    }
}

/// Has a feed file take its secrets from the environment, and returns the variables that it then needs.
pub fn move_to_environment(table: &mut Table, prefix: &str) -> Vec<String> {
    const WORDS: [&str; 8] = [
        "PASS",
        "JAAS",
        "SECRET",
        "USER_INFO",
        "KEY_PEM",
        "KEYSTORE_KEY",
        "TOKEN",
        "OAUTH",
    ];
    let mut variables = Vec::new();
    for (key, value) in table
        .iter_mut()
        .filter(|(key, _)| !["definition", "env", "file"].contains(&key.as_str()))
    {
        let name = format!("{prefix}_{key}")
            .to_uppercase()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let has_login = |text: &str| text.contains('@') || text.contains("password");
        let is_secret = WORDS.iter().any(|word| name.contains(word))
            || key == "properties"
            || (key.contains("url") || key == "brokers") && has_login(&value.to_string());
        match value {
            Value::Table(inner) => variables.extend(move_to_environment(inner, &name)),
            _ if is_secret => {
                *value = Table::from_iter([("env".into(), name.clone().into())]).into();
                variables.push(name);
            }
            _ => {}
        }
    }
    variables
}
