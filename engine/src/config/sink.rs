//! The `[sink]` and `[rejects]` tables.

use std::path::PathBuf;

use serde::Deserialize;

use super::connection::has_connection;
use super::values::{self, Span};
use super::{Auth, Properties, Registry, Secret, Size};
use crate::encode::Notation;

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SinkType {
    #[default]
    Stdout,
    Kafka,
    Geoparquet,
    Postgis,
    Null,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Converter {
    None,
    Json,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Append,
    Latest,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum OutputFormat {
    #[default]
    Json,
    Geojson,
    Esrijson,
    Csv,
    Null,
    #[value(skip)]
    String,
    #[value(skip)]
    Avro,
    #[value(skip)]
    AvroFromRegistry,
    #[value(skip)]
    Original,
}

impl OutputFormat {
    /// How events are written as text, if they are.
    pub fn notation(self, guards_formulas: bool) -> Option<Notation> {
        match self {
            Self::Json => Some(Notation::Json),
            Self::Geojson => Some(Notation::GeoJson),
            Self::Esrijson => Some(Notation::EsriJson),
            Self::Csv => Some(Notation::Csv { guards_formulas }),
            _ => None,
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sink {
    #[serde(rename = "type")]
    pub kind: SinkType,
    pub format: Option<OutputFormat>,
    pub guard_formulas: Option<bool>,
    pub commit_interval: Option<Span>,
    #[serde(deserialize_with = "values::list")]
    pub brokers: Vec<String>,
    pub properties_file: Option<PathBuf>,
    pub properties: Properties,
    pub auth: Auth,

    pub topic: Option<String>,
    #[serde(deserialize_with = "values::one_or_more")]
    pub topic_rules: Vec<String>,
    pub converter: Option<Converter>,
    pub value: Option<String>,
    pub schema: Option<String>,
    pub subject: Option<String>,
    pub key: Option<String>,
    pub key_format: Option<OutputFormat>,
    pub key_schema: Option<String>,
    pub key_subject: Option<String>,
    pub registry: Option<Registry>,
    pub transactions: Option<bool>,

    pub path: Option<PathBuf>,
    pub file_size: Option<Size>,

    pub url: Option<Secret>,
    pub table: Option<String>,
    pub mode: Mode,
}

has_connection!(Sink, "sink");

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rejects {
    pub path: Option<PathBuf>,
    pub topic: Option<String>,
    pub stop: bool,
    #[serde(deserialize_with = "values::list")]
    pub brokers: Vec<String>,
    pub properties_file: Option<PathBuf>,
    pub properties: Properties,
    pub auth: Auth,
}

has_connection!(Rejects, "rejects");
