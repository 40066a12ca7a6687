//! The `[source]` table.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use toml::Value;

use super::connection::has_connection;
use super::values::{self, Span};
use super::{Auth, Bound, Properties};

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceType {
    #[default]
    Kafka,
    Mqtt,
    File,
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
    #[serde(deserialize_with = "values::one_or_more")]
    pub paths: Vec<String>,
    pub group_id: Option<String>,
    pub client_id: Option<String>,
    pub consumers: Option<NonZero<u8>>,
    pub pin: Pin,
    pub start: Option<Bound>,
    pub end: Option<Bound>,
    pub fail_on_data_loss: Option<bool>,
    pub drain_timeout: Option<Span>,
    pub properties_file: Option<PathBuf>,
    pub properties: Properties,
    pub auth: Auth,
}

has_connection!(Source, "source");

impl Source {
    pub fn drain_timeout(&self) -> Duration {
        self.drain_timeout
            .map_or(Duration::from_secs(20), |span| span.0)
    }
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
