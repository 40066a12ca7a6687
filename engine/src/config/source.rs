//! The `[source]` table.

use std::num::NonZero;
use std::str::FromStr;

use serde::Deserialize;
use toml::Value;

use super::values::{self, Properties, Span};

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceType {
    #[default]
    Kafka,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Source {
    #[serde(rename = "type")]
    pub kind: SourceType,
    #[serde(deserialize_with = "values::list")]
    pub brokers: Vec<String>,
    #[serde(deserialize_with = "values::list")]
    pub topics: Vec<String>,
    pub group_id: Option<String>,
    pub consumers: Option<NonZero<u8>>,
    pub pin: Pin,
    pub start: Option<Bound>,
    pub end: Option<Bound>,
    pub drain_timeout: Option<Span>,
    pub properties: Properties,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub enum Pin {
    #[default]
    Auto,
    Always,
    Never,
}

impl TryFrom<Value> for Pin {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match values::scalar(value).as_deref() {
            Some("auto") => Ok(Self::Auto),
            Some("true") => Ok(Self::Always),
            Some("false") => Ok(Self::Never),
            _ => Err("expected \"auto\", true or false"),
        }
    }
}

/// One end of the range that a feed reads.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub enum Bound {
    Earliest,
    Latest,
}

impl FromStr for Bound {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match &*text.trim().to_ascii_lowercase() {
            "earliest" => Ok(Self::Earliest),
            "latest" => Ok(Self::Latest),
            _ => Err("expected earliest or latest".into()),
        }
    }
}

impl TryFrom<Value> for Bound {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        values::scalar(value).unwrap_or_default().parse()
    }
}
