//! The `[sink]` and `[rejects]` tables.

use std::path::PathBuf;

use serde::Deserialize;

use super::values::Span;
use crate::encode::Notation;

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SinkType {
    #[default]
    Stdout,
    Null,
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
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sink {
    #[serde(rename = "type")]
    pub kind: SinkType,
    pub format: OutputFormat,
    pub guard_formulas: Option<bool>,
    pub commit_interval: Option<Span>,
}

impl Sink {
    /// How events are written as text, if they are.
    pub fn notation(&self) -> Option<Notation> {
        match self.format {
            OutputFormat::Json => Some(Notation::Json),
            OutputFormat::Geojson => Some(Notation::GeoJson),
            OutputFormat::Esrijson => Some(Notation::EsriJson),
            OutputFormat::Csv => Some(Notation::Csv { guards_formulas: self.guard_formulas != Some(false) }),
            OutputFormat::Null => None,
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rejects {
    pub path: Option<PathBuf>,
    pub topic: Option<String>,
    pub stop: bool,
}
