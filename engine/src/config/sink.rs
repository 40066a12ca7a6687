//! The `[sink]` and `[rejects]` tables.

use std::path::PathBuf;

use serde::Deserialize;

use super::values::Span;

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
    Null,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sink {
    #[serde(rename = "type")]
    pub kind: SinkType,
    pub format: OutputFormat,
    pub commit_interval: Option<Span>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rejects {
    pub path: Option<PathBuf>,
}
