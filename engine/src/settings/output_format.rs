//! A sink's `format`.

use serde::Deserialize;

use crate::encode::Notation;

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum OutputFormat {
    #[default]
    Json,
    Geojson,
    Esrijson,
    Csv,
    Null,
    // `parse --to` does not offer the rest, as they are for Kafka messages.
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
            Self::Null | Self::String | Self::Avro | Self::AvroFromRegistry | Self::Original => {
                None
            }
        }
    }
}
