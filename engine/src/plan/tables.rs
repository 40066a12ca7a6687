//! The keys of a feed file that belong to no connector.

use std::path::PathBuf;

use geosluice_parse::{Field, Format, GeometrySettings, Limits, UnknownFields};
use serde::de::value::Error as SerdeError;
use serde::de::{DeserializeOwned, Error as _, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Table;

use crate::runtime::sink::Stream;
use crate::settings::{Auth, OutputFormat, PropertyList, RegistrySettings, TimeSpan, values};
use crate::steps::tracking::{AlertsKeys, TracksKeys};

/// The top of the file. The tables of connectors are read once their types are known.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FeedFile {
    pub name: String,
    pub select: Option<String>,
    pub source: Option<Table>,
    pub format: Format,
    pub key: Option<Format>,
    pub registry: RegistrySettings,
    pub definition: DefinitionKeys,
    pub geometry: GeometrySettings,
    pub steps: Vec<Table>,
    pub tracks: TracksKeys,
    pub alerts: AlertsKeys,
    pub sink: Option<Table>,
    pub sinks: Option<Table>,
    pub rejects: RejectsKeys,
    pub limits: Limits,
}

/// The keys that every source has.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SourceKeys {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub drain_timeout: Option<TimeSpan>,
}

/// The keys that every step has.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StepKeys {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub name: Option<String>,
}

/// The keys that every sink has.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct SinkKeys {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub stream: Stream,
    #[serde(rename = "where")]
    pub condition: Option<String>,
    pub select: Option<String>,
    #[serde(deserialize_with = "values::optional_scalar")]
    pub transform_to: Option<String>,
    pub commit_interval: Option<TimeSpan>,
    pub format: Option<OutputFormat>,
    pub guard_formulas: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DefinitionKeys {
    pub fields: Vec<Field>,
    pub unknown_fields: Option<UnknownFields>,
    pub file: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RejectsKeys {
    pub path: Option<PathBuf>,
    pub topic: Option<String>,
    pub stop: bool,
    #[serde(deserialize_with = "values::list")]
    pub brokers: Vec<String>,
    pub properties_file: Option<PathBuf>,
    pub properties: PropertyList,
    pub auth: Auth,
}

/// The keys that a struct of settings takes.
pub fn keys_of<Settings: DeserializeOwned>() -> &'static [&'static str] {
    let mut keys: &[&str] = &[];
    // It always fails, but only after serde has named the struct's fields.
    let _ = Settings::deserialize(KeyRecorder(&mut keys));
    keys
}

/// A deserializer that has no data, and only notes which fields it is asked for.
struct KeyRecorder<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for KeyRecorder<'_> {
    type Error = SerdeError;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, SerdeError> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, SerdeError> {
        Err(SerdeError::custom("there is no data"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_keys_of_a_struct_are_named_as_users_write_them() {
        assert_eq!(keys_of::<SourceKeys>(), ["type", "drain_timeout"]);
    }
}
