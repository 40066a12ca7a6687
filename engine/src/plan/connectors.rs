//! The types of sources, steps and sinks. A new one needs one line here.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use toml::Table;

use super::Document;
use super::document::unknown_word;
use super::tables::keys_of;
use crate::connectors::file::FileSourceSettings;
use crate::connectors::geoparquet::GeoparquetSettings;
use crate::connectors::kafka::sink::KafkaSinkSettings;
use crate::connectors::kafka::source::KafkaSourceSettings;
use crate::connectors::mqtt::MqttSourceSettings;
use crate::connectors::null::NullSink;
use crate::connectors::postgis::PostgisSettings;
use crate::connectors::sink::SinkConnector;
use crate::connectors::source::SourceConnector;
use crate::connectors::stdout::StdoutSettings;
use crate::error::Result;
use crate::steps::compute::ComputeSettings;
use crate::steps::filter::FilterSettings;
use crate::steps::gap::GapSettings;
use crate::steps::geofence::GeofenceSettings;
use crate::steps::incident::IncidentSettings;
use crate::steps::lookup::LookupSettings;
use crate::steps::motion::MotionSettings;
use crate::steps::settings::StepSettings;

/// The first is the default.
pub fn sources() -> Catalog<dyn SourceConnector> {
    // A Kafka feed can be tried on saved messages by changing its type alone.
    let kafka_keys = keys_of::<KafkaSourceSettings>();
    Catalog {
        role: "source",
        types: vec![
            source::<KafkaSourceSettings>("kafka"),
            source::<MqttSourceSettings>("mqtt").ignoring(&["consumers", "pin"]),
            source::<FileSourceSettings>("file").ignoring(kafka_keys),
        ],
    }
}

pub fn steps() -> Catalog<dyn StepSettings> {
    Catalog {
        role: "step",
        types: vec![
            step::<FilterSettings>("filter"),
            step::<ComputeSettings>("compute"),
            step::<LookupSettings>("lookup"),
            step::<GeofenceSettings>("geofence"),
            step::<MotionSettings>("motion"),
            step::<GapSettings>("gap"),
            step::<IncidentSettings>("incident"),
        ],
    }
}

/// The first is the default.
pub fn sinks() -> Catalog<dyn SinkConnector> {
    Catalog {
        role: "sink",
        types: vec![
            sink::<StdoutSettings>("stdout").ignoring(&["auth"]),
            sink::<KafkaSinkSettings>("kafka"),
            sink::<GeoparquetSettings>("geoparquet").ignoring(&["auth"]),
            sink::<PostgisSettings>("postgis"),
            sink::<NullSink>("null").ignoring(&["auth"]),
        ],
    }
}

/// All types of sources, of steps, or of sinks.
pub struct Catalog<Connector: ?Sized> {
    role: &'static str,
    types: Vec<ConnectorType<Connector>>,
}

struct ConnectorType<Connector: ?Sized> {
    name: &'static str,
    /// The fields of its settings.
    keys: &'static [&'static str],
    /// Keys of other types that it accepts, though they do nothing for it.
    ignored_keys: &'static [&'static str],
    /// Takes the document, the table's dotted name, and the table.
    read: fn(&Document, &str, Table) -> Result<Arc<Connector>>,
}

fn source<Settings: SourceConnector + DeserializeOwned + 'static>(
    name: &'static str,
) -> ConnectorType<dyn SourceConnector> {
    ConnectorType {
        name,
        keys: keys_of::<Settings>(),
        ignored_keys: &[],
        read: |document, place, table| {
            Ok(Arc::new(document.deserialize::<Settings>(place, table)?))
        },
    }
}

fn step<Settings: StepSettings + DeserializeOwned + 'static>(
    name: &'static str,
) -> ConnectorType<dyn StepSettings> {
    ConnectorType {
        name,
        keys: keys_of::<Settings>(),
        ignored_keys: &[],
        read: |document, place, table| {
            Ok(Arc::new(document.deserialize::<Settings>(place, table)?))
        },
    }
}

fn sink<Settings: SinkConnector + DeserializeOwned + 'static>(
    name: &'static str,
) -> ConnectorType<dyn SinkConnector> {
    ConnectorType {
        name,
        keys: keys_of::<Settings>(),
        ignored_keys: &[],
        read: |document, place, table| {
            Ok(Arc::new(document.deserialize::<Settings>(place, table)?))
        },
    }
}

impl<Connector: ?Sized> ConnectorType<Connector> {
    fn ignoring(self, ignored_keys: &'static [&'static str]) -> Self {
        Self {
            ignored_keys,
            ..self
        }
    }
}

impl<Connector: ?Sized> Catalog<Connector> {
    pub fn names(&self) -> Vec<&'static str> {
        self.types.iter().map(|known| known.name).collect()
    }

    /// Reads the table at the dotted `place` as the settings of the type that it states. Also returns the type's name.
    ///
    /// `common_keys` are those that every type has, and that the plan reads itself.
    pub fn read(
        &self,
        document: &Document,
        place: &str,
        table: &Table,
        stated_type: Option<&str>,
        common_keys: &[&'static str],
    ) -> Result<(&'static str, Arc<Connector>)> {
        let type_key = format!("{place}.type");
        let chosen = match stated_type {
            None => &self.types[0],
            Some(name) => self
                .types
                .iter()
                .find(|known| known.name == name)
                .ok_or_else(|| {
                    document.error(&type_key, unknown_word("value", name, &self.names()))
                })?,
        };
        let known_keys = [common_keys, chosen.keys].concat();
        for key in table.keys().map(String::as_str) {
            if known_keys.contains(&key) || chosen.ignored_keys.contains(&key) {
                continue;
            }
            let owners = self.types.iter().filter(|other| other.keys.contains(&key));
            let owners: Vec<_> = owners.map(|owner| owner.name).collect();
            let message = if owners.is_empty() {
                unknown_word("key", key, &known_keys)
            } else if document.is_overridden(&type_key) {
                // `--set sink.type=...` tries a feed with another connector than its own.
                continue;
            } else {
                format!(
                    "this key is for the {} {}; set {type_key}, or leave it out",
                    owners.join(" or "),
                    self.role
                )
            };
            return Err(document.error(&format!("{place}.{key}"), message));
        }
        Ok((chosen.name, (chosen.read)(document, place, table.clone())?))
    }
}
